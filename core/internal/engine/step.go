package engine

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/assess"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/engine/lifecycle"
	"github.com/tenure-project/tenure/core/internal/engine/pools"
)

// These are the stages of a step that need more than one part.

// assess finds each node's reasons to go, and what blocks each one.
func (e *Engine) assess() {
	rescheduled := e.assessor.PlanLifetimes()
	for _, m := range e.fleet.Members {
		e.assessNode(m)
	}
	e.watch(rescheduled)
	if len(e.untainted) > 0 && e.podsAreMoving() {
		e.watch(sets.List(e.untainted))
	}
	// Whether a replacement is surplus depends on what was found for the node that it replaces.
	for _, m := range e.fleet.Members {
		if m.InPool() {
			e.assessor.Surplus(m, e.consolidation.MayTake)
		}
	}
}

func (e *Engine) assessNode(m *fleet.Member) {
	if !m.InPool() {
		return
	}
	e.assessor.Node(m, e.instances.Heard(m.Node.ProviderID))
	if m.Notice != nil {
		e.pools.NoteInterruption(m.Pool, m.Node, m.Notice.At.Time)
	}
	name := m.Node.Name
	if m.PolicyFailure != "" {
		// A message may differ from try to try, so only the start of a run of failures gets an Event.
		if last := e.failing[name]; last == nil || last.Node.UID != m.Node.UID {
			e.out.Events = append(e.out.Events, decision.Event{Node: m.Node, Warning: true, Reason: "PolicyFailed", Message: m.PolicyFailure})
		}
		e.failing[name] = m
	} else if m.Verdicts != nil {
		delete(e.failing, name)
	}
}

func (e *Engine) launchForPending() {
	if !e.pending.CloseBatch() {
		return
	}
	launches, events := e.pending.Plan(e.lifecycle.WaitingForTheirNodes())
	e.out.Events = append(e.out.Events, events...)
	for _, l := range launches {
		e.lifecycle.LaunchForPods(l)
	}
}

func (e *Engine) reviewUnbound() {
	try, events := e.unbound.Review()
	if e.out.Events = append(e.out.Events, events...); try != nil {
		e.lifecycle.LaunchAsTry(*try)
	}
}

func (e *Engine) launchForFloors() {
	if e.floors.GiveWay() {
		e.consolidation.Replan()
	}
	for _, l := range e.floors.Plan() {
		e.lifecycle.LaunchForFloor(l)
	}
	e.watch(e.floors.TakeEmptyHolders())
}

// startDue starts each node for the first of its wanted findings that nothing blocks. A blocked node holds up no other.
func (e *Engine) startDue(wanted func(*decision.Finding) bool) {
	for _, c := range e.admission.Contenders(func(m *fleet.Member, f *decision.Finding) bool { return m.InService() && wanted(f) }) {
		m, f := c.Member, c.Finding
		if e.admission.Starting(m) != nil || e.lifecycle.Undecided(m) || len(f.BlockedBy) > 0 || len(e.admission.Blockers(m, f)) > 0 {
			continue
		}
		if pod := e.pendingPodHolding(m, f); pod != nil {
			why := fmt.Sprintf("pending pod %s would fit on it, and has no other Ready node yet", pod)
			f.Block(decision.Blocker{Kind: decision.NoRoom, Name: m.Pool.Name, Cause: decision.PendingPod, Why: why})
			continue
		}
		e.forgoReplacement(m, f)
		if why, cause := e.rooms.ObstacleToStronger(m, f); why != "" {
			e.lackedRoom(m, f, why, cause)
			continue
		}
		room := e.rooms.Find(m, f)
		if why := room.Obstacle(); why != "" && f.Mode != v1alpha1.Forceful {
			room.Undo()
			e.lackedRoom(m, f, why, room.Cause())
			continue
		}
		e.rooms.Keep(m, room)
		e.admission.Start(m, f)
		e.lifecycle.Start(m, f)
	}
}

// forgoReplacement turns a roll into a removal if consolidation would only remove the replacement again.
// A pool that chooses its launches needs no such rule, since it launches only what pods need.
func (e *Engine) forgoReplacement(m *fleet.Member, f *decision.Finding) {
	if !m.Pool.Copies() || !f.ReplacesInRoll() {
		return
	}
	reason, can := e.consolidation.CanSpare(m, func(other *fleet.Member) bool {
		starts := e.admission.Starting(other)
		return starts != nil && starts.Action == v1alpha1.Remove
	})
	// A budget of 0 is a way to turn consolidation off.
	if can && e.admission.Allowed(m, reason) > 0 {
		assess.ForgoReplacement(m)
	}
}

// lackedRoom blocks a finding that would have started if its pods had room.
func (e *Engine) lackedRoom(m *fleet.Member, f *decision.Finding, why string, cause decision.Cause) {
	f.Block(decision.Blocker{Kind: decision.NoRoom, Name: m.Pool.Name, Cause: cause, Why: why})
	if f.Surplus {
		lifecycle.KeepSurplus(m)
	} else if f.Reason.Consolidates() && !e.model.DoubtsRoomFor(m.Node) {
		// A new plan would not end a doubt.
		e.consolidation.NoteLackOfRoom()
	}
}

// consolidate plans if it is time to, and gives each node of the plan its reason.
func (e *Engine) consolidate() {
	if !e.pools.Any((*pools.Pool).Consolidates) {
		e.consolidation.Drop()
		return
	}
	if e.consolidation.TimeToPlan() {
		e.watch(e.unparkAll())
		e.consolidation.Plan(func(m *fleet.Member) bool { return e.admission.Starting(m) != nil || e.lifecycle.JustActive(m) })
	}
	// While nodes stay parked, the plan and the windows are as they were.
	if len(e.fleet.Parked) == 0 {
		e.consolidation.Stabilize()
		e.watch(e.consolidation.Nodes())
	}
	for _, m := range e.fleet.Members {
		if e.admission.Starting(m) == nil {
			e.consolidation.Assess(m)
		}
	}
}
