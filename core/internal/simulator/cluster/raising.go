package cluster

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/internal/schedule"
	"github.com/tenure-project/tenure/internal/nodelabels"
	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/providers/sim"
)

// Describe offers the group of a pool that launches.
func (p autoscaling) Describe(ctx context.Context, pool providers.Pool, nodes []providers.Node) (providers.Description, error) {
	priced, err := p.Cloud.Describe(ctx, pool, nodes)
	g := p.cluster.groupNamed(pool.Name)
	if err != nil || g == nil || pool.GrowSelector == "" {
		return providers.Description{}, err
	}
	return providers.Description{Offerings: g.offerings(priced.Offerings)}, nil
}

// Raisable returns the offering of a pool's group, unless that is at its maximum. It reports false for a pool with no group.
func (c *Cluster) Raisable(pool string) (offerings []providers.Offering, grouped bool) {
	g := c.groupNamed(pool)
	if g == nil || g.headroom() <= 0 {
		return nil, g != nil
	}
	return g.offerings(nil), true
}

func (c *Cluster) groupNamed(pool string) *group {
	if at := slices.IndexFunc(c.groups, func(g *group) bool { return g.pool == pool }); at >= 0 {
		return c.groups[at]
	}
	return nil
}

// offerings has the group's one offering, if it has ever had a member or was given a pattern.
func (g *group) offerings(priced []providers.Offering) []providers.Offering {
	var members []providers.Offering
	for _, pattern := range g.patterns {
		// The real provider goes by members that have started, and so have what agents give them.
		served := *pattern
		served.machine.Node = g.asServed(pattern.machine.Node)
		node := served.freshNode()
		member, _ := providers.Node{Labels: node.Labels, Taints: node.Taints, Allocatable: node.Allocatable.List()}.AsMember()
		member.Price = schedule.MemberPrice(member, priced)
		members = append(members, member)
	}
	if len(members) == 0 {
		return nil
	}
	offering := providers.GroupOffering(g.pool, members)
	offering.Count = g.MaxSize
	return []providers.Offering{offering}
}

// addPattern lets an Auto Scaling group that has no machine launch one like the node.
func (g *group) addPattern(node *corev1.Node) {
	pattern := &member{group: g, machine: sim.Machine{Node: node}}
	pattern.machine.Choice = providers.Choice{
		InstanceType: nodelabels.InstanceType(node.Labels), Zone: node.Labels[corev1.LabelTopologyZone], CapacityType: providers.OnDemand,
	}
	g.patterns = append(g.patterns, pattern)
}

// nextPattern is what the group launches when it is raised: it keeps its zones even.
func (g *group) nextPattern() *member {
	inZone := map[string]int{}
	for _, m := range slices.Concat(g.serving, g.owed) {
		inZone[m.machine.Choice.Zone]++
	}
	return slices.MinFunc(g.patterns, func(a, b *member) int { return inZone[a.machine.Choice.Zone] - inZone[b.machine.Choice.Zone] })
}

// LaunchedByGroupOf names the pool whose group launched the machine, if one did.
func (c *Cluster) LaunchedByGroupOf(id string) string {
	if m := c.members[id]; m != nil {
		return m.machine.Pool
	}
	return ""
}

// Collectable reports whether a machine is Tenure's to end if it never joins. A group at its minimum would only launch another.
func (c *Cluster) Collectable(id string) bool {
	m := c.members[id]
	return m != nil && !m.group.karpenter && slices.Contains(m.group.serving, m) && m.group.size() > m.group.MinSize && m.group.busy() == ""
}
