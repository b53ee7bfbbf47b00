// Package consolidation says which nodes the cluster can do without. It decides when to
// plan and what to offer to package search, and damps the result so that load is not chased.
package consolidation

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/assess"
	"github.com/tenure-project/tenure/core/internal/engine/capacity"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/engine/pools"
	"github.com/tenure-project/tenure/core/internal/engine/workloads"
	"github.com/tenure-project/tenure/core/internal/view"
)

// Planner owns the plan and the history that damps it. The plan is made now and then; each step checks a node's room again before acting on it.
type Planner struct {
	view     *view.Cluster
	clock    *clock.Clock
	pools    *pools.Pools
	fleet    *fleet.Fleet
	rules    workloads.Rules
	assessor *assess.Assessor
	model    *capacity.Model

	groups   []*group
	groupOf  map[string]*group
	cutShort bool

	plannedAt time.Time
	// outdatedAt is the first change since plannedAt. demandAt is when a pod last came or went.
	outdatedAt, demandAt time.Time
	// replanAt is when the first hold or back-off ends.
	replanAt time.Time

	needs fleet.Memory[*pools.Pool, needHistory]
	// moved is when consolidation last evicted a pod of each shape. backOffs has the shapes whose pods then needed a launch.
	moved    map[podKind]time.Time
	backOffs map[podKind]backOff
	// evicted has, by name, the pools where consolidation has lately evicted a pod.
	evicted map[string]evictions
}

type group struct {
	*capacity.Group
	nodes  []*view.Node
	saving float64
	// coarseness is higher the larger its pods are.
	coarseness float64
	// held means that a node of the group is Held, so the group is only reported. kept is set while the stabilization window keeps it.
	held bool
	kept *decision.Blocker
	// takes is how much smaller each pool would be without the group.
	takes map[*pools.Pool]size
}

// New returns a planner with no plan.
func New(fl *fleet.Fleet, assessor *assess.Assessor, model *capacity.Model) *Planner {
	return &Planner{
		view: fl.View, clock: fl.Clock, pools: fl.Pools, fleet: fl, rules: fl.Rules, assessor: assessor, model: model,
		moved: map[podKind]time.Time{}, backOffs: map[podKind]backOff{}, evicted: map[string]evictions{},
	}
}

// Note marks the plan as outdated if a step's changes can affect it.
func (c *Planner) Note(changes view.Changes, newVerdicts bool) {
	if changes.Demand {
		c.demandAt = c.clock.Now()
	}
	if newVerdicts || changes.Demand || changes.Pools || changes.Other || len(changes.Nodes) > 0 {
		c.outdatedAt = clock.Earliest(c.outdatedAt, c.clock.Now())
	}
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
	c.plannedAt, c.demandAt, c.outdatedAt = clock.Earliest(c.plannedAt, now), now, now
}

// Drop forgets the plan. It is for when no pool consolidates.
func (c *Planner) Drop() {
	c.groups, c.groupOf, c.cutShort = nil, nil, false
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

// Nodes lists the names of the nodes in the plan.
func (c *Planner) Nodes() []string { return slices.Sorted(maps.Keys(c.groupOf)) }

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
		if g := c.groupOf[m.Name()]; g != nil && m.Status.Phase == v1alpha1.Replacing && g.ToLaunch() && !m.Paused() {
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
	case empty:
		f.Reason, f.Why = v1alpha1.Empty, "it runs no pod but its own daemons"
	case g.ToLaunch():
		f.Action, f.Why = v1alpha1.Replace, fmt.Sprintf("its pods fit on cheaper nodes, which saves %.3f an hour", g.saving)
	}
	if m.Pool.Catalogue != nil {
		if _, priced := m.Pool.Catalogue.Price(m.Node); priced {
			f.Saving = g.saving / float64(len(g.nodes))
		}
	}
	c.assessor.Add(m, f)
	added := m.DueFor(f.Reason)
	added.Coarseness = g.coarseness
	if g.kept != nil {
		added.Block(*g.kept)
	}
	if g.held && !decision.AnyKeeps(added.BlockedBy) {
		// The node's hold has ended, but the plan kept no room for its pods. So it waits for a new plan.
		assess.Drop(m, f.Reason)
		m.KeepWatching()
		c.Replan()
	}
	c.model.NoteDue(m)
}

func (g *group) has(node *view.Node) bool {
	return slices.ContainsFunc(g.nodes, func(planned *view.Node) bool { return planned.Name == node.Name && planned.UID == node.UID })
}
