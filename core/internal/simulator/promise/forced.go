package promise

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/simulator/apiserver"
)

// roomMargin is how much sooner than its grace period asks a pod stops waiting for room, so that its budget has time to let it go.
const roomMargin = 5 * time.Minute

// drainBegan is the earliest that the drain can be said to have begun. A Forceful deadline runs while the node waits for room too.
func drainBegan(tenure *v1alpha1.Tenure, p *tenureRecord) time.Time {
	retirement, began := tenure.Status.Retirement, p.startedAt
	if retirement.StartedAt != nil && retirement.StartedAt.Time.Before(began) {
		began = retirement.StartedAt.Time
	}
	if drain := retirement.DrainStartedAt; drain != nil && (tenure.Status.Mode != v1alpha1.Forceful || drain.Time.Before(began)) {
		began = drain.Time
	}
	return began
}

// untilForced is the time left until the deadline allows the pod to be forced, by whichever recent version of its Tenure leaves least.
// At most half of a drain is set aside for one pod, or a long grace period would skip every protection.
func (c *observer) untilForced(pod *corev1.Pod, m *machine, horizon time.Time, margin time.Duration) (least time.Duration, timed bool) {
	grace := time.Duration(apiserver.GraceSeconds(pod)) * time.Second
	for _, p := range m.tenures {
		for tenure := range p.since(horizon) {
			deadline := deadlineOf(tenure)
			if deadline.IsZero() {
				continue
			}
			length := max(0, deadline.Sub(drainBegan(tenure, p)))
			setAside := min(grace+margin+c.leftToGates(tenure, length, horizon), length/2)
			if margin > 0 && grace <= length+c.leeway() {
				// The wait for room must leave it its whole shutdown.
				setAside = max(setAside, grace)
			}
			if left := deadline.Sub(c.now()) - setAside; !timed || left < least {
				least, timed = left, true
			}
		}
	}
	return least, timed
}

func (c *observer) forced(pod *corev1.Pod, m *machine, horizon time.Time, margin time.Duration) bool {
	left, timed := c.untilForced(pod, m, horizon, margin)
	return timed && left <= c.leeway()+promptly
}

// deadlineReached reports whether the machine's deadline has come.
func (c *observer) deadlineReached(m *machine, horizon time.Time) bool {
	return m.findTenure(horizon, func(t *v1alpha1.Tenure) bool {
		return !deadlineOf(t).IsZero() && deadlineOf(t).Sub(c.now()) <= c.leeway()+promptly
	}) != nil
}
