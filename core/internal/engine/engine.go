// Package engine decides how and when nodes go and come. It picks the nodes that a step looks at, and passes values
// between the parts in the folders below it, each of which owns its own state. Start with Step.
//
// It does no I/O, reads no clock and starts no goroutine. A step reads the view
// and the verdicts, and returns the calls to make and when to be woken; a
// driver makes the calls and reports their results. What must survive a restart
// is written to a Tenure before the call that depends on it. Everything that
// an Engine holds in memory can be lost at the price of a little waiting.
package engine

import (
	"cmp"
	"slices"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/call"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/admit"
	"github.com/tenure-project/tenure/core/internal/engine/assess"
	"github.com/tenure-project/tenure/core/internal/engine/capacity"
	"github.com/tenure-project/tenure/core/internal/engine/consolidation"
	"github.com/tenure-project/tenure/core/internal/engine/drain"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/engine/instances"
	"github.com/tenure-project/tenure/core/internal/engine/lifecycle"
	"github.com/tenure-project/tenure/core/internal/engine/newnodes"
	"github.com/tenure-project/tenure/core/internal/engine/overview"
	"github.com/tenure-project/tenure/core/internal/engine/pools"
	"github.com/tenure-project/tenure/core/internal/engine/steer"
	"github.com/tenure-project/tenure/core/internal/engine/store"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/providers"
)

// Options configure an Engine.
type Options struct {
	Waits clock.Waits
	// Providers are asked only for their Capabilities, and to Validate.
	Providers map[string]providers.Provider
	// OwnNode is the node that this controller runs on, if any.
	OwnNode string
	// Namespace is the controller's own. The CronJobs of gates are read there, and their Jobs run there.
	Namespace string
	// Preview decides as usual, but asks only for the calls that change nothing, and waits for no batch.
	Preview bool
	// EveryNode makes each step look at every node. A test uses it to check that skipping nodes changes no decision.
	EveryNode bool

	releasing bool
}

// Output is the work that a step asks of its driver.
type Output struct {
	// Calls has the most urgent first.
	Calls []call.Call
	// Transitions are the changes of phase that have been stored since the last step.
	Transitions []decision.Transition
	Events      []decision.Event
	// WakeAt is when to step again if nothing happens sooner, and zero for never.
	WakeAt time.Time
}

// Engine is the state machine. One goroutine uses it, together with its view.
type Engine struct {
	view     *view.Cluster
	changes  *view.Changes
	policies decision.Policies
	options  Options

	clock         *clock.Clock
	calls         *call.Ledger
	pools         *pools.Pools
	fleet         *fleet.Fleet
	store         *store.Store
	instances     *instances.Tracker
	assessor      *assess.Assessor
	newNodes      *newnodes.Tracker
	admission     *admit.Admission
	model         *capacity.Model
	rooms         *capacity.Rooms
	pending       *capacity.Pending
	unbound       *capacity.Unbound
	floors        *capacity.Floors
	steerer       *steer.Steerer
	consolidation *consolidation.Planner
	drainer       *drain.Drainer
	lifecycle     *lifecycle.Lifecycle
	overview      *overview.Overview

	roster
	witnesses fleet.Memory[*pools.Pool, witnesses]
	// decisions has the latest decision on each node that a pool holds.
	decisions map[string]*decision.Node
	// failing has the nodes whose policies failed when they last answered.
	failing map[string]*fleet.Member
	out     Output
}

// New returns an engine that reads cluster and policies.
func New(cluster *view.Cluster, policies decision.Policies, options Options) *Engine {
	// If Down or Lag were zero, the engine would give up on nodes at once.
	usual := clock.DefaultWaits()
	options.Waits.Down, options.Waits.Lag = cmp.Or(options.Waits.Down, usual.Down), cmp.Or(options.Waits.Lag, usual.Lag)
	e := &Engine{
		view: cluster, changes: cluster.Watch(), policies: policies, options: options, clock: &clock.Clock{Waits: options.Waits},
		roster: roster{watched: view.Set{}, untainted: view.Set{}, nodeless: view.Set{}}, decisions: map[string]*decision.Node{}, failing: map[string]*fleet.Member{},
	}
	e.calls = call.NewLedger(e.clock, e.allows)
	e.pools = pools.New(cluster, e.clock, e.calls, options.Providers, options.releasing)
	e.fleet = fleet.New(cluster, e.clock, e.pools, options.Preview)
	e.store, e.instances, e.drainer = store.New(e.fleet, e.calls), instances.New(e.fleet, e.calls), drain.New(e.fleet, e.calls)
	e.newNodes = newnodes.New(e.fleet)
	e.assessor = assess.New(e.fleet, policies, e.newNodes)
	e.admission = admit.New(e.fleet, e.assessor, e.newNodes, e.instances)
	e.model = capacity.NewModel(e.fleet, e.newNodes)
	e.rooms, e.pending = capacity.NewRooms(e.model, e.admission, options.OwnNode), capacity.NewPending(e.model)
	e.floors, e.steerer = capacity.NewFloors(e.rooms, e.pending), steer.New(e.fleet, e.calls, e.pending)
	e.unbound, e.overview = capacity.NewUnbound(e.model), overview.New(e.fleet, e.admission, e.newNodes, e.decisions)
	e.consolidation = consolidation.New(e.fleet, e.assessor, e.rooms, e.admission)
	e.lifecycle = lifecycle.New(e.fleet, lifecycle.Parts{
		Calls: e.calls, Store: e.store, Instances: e.instances, Assessor: e.assessor, NewNodes: e.newNodes,
		Admission: e.admission, Rooms: e.rooms, Pending: e.pending, Steerer: e.steerer, Drainer: e.drainer, Namespace: options.Namespace,
	})
	return e
}

// Step decides, and returns what to do. Repeating it is safe.
func (e *Engine) Step(now time.Time) Output {
	e.beginStep(now)
	e.assess()
	e.learn()
	e.admission.Count()
	e.admission.AdmitForceful()
	e.launchForPending()
	e.reviewUnbound()
	e.steerer.Steer()
	e.lifecycle.ReserveRoom()
	e.lifecycle.Advance()
	// Nodes that must go start before consolidation is planned, so that it counts on none of them.
	e.startDue(func(f *decision.Finding) bool { return !f.Reason.Consolidates() })
	e.lifecycle.GiveUpKept()
	e.launchForFloors()
	e.passOnNews()
	e.consolidate()
	e.startDue(func(f *decision.Finding) bool { return f.Reason.Consolidates() })
	e.decide()
	e.lifecycle.Conclude(e.decisions, e.consolidation.Planned())
	e.instances.Poll()
	e.reportPools()
	e.store.DeleteOldTenures()
	return e.endStep()
}

func (e *Engine) beginStep(now time.Time) {
	e.setClock(now)
	changes, newVerdicts := e.changes.Take(), e.policies.Changed()
	changes.Pools = e.pools.PauseEnded() || changes.Pools
	e.model.BeginStep()
	e.pending.Note(changes)
	e.unbound.Note(changes)
	e.floors.Note(changes)
	if changes.Any() {
		e.overview.Outdate(changes.Pools)
	}
	e.consolidation.Note(changes, len(newVerdicts) > 0)
	if changes.Pools {
		e.model.VoidPlan()
		e.pools.Refresh()
	}
	e.gather(changes, newVerdicts)
	e.out.Events = append(e.out.Events, e.store.ReviewRefusals()...)
}

func (e *Engine) endStep() (out Output) {
	e.store.ReadBack()
	e.rest()
	if e.calls.Sweep() {
		e.model.Sweep()
		e.drainer.Sweep()
		e.instances.Sweep()
	}
	for _, part := range [...]interface{ EndStep() }{e.fleet, e.newNodes, e.admission, e.model, e.rooms, e.drainer, e.lifecycle} {
		part.EndStep()
	}
	out, e.out = e.out, Output{}
	slices.SortStableFunc(out.Events, func(a, b decision.Event) int { return cmp.Compare(a.Subject(), b.Subject()) })
	out.Calls, out.WakeAt = e.calls.Release(), e.clock.TakeWakeAt()
	return out
}

// allows is the one gate that every call passes. Whatever a part decides, a preview changes nothing, and
// nothing is disrupted in a pool that is paused or only observes, or before its Tenure says so.
func (e *Engine) allows(c call.Call) bool {
	switch {
	case e.options.Preview:
		return c.Kind == call.Describe || c.Kind == call.Instances
	case !c.Kind.Disrupts():
		return true
	case c.For == "":
		// Only a leaked instance has no Tenure.
		p := e.pools.Named(c.Pool.Name)
		return c.Kind == call.Terminate && p != nil && p.Enforces && !p.Paused
	}
	tenure := e.view.StoredTenure(c.For)
	if tenure == nil || !tenure.Status.Phase.Underway() {
		return false
	}
	// A termination that has begun is finished even under Observe. A pause cannot save an instance that is gone.
	status, p, state := &tenure.Status, e.pools.OfTenure(tenure), e.view.Instance(tenure.Status.ProviderID).State
	return (p.Enforces || status.Phase == v1alpha1.Terminating) &&
		(!p.PausedIn(status.Zone, status.Reason == v1alpha1.Interrupted, state == providers.Stopped) || state == providers.Gone)
}

// Finish takes the result of a call. A step should follow.
func (e *Engine) Finish(result call.Result, now time.Time) {
	e.setClock(now)
	e.lookAtParked = true
	e.calls.Finish(result)
	e.passOnNews()
}

// passOnNews tells each part what the others have done that outdates its plans, since a part cannot call the parts that import it.
func (e *Engine) passOnNews() {
	provider, nodes := e.pools.TakeNews(), e.lifecycle.TakeNews()
	e.out.Transitions, e.out.Events = append(e.out.Transitions, nodes.Transitions...), append(e.out.Events, nodes.Events...)
	e.out.Events = append(e.out.Events, e.steerer.TakeEvents()...)
	e.out.Events = append(e.out.Events, provider.Events...)
	if provider.Described || provider.RoomLost {
		e.pending.Replan()
		e.floors.Replan()
	}
	if provider.Described {
		e.overview.Outdate(true)
	}
	e.lookAtAll = e.lookAtAll || provider.Shifted
	if provider.Refused {
		e.model.VoidPlan()
	}
	if e.model.TakeVoided() || provider.Described || nodes.CalledOff {
		e.consolidation.Replan()
	}
	e.out.Events = append(e.out.Events, e.drainer.TakeEvents()...)
}

// setClock sets the time of the step. If the clock was set back, the engine's own pacing must not wait for it to catch up.
func (e *Engine) setClock(now time.Time) {
	if back := e.clock.Set(now); back > 0 {
		e.calls.SetBack(back)
		e.drainer.SetBack(back)
		e.pending.SetBack()
		e.unbound.SetBack()
		e.floors.SetBack()
		e.steerer.SetBack(back)
		e.consolidation.SetBack()
		e.lookAtParked = true
	}
}

// Reconnected tells the engine that the API server is back, or that the controller has just started.
// Kubelets may have been cut off too and so look dead, so they get time to report.
func (e *Engine) Reconnected(now time.Time) {
	e.fleet.Excuse(now)
	e.view.MissedPodsUntil(now)
}

// Notice records a provider's warning that an instance will be taken away. It reports whether the notice
// is stored, or concerns no node. Until then, the driver must call it again after each step.
func (e *Engine) Notice(notice providers.Notice, now time.Time) (stored bool) {
	node := e.instances.Notice(notice, now)
	if node != "" {
		e.watched.Insert(node)
	}
	return node == ""
}
