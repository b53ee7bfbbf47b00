package engine

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/schedule"
)

// briefHold is the longest hold by a policy that is no reason to leave an oversized node open.
const briefHold = time.Hour

// closeOversized gives NoSchedule to the nodes that cost too much for the jobs on them, so that they go when those end.
// Launches take their place, so the budget does not limit how many there are.
func (e *Engine) closeOversized() {
	for _, m := range e.fleet.Members {
		// Until a launch's end is stored, the pods that it is for are promised to the launch and not to the node.
		if !m.InService() || m.StoredPhase == v1alpha1.Launching || m.Pool.When == v1alpha1.WhenNever || e.admission.Starting(m) != nil {
			continue
		}
		d := e.decisions[m.Node.Name]
		size, oversized := e.model.Oversized(m)
		if !oversized || d.Taint == corev1.TaintEffectNoSchedule {
			continue
		}
		// Whether it is closed depends on the pool and on pending pods, so it is looked at in every step.
		m.KeepWatching()
		// A closed node stays so when short jobs bring the pool's mean age down, or its taint would come and go with them.
		if !m.Closed() && !e.model.RunsLongJobs(m.Pool) {
			continue
		}
		if e.goesOnceEmpty(m) && e.pending.CanDoWithout(m) && !schedule.KeepsDaemonOff(e.view, m.Node, fleet.OversizedTaint()) {
			d.Taint, d.TaintFor, d.Closed = corev1.TaintEffectNoSchedule, fleet.Oversized, size.String()
		}
	}
}

// goesOnceEmpty reports whether the node's policies let it be tainted, and nothing but its pods keeps consolidation from it.
func (e *Engine) goesOnceEmpty(m *fleet.Member) bool {
	if e.assessor.CandidacyOf(m, v1alpha1.Underutilized).Taint == "" || e.admission.Allowed(m, v1alpha1.Empty) == 0 || e.fleet.Rules.HeldIndefinitely(m.Node) {
		return false
	}
	if e.rooms.AtMinimum(m.Pool) || e.model.HoldsSpare(m) || e.model.LaunchedForSpare(m) {
		return false
	}
	return !slices.ContainsFunc(e.assessor.Blockers(m, &decision.Finding{Reason: v1alpha1.Empty, Mode: v1alpha1.Graceful}), func(b decision.Blocker) bool {
		return b.Keeps && (b.Until.IsZero() || !e.clock.Reached(b.Until.Add(-briefHold)))
	})
}
