package consolidation

import (
	"fmt"
	"slices"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/capacity"
	"github.com/tenure-project/tenure/core/internal/engine/consolidation/search"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/schedule"
	"github.com/tenure-project/tenure/core/internal/view"
)

// Plan makes a new plan. It leaves out the nodes that are taken: those that start, or came into service, in this step.
func (c *Planner) Plan(taken func(*fleet.Member) bool) {
	model := c.model.Schedule()
	c.plannedAt, c.outdatedAt, c.replanAt = c.clock.Now(), time.Time{}, c.fleet.Moves.Measure()
	outlooks, moving := c.measureLoads(), c.moving()
	c.noteWanted()
	c.minimums = c.newMinimums(nil)

	var nodes []search.Node
	offers := make(map[string]search.Node, len(c.view.Nodes()))
	c.sightings = make(map[string]sighting, len(c.view.Nodes()))
	for _, node := range c.view.Nodes() {
		m := c.fleet.Node(node.Name)
		c.sightings[node.Name] = c.sight(node)
		offer, may := c.offer(m, taken)
		if !may {
			continue
		}
		if offer.Lull, offer.Replacing = outlooks[m.Pool].lull, outlooks[m.Pool].replacing; moving && begun(offer) {
			offer.Lull = search.Horizon
		}
		offer.Minimums = c.minimums.of(m)
		offer.LullFor = func(spare float64) time.Duration { return c.lullFor(m.Pool, outlooks[m.Pool].load, spare) }
		nodes, offers[node.Name] = append(nodes, offer), offer
		if _, oversized := c.model.Oversized(m); oversized && model.UseOf(node.Name) == schedule.Room {
			// It goes when its jobs end, unless a pod that stays is moved to it.
			model.SetUse(node.Name, schedule.PendingOnly)
		} else if c.goesAfterBackOff(m) && model.UseOf(node.Name) == schedule.Room {
			model.SetUse(node.Name, schedule.PendingOnly)
		} else if !oversized && !m.Leaving() {
			model.SetUse(node.Name, schedule.Room)
		}
	}
	c.replanAt = clock.Earliest(c.replanAt, c.model.SteerLaunches(decision.ForRoll))
	pods := search.Pods{Hint: c.model.Hint, Evictions: c.evictions, Staying: c.restarted, Ending: c.ending(), Spare: c.model.Spare()}
	c.adopt(search.Plan(model, nodes, pods), offers, moving)
	c.forgetWanted(offers, moving)
	c.judgePayback(outlooks)
	c.measureNeeds()
	c.clock.Wake(c.replanAt)
}

// ending lists the pods that are shutting down, and not stuck. Just after a scale-down they still fill
// their nodes, and a plan that believed that would replace the nodes that it could have packed.
func (c *Planner) ending() (pods []*view.Pod) {
	for _, node := range c.view.Nodes() {
		for _, pod := range c.view.PodsOn(node.Name) {
			if c.rules.EndsSoon(pod) {
				pods = append(pods, pod)
			}
		}
	}
	return pods
}

// restarted reports whether the pod would be moved by a restart.
func (c *Planner) restarted(pod *view.Pod) bool {
	return c.rules.MoveOf(c.fleet.Node(pod.Node).Source(), pod).How == v1alpha1.Restart
}

// moving reports whether consolidation is moving pods.
func (c *Planner) moving() bool {
	return slices.ContainsFunc(c.fleet.Members, func(m *fleet.Member) bool {
		return m.Retiring() && !m.Kept() && m.Status.Reason == v1alpha1.Underutilized
	})
}

// begun reports whether, once pods are moving, the node's turn is sure to come. The moves themselves
// shake the load, and launches may have been made for the node, so its saving is not doubted again.
func begun(offer search.Node) bool { return offer.Planned && offer.Standing == search.Free }

// noteWanted remembers the last plan's nodes.
func (c *Planner) noteWanted() {
	for name, g := range c.groupOf {
		if !g.stays() {
			c.wanted.Insert(name)
		}
	}
}

// forgetWanted keeps a node wanted while pods are moving, and through a back-off. One that is held for good is room like any other.
func (c *Planner) forgetWanted(offers map[string]search.Node, moving bool) {
	for name := range c.wanted {
		offer := offers[name]
		if offer.Standing == search.Held && !offer.HeldBriefly || !moving && !c.goesAfterBackOff(c.fleet.Node(name)) {
			delete(c.wanted, name)
		}
	}
}

// goesAfterBackOff reports whether the node's consolidation was called off, and is soon to be tried again.
func (c *Planner) goesAfterBackOff(m *fleet.Member) bool {
	return m != nil && c.wanted.Has(m.Name()) && m.Status.BackOff != nil && c.clock.Now().Before(m.Status.BackOff.Until.Time)
}

// adopt makes the search's result the plan, and tells package capacity of it.
func (c *Planner) adopt(result search.Result, offers map[string]search.Node, moving bool) {
	c.groups, c.groupOf, c.cutShort = nil, map[string]*group{}, result.CutShort
	groupOf := map[string]*capacity.Group{}
	rooms := map[string]string{}
	for _, planned := range result.Groups {
		var launches []capacity.Launch
		for _, each := range planned.Launches {
			renamed := *each
			c.launchesPlanned++
			renamed.Name = fmt.Sprint("planned/", c.launchesPlanned)
			rooms[each.Name], launches = renamed.Name, append(launches, c.model.LaunchOf(&renamed))
		}
		g := &group{Group: planned, place: len(c.groupOf) + 1, begun: moving, rooms: capacity.NewGroup(launches)}
		for _, node := range g.Nodes {
			offer := offers[node.Name]
			held := offer.Standing == search.Held
			g.begun, g.held, g.heldForLong = g.begun && begun(offer), g.held || held, g.heldForLong || held && !offer.HeldBriefly
			g.podBlocked = g.podBlocked || offer.Standing == search.PodBlocked
			c.groupOf[node.Name], groupOf[node.Name] = g, g.rooms
		}
		c.groups = append(c.groups, g)
	}
	for pod, room := range result.Placed {
		if renamed, found := rooms[room]; found {
			result.Placed[pod] = renamed
		}
	}
	c.model.FollowPlan(groupOf, result.Placed)
}
