package capacity

import (
	"cmp"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/engine/pools"
	"github.com/tenure-project/tenure/core/internal/schedule"
	"github.com/tenure-project/tenure/providers"
)

// joining lists the members that the pool's groups are bringing up unasked. They are room for as long as a launch would be.
func (md *Model) joining(p *pools.Pool) (arriving []schedule.Arriving) {
	for _, member := range p.Joining() {
		offering, offered := p.Catalogue.Offering(providers.Choice{Group: member.Group})
		until := member.LaunchedAt.Add(md.clock.Waits.Launch)
		if !offered || md.known(member) || md.clock.Reached(until) {
			continue
		}
		md.retryAt = clock.Earliest(md.retryAt, until)
		record := Launch{Pool: p, Offerings: []providers.Offering{offering}}.Record(md.clock.Now())
		arriving = append(arriving, arrivingOf("joining/"+member.ID, p, record, nil))
	}
	return arriving
}

// known reports whether a member has got a Node or a Tenure since it was listed.
func (md *Model) known(member providers.Instance) bool {
	return md.view.NodeOf(member.ID) != nil || len(md.view.TenuresFor(member.ID)) > 0
}

// groupSizes counts the members that each of the pool's groups has, or has been asked for.
func (md *Model) groupSizes(p *pools.Pool) map[string]int {
	sizes := map[string]int{}
	count := func(m *fleet.Member) {
		if md.fleet.InstanceEnded(m.Status.ProviderID) {
			return
		}
		group := md.fleet.ForProvider(m).Group
		if launch := m.Status.Launch; launch != nil && launch.Like != nil {
			group = cmp.Or(group, launch.Like.Group)
		} else if launch != nil && fleet.Raises(launch) {
			group = cmp.Or(group, launch.Choices[0].Group)
		}
		sizes[group]++
	}
	for _, m := range md.fleet.In(p) {
		count(m)
	}
	for _, m := range md.fleet.Members {
		if m.Node == nil && m.Pool == p && m.Status.Phase != v1alpha1.Retired && !md.fleet.Abandoned(m.Tenure) {
			count(m)
		}
	}
	for _, member := range p.Joining() {
		if !md.known(member) {
			sizes[member.Group]++
		}
	}
	return sizes
}
