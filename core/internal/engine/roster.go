package engine

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/view"
)

// roster keeps a step's work to the nodes and Tenures that can need any: those
// that changed, those whose time has come, and those with something under way.
//
// A node that is due but blocked is parked. A whole pool may wait days for its window,
// and each pod event elsewhere would otherwise cost a look at every node.
type roster struct {
	// watched are the nodes that get a look in every step.
	watched view.Set
	// recheckAt is the earliest RecheckAt of the other nodes.
	recheckAt time.Time
	// untainted are the nodes that are about to go, and that need a look only once pods move.
	untainted view.Set
	// nodeless are the Tenures that have no node, but still need steps.
	nodeless view.Set
	// parkedUntil is the earliest wake-up that a step with a parked node in it asked for.
	parkedUntil time.Time
	// lookAtParked means that the next step must look at every parked node, even if the view shows no change.
	lookAtParked bool
	// lookAtAll means the same of every node.
	lookAtAll bool
}

// gather makes this step's members.
func (e *Engine) gather(changes view.Changes, newVerdicts []string) {
	for name := range changes.Tenures {
		e.index(name)
	}
	maps.Copy(e.watched, changes.Nodes)
	e.recallParked(changes)
	for name := range changes.PodsOn {
		if m := e.fleet.Node(name); m != nil && m.Pool != nil && m.Pool.Launch != nil && e.model.RunsOnlyJobs(name) {
			// It may have become oversized.
			e.watched.Insert(name)
		} else if m != nil && m.OnTry() {
			e.watched.Insert(name)
		}
	}
	for _, name := range newVerdicts {
		e.watched.Insert(name)
	}
	all := changes.Pools || e.options.EveryNode || e.lookAtAll
	e.lookAtAll = false
	passed := func(at time.Time) bool { return !at.IsZero() && !e.clock.Now().Before(at) }
	if all || passed(e.recheckAt) {
		e.recheckAt = time.Time{}
		for name, m := range e.fleet.All() {
			if all || passed(m.RecheckAt) {
				e.watched.Insert(name)
			} else {
				e.recheckAt = clock.Earliest(e.recheckAt, m.RecheckAt)
			}
		}
	}
	for _, name := range sets.List(e.watched) {
		e.lookAt(name)
	}
	for _, name := range sets.List(e.nodeless) {
		fleet.Include(e.nodeless, name, e.fleet.LookAtTenure(name))
	}
}

// index tells the parts that a Tenure was created, changed or deleted.
func (e *Engine) index(name string) {
	e.fleet.Index(name)
	e.store.Index(name)
	tenure := e.view.Tenure(name)
	if tenure == nil {
		e.instances.Forget(name)
		e.drainer.Forget(name)
		e.lifecycle.Forget(name)
		return
	}
	e.nodeless.Insert(name)
	for _, other := range e.view.TenuresFor(tenure.Status.ProviderID) {
		e.nodeless.Insert(other.Name)
	}
}

func (e *Engine) lookAt(name string) *fleet.Member {
	old, m := e.fleet.Node(name), e.fleet.LookAt(name)
	delete(e.decisions, name)
	delete(e.untainted, name)
	if m == nil {
		delete(e.watched, name)
		delete(e.failing, name)
		e.overview.Forget(name)
		if old != nil {
			e.assessor.Forget(old)
		}
	}
	return m
}

// watch brings nodes into a step that has begun.
func (e *Engine) watch(names []string) {
	for _, name := range names {
		if e.fleet.Node(name) != nil && !e.watched.Has(name) {
			e.watched.Insert(name)
			e.assessNode(e.lookAt(name))
		}
	}
}

func (e *Engine) recallParked(changes view.Changes) {
	shared := len(changes.Nodes)+len(changes.Tenures) > 0 || changes.Pools || changes.Blocking
	if shared || e.lookAtParked || !e.parkedUntil.IsZero() && !e.clock.Now().Before(e.parkedUntil) {
		for _, name := range e.unparkAll() {
			e.watched.Insert(name)
		}
		return
	}
	for name := range changes.PodsOn {
		if e.fleet.Parked[name] != nil {
			e.watched.Insert(name)
		}
	}
}

func (e *Engine) unparkAll() []string {
	e.parkedUntil, e.lookAtParked = time.Time{}, false
	return e.fleet.UnparkAll()
}

// rest stops watching the nodes that need no step, and parks the blocked ones. It runs last, since parkedUntil must cover every wake-up.
func (e *Engine) rest() {
	members := e.fleet.Members
	for _, m := range members {
		if m.AboutToGoFor != "" && m.Node.Marks.CandidateEffect == "" && e.assessor.CandidacyOf(m, m.AboutToGoFor).Taint != "" {
			e.untainted.Insert(m.Node.Name)
		}
		if m.Node != nil && atRest(m) {
			delete(e.watched, m.Node.Name)
			e.recheckAt = clock.Earliest(e.recheckAt, m.RecheckAt)
		}
		e.clock.Wake(m.RecheckAt)
	}
	e.clock.Wake(e.recheckAt)
	// A starting node may hold a slot that no Tenure shows, as under Observe. No change would announce its release, so no node is parked.
	e.lookAtParked = e.options.Preview || slices.ContainsFunc(members, func(m *fleet.Member) bool { return e.admission.Starting(m) != nil })
	for _, m := range members {
		if !e.lookAtParked && m.InService() && e.decisions[m.Node.Name].Decision == v1alpha1.Blocked && parkable(m) {
			delete(e.watched, m.Node.Name)
			e.fleet.Park(m)
			e.parkedUntil = clock.Earliest(e.parkedUntil, e.clock.WakeAt())
		}
	}
	e.clock.Wake(e.parkedUntil)
	// A map never shrinks, and one that once held every node would slow every step.
	if len(members) > 2*len(e.watched)+1 {
		e.watched, e.nodeless = e.watched.Clone(), e.nodeless.Clone()
	}
}

func atRest(m *fleet.Member) bool {
	// A candidate taint found after a restart stays until the first plan, so the node must still be watched then.
	if m.Busy() || m.Shifted() || m.Node.Marks.CandidateEffect != "" && m.Node.Marks.CandidateReason != m.AboutToGoFor || m.OutForMaintenance() {
		return false
	}
	return m.Pool == nil || m.InService() && m.Status.Phase == v1alpha1.Active && len(m.Due) == 0 && m.Node.Ready() && !m.Faulted() && !fleet.Unfinished(&m.Status)
}

// parkable reports whether a blocked node can be parked: no pod on another node can lift its blockers.
func parkable(m *fleet.Member) bool {
	if m.Busy() || m.Shifted() || !m.Node.Ready() || m.Faulted() || m.OutForMaintenance() || fleet.Unfinished(&m.Status) {
		return false
	}
	return !slices.ContainsFunc(m.Due, func(f decision.Finding) bool {
		return !f.AsksCandidateHook() || f.Surplus || len(f.BlockedBy) == 0 ||
			slices.ContainsFunc(f.BlockedBy, func(b decision.Blocker) bool { return b.Kind == decision.NoRoom || b.Transient })
	})
}
