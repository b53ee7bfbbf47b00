package drain

import (
	"cmp"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/engine/workloads"
	"github.com/tenure-project/tenure/core/internal/view"
)

// drainTime is the time allowed for a drain. A Graceful drain has a zero deadline.
type drainTime struct {
	deadline time.Time
	// length is how long the drain had when it began.
	length time.Duration
	// gates is how long the gates before the termination may take.
	gates time.Duration
}

// timeForGates includes the wait for load balancers, which comes between the last pod and the first gate.
func timeForGates(m *fleet.Member, f *decision.Finding) (total time.Duration) {
	for _, gate := range m.Gates(f) {
		if gate.Before == v1alpha1.BeforeTermination {
			total = cmp.Or(total, m.Pool.LoadBalancerDelay) + gate.Timeout.Or(0)
		}
	}
	return total
}

func drainTimeOf(m *fleet.Member) drainTime {
	current := m.Current()
	t := drainTime{deadline: view.TimeOf(m.Status.Deadline), length: current.Grace, gates: timeForGates(m, &current)}
	if start := m.Status.Retirement.DrainStartedAt; start != nil {
		t.length = max(0, min(t.length, t.deadline.Sub(start.Time)))
	}
	return t
}

// lead is how long before the deadline something that takes that long must start, to leave the gates their time: a quarter
// of the drain at most. It is half of the drain at most, or a pod that asks for a week to shut down would be forced at once.
func (t drainTime) lead(takes time.Duration) time.Duration {
	return min(takes+min(t.gates, t.length/4), t.length/2)
}

func (t drainTime) latestStart(takes time.Duration) time.Time { return t.deadline.Add(-t.lead(takes)) }

// lastWaitForRoom is when a pod with that grace period stops waiting for room. margin leaves time for its PodDisruptionBudget
// to allow the eviction. A grace period that fits in the drain is never cut short to wait for room that may not come.
func (t drainTime) lastWaitForRoom(grace, margin time.Duration) time.Time {
	if grace > t.length {
		return t.latestStart(grace + margin)
	}
	return clock.Earliest(t.latestStart(grace+margin), t.deadline.Add(-grace))
}

// lastWaitForOthers is when a pod stops waiting for harder pods to move first. The rest of the drain is left for its own waits.
func (t drainTime) lastWaitForOthers(grace, margin time.Duration) time.Time {
	return clock.Earliest(t.deadline.Add(-t.length*3/4), t.lastWaitForRoom(grace, margin))
}

// outOfTime reports whether something that takes that long must begin now.
func (dr *Drainer) outOfTime(m *fleet.Member, takes time.Duration) bool {
	return m.Status.Deadline != nil && dr.clock.Reached(drainTimeOf(m).latestStart(takes))
}

// overtime is how far each extension moves a deadline, as a multiple of Waits.Detach.
const overtime = 2

// LaterDeadline extends an Eventual drain that is about to override a PodDisruptionBudget which Tenure's own evictions
// used up, or to force a pod whose room Tenure launched too late. Otherwise it returns nil. excused reports whether a pod is such a one.
func (dr *Drainer) LaterDeadline(m *fleet.Member, excused func(*view.Pod) bool) *metav1.Time {
	status, t := &m.Status, drainTimeOf(m)
	if status.Mode != v1alpha1.Eventual || status.Phase != v1alpha1.Draining || status.Deadline == nil || t.length == 0 || dr.fleet.Down(m.Node) {
		return nil
	}
	var takes time.Duration
	for _, pod := range dr.view.PodsOn(m.Node.Name) {
		if excused(pod) {
			takes = max(takes, pod.Grace+dr.clock.Waits.Detach)
		}
	}
	if takes == 0 || !dr.clock.Reached(t.latestStart(takes).Add(-dr.clock.Waits.PodOverstay)) {
		return nil
	}
	later := dr.clock.Now().Add(t.lead(takes) + dr.clock.Waits.PodOverstay + overtime*dr.clock.Waits.Detach)
	later = clock.Earliest(later, lastDeadline(m))
	if !clock.Stamp(later).After(t.deadline) {
		return nil
	}
	return clock.Stamp(later)
}

// lastDeadline is as far as LaterDeadline goes.
func lastDeadline(m *fleet.Member) time.Time {
	limit := view.TimeOf(m.Status.Retirement.DrainStartedAt).Add(workloads.SuccessorsAwaitedFor)
	if m.Status.Retirement.LaunchDeferred {
		// The wait began only near the end of the grace period.
		limit = limit.Add(m.Current().Grace)
	}
	return limit
}

// LikelyDeadline is the deadline to tell people. One that has begun to move back does so a few minutes at a time, until its limit.
func LikelyDeadline(m *fleet.Member) time.Time {
	deadline, current := view.TimeOf(m.Status.Deadline), m.Current()
	if current.Mode == v1alpha1.Eventual && m.Status.Phase == v1alpha1.Draining && deadline.After(view.TimeOf(m.Status.Retirement.DrainStartedAt).Add(current.Grace)) {
		return clock.Latest(deadline, lastDeadline(m))
	}
	return deadline
}
