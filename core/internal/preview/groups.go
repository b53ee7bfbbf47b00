package preview

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tenure-project/tenure/core/internal/schedule"
	"github.com/tenure-project/tenure/internal/nodelabels"
	"github.com/tenure-project/tenure/providers"
)

// describeGroups offers the groups that the nodes' labels name. Nodes that name none are taken for one group.
func describeGroups(pool providers.Pool, nodes []providers.Node, catalog []providers.Offering) providers.Description {
	byType := map[string][]providers.Offering{}
	for _, offering := range catalog {
		byType[offering.InstanceType] = append(byType[offering.InstanceType], offering)
	}
	members := map[string][]providers.Offering{}
	for _, node := range nodes {
		if member, settled := node.AsMember(); settled {
			member.Price = schedule.MemberPrice(member, byType[member.InstanceType])
			group := cmp.Or(node.Labels[nodelabels.EKSGroup], node.Labels[nodelabels.EksctlGroup], pool.Name)
			members[group] = append(members[group], member)
		}
	}
	var description providers.Description
	for _, group := range slices.Sorted(maps.Keys(members)) {
		description.Offerings = append(description.Offerings, providers.GroupOffering(group, members[group]))
	}
	if len(members) == 0 {
		description.Warnings = []string{"files show a group only by its Ready nodes that have a spec.providerID, and this pool has none: plan without -f to see what it would launch"}
	}
	return description
}
