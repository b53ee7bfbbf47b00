package engine

import (
	"slices"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/view"
)

// drainTime is the time that a drain has. It has no deadline if Graceful.
type drainTime struct {
	deadline time.Time
	// length is the time that it had at its start.
	length time.Duration
}

func drainTimeOf(m *member) drainTime {
	t := drainTime{deadline: view.TimeOf(m.status.Deadline), length: m.current().Grace}
	if start := m.status.Retirement.DrainStartedAt; start != nil {
		t.length = max(0, min(t.length, t.deadline.Sub(start.Time)))
	}
	return t
}

// lastMoment is the latest start of something that takes that long. It gets half of the
// drain at most, or a pod that asks for a week to shut down would be forced at once.
func (t drainTime) lastMoment(takes time.Duration) time.Time {
	return t.deadline.Add(-min(takes, t.length/2))
}

// lastWaitForRoom is when a pod with that grace period stops waiting for room. The margin lets
// its budget free it in time. A shutdown that fits the drain is never cut short for room that may not come.
func (t drainTime) lastWaitForRoom(grace, margin time.Duration) time.Time {
	if grace > t.length {
		return t.lastMoment(grace + margin)
	}
	return Earliest(t.lastMoment(grace+margin), t.deadline.Add(-grace))
}

// outOfTime reports whether something that takes that long must begin now.
func (s *step) outOfTime(m *member, takes time.Duration) bool {
	return m.status.Deadline != nil && s.reached(drainTimeOf(m).lastMoment(takes))
}

// overtime is how far a deadline moves at a time, in Waits.Detach.
const overtime = 2

// yieldDeadline moves an Eventual deadline back while it would override a budget that Tenure has itself used up. It reports whether it did.
func (s *step) yieldDeadline(m *member) bool {
	status, t := &m.status, drainTimeOf(m)
	if status.Mode != v1alpha1.Eventual || status.Phase != v1alpha1.Draining || status.Deadline == nil || t.length == 0 || s.down(m.node) {
		return false
	}
	var takes time.Duration
	for _, pod := range s.view.PodsOn(m.node.Name) {
		if s.awaitsSuccessors(m, pod) {
			takes = max(takes, pod.Grace+s.waits.Detach)
		}
	}
	if takes == 0 || !s.reached(t.lastMoment(takes).Add(-s.waits.PodOverstay)) {
		return false
	}
	later := s.now.Add(min(takes, t.length/2) + s.waits.PodOverstay + overtime*s.waits.Detach)
	later = slices.MinFunc([]time.Time{later, view.TimeOf(status.Retirement.DrainStartedAt).Add(successorsGet)}, time.Time.Compare)
	if !stamp(later).After(t.deadline) {
		return false
	}
	status.Deadline = stamp(later)
	return true
}

// overtimeFrom is when a drain whose deadline has yielded would have ended, and zero for any other.
func overtimeFrom(status *v1alpha1.TenureStatus) time.Time {
	r := &status.Retirement
	if status.Mode != v1alpha1.Eventual || status.Phase != v1alpha1.Draining || r.DrainStartedAt == nil || r.GracePeriodSeconds == nil {
		return time.Time{}
	}
	if end := r.DrainStartedAt.Add(graceOf(r.GracePeriodSeconds)); view.TimeOf(status.Deadline).After(end) {
		return end
	}
	return time.Time{}
}
