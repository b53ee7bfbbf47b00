package lifecycle

import (
	"cmp"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/view"
)

// Start begins a retirement that package admit has allowed, and whose room has been kept.
func (lc *Lifecycle) Start(member *fleet.Member, f *decision.Finding) {
	m := lc.of(member)
	m.undecided = m.Outdated(f) || lc.Rooms.Of(member).Unsure() && f.Mode != v1alpha1.Forceful ||
		m.justActive || m.WritePending || m.Tenure == nil && !lc.fleet.Preview || m.mayHaveRestarted(f)
	if m.undecided || !m.Enforced() {
		return
	}
	m.recordOutcome(v1alpha1.RepairMoot)
	m.Status.Retirement = v1alpha1.Retirement{StartedAt: m.clock.Stamp()}
	m.Status.Retirement.StaleGates = annotatedGates(m.Node)
	m.Status.Deadline, m.Status.Action = nil, f.Action
	m.enter(v1alpha1.Replacing)
	m.applyFinding(f)
	m.Status.PausedAt = nil
	lc.Drainer.Reset(member)
}

// mayHaveRestarted reports whether the finding is for a stop that the provider has yet to confirm.
func (m *node) mayHaveRestarted(f *decision.Finding) bool {
	return f.Reason == v1alpha1.Interrupted && m.Stopped && m.Enforced() && !m.fleet.Preview && !m.Instances.StillStopped(m.Member)
}

// applyFinding makes the finding the reason of the retirement under way. A deadline only ever moves earlier.
func (m *node) applyFinding(f *decision.Finding) {
	status := &m.Status
	if status.Mode != v1alpha1.Forceful || status.Deadline == nil {
		status.Retirement.CatchingUp = m.Late(f, m.clock.Now())
	}
	if f.Action == v1alpha1.Replace {
		status.Action = v1alpha1.Replace
	}
	if status.Action == v1alpha1.Replace && status.Retirement.Like == nil && m.fleet.GetsCopy(m.Member) {
		status.Retirement.Like = m.fleet.LikenessOf(m.Member)
	}
	// A Graceful repair that gains a deadline is from then on for the fault that gave it one.
	if f.Reason == v1alpha1.Unhealthy && (!fleet.Unproven(status) || status.Mode == v1alpha1.Graceful && status.Repair.Condition != f.Condition) {
		status.Repair = &v1alpha1.RepairRecord{Condition: f.Condition, StartedAt: *m.clock.Stamp()}
	}
	m.noteKeep(f)
	status.Decision, status.Reason, status.Mode = v1alpha1.InProgress, f.Reason, f.Mode
	status.DueAt, status.DecidedBy, status.Why = clock.Stamp(cmp.Or(f.At, m.clock.Now())), f.DecidedBy, f.Why
	status.Retirement.GracePeriodSeconds, status.Retirement.Roll = new(int64(f.Grace/time.Second)), f.Roll
	if status.Retirement.MaintenanceAt = nil; f.ForMaintenance() {
		status.Retirement.MaintenanceAt = clock.Stamp(f.By)
	}
	status.Deadline = clock.Stamp(clock.Earliest(view.TimeOf(status.Deadline), m.DeadlineFor(m.Member, f)))
}

// DeadlineFor is the deadline that a finding would set if it were applied now, or zero if it sets none yet.
func (lc *Lifecycle) DeadlineFor(m *fleet.Member, f *decision.Finding) time.Time {
	drainStart := view.TimeOf(m.Status.Retirement.DrainStartedAt)
	switch {
	case f.Reason == v1alpha1.Interrupted:
		return clock.Latest(f.GoneAt, lc.clock.Now())
	case f.Early():
		// An early expiry that starts after its round began loses up to half its grace period, so that the next round starts on time.
		return clock.Earliest(clock.Latest(f.At.Add(f.Grace), lc.clock.Now().Add(f.Grace/2)), f.LatestAt.Add(f.Grace))
	case f.Mode == v1alpha1.Forceful && !f.At.IsZero() && !m.Late(f, lc.clock.Now()):
		return clock.Latest(f.At.Add(f.Grace), lc.clock.Now())
	case f.Mode == v1alpha1.Forceful:
		return lc.clock.Now().Add(f.Grace)
	case f.Mode == v1alpha1.Graceful || drainStart.IsZero():
		return time.Time{}
	case drainStart.Add(f.Grace).After(lc.clock.Now()):
		return drainStart.Add(f.Grace)
	default:
		return lc.clock.Now().Add(f.Grace)
	}
}

// strengthen applies a due finding with a stronger mode, a stronger action or an earlier deadline, and reports whether it did.
func (m retiring) strengthen() bool {
	current := m.Current()
	for i := range m.Due {
		f := &m.Due[i]
		if m.Outdated(f) || !m.supersedes(f, &current) || m.mayHaveRestarted(f) {
			continue
		}
		if m.Status.Phase == v1alpha1.Rebooting {
			m.enter(v1alpha1.Replacing)
		}
		if f.Mode != current.Mode || f.Mode == v1alpha1.Eventual && f.Reason != current.Reason {
			m.Admission.Charge(m.Member, f)
		}
		m.applyFinding(f)
		return true
	}
	return false
}

func (m retiring) supersedes(f, current *decision.Finding) bool {
	if f.Mode == v1alpha1.Forceful {
		if f != m.Admission.Forceful(m.Member) && (current.Mode != v1alpha1.Forceful || len(f.BlockedBy) > 0) {
			return false
		}
		if current.Mode != v1alpha1.Forceful || upgrades(f, current) || f.Reason == v1alpha1.Interrupted && current.Reason != v1alpha1.Interrupted {
			return true
		}
		// The stored deadline may have been moved back by a pause, which the same finding must not undo.
		sooner := f.Reason != current.Reason || f.Reason == v1alpha1.Interrupted ||
			cmp.Or(f.At, current.At).Add(f.Grace).Before(current.At.Add(current.Grace))
		return sooner && clock.Stamp(m.DeadlineFor(m.Member, f)).Before(m.Status.Deadline)
	}
	if f.Mode != v1alpha1.Eventual || len(f.BlockedBy) > 0 || m.Status.Phase == v1alpha1.Rebooting {
		return false
	}
	// Otherwise an expiry with a long grace period would put off the repair of a node that has died meanwhile.
	hastens := f.Reason == v1alpha1.Unhealthy && m.NotReadyDue && current.Reason == v1alpha1.Expired && f.Grace.Truncate(time.Second) < current.Grace
	if current.Mode == v1alpha1.Graceful || current.Mode == v1alpha1.Eventual && hastens {
		return len(m.Admission.Blockers(m.Member, f)) == 0
	}
	return current.Mode == v1alpha1.Eventual && f.Reason == current.Reason &&
		(f.Grace.Truncate(time.Second) < current.Grace || upgrades(f, current))
}

// upgrades reports whether a finding would replace a node that is to be rebooted.
func upgrades(f, current *decision.Finding) bool {
	return f.Action == v1alpha1.Replace && current.Action == v1alpha1.Reboot
}
