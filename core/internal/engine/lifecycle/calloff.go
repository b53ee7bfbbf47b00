package lifecycle

import (
	"slices"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/assess"
)

const (
	// cancelBackOff is how long a node is left alone after a cancel: time enough to fix its policy or to annotate it.
	cancelBackOff = time.Hour
	// maxBackOff is the longest wait before a stuck drain is tried again, as a multiple of Waits.StuckDrain.
	maxBackOff = 16
	// maxBackOffUndrained is the same limit for a retirement that moved no pod. It is lower, since a retry costs less and the node may be broken.
	maxBackOffUndrained = 8
	// triesCountFor is how long after a back-off has ended it still makes the next one longer.
	triesCountFor = 24 * time.Hour
)

// withdrawn says why the retirement must stop even if its drain has begun, or "" if it goes on.
func (m retiring) withdrawn() (why string, cancelled bool) {
	status := &m.Status
	switch {
	case !m.Enforced():
		return "its pool only observes", false
	case m.Tenure.Spec.Pool != m.Pool.Name:
		return "it moved to another pool", false
	case m.Tenure.Spec.Cancel && status.Reason != v1alpha1.Interrupted:
		return "it was cancelled", true
	case assess.StoppedOnPurpose(m.Member) != nil && status.Mode != v1alpha1.Forceful && status.Reason != v1alpha1.Requested:
		return "its instance is stopped, and it is marked not to be repaired", false
	case m.requestWithdrawn() && m.Admission.Forceful(m.Member) == nil && (status.Phase == v1alpha1.Replacing || status.Retirement.StartedAt != nil):
		return "the request was withdrawn", false
	case m.maintenanceChange() != "" && m.stillGoesFor() == nil:
		return "its maintenance was " + m.maintenanceChange(), false
	case m.failedRebootAhead() != "" && m.Admission.Forceful(m.Member) == nil:
		return "the planned reboot of " + m.failedRebootAhead() + " has failed", false
	default:
		return "", false
	}
}

// requestWithdrawn reports whether what is under way was asked for, and no longer is. A reboot that has begun cannot be withdrawn.
func (m retiring) requestWithdrawn() bool {
	due := m.DueFor(v1alpha1.Requested)
	return m.Status.Reason == v1alpha1.Requested && m.Status.Phase != v1alpha1.Rebooting && !keepRequestLost(m.Member) &&
		(due == nil || m.RebootsAsPlanned() && !due.PlannedReboot())
}

// reconsider says why a retirement that has evicted nothing yet should be called off, if it should, and whether that is for want of room.
func (m retiring) reconsider() (why string, noRoom bool) {
	current := m.Current()
	switch {
	case m.RemovedByOther() && m.Status.Deadline == nil:
		return "another controller is removing it", false
	case m.Outdated(&current):
		return "", false
	case m.reasonEnded(&current):
		return "its reason has ended", false
	case current.Mode == v1alpha1.Forceful:
		return "", false
	case m.Pool.Fault != nil:
		return "its pool is not valid", false
	case m.Admission.Allowed(m.Member, current.Reason) == 0 && !m.outlastsWindow():
		return "its budget has dropped to zero", false
	}
	blockers := slices.Concat(assess.Vetoes(m.Member, &current), m.holdsBeforeDrain(&current))
	if current.Mode == v1alpha1.Graceful {
		// The work behind a gate may itself make pods unready for a while. What they block is judged once the gate is open.
		atGate := m.Status.Retirement.AwaitedGate() != nil
		blockers = slices.DeleteFunc(m.Assessor.Blockers(m.Member, &current), func(b decision.Blocker) bool { return b.Kind == decision.Paused || atGate && !b.Keeps })
	}
	if len(blockers) > 0 {
		return "it is blocked: " + blockers[0].String(), false
	}
	return m.Rooms.Of(m.Member).Obstacle(), true
}

// outlastsWindow reports whether the retirement has come to a gate, and only a window's hours close its budget.
// It then runs on as a drain does, or a gate that takes longer than the window would never be passed.
func (m retiring) outlastsWindow() bool {
	return len(m.Status.Retirement.Gates) > 0 && !m.Pool.Budgets.AlwaysClosed(m.Status.Reason)
}

// faultCleared reports whether the condition of the repair under way is absent just now.
func (m retiring) faultCleared(current *decision.Finding) bool {
	// Only the condition is compared: a verdict with new wording, or a later time, is still the same fault.
	return current.Reason == v1alpha1.Unhealthy && current.Condition != "" && !m.HasFault(current) && (!m.Status.Retirement.RebootFailed || m.Node.Ready())
}

func (m retiring) reasonEnded(current *decision.Finding) bool {
	due := m.DueFor(current.Reason)
	switch {
	case current.Reason == v1alpha1.Unhealthy && current.Condition != "":
		return m.faultCleared(current) && m.clock.Reached(m.view.ChangedAt(m.Node, current.Condition).Add(m.clock.Waits.Proof))
	case current.Reason.Consolidates():
		stillWanted := m.Pool.When == v1alpha1.WhenEmptyOrUnderutilized || m.Pool.When == v1alpha1.WhenEmpty && current.Reason == v1alpha1.Empty
		surplus := slices.ContainsFunc(m.Due, func(f decision.Finding) bool { return f.Surplus })
		return !surplus && (!stillWanted || m.fleet.StandsIn(m.Member)) || current.Reason == v1alpha1.Empty && !m.rules.Empty(m.Node)
	case current.Reason == v1alpha1.Drifted && due == nil:
		// After a restart, drift is unknown until the provider has been polled.
		return m.Pool.Polled || m.Pool.Drift == v1alpha1.DriftNever
	case current.Reason == v1alpha1.Interrupted:
		return due == nil && m.Pool.Polled
	default:
		// One reason may be due in several modes.
		return !slices.ContainsFunc(m.Due, func(f decision.Finding) bool {
			return f.Reason == current.Reason && decision.Strength(f.Mode) >= decision.Strength(current.Mode)
		})
	}
}

// backOff delays the next try of a retirement that is called off before its drain.
func (m retiring) backOff(why string, noRoom bool) {
	first := m.clock.Waits.FailurePause
	if m.Status.Reason.Consolidates() {
		// The wait is short, since the next plan may give the node a replacement instead.
		first = m.clock.Waits.Consolidate
	}
	next := nextBackOff(m.Status.BackOff, first, maxBackOffUndrained*m.clock.Waits.StuckDrain, m.clock.Now())
	next.Reason, next.Mode, next.Why, next.NoRoom, next.PoolGeneration = m.Status.Reason, m.Status.Mode, why, noRoom, m.Pool.Generation()
	m.Status.BackOff = next
}

// nextBackOff doubles the wait with each try, so that nothing starts and is called off in a loop.
func nextBackOff(last *v1alpha1.BackOff, first, longest time.Duration, now time.Time) *v1alpha1.BackOff {
	next := &v1alpha1.BackOff{Tries: 1}
	if last != nil && now.Sub(last.Until.Time) < triesCountFor {
		next.Tries += last.Tries
	}
	next.Until = *clock.Stamp(now.Add(clock.Doubled(first, int(next.Tries), longest)))
	return next
}

// callOff ends a retirement or a reboot with the node still in service. Its marks follow from the phase.
func (m *node) callOff(why string) {
	m.recordOutcome(v1alpha1.RepairMoot)
	m.backInService("called off, since " + why)
	if m.news.CalledOff = true; m.Node != nil {
		m.Rooms.CallOff(m.Node.Name)
	}
}

func (m *node) backInService(why string) {
	m.enter(v1alpha1.Active)
	m.Status.Retirement, m.Status.Deadline, m.Status.PausedAt = v1alpha1.Retirement{}, nil, nil
	m.justActive, m.note = true, why
	for i := range m.Due {
		m.Due[i].Block(m.Assessor.BackOff(m.Member, &m.Due[i])...)
	}
}
