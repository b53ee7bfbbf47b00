package engine

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/consolidate"
	"github.com/tenure-project/tenure/core/internal/schedule"
	"github.com/tenure-project/tenure/core/internal/view"
)

// consolidation is the set of nodes that the cluster can do without. It is planned now and then, and each step checks a node's room again before acting on it.
type consolidation struct {
	groups  []*group
	groupOf map[string]*group
	// made leads from the room of a planned launch to that of the launch that was made for it.
	made     map[string]string
	cutShort bool

	plannedAt time.Time
	// outdatedAt is when something first changed after that; demandAt, when a pod last came or went.
	outdatedAt, demandAt time.Time
	// replanAt is when the first hold or back-off ends.
	replanAt time.Time

	// moved is when consolidation last evicted a pod of each shape; spurned has the shapes that it then left pending.
	moved   map[view.ShapeKey]time.Time
	spurned map[view.ShapeKey]spurned
	// stirs has the pools that are settling, by name.
	stirs map[string]stir
}

// group is one node to remove, or the nodes that some launches replace.
type group struct {
	nodes  []*view.Node
	saving float64
	// coarseness is higher the larger its pods are.
	coarseness float64
	launches   []launch
	// launched means that the launches have been made; void, that they may no longer be.
	launched, void bool
	// held groups are only reported. kept is set while the stabilization window keeps the group.
	held bool
	kept *Blocker
	// takes is how much smaller each pool would be without the group.
	takes map[*pool]size
	// arrivedIn is the model that has the launches already.
	arrivedIn *schedule.Model
}

func newConsolidation() consolidation {
	return consolidation{moved: map[view.ShapeKey]time.Time{}, spurned: map[view.ShapeKey]spurned{}, stirs: map[string]stir{}}
}

func (c *consolidation) note(changes view.Changes, newVerdicts bool, now time.Time) {
	if changes.Demand {
		c.demandAt = now
	}
	if newVerdicts || changes.Demand || changes.Pools || changes.Other || len(changes.Nodes) > 0 {
		c.outdatedAt = Earliest(c.outdatedAt, now)
	}
}

func (e *Engine) replan() {
	e.consolidation.outdatedAt = Earliest(e.consolidation.outdatedAt, e.now)
	e.wake(e.consolidation.plannedAt.Add(e.waits.Consolidate))
}

func (e *Engine) voidPlannedLaunches() {
	for _, g := range e.consolidation.groups {
		if len(g.launches) > 0 && !g.launched {
			g.void = true
			e.replan()
		}
	}
}

// leaving reports whether the node is in the set, and neither held nor kept.
func (c *consolidation) leaving(node string) bool {
	g := c.groupOf[node]
	return g != nil && !g.held && g.kept == nil
}

func (e *Engine) empty(node *view.Node) bool {
	return !slices.ContainsFunc(e.view.PodsOn(node.Name), (*view.Pod).Workload)
}

// consolidate plans if it is time to, and gives each node of the set its reason.
func (s *step) consolidate() {
	c := &s.consolidation
	if !s.anyPool((*pool).consolidates) {
		c.groups, c.groupOf, c.cutShort = nil, nil, false
		return
	}
	if s.timeToConsolidate() {
		s.unparkAll()
		s.planConsolidation()
	}
	// While nodes stay parked, the plan and the windows are as they were.
	if len(s.parking.nodes) == 0 {
		s.stabilize()
		for _, g := range c.groups {
			for _, node := range g.nodes {
				s.watch(node.Name)
			}
		}
	}
	for _, m := range s.members {
		if g := c.groupOf[m.slot()]; g != nil && g.has(m.node) && m.idle() && m.starts == nil && m.pool.consolidates() {
			s.findConsolidation(m, g)
		}
	}
}

func (g *group) has(node *view.Node) bool {
	return slices.ContainsFunc(g.nodes, func(planned *view.Node) bool { return planned.Name == node.Name && planned.UID == node.UID })
}

// watch has this step look at the node, if it was not going to.
func (s *step) watch(name string) {
	if s.nodes[name] != nil && !s.watched.Has(name) {
		s.watched.Add(name)
		m := s.memberOf(name)
		at, _ := slices.BinarySearchFunc(s.members, name, func(other *member, name string) int {
			if other.node == nil {
				return 1
			}
			return strings.Compare(other.node.Name, name)
		})
		if s.members = slices.Insert(s.members, at, m); m.held() {
			s.assessNode(m)
		}
	}
}

// timeToConsolidate waits for a burst of change to end, since a plan made in the middle of one moves pods twice.
func (s *step) timeToConsolidate() bool {
	c := &s.consolidation
	if s.options.Preview {
		return true
	}
	if !c.replanAt.IsZero() && s.reached(c.replanAt) {
		c.replanAt = time.Time{}
		s.replan()
	}
	if c.outdatedAt.IsZero() || !s.reached(c.plannedAt.Add(s.waits.Consolidate)) {
		return false
	}
	for _, m := range s.members {
		// Its launches come in the step after its start, and a new plan would lose them.
		if g := c.groupOf[m.slot()]; g != nil && m.status.Phase == v1alpha1.Replacing && g.toLaunch() && !m.paused() {
			return false
		}
	}
	const quietBatches, longestWait = 3, 3
	return s.reached(Earliest(c.demandAt.Add(quietBatches*s.waits.Batch), c.outdatedAt.Add(longestWait*s.waits.Consolidate)))
}

func (g *group) toLaunch() bool { return len(g.launches) > 0 && !g.launched && !g.void }

func (s *step) planConsolidation() {
	c, model := &s.consolidation, s.model()
	c.plannedAt, c.outdatedAt, c.replanAt = s.now, time.Time{}, time.Time{}
	maps.DeleteFunc(c.moved, func(_ view.ShapeKey, at time.Time) bool { return s.now.Sub(at) > s.spurnWithin() })
	maps.DeleteFunc(c.spurned, func(_ view.ShapeKey, sp spurned) bool { return s.now.Sub(sp.until) > maxSpurn })

	var nodes []consolidate.Node
	held := view.Set{}
	for _, node := range s.view.Nodes() {
		if offer, may := s.offerToPlan(s.nodes[node.Name]); may {
			nodes = append(nodes, offer)
			include(held, node.Name, offer.Standing == consolidate.Held)
			if !s.nodes[node.Name].leaving() {
				model.SetUse(node.Name, schedule.Room)
			}
		}
	}
	s.noteSettling(nodes)
	c.replanAt = Earliest(c.replanAt, s.steerLaunches(forRoll))
	result := consolidate.Plan(model, nodes, s.hint)

	c.groups, c.groupOf, c.made, c.cutShort = nil, map[string]*group{}, map[string]string{}, result.CutShort
	rooms := map[string]string{}
	for _, planned := range result.Groups {
		// Under TerminateFirst each node's pods get their launch when it has gone, so several nodes never share one.
		if len(planned.Nodes) > 1 && slices.ContainsFunc(planned.Nodes, func(node *view.Node) bool {
			return s.nodes[node.Name].pool.replacement == v1alpha1.TerminateFirst
		}) {
			continue
		}
		g := &group{nodes: planned.Nodes, saving: planned.Saving, coarseness: planned.Coarseness}
		for _, node := range g.nodes {
			c.groupOf[node.Name], g.held = g, g.held || held.Has(node.Name)
		}
		for i, each := range planned.Launches {
			l := s.launchOf(each)
			l.room = fmt.Sprintf("planned/%s/%d", g.nodes[0].Name, i)
			rooms[each.Name], g.launches = l.room, append(g.launches, l)
		}
		c.groups = append(c.groups, g)
	}
	for pod, room := range result.Placed {
		if renamed, found := rooms[room]; found {
			room = renamed
		}
		s.hints[pod] = room
	}
	s.measureNeeds()
}

// offerToPlan offers a node to the plan, unless it is going already or is needed as it is.
func (s *step) offerToPlan(m *member) (consolidate.Node, bool) {
	c := &s.consolidation
	if m == nil || !m.idle() || !m.pool.consolidates() || m.verdicts == nil || m.starts != nil ||
		!m.node.Ready() || s.standsIn(m) || s.mayBeLaunching(m) || s.onItsWay(m) || m.justActive ||
		!m.enforced() && s.anyPool(func(p *pool) bool { return p.enforces && p.consolidates() }) {
		return consolidate.Node{}, false
	}
	if len(c.spurned) > 0 {
		for _, pod := range s.view.PodsOn(m.node.Name) {
			if until := c.spurned[pod.Shape.Key].until; s.now.Before(until) {
				c.replanAt = Earliest(c.replanAt, until)
				return consolidate.Node{}, false
			}
		}
	}
	f := Finding{Reason: v1alpha1.Underutilized, Mode: v1alpha1.Graceful}
	if s.empty(m.node) {
		f.Reason = v1alpha1.Empty
	} else if m.pool.when == v1alpha1.WhenEmpty {
		return consolidate.Node{}, false
	}
	offer := consolidate.Node{
		Node: m.node, Pool: m.pool.catalogue, EmptyOnly: m.pool.when == v1alpha1.WhenEmpty, Cost: s.candidacyOf(m, f.Reason).cost,
		Planned: c.groupOf[m.node.Name] != nil && !c.groupOf[m.node.Name].held || m.node.Marks.CandidateReason.Consolidates(),
	}
	if offer.Pool == nil {
		offer.Pool = m.pool.requirements
	}
	// A pool with no window has asked for its nodes to go as early as they can.
	lapses := m.pool.window > 0
	for _, blocker := range s.standingBlockers(m, &f) {
		c.replanAt, lapses = Earliest(c.replanAt, blocker.Until), lapses && !blocker.Until.IsZero()
		if blocker.keeps {
			offer.Standing = consolidate.Held
		} else if offer.Standing == consolidate.Free {
			offer.Standing = consolidate.PodBlocked
		}
	}
	offer.Lapsing = lapses && offer.Standing == consolidate.Held
	s.wake(c.replanAt)
	return offer, true
}

func (s *step) findConsolidation(m *member, g *group) {
	f := Finding{Reason: v1alpha1.Underutilized, Action: v1alpha1.Remove, Mode: v1alpha1.Graceful, Grace: noGrace, Why: "its pods fit on the nodes that stay"}
	switch empty := s.empty(m.node); {
	case empty && s.promisedToAPod(m.node), !empty && m.pool.when == v1alpha1.WhenEmpty, s.standsIn(m):
		m.busy = true
		s.replan()
		return
	case empty:
		f.Reason, f.Why = v1alpha1.Empty, "it runs no pod but its own daemons"
	case g.toLaunch():
		f.Action, f.Why = v1alpha1.Replace, fmt.Sprintf("its pods fit on cheaper nodes, which saves %.3f an hour", g.saving)
	}
	if m.pool.catalogue != nil {
		if _, priced := m.pool.catalogue.Price(m.node); priced {
			f.Saving = g.saving / float64(len(g.nodes))
		}
	}
	s.add(m, f)
	added := m.dueFor(f.Reason)
	if g.kept != nil {
		added.BlockedBy = append(added.BlockedBy, *g.kept)
	}
	if g.held && !keeps(added.BlockedBy) {
		// No room was kept for its pods, so it waits for a plan that knows that it may go.
		m.due = slices.DeleteFunc(m.due, func(due Finding) bool { return due.Reason == f.Reason })
		m.busy = true
		s.replan()
	}
	if s.built != nil && s.consolidation.leaving(m.node.Name) && s.useOf(m) == schedule.PendingOnly {
		s.built.SetUse(m.node.Name, schedule.PendingOnly)
	}
}

// requestGroup adds the launches that were planned with the node, unless the model has them already.
func (s *step) requestGroup(r *room, request *schedule.Request, g *group) {
	if g == nil || !g.toLaunch() {
		return
	}
	if r.arriving = true; g.arrivedIn == s.model() {
		return
	}
	r.group, r.launches = g, slices.Clone(g.launches)
	for _, l := range g.launches {
		request.Arriving = append(request.Arriving, arrivingOf(l.room, l.pool, l.record(s.now), nil))
	}
}

func (s *step) launchGroup(g *group, first *member) {
	if !g.toLaunch() {
		return
	}
	g.launched = true
	for _, l := range g.launches {
		s.consolidation.made[l.room] = s.createLaunch(l, first, forRoll)
	}
}
