// Package newnodes holds launches and retirements back while a pool's new nodes are bad:
// they do not join, fall sick soon after, or are due from the start. It also holds a roll back while they are untried.
package newnodes

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/engine/pools"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/providers"
)

// Tracker works its answers out from the launch records on Tenures, once in each step.
type Tracker struct {
	view   *view.Cluster
	clock  *clock.Clock
	fleet  *fleet.Fleet
	byPool fleet.Memory[*pools.Pool, known]
}

// known is what this step has worked out of a pool so far.
type known struct {
	histories     [decision.ForRoll + 1]*launchHistory
	steerings     [decision.ForRoll + 1]*Steering
	sickNew       *fleet.Member
	soughtSickNew bool
	probation     *probation
}

// New returns a tracker for the fleet.
func New(fl *fleet.Fleet) *Tracker { return &Tracker{view: fl.View, clock: fl.Clock, fleet: fl} }

// EndStep forgets what was worked out.
func (nn *Tracker) EndStep() { nn.byPool = nil }

// historyOf is the pool's launches as they stood when the step first asked.
func (nn *Tracker) historyOf(p *pools.Pool, purpose decision.Purpose) *launchHistory {
	t := nn.byPool.Of(p)
	if t.histories[purpose] == nil {
		h := newLaunchHistory(nn.attemptsOf(p), purpose, nn.clock.Now())
		t.histories[purpose] = h
		nn.clock.Wake(h.changesAt)
	}
	return t.histories[purpose]
}

// attemptsOf lists the pool's launches since the first that failed. Earlier launches say nothing about that failure.
func (nn *Tracker) attemptsOf(p *pools.Pool) []attempt {
	var since time.Time
	for name := range nn.fleet.Failures {
		if tenure := nn.view.Tenure(name); tenure != nil && tenure.Spec.Pool == p.Name && nn.clock.Now().Sub(fleet.FailedAt(&tenure.Status)) < failureCountsFor {
			since = clock.Earliest(since, tenure.Status.Launch.RequestedAt.UTC())
		}
	}
	if since.IsZero() {
		return nil
	}
	var attempts []attempt
	for _, name := range sets.List(nn.fleet.Launched) {
		tenure := nn.view.Tenure(name)
		if tenure == nil || tenure.Spec.Pool != p.Name || tenure.Status.Launch == nil || tenure.Status.Launch.RequestedAt.Time.Before(since) {
			continue
		}
		if record := tenure.Status.Launch; record.FailedAt != nil || record.ReadyAt != nil || tenure.Status.Phase == v1alpha1.Launching && !nn.fleet.Stalled(tenure) {
			attempts = append(attempts, nn.attemptOf(p, tenure))
		}
	}
	return attempts
}

func (nn *Tracker) attemptOf(p *pools.Pool, tenure *v1alpha1.Tenure) attempt {
	status, record := &tenure.Status, tenure.Status.Launch
	a := attempt{
		Placement: Placement{status.Zone, status.InstanceType}, bornDue: record.BornDue, outdated: record.PoolGeneration != p.Generation(),
		requestedAt: record.RequestedAt.UTC(), readyAt: view.TimeOf(record.ReadyAt), failedAt: view.TimeOf(record.FailedAt),
	}
	if old := nn.view.Tenure(record.Replaces); record.Like != nil && old != nil {
		// A group picks the zone itself, so what failed is the request for a node like that one.
		a.Placement = Placement{old.Status.Zone, old.Status.InstanceType}
	} else if a.Placement == (Placement{}) && len(record.Choices) > 0 || fleet.Raises(record) {
		a.Placement = PlacementOfChoice(providers.Choice(record.Choices[0]))
	}
	if m := nn.fleet.OfTenure(tenure); m != nil && !nn.FailsAt(m).IsZero() {
		// The node has fallen sick since joining, so it counts as under way until it recovers or fails.
		a.readyAt = time.Time{}
	}
	if status.Phase == v1alpha1.Retired || status.Phase == v1alpha1.Kept {
		a.endedAt = view.TimeOf(status.PhaseSince)
	}
	return a
}

// Failing reports whether no new node of the pool has worked since a launch failed.
func (nn *Tracker) Failing(p *pools.Pool) (failing bool) {
	if len(nn.fleet.Failures) > 0 {
		_, failing = nn.historyOf(p, decision.ForRoll).unexplained()
	}
	return failing
}

// LaunchPause says why no launch with that placement is made now, if that is so.
func (nn *Tracker) LaunchPause(p *pools.Pool, at Placement, purpose decision.Purpose) string {
	until := nn.historyOf(p, purpose).backOffFor(at, nn.clock.Waits).pausedUntil
	if nn.clock.Reached(until) {
		return ""
	}
	return "new nodes like it have failed, so the next try is at " + clock.Text(until) + ", or once the pool is edited"
}

// AwaitsTrial reports whether a launch for pending pods must wait to see whether another one works.
func (nn *Tracker) AwaitsTrial(p *pools.Pool, at Placement) bool {
	return nn.historyOf(p, decision.ForPods).awaitsTrial(at, nn.clock.Waits)
}

// TakeTurn counts a launch as under way if failed launches allow it now, and reports whether they do.
func (nn *Tracker) TakeTurn(p *pools.Pool, at Placement, purpose decision.Purpose) bool {
	if nn.LaunchPause(p, at, purpose) != "" || nn.historyOf(p, purpose).awaitsTrial(at, nn.clock.Waits) {
		return false
	}
	for each := range decision.ForRoll + 1 {
		h := nn.historyOf(p, each)
		h.trials = append(h.trials, attempt{Placement: at, requestedAt: nn.clock.Now()})
	}
	return true
}

// NeedsProof reports whether the node may go only once a replacement has shown that new nodes work.
func (nn *Tracker) NeedsProof(m *fleet.Member, f *decision.Finding) bool {
	_, found := nn.failureAgainst(m, f)
	if !found || !nn.fleet.Down(m.Node) || fleet.FailedAt(&m.Status).IsZero() {
		return found
	}
	// A bad new node that is down goes without proof, or such nodes would pile up. But a group would refill it at once, so there it waits out the pause.
	return m.Pool.Capabilities.Refills && nn.fleet.GetsCopy(m) && nn.LaunchPause(m.Pool, PlacementOf(m.Node), decision.ForRepair) != ""
}

// ProofTime is how long a replacement must stay healthy to show that new nodes work.
func (nn *Tracker) ProofTime(m *fleet.Member, f *decision.Finding) time.Duration {
	failure, _ := nn.failureAgainst(m, f)
	return failure.proofTime()
}

// failureAgainst returns the unexplained launch failure that holds back the node's repair or roll, if there is one.
func (nn *Tracker) failureAgainst(m *fleet.Member, f *decision.Finding) (openFailure, bool) {
	if f.Action != v1alpha1.Replace || f.Reason != v1alpha1.Unhealthy && f.Purpose() != decision.ForRoll {
		return openFailure{}, false
	}
	return nn.historyOf(m.Pool, f.Purpose()).unexplained()
}

// Blockers holds a retirement back while new nodes are bad, in the cases where waiting for its own replacement would not protect the node.
func (nn *Tracker) Blockers(m *fleet.Member, f *decision.Finding) []decision.Blocker {
	stop := func(cause decision.Cause, until time.Time, why string) []decision.Blocker {
		return []decision.Blocker{{Kind: decision.Restraint, Name: m.Pool.Name, Cause: cause, Until: until, Why: why}}
	}
	why := f.Purpose()
	if f.Action == v1alpha1.Replace && why == decision.ForRoll {
		if old := nn.fleet.ServedBy(m); old != nil {
			return stop(decision.Turn, time.Time{}, "it is taking the pods of "+old.Status.NodeName)
		}
		if fresh := nn.SickNewNode(m.Pool); fresh != nil {
			return stop(decision.SickNewNode, time.Time{}, fmt.Sprintf("the new node %s is sick", fresh.Node.Name))
		}
		if blockers := nn.probationBlockers(m, f); blockers != nil {
			return blockers
		}
	}
	failure, found := nn.failureAgainst(m, f)
	if !found {
		return nil
	}
	if f.Mode != v1alpha1.Forceful && m.Pool.Replacement != v1alpha1.TerminateFirst {
		// Rooms.Find would block it too, but at a far higher cost when a whole pool waits for hours.
		if until := nn.noLaunchUntil(m, why); nn.clock.Now().Before(until) && !m.Retiring() && nn.NeedsProof(m, f) && len(nn.fleet.ReplacementsOf(m)) == 0 {
			return stop(decision.LaunchFailed, until, "new nodes have failed, so launches pause; an edit of the pool ends that")
		}
		return nil
	}
	// A Forceful or TerminateFirst retirement can try a new node only by giving up an old one.
	// So bad new nodes go first, and no node goes while another is still owed its replacement.
	if until := nn.historyOf(m.Pool, why).backOffFor(failure.Placement, nn.clock.Waits).pausedUntil; nn.clock.Now().Before(until) {
		return stop(decision.LaunchFailed, until, "the pool's last launch failed")
	}
	if slices.ContainsFunc(nn.fleet.Members, func(other *fleet.Member) bool { return other.Pool == m.Pool && other.Status.Retirement.ReplacementOwed }) {
		return stop(decision.LaunchFailed, time.Time{}, "a launch failed, and a node that has gone is still to be replaced")
	}
	if !fleet.FailedAt(&m.Status).IsZero() {
		return nil
	}
	for _, name := range sets.List(nn.fleet.Failures) {
		if tenure := nn.view.Tenure(name); tenure != nil && tenure.Spec.Pool == m.Pool.Name && !fleet.FailedAt(&tenure.Status).Before(failure.requestedAt) {
			if bad := nn.fleet.OfTenure(tenure); bad != nil && !bad.Kept() && (bad.Sick() || why == decision.ForRoll && bad.Unfit()) {
				return stop(decision.SickNewNode, failure.failedAt.Add(failureCountsFor), fmt.Sprintf("the new node %s is sick or due, and no later one has worked", bad.Node.Name))
			}
		}
	}
	return nil
}

// SickNewNode returns a node of the pool that has fallen sick soon after joining, while it is too early to call its launch failed.
func (nn *Tracker) SickNewNode(p *pools.Pool) *fleet.Member {
	t := nn.byPool.Of(p)
	if !t.soughtSickNew {
		t.soughtSickNew = true
		if at := slices.IndexFunc(nn.fleet.Members, func(m *fleet.Member) bool { return m.Pool == p && !nn.FailsAt(m).IsZero() }); at >= 0 {
			t.sickNew = nn.fleet.Members[at]
		}
	}
	return t.sickNew
}

// FailsAt is when a new node that has fallen sick counts as a failed launch, and zero for any other node.
func (nn *Tracker) FailsAt(m *fleet.Member) time.Time {
	if !m.Sick() || m.Tenure == nil || !m.InService() || !m.Enforced() || m.Status.Launch == nil || m.Status.Launch.ReadyAt == nil || !fleet.FailedAt(&m.Tenure.Status).IsZero() {
		return time.Time{}
	}
	since, at := nn.sickSince(m)
	if since.Sub(m.Status.Launch.ReadyAt.Time) >= nn.clock.Waits.RestraintReset {
		return time.Time{}
	}
	return at
}

// sickSince returns when the node's first fault began, and when a fault is first due or has lasted long enough to be believed.
func (nn *Tracker) sickSince(m *fleet.Member) (since, sickAt time.Time) {
	for condition := range m.Reported {
		sickAt = clock.Earliest(sickAt, m.Faults[condition])
	}
	for _, c := range nn.view.Conditions(m.Node) {
		if m.Reported.Has(c.Type) {
			since = clock.Earliest(since, c.Since)
		}
	}
	if since.IsZero() {
		// A plugin may name a fault that is not a node condition, and so has no start time.
		return sickAt, sickAt
	}
	return since, clock.Earliest(sickAt, since.Add(nn.clock.Waits.Proof))
}

// OnTrial reports whether the pool's launches have failed, and a new one has yet to show that they work again.
func (nn *Tracker) OnTrial(p *pools.Pool) bool {
	return len(nn.fleet.Failures) > 0 && slices.ContainsFunc(nn.historyOf(p, decision.ForRoll).trials, func(t attempt) bool {
		return nn.historyOf(p, decision.ForRoll).awaitsTrial(t.Placement, nn.clock.Waits)
	})
}
