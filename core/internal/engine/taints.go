package engine

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/admit"
	"github.com/tenure-project/tenure/core/internal/engine/pools"
	"github.com/tenure-project/tenure/core/internal/schedule"
	"github.com/tenure-project/tenure/core/internal/view"
)

// hardenAfter is how long a Candidate gets to empty under the soft taint. That taint is only
// one of the scheduler's scores, and counts for nothing where no other node has room.
const hardenAfter = time.Hour

// taintRequest is a Candidate and the taint that it should have, if the budget and the room elsewhere allow.
type taintRequest struct {
	admit.Contender
	effect corev1.TaintEffect
	// hardened means that its policies asked only for the soft taint. landed are the protected pods that came in spite of it.
	hardened bool
	landed   []*view.Pod
	// endless means that it was hardened, but is also held by something that may never end.
	endless bool
}

func (r taintRequest) isHard() bool {
	return r.Node.Marks.CandidateEffect == corev1.TaintEffectNoSchedule
}

// chooseTaints gives each Candidate its taint. NoSchedule takes capacity away, so the budget limits it.
func (e *Engine) chooseTaints(candidates []admit.Contender) {
	requests := make([]taintRequest, len(candidates))
	for i, c := range candidates {
		requests[i] = e.taintRequestOf(c)
	}
	// A node that cannot empty must not keep NoSchedule from one that can.
	slices.SortFunc(requests, func(a, b taintRequest) int {
		return cmp.Or(decision.TrueFirst(!a.endless, !b.endless), decision.TrueFirst(a.isHard(), b.isHard()), admit.StartingOrder(a.Contender, b.Contender))
	})
	full := map[*pools.Pool]bool{}
	for _, r := range requests {
		d := e.decisions[r.Node.Name]
		if d.Taint = r.effect; r.effect == corev1.TaintEffectNoSchedule {
			withinBudget := e.admission.MayTaint(r.Member, r.Finding.Reason)
			granted, nextInLine := withinBudget && e.canSpare(r), !withinBudget && !full[r.Pool]
			if full[r.Pool] = full[r.Pool] || !withinBudget; granted {
				e.admission.Taint(r.Member)
			} else {
				d.Taint, d.Softened = corev1.TaintEffectPreferNoSchedule, r.hardened && r.isHard()
			}
			if granted || nextInLine || !r.hardened {
				// Whether this node has NoSchedule depends on the other Candidates, so it is looked at in every step.
				r.KeepWatching()
			}
		}
		if r.Pool.Paused && !r.isHard() {
			d.Taint = r.Node.Marks.CandidateEffect
		}
	}
}

func (e *Engine) taintRequestOf(c admit.Contender) taintRequest {
	r := taintRequest{Contender: c, effect: e.assessor.CandidacyOf(c.Member, c.Finding.JudgedAs()).Taint}
	if r.effect != corev1.TaintEffectPreferNoSchedule || c.Finding.Reason.Consolidates() || c.Status.Phase != v1alpha1.Candidate {
		return r
	}
	since := clock.Latest(view.TimeOf(c.Status.PhaseSince), c.Finding.At)
	if c.Finding.Mode == v1alpha1.Graceful {
		r.landed = e.fleet.Rules.ProtectedSince(c.Node, since)
	}
	// The hard taint stays once the pods have gone, or more would land while the node waits for its slot.
	if (r.isHard() || len(r.landed) > 0) && e.clock.Reached(clock.Latest(since, view.TimeOf(c.Status.SoftTaintSince)).Add(hardenAfter)) {
		r.effect, r.hardened, r.endless = corev1.TaintEffectNoSchedule, true, e.fleet.Rules.HeldIndefinitely(c.Node)
	}
	return r
}

// canSpare reports whether the node can be closed to new pods. Where no policy asked for it, no pod may be left with nowhere to go.
func (e *Engine) canSpare(r taintRequest) bool {
	taint := view.Marks{CandidateReason: r.Finding.Reason, CandidateEffect: r.effect}.Taints()[0]
	switch {
	case schedule.KeepsDaemonOff(e.view, r.Node, taint):
		return false
	case !r.hardened:
		return true
	case r.isHard():
		return !e.model.PendingPodNeeds(r.Node)
	default:
		return e.model.Close(r.Node, r.landed)
	}
}
