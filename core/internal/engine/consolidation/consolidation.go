// Package consolidation says which nodes the cluster can do without. It decides when to
// plan and what to offer to package search, and keeps back the moves that the load would soon undo.
package consolidation

import (
	"fmt"
	"iter"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/assess"
	"github.com/tenure-project/tenure/core/internal/engine/capacity"
	"github.com/tenure-project/tenure/core/internal/engine/consolidation/search"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/engine/pools"
	"github.com/tenure-project/tenure/core/internal/engine/workloads"
	"github.com/tenure-project/tenure/core/internal/view"
)

// Planner owns the plan, and the history of each pool's load and need. The plan is made now and then; each step checks a node's room again before acting on it.
type Planner struct {
	view     *view.Cluster
	clock    *clock.Clock
	pools    *pools.Pools
	fleet    *fleet.Fleet
	rules    workloads.Rules
	assessor *assess.Assessor
	model    *capacity.Rooms
	budgets  capacity.Budgets

	groups   []*group
	groupOf  map[string]*group
	cutShort bool
	// minimums are as the plan would leave them.
	minimums *minimums
	// launchesPlanned numbers the rooms of planned launches, so that a pod's promise of one never means another.
	launchesPlanned int
	// wanted names the nodes that a plan has had since pods began to move. One that drops out may well fit again.
	wanted   view.Set
	searched searched
	// sightings are by node, as of the last plan.
	sightings map[string]sighting

	plannedAt time.Time
	// outdatedAt is the first change since plannedAt. demandAt is when a pod last came or went.
	outdatedAt, demandAt time.Time
	// replanAt is when the first hold or back-off ends.
	replanAt time.Time

	needs fleet.Memory[*pools.Pool, needHistory]
	loads fleet.Memory[*pools.Pool, loadHistory]
}

type group struct {
	search.Group
	// place is that of its first node in the plan, from 1. begun means that the last plan had it, and that pods are moving.
	place int
	begun bool
	// rooms is the group as package capacity knows it.
	rooms *capacity.Group
	// held means that a node of the group is Held, and heldForLong that the hold does not end by itself.
	held, heldForLong bool
	// podBlocked means that a node of the group waits for its pods.
	podBlocked bool
	// unpaid is set if its saving would not last long enough, and kept while the stabilization window keeps it.
	unpaid, kept *decision.Blocker
	// takes is how much smaller each pool would be without the group.
	takes map[*pools.Pool]size
}

// stays reports whether the group is in the plan only to be reported.
func (g *group) stays() bool { return g.held || g.unpaid != nil }

// New returns a planner with no plan.
func New(fl *fleet.Fleet, assessor *assess.Assessor, model *capacity.Rooms, budgets capacity.Budgets) *Planner {
	return &Planner{view: fl.View, clock: fl.Clock, pools: fl.Pools, fleet: fl, rules: fl.Rules, assessor: assessor, model: model, budgets: budgets, wanted: view.Set{}}
}

// Replan asks for a new plan as soon as one may be made.
func (c *Planner) Replan() {
	c.outdatedAt = clock.Earliest(c.outdatedAt, c.clock.Now())
	c.clock.Wake(c.plannedAt.Add(c.clock.Waits.Consolidate))
}

// NoteLackOfRoom asks for a new plan when a planned node's pods turn out to have no room, unless the plan was made in this step.
func (c *Planner) NoteLackOfRoom() {
	if !c.plannedAt.Equal(c.clock.Now()) {
		c.Replan()
	}
}

// SetBack resets the planner's times when the clock is set back, so that planning does not wait for it to catch up.
func (c *Planner) SetBack() {
	now := c.clock.Now()
	c.plannedAt, c.demandAt, c.outdatedAt, c.searched = clock.Earliest(c.plannedAt, now), now, now, searched{}
}

// Drop forgets the plan. It is for when no pool consolidates.
func (c *Planner) Drop() {
	c.groups, c.groupOf, c.cutShort, c.minimums = nil, nil, false, nil
	clear(c.wanted)
	c.model.DropPlan()
}

// Planned reports whether this process has made a plan yet.
func (c *Planner) Planned() bool { return !c.plannedAt.IsZero() }

// CutShort reports whether the last plan ran into its work limit.
func (c *Planner) CutShort() bool { return c.cutShort }

// MayTake reports whether consolidation may remove the node: it is in the plan, or no plan has been made yet.
func (c *Planner) MayTake(m *fleet.Member) bool {
	return m.Pool.Consolidates() && (!c.Planned() || c.groupOf[m.Node.Name] != nil)
}

// GoesLater returns the reason of a node that waits only for time to pass, or has just dropped out of the plan, and otherwise "".
// A pod that moved there would keep it from going at all.
func (c *Planner) GoesLater(m *fleet.Member) v1alpha1.Reason {
	if g := c.groupOf[m.Name()]; g != nil && !g.heldForLong {
		for _, f := range m.Due {
			if f.Reason.Consolidates() {
				return f.Reason
			}
		}
	}
	if c.wanted.Has(m.Name()) {
		return v1alpha1.Underutilized
	}
	return ""
}

// NoteRooms gives up the wanted nodes that a retirement counts on. With the soft taint, the scheduler
// would like such a node no better than those that are to go, and would scatter the pods over them all.
func (c *Planner) NoteRooms(rooms iter.Seq[string]) {
	if len(c.wanted) == 0 {
		return
	}
	for name := range rooms {
		delete(c.wanted, name)
	}
}

// Nodes lists the names of the nodes in the plan, and of those that have just dropped out of it.
func (c *Planner) Nodes() []string { return sets.List(sets.KeySet(c.groupOf).Union(c.wanted)) }

// TimeToPlan reports whether to plan now. It waits for a burst of change to end, since a plan made during one moves pods twice.
func (c *Planner) TimeToPlan() bool {
	if c.fleet.Preview {
		return true
	}
	if !c.replanAt.IsZero() && c.clock.Reached(c.replanAt) {
		c.replanAt = time.Time{}
		c.Replan()
	}
	if c.outdatedAt.IsZero() || !c.clock.Reached(c.plannedAt.Add(c.clock.Waits.Consolidate)) {
		return false
	}
	for _, m := range c.fleet.Members {
		// A group's launches are made in the step after it starts, and a new plan would lose them.
		if g := c.groupOf[m.Name()]; g != nil && m.Status.Phase == v1alpha1.Replacing && g.rooms.ToLaunch() && !m.Paused() {
			return false
		}
	}
	const quietBatches, longestWait = 3, 3
	return c.clock.Reached(clock.Earliest(c.demandAt.Add(quietBatches*c.clock.Waits.Batch), c.outdatedAt.Add(longestWait*c.clock.Waits.Consolidate)))
}

// Assess gives a node that is in the plan its reason to go.
func (c *Planner) Assess(m *fleet.Member) {
	g := c.groupOf[m.Name()]
	if g == nil || !m.InService() || !g.has(m.Node) || !m.Pool.Consolidates() {
		return
	}
	f := decision.Finding{Reason: v1alpha1.Underutilized, Action: v1alpha1.Remove, Mode: v1alpha1.Graceful, Grace: decision.NoGrace, Why: "its pods fit on the nodes that stay"}
	switch empty := c.rules.Empty(m.Node); {
	case empty && c.model.Promised(m.Node), !empty && m.Pool.When == v1alpha1.WhenEmpty, c.fleet.StandsIn(m):
		m.KeepWatching()
		c.Replan()
		return
	case empty && g.ForFloor && g.rooms.ToLaunch():
		f.Action, f.Why = v1alpha1.Replace, fmt.Sprintf("cheaper nodes can keep up the pool's minimum size and spare room, which saves %.3f an hour", g.Saving)
	case empty:
		f.Reason, f.Why = v1alpha1.Empty, "it runs no pod but its own daemons"
	case g.rooms.ToLaunch():
		f.Action, f.Why = v1alpha1.Replace, fmt.Sprintf("its pods fit on cheaper nodes, which saves %.3f an hour", g.Saving)
	}
	if m.Pool.Catalogue != nil {
		if _, priced := m.Pool.Catalogue.Price(m.Node); priced {
			f.Saving = g.Saving / float64(len(g.Nodes))
		}
	}
	c.assessor.Add(m, f)
	added := m.DueFor(f.Reason)
	added.Place = g.placeOf(m.Node.Name)
	for _, blocker := range []*decision.Blocker{g.unpaid, g.kept} {
		if blocker != nil {
			added.Block(*blocker)
		}
	}
	if g.held && !decision.AnyKeeps(added.BlockedBy) || g.rooms.ToLaunch() && len(added.BlockedBy) == 0 && (g.podBlocked || f.Reason == v1alpha1.Empty) {
		// Its hold has ended, but the plan kept no room for its pods; or its launches were for pods that have ended. So it waits for a new plan.
		assess.Drop(m, f.Reason)
		m.KeepWatching()
		c.Replan()
	}
	c.model.NoteDue(m)
}

func (g *group) has(node *view.Node) bool {
	return slices.ContainsFunc(g.Nodes, func(planned *view.Node) bool { return planned.Name == node.Name && planned.UID == node.UID })
}

// placeOf is the node's place in the plan.
func (g *group) placeOf(name string) int {
	return g.place + slices.IndexFunc(g.Nodes, func(node *view.Node) bool { return node.Name == name })
}
