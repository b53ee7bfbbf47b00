package lifecycle

import (
	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/view"
)

// Package capacity launches for a pod that cannot move yet only shortly before it can. The deadline is running by then,
// so a launch that fails can no longer keep the drain from starting. It moves an Eventual deadline back instead.

// recordDeferral stores that the drain goes on without room for all its pods, and reports whether the Tenure changed.
func (m retiring) recordDeferral() bool {
	retirement := &m.Status.Retirement
	if m.Status.Phase != v1alpha1.Draining || retirement.LaunchDeferred || m.Rooms.Of(m.Member).DeferredUntil().IsZero() {
		return false
	}
	retirement.LaunchDeferred = true
	return true
}

// waitsOnTenure reports whether it is Tenure's own doing that the pod cannot go safely yet, so that no Eventual deadline should force it.
func (m retiring) waitsOnTenure(pod *view.Pod) bool {
	return m.awaitsSuccessors(pod) || m.Status.Retirement.LaunchDeferred && m.Rooms.Of(m.Member).Lacks(pod)
}

// deferralNote ends the sentence that says what the drain waits for.
func (m retiring) deferralNote() string {
	until := m.Rooms.Of(m.Member).DeferredUntil()
	if until.IsZero() || m.next == "" {
		return ""
	}
	return "; nothing is launched for those that cannot move yet until " + clock.Text(until)
}
