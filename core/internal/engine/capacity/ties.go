package capacity

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/schedule"
	"github.com/tenure-project/tenure/core/internal/view"
)

// Affinity, anti-affinity and spreads make the room of one pod depend on the moves of others.

// mayStopTogether reports whether budgets, and the rule that keeps a last replica, let the pods all stop before any has a successor.
func (rs *Rooms) mayStopTogether(pods []*view.Pod) bool { return rs.stalledBy(pods) == "" }

// holdStranded takes back the room of the pods whose moves would leave a successor with none.
func (r *Room) holdStranded() {
	for _, stranded := range r.outcome.Stranded {
		r.lacking = cmp.Or(r.lacking, fmt.Sprintf("pod %s: %s", stranded.Pod, stranded.Why))
		for _, pod := range stranded.Tied {
			r.outcome.Placed[pod.Key] = schedule.Placement{Room: r.outcome.Placed[pod.Key].Room}
		}
	}
}

// discountEnding keeps the pods that a drain has evicted from counting against their successors, if they will soon be gone.
func (md *Model) discountEnding() {
	for _, m := range md.fleet.Members {
		if m.Status.Phase != v1alpha1.Draining || m.Node == nil || !md.fleet.Live(m.Node) {
			continue
		}
		for _, pod := range md.view.PodsOn(m.Node.Name) {
			// A StatefulSet's pod stands for its own successor.
			if pod.Owner.Kind != "StatefulSet" && md.rules.EndsSoon(pod) {
				md.built.Discount(pod)
			}
		}
	}
}

// Turns says which of the node's pods must wait for the moves of others.
func (r DrainRoom) Turns(d schedule.Drain) map[*view.Pod]schedule.Turn {
	if r.Room == nil || r.outcome == nil {
		return nil
	}
	rs, leaving := r.rooms, d.InFlight
	d.Staying, d.Together = rs.restarted(r.member), rs.mayStopTogether
	d.InFlight = func() []*view.Pod { return slices.Concat(leaving(), rs.unbound()) }
	return rs.Schedule().Turns(d)
}
