package engine

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/internal/view"
)

// settleAfterJoin is how long a node that has joined may still stumble.
const settleAfterJoin = time.Minute

// onItsWay reports whether a young node that is not usable now still counts as capacity that is launching.
func (s *step) onItsWay(m *member) bool {
	if !m.idle() || len(m.due) > 0 || m.node.Cordoned {
		return false
	}
	var until time.Time
	if m.status.Launch == nil {
		until = s.bootsUntil(m)
	} else {
		until = s.stumblesUntil(m)
	}
	if s.reached(until) {
		return false
	}
	s.pending.retryAt = Earliest(s.pending.retryAt, until)
	return true
}

// bootsUntil is for a node whose launch no Tenure records, as in a dump without them. It is zero if the node is not booting.
func (s *step) bootsUntil(m *member) time.Time {
	if m.pool.launch == nil || !m.launched() || s.mayBeLaunching(m) {
		return time.Time{}
	}
	ready := m.node.ReadyCondition()
	// A node that was Ready once and is not now is broken, not booting.
	neverReady := ready.Status == "" || ready.Status == corev1.ConditionFalse && ready.Since.Sub(m.node.CreatedAt) < time.Minute
	starting := m.node.Ready() && slices.ContainsFunc(m.pool.launch.StartupTaints, func(taint corev1.Taint) bool { return m.node.HasTaint(taint.Key) })
	if !neverReady && !starting {
		return time.Time{}
	}
	return m.node.CreatedAt.Add(s.waits.Launch)
}

// stumblesUntil is for a node that has only just joined, and is zero if it is in service. The node
// lifecycle controller can put its not-ready taint back for a moment, which is no reason to launch another.
func (s *step) stumblesUntil(m *member) time.Time {
	stumbling := !m.node.Ready() || slices.ContainsFunc(m.node.Taints, func(taint corev1.Taint) bool {
		return passing(taint) && taint.Effect != corev1.TaintEffectPreferNoSchedule
	})
	if !stumbling || m.status.Launch.FailedAt != nil {
		return time.Time{}
	}
	return Earliest(view.TimeOf(m.status.PhaseSince).Add(settleAfterJoin), m.status.Launch.RequestedAt.Add(s.waits.Launch))
}
