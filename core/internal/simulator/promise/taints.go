package promise

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/simulator/apiserver"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/sdk"
)

// softFor is how long a Candidate keeps the soft taint, unless a policy asks for the hard one.
const softFor = time.Hour

// hardTaint returns the reason for which the node carries the candidate taint with NoSchedule, or "". An oversized node has rules of its own.
func hardTaint(object *corev1.Node) v1alpha1.Reason {
	if object == nil || closed(object) {
		return ""
	}
	for _, taint := range object.Spec.Taints {
		if taint.Key == v1alpha1.TaintCandidate && taint.Effect == corev1.TaintEffectNoSchedule {
			return v1alpha1.Reason(taint.Value)
		}
	}
	return ""
}

// checkHardTaint is for the write that gives a node NoSchedule.
func (c *budgetChecker) checkHardTaint(n *node, by *apiserver.Caller) {
	tenure, p := n.machine.tenure()
	if tenure == nil {
		return
	}
	f := c.poolRecord(tenure.Spec.Pool)
	pool := c.pools[f.name].latest()
	if pool == nil || !c.undisturbed(f, by.Horizon.Add(-answerAwaited)) {
		return
	}
	says := func(effect sdk.TaintEffect) bool {
		return slices.ContainsFunc(c.verdicts.lastAnswers(by.Controller, pool, n.name, sdk.HookCandidate), func(last answer) bool {
			return last.since.After(by.DecidedAt) || slices.ContainsFunc(last.Candidate, func(v sdk.CandidateVerdict) bool { return v.Taint == effect })
		})
	}
	waited := p.ever(by.Horizon, func(t *v1alpha1.Tenure) bool {
		return in(t, v1alpha1.Candidate) && c.now().Sub(view.TimeOf(t.Status.PhaseSince)) >= softFor-c.leeway()
	})
	if !says(sdk.TaintNoSchedule) && (!says(sdk.TaintPreferNoSchedule) || !waited) {
		c.violated(Budget, n.name, "it was given NoSchedule, though no policy asked for that and it has not had the soft taint for an hour")
	}
	// The writes of one step may land in any order, so the taints are counted a little later.
	c.agenda.After(marksLinger, func() { c.checkHardTaintCap(n, f) })
}

func (c *budgetChecker) checkHardTaintCap(n *node, f *poolRecord) {
	since, pool := c.now().Add(-marksLinger+time.Second), c.pools[f.name].latest()
	hard := func(object *corev1.Node) bool { return hardTaint(object) != "" }
	if !c.undisturbed(f, since.Add(-time.Minute)) || !n.always(since, hard) {
		return
	}
	reason, members := hardTaint(n.latest()), view.Set{}
	var others []occupant
	for name, other := range c.nodes {
		if !c.mayHold(f.name, other, since) {
			continue
		}
		members.Insert(name)
		if other != n && c.holds(f.name, other, since) && other.always(since, hard) && hardTaint(other.latest()) == reason {
			others = append(others, occupant{name: name, labels: other.latest().Labels})
		}
	}
	// A node that has had the hard taint before may have it again in the day before a window, within that window's budget.
	at := c.now()
	if tenure, _ := n.machine.tenure(); tenure != nil && tenure.Status.SoftTaintSince != nil {
		for at.Before(c.now().Add(day+c.leeway())) && allowance(pool, reason, len(members), at) == 0 {
			at = at.Add(time.Minute)
		}
	}
	if allowed := max(allowance(pool, reason, len(members), since.Add(-c.leeway())), allowance(pool, reason, len(members), at), allowance(pool, reason, len(members), c.now().Add(c.leeway()))); len(others) >= allowed {
		c.violated(Budget, n.name, "it carries NoSchedule beside %d other Candidates, with a budget of %d", len(others), allowed)
	}
	for _, budget := range c.binding(pool, reason, at) {
		if why := refusal(budget, n.latest().Labels, others, c.sizesAmong(members, since)); why != "" && inForce(budget, since) {
			c.violated(Budget, n.name, "it carries NoSchedule with %s", why)
		}
	}
}
