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
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/engine/pools"
	"github.com/tenure-project/tenure/core/internal/schedule"
	"github.com/tenure-project/tenure/core/internal/view"
)

// hardenAfter is how long a Candidate gets to empty under the soft taint. That taint is only
// one of the scheduler's scores, and counts for nothing where no other node has room.
const hardenAfter = time.Hour

// hardenAgainAfter is the wait after the hard taint had to be lifted, in a pool that launches nothing for pending pods.
// Its room does not grow, so an earlier try would only leave a pod pending again.
const hardenAgainAfter = 24 * time.Hour

// longRun is the least that a protected pod must have run before its node gives way to others.
const longRun = 4 * time.Hour

// taintRequest is a Candidate and the taint that it should have, if the budget and the room elsewhere allow.
type taintRequest struct {
	admit.Contender
	effect corev1.TaintEffect
	// hardened means that its policies asked only for the soft taint. landed are the protected pods that came in spite of it.
	hardened bool
	landed   []*view.Pod
	// endless means that it was hardened, but is also held by something that may never end.
	endless bool
	// slow means that it was hardened, but is also held by a pod that has run for long.
	slow bool
	// stuckOpen means that pods keep landing on it, and that the cluster cannot spare it.
	stuckOpen bool
}

func (r taintRequest) isHard() bool {
	return r.Node.Marks.CandidateEffect == corev1.TaintEffectNoSchedule && !r.Closed()
}

// chooseTaints gives each Candidate its taint. NoSchedule takes capacity away, so the budget limits it.
func (e *Engine) chooseTaints(candidates []admit.Contender) {
	requests := make([]taintRequest, len(candidates))
	for i, c := range candidates {
		requests[i] = e.taintRequestOf(c)
	}
	// A node that cannot empty must not keep NoSchedule from one that can.
	slices.SortFunc(requests, func(a, b taintRequest) int {
		return cmp.Or(decision.TrueFirst(!a.endless, !b.endless), decision.TrueFirst(!a.slow, !b.slow),
			decision.TrueFirst(a.isHard(), b.isHard()), admit.StartingOrder(a.Contender, b.Contender))
	})
	full := map[*pools.Pool]bool{}
	for _, r := range requests {
		d := e.decisions[r.Node.Name]
		if d.Taint = r.effect; r.effect == corev1.TaintEffectNoSchedule {
			// Pods that outlast one window would outlast each, unless the node is closed to them before the next.
			withinBudget := e.admission.MayTaint(r.Member, r.Finding.Reason, r.hardened && (r.isHard() || r.Status.SoftTaintSince != nil))
			granted, nextInLine := withinBudget && e.canSpare(r), !withinBudget && !full[r.Pool]
			if full[r.Pool] = full[r.Pool] || !withinBudget; granted {
				e.admission.Taint(r.Member)
			} else {
				d.Taint, d.Softened = corev1.TaintEffectPreferNoSchedule, r.hardened && r.isHard()
				r.stuckOpen = withinBudget && len(r.landed) > 0
			}
			if granted || nextInLine || !r.hardened {
				// Whether this node has NoSchedule depends on the other Candidates, so it is looked at in every step.
				r.KeepWatching()
			}
		}
		if r.stuckOpen {
			d.BlockedBy = append(slices.Clip(d.BlockedBy), staysOpen(r))
		}
		if r.Paused() && !r.isHard() {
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
	softenedAt := view.TimeOf(c.Status.SoftTaintSince)
	switch {
	case !r.isHard() && len(r.landed) == 0, !e.clock.Reached(clock.Latest(since, softenedAt).Add(hardenAfter)):
	case c.Pool.Launch == nil && !softenedAt.IsZero() && !e.clock.Reached(softenedAt.Add(hardenAgainAfter)):
		r.stuckOpen = len(r.landed) > 0
	default:
		r.effect, r.hardened = corev1.TaintEffectNoSchedule, true
		r.endless, r.slow = e.fleet.Rules.HeldIndefinitely(c.Node), e.heldForLong(c.Node, since)
	}
	return r
}

// heldForLong reports whether a protected pod has run on the node for longRun, and for half the time since it became a Candidate.
// That bound grows, so nodes whose jobs are all long do not take the taint from each other for ever.
func (e *Engine) heldForLong(node *view.Node, since time.Time) bool {
	came := e.fleet.Rules.FirstProtectedAt(node)
	return !came.IsZero() && e.clock.Reached(came.Add(max(longRun, came.Sub(since))))
}

// staysOpen tells why waiting for the node's pods to finish will not help.
func staysOpen(r taintRequest) decision.Blocker {
	why := "protected pods keep landing on it, and it is not closed to them, since they or a DaemonSet's pods could be left with nowhere to go"
	if r.Pool.Launch == nil {
		why += "; its pool launches nothing for pending pods"
	}
	return decision.Blocker{Kind: decision.NeverEmpty, Name: r.Pool.Name, Why: why}
}

// pendingPodHolding returns a pod that the hard taint has kept off the node, and that will need the node if its launch fails.
func (e *Engine) pendingPodHolding(m *fleet.Member, f *decision.Finding) *view.Pod {
	hard, softenedAt := m.Node.Marks.CandidateEffect == corev1.TaintEffectNoSchedule, m.Status.SoftTaintSince
	switch {
	case f.Mode == v1alpha1.Forceful || !f.AsksCandidateHook():
		return nil
	case !hard && (softenedAt == nil || e.clock.Reached(softenedAt.Add(e.clock.Waits.Lag))):
		// The scheduler has had time to use it.
		return nil
	case e.assessor.CandidacyOf(m, f.JudgedAs()).Taint == corev1.TaintEffectNoSchedule && e.model.PendingPodNeeds(m.Node):
		// A taint that a policy asked for never softens, so the pod would gain nothing.
		return nil
	default:
		return e.model.PendingPodFor(m.Node)
	}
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
