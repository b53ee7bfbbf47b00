package capacity

import (
	"cmp"
	"slices"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/engine/pools"
	"github.com/tenure-project/tenure/providers"
)

// countReservations tells each pool's catalogue what is left of its capacity reservations.
func (md *Model) countReservations() {
	reserving := slices.DeleteFunc(slices.Clone(md.pools.All()), func(p *pools.Pool) bool { return p.Catalogue == nil || len(p.Catalogue.Reservations()) == 0 })
	if len(reserving) == 0 {
		return
	}
	held := md.placesHeld()
	for _, p := range reserving {
		p.Catalogue.Held, p.Catalogue.Brief = held, map[string]bool{}
		for _, o := range p.Catalogue.Reservations() {
			// A pod that moves into a block must move out again, so the block has to last for as long as it takes two evictions to pay.
			p.Catalogue.Brief[o.Reservation] = !o.Until.IsZero() && o.Until.Sub(md.clock.Now()) < 2*p.EvictionCost
		}
	}
}

// placesHeld counts, by reservation, the instances that any pool has launched into it or is about to. It reads only what is stored, so a restart loses none.
func (md *Model) placesHeld() map[string]int {
	held := map[string]int{}
	for _, node := range md.view.Nodes() {
		if id := node.Labels[providers.LabelReservation]; id != "" && node.ProviderID != "" && md.view.Instance(node.ProviderID).State != providers.Gone {
			held[id]++
		}
	}
	for _, m := range md.fleet.Members {
		instance, launch := md.view.Instance(m.Status.ProviderID), m.Status.Launch
		counted := m.Node != nil && m.Node.Labels[providers.LabelReservation] != ""
		if counted || launch == nil || m.Status.Phase == v1alpha1.Retired || instance.State == providers.Gone || md.fleet.Abandoned(m.Tenure) {
			continue
		}
		var asked string
		if len(launch.Choices) > 0 {
			asked = launch.Choices[0].Reservation
		}
		if id := cmp.Or(instance.Choice.Reservation, asked); id != "" {
			held[id]++
		}
	}
	return held
}
