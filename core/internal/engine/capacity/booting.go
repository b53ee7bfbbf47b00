package capacity

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/view"
)

// stumblesFor is how long a node that has joined may still stumble.
const stumblesFor = time.Minute

// Booting reports whether a young node that is not usable now still counts as capacity that is launching.
func (md *Model) Booting(m *fleet.Member) bool {
	if !m.InService() || len(m.Due) > 0 || m.Node.Cordoned {
		return false
	}
	var until time.Time
	if m.Status.Launch == nil {
		until = md.bootsUntil(m)
	} else {
		until = md.stumblesUntil(m)
	}
	if md.clock.Reached(until) {
		return false
	}
	md.retryAt = clock.Earliest(md.retryAt, until)
	return true
}

// bootsUntil is for a node whose launch no Tenure records, as in a dump without them. It is zero if the node is not booting.
func (md *Model) bootsUntil(m *fleet.Member) time.Time {
	if m.Pool.Launch == nil || !m.Launched() || md.fleet.MayBeLaunching(m) {
		return time.Time{}
	}
	ready := m.Node.ReadyCondition()
	// A node that was Ready once and is not now is broken, not booting.
	neverReady := ready.Status == "" || ready.Status == corev1.ConditionFalse && ready.Since.Sub(m.Node.CreatedAt) < time.Minute
	starting := m.Node.Ready() && slices.ContainsFunc(m.Pool.Launch.StartupTaints, func(taint corev1.Taint) bool { return m.Node.HasTaint(taint.Key) })
	if !neverReady && !starting {
		return time.Time{}
	}
	return m.Node.CreatedAt.Add(md.clock.Waits.Launch)
}

// stumblesUntil is for a node that has only just joined, and is zero if it is in service. The node
// lifecycle controller can put its not-ready taint back for a moment, which is no reason to launch another.
func (md *Model) stumblesUntil(m *fleet.Member) time.Time {
	stumbling := !m.Node.Ready() || slices.ContainsFunc(m.Node.Taints, func(taint corev1.Taint) bool {
		return fleet.TransientTaint(taint) && taint.Effect != corev1.TaintEffectPreferNoSchedule
	})
	if !stumbling || m.Status.Launch.FailedAt != nil {
		return time.Time{}
	}
	return clock.Earliest(view.TimeOf(m.Status.PhaseSince).Add(stumblesFor), m.Status.Launch.RequestedAt.Add(md.clock.Waits.Launch))
}
