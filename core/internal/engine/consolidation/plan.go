package consolidation

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/capacity"
	"github.com/tenure-project/tenure/core/internal/engine/consolidation/search"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/engine/pools"
	"github.com/tenure-project/tenure/core/internal/schedule"
	"github.com/tenure-project/tenure/core/internal/view"
)

// Plan makes a new plan. It leaves out the nodes that are taken: those that start, or came into service, in this step.
func (c *Planner) Plan(taken func(*fleet.Member) bool) {
	model := c.model.Schedule()
	c.plannedAt, c.outdatedAt, c.replanAt = c.clock.Now(), time.Time{}, time.Time{}
	maps.DeleteFunc(c.moved, func(_ podKind, at time.Time) bool { return c.clock.Now().Sub(at) > c.blameWithin() })
	maps.DeleteFunc(c.backOffs, func(_ podKind, sp backOff) bool { return c.clock.Now().Sub(sp.until) > maxBackOff })

	var nodes []search.Node
	held := view.Set{}
	for _, node := range c.view.Nodes() {
		if offer, may := c.offer(c.fleet.Node(node.Name), taken); may {
			nodes = append(nodes, offer)
			fleet.Include(held, node.Name, offer.Standing == search.Held)
			if !c.fleet.Node(node.Name).Leaving() {
				model.SetUse(node.Name, schedule.Room)
			}
		}
	}
	c.noteCooldown(nodes)
	c.replanAt = clock.Earliest(c.replanAt, c.model.SteerLaunches(decision.ForRoll))
	result := search.Plan(model, nodes, c.model.Hint)

	c.groups, c.groupOf, c.cutShort = nil, map[string]*group{}, result.CutShort
	groupOf := map[string]*capacity.Group{}
	rooms := map[string]string{}
	for _, planned := range result.Groups {
		// Under TerminateFirst each node's pods get their launch when it has gone, so several nodes never share one.
		if len(planned.Nodes) > 1 && slices.ContainsFunc(planned.Nodes, func(node *view.Node) bool {
			return c.fleet.Node(node.Name).Pool.Replacement == v1alpha1.TerminateFirst
		}) {
			continue
		}
		var launches []capacity.Launch
		for i, each := range planned.Launches {
			renamed := *each
			renamed.Name = fmt.Sprintf("planned/%s/%d", planned.Nodes[0].Name, i)
			rooms[each.Name], launches = renamed.Name, append(launches, c.model.LaunchOf(&renamed))
		}
		g := &group{Group: capacity.NewGroup(launches), nodes: planned.Nodes, saving: planned.Saving, coarseness: planned.Coarseness}
		for _, node := range g.nodes {
			c.groupOf[node.Name], groupOf[node.Name], g.held = g, g.Group, g.held || held.Has(node.Name)
		}
		g.SetStays(g.held)
		c.groups = append(c.groups, g)
	}
	for pod, room := range result.Placed {
		if renamed, found := rooms[room]; found {
			result.Placed[pod] = renamed
		}
	}
	c.model.FollowPlan(groupOf, result.Placed)
	c.measureNeeds()
}

// offer describes a node for the search. It returns false if the node is already going, or must stay as it is.
func (c *Planner) offer(m *fleet.Member, taken func(*fleet.Member) bool) (search.Node, bool) {
	if m == nil || !m.InService() || !m.Pool.Consolidates() || m.Verdicts == nil || taken(m) ||
		!m.Node.Ready() || c.fleet.StandsIn(m) || c.fleet.MayBeLaunching(m) || c.model.Booting(m) ||
		!m.Enforced() && c.pools.Any(func(p *pools.Pool) bool { return p.Enforces && p.Consolidates() }) {
		return search.Node{}, false
	}
	if len(c.backOffs) > 0 {
		for _, pod := range c.view.PodsOn(m.Node.Name) {
			if until := c.backOffs[kindOf(pod)].until; c.clock.Now().Before(until) {
				c.replanAt = clock.Earliest(c.replanAt, until)
				return search.Node{}, false
			}
		}
	}
	f := decision.Finding{Reason: v1alpha1.Underutilized, Mode: v1alpha1.Graceful}
	if c.rules.Empty(m.Node) {
		f.Reason = v1alpha1.Empty
	} else if m.Pool.When == v1alpha1.WhenEmpty {
		return search.Node{}, false
	}
	offer := search.Node{
		Node: m.Node, Pool: m.Pool.Catalogue, EmptyOnly: m.Pool.When == v1alpha1.WhenEmpty, Cost: c.assessor.CandidacyOf(m, f.Reason).Cost,
		Planned: c.groupOf[m.Node.Name] != nil && !c.groupOf[m.Node.Name].held || m.Node.Marks.CandidateReason.Consolidates(),
	}
	if offer.Pool == nil {
		offer.Pool = m.Pool.Requirements
	}
	// A pool with no stabilization window wants nodes gone as early as possible, so no node is kept free of pods for a hold that will end.
	lapses := m.Pool.Window > 0
	for _, blocker := range c.assessor.Blockers(m, &f) {
		c.replanAt, lapses = clock.Earliest(c.replanAt, blocker.Until), lapses && !blocker.Until.IsZero()
		if blocker.Keeps {
			offer.Standing = search.Held
		} else if offer.Standing == search.Free {
			offer.Standing = search.PodBlocked
		}
	}
	offer.HeldBriefly = lapses && offer.Standing == search.Held
	c.clock.Wake(c.replanAt)
	return offer, true
}
