// Package engine decides what happens to each node, and how.
//
// It does no I/O, reads no clock and starts no goroutine. A step reads the view
// and the verdicts, and returns the actions to take and when to be woken; a
// driver does the actions and reports their results. What must survive a restart
// is written to a Tenure before the action that depends on it. Everything that
// an Engine holds in memory can be lost at the price of a little waiting.
package engine

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/providers"
)

// Options configure an Engine.
type Options struct {
	Waits Waits
	// Providers are asked only for their Capabilities, and to Validate.
	Providers map[string]providers.Provider
	// OwnNode is the node that this controller runs on, if any.
	OwnNode string
	// Preview decides as usual, but asks only for the actions that change nothing, and waits for no batch.
	Preview bool
}

// Engine is the state machine. One goroutine uses it, together with its view.
type Engine struct {
	view     *view.Cluster
	changes  *view.Changes
	policies Policies
	options  Options
	waits    Waits

	now   time.Time
	out   Output
	calls callLedger
	// doubts are the Tenures whose last write failed, and may or may not have been stored.
	doubts view.Set

	pools map[string]*pool
	roster
	progress map[string]*progress
	// hints remember the room that each pod was last promised, so that a packing is not lost between steps.
	hints         map[view.Key]string
	notices       map[string]providers.Notice
	strays        map[string]stray
	pending       pendingPods
	consolidation consolidation
	// silenceExcusedUntil is how long kubelets still have to report after the API server was lost.
	silenceExcusedUntil time.Time
	launches            []PlannedLaunch
	// budgetSpentAt is when an eviction under each PodDisruptionBudget was last asked for.
	budgetSpentAt map[view.Key]time.Time
	evictions     map[view.Key]eviction
	// tainting names the Candidates that lacked their taint at the last step.
	tainting []string
}

// New returns an engine that reads cluster and policies.
func New(cluster *view.Cluster, policies Policies, options Options) *Engine {
	options.Waits.Down = cmp.Or(options.Waits.Down, DefaultWaits().Down)
	return &Engine{
		view: cluster, changes: cluster.Watch(), policies: policies, options: options, waits: options.Waits,
		calls: callLedger{states: map[callKey]*callState{}}, doubts: view.Set{},
		pools: map[string]*pool{}, roster: newRoster(), progress: map[string]*progress{},
		hints: map[view.Key]string{}, notices: map[string]providers.Notice{}, strays: map[string]stray{},
		consolidation: newConsolidation(), budgetSpentAt: map[view.Key]time.Time{}, evictions: map[view.Key]eviction{},
	}
}

// step is the scratch work of one call of Step.
type step struct {
	*Engine
	// members are the nodes that need a look, by name, and then the Tenures that have no node.
	members []*member
	tallies map[*pool]*tally
	// untracedSince is when the oldest launch of each pool was asked for whose instance is not known yet.
	untracedSince map[*pool]time.Time
	// waitingPods are the pending pods, once pendingPods has listed them.
	waitingPods []*view.Pod
	// draws and departures are nil until they are first needed.
	draws      map[*view.DisruptionBudget]draw
	departures map[view.App][]departure
	rooms
}

// Step decides, and returns what to do. Repeating it is safe.
func (e *Engine) Step(now time.Time) Output {
	e.setClock(now)
	e.launches = nil
	changes, newVerdicts := e.changes.Take(), e.policies.Changed()
	e.pending.note(changes, e.now)
	e.consolidation.note(changes, len(newVerdicts) > 0, e.now)
	if changes.Pools {
		e.refreshPools()
	}
	s := &step{Engine: e, members: e.gather(changes, newVerdicts), tallies: map[*pool]*tally{}}

	s.assess()
	s.countDisruptions()
	s.admitForceful()
	s.launchForPending()
	s.reserveRoom()
	s.advance()
	s.startDue(mustGo)
	s.consolidate()
	s.startDue(mayGo)
	s.decide()

	s.mark()
	s.record()
	s.askProviders()
	s.reportPools()
	s.tidy()

	out := e.out
	e.out = Output{}
	slices.SortFunc(out.Actions, func(a, b Action) int {
		return cmp.Or(compareTrueFirst(a.Urgent, b.Urgent), cmp.Compare(a.Subject, b.Subject), cmp.Compare(a.Call, b.Call), cmp.Compare(a.variant, b.variant))
	})
	slices.SortStableFunc(out.Events, func(a, b Event) int { return cmp.Compare(a.subject(), b.subject()) })
	return out
}

// setClock takes the time. If the clock was set back, the engine's own pacing must not wait for it to catch up.
func (e *Engine) setClock(now time.Time) {
	back := e.now.Sub(now)
	if e.now = now.UTC(); back < time.Second {
		return
	}
	for _, state := range e.calls.states {
		state.notBefore = state.notBefore.Add(-back)
	}
	e.pending, e.parking.stirred = pendingPods{outdated: true, unplaced: e.pending.unplaced}, true
	for key, asked := range e.evictions {
		asked.firstAt, asked.lastAt = asked.firstAt.Add(-back), asked.lastAt.Add(-back)
		e.evictions[key] = asked
	}
	c := &e.consolidation
	c.plannedAt, c.demandAt, c.outdatedAt = Earliest(c.plannedAt, e.now), e.now, e.now
}

// Reconnected says that the API server is back, or that the controller has just
// started. A kubelet that could not report either looks dead, so it gets time.
func (e *Engine) Reconnected(now time.Time) {
	e.silenceExcusedUntil = now.UTC().Add(e.waits.Reconnect)
	e.view.MissedPodsUntil(now)
}

// Report returns the decision on every node, as of the last step.
func (e *Engine) Report() Report {
	report := Report{Launches: e.launches, Unschedulable: e.pending.unschedulable(), Faults: map[string]error{}}
	for _, pool := range e.sortedPools() {
		if fault := pool.userFault(); fault != nil {
			report.Faults[pool.name] = fault
		}
		for _, problem := range slices.Concat(pool.problems(), pool.warnings()) {
			report.Warnings = append(report.Warnings, "pool "+pool.name+": "+problem.message)
		}
	}
	if e.consolidation.cutShort {
		report.Warnings = append(report.Warnings, "the consolidation plan was cut short by its work limit, so more nodes may be able to go")
	}
	for _, name := range slices.Sorted(maps.Keys(e.nodes)) {
		m := e.nodes[name]
		report.Warnings = append(report.Warnings, m.warnings...)
		if m.pool != nil {
			report.Nodes = append(report.Nodes, m.decision)
			report.Warnings = append(report.Warnings, unreadableMarks(e.view.PodsOn(name))...)
		}
	}
	return report
}

func (e *Engine) sortedPools() []*pool {
	return slices.SortedFunc(maps.Values(e.pools), func(a, b *pool) int { return strings.Compare(a.name, b.name) })
}

// reached reports whether the time has come, and if not asks to be woken then.
func (e *Engine) reached(t time.Time) bool {
	if !e.now.Before(t) {
		return true
	}
	e.wake(t)
	return false
}

func (e *Engine) wake(t time.Time) {
	if t.After(e.now) {
		e.out.WakeAt = Earliest(e.out.WakeAt, t)
	}
}
