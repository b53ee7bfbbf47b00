package promise

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/simulator/apiserver"
	"github.com/tenure-project/tenure/providers"
)

// asked returns the mode in which a node is asked to be replaced, or to be rebooted from the boot that it is in.
func asked(object *corev1.Node, action v1alpha1.Action) v1alpha1.Mode {
	switch {
	case object == nil:
		return ""
	case action != v1alpha1.Reboot:
		return v1alpha1.Mode(object.Annotations[v1alpha1.AnnotationRetire])
	case object.Annotations[v1alpha1.AnnotationRebootFrom] == object.Status.NodeInfo.BootID:
		return v1alpha1.Mode(object.Annotations[v1alpha1.AnnotationReboot])
	default:
		return ""
	}
}

func requested(object *corev1.Node) bool {
	return asked(object, v1alpha1.Replace) != "" || asked(object, v1alpha1.Reboot) != ""
}

// dateOf is the date of a node's open request, or zero.
func dateOf(object *corev1.Node) time.Time {
	if !requested(object) {
		return time.Time{}
	}
	date, _ := time.Parse(time.RFC3339, object.Annotations[v1alpha1.AnnotationRetireBy])
	return date
}

// inRoll reports whether a node's request is one that must wait for what an expiry would.
func inRoll(object *corev1.Node) bool {
	return requested(object) && object.DeletionTimestamp == nil &&
		(asked(object, v1alpha1.Replace) == "" || !dateOf(object).IsZero() || object.Annotations[v1alpha1.AnnotationRoll] == "true")
}

func plannedReboot(tenure *v1alpha1.Tenure) bool {
	return tenure.Status.Reason == v1alpha1.Requested && tenure.Status.Action == v1alpha1.Reboot
}

// checkRequest is for each write of a Tenure. A node gets only what was asked of it, and no more force than its date needs.
func (c *Checker) checkRequest(before, after *v1alpha1.Tenure, by *apiserver.Caller) {
	if !disrupting(after) || after.Status.Reason != v1alpha1.Requested || c.leaving(after, by.Horizon) {
		return
	}
	status, n := after.Status, c.nodeOf(after)
	continues := disrupting(before) && before.Status.Reason == v1alpha1.Requested && before.Status.Action == status.Action
	if n.ever(by.Horizon, func(object *corev1.Node) bool { return object.DeletionTimestamp != nil }) {
		return
	}
	if !continues && n.always(by.Horizon, func(object *corev1.Node) bool { return asked(object, status.Action) == "" }) {
		c.violated(Instances, n.name, "its %s began as requested, though no open request asks for that", status.Action)
	}
	if status.Action == v1alpha1.Reboot && (!underway(before) || in(after, v1alpha1.Rebooting) && !in(before, v1alpha1.Rebooting)) {
		if failed := c.failedReboot(after.Spec.Pool, by.Horizon); failed != "" {
			c.violated(BadNodes, n.name, "its planned reboot began, though that of %s has failed", failed)
		}
	}
	if status.Mode != v1alpha1.Forceful || continues && before.Status.Mode == v1alpha1.Forceful ||
		n.ever(by.Horizon, func(object *corev1.Node) bool { return asked(object, status.Action) == v1alpha1.Forceful }) {
		return
	}
	if !c.budgets.dateIsNear(after, by) {
		c.violated(Protection, n.name, "its request was forced, though it has no date that needs that yet")
	} else if pool := c.pools[after.Spec.Pool].latest(); !underway(before) && c.poolRecord(after.Spec.Pool).editedAt.Before(by.Horizon) &&
		n.always(by.Horizon, func(object *corev1.Node) bool { return dateOf(object).Sub(c.now()) > graceOf(pool)+c.leeway() }) {
		c.budgets.checkEarly(after, pool, lifetime{}, by)
	}
}

func graceOf(pool *v1alpha1.TenurePool) time.Duration {
	return pool.Spec.Drain.GracePeriod.Or(defaultGrace)
}

// dateIsNear reports whether the rounds that a pool may need at the slowest could take until the node's date.
func (c *budgetChecker) dateIsNear(tenure *v1alpha1.Tenure, by *apiserver.Caller) bool {
	// Rounds are planned from time to time, and a time that has passed stands, so an earlier grace period may be behind it.
	return c.pools[tenure.Spec.Pool].ever(c.now().Add(-remembered), func(pool *v1alpha1.TenurePool) bool {
		return pool != nil && c.nodeOf(tenure).ever(by.Horizon, func(object *corev1.Node) bool {
			date := dateOf(object)
			return !date.IsZero() && date.Sub(c.now())-c.leeway() <= c.longestRoll(pool)
		})
	})
}

// longestRoll is how long before a date the pool's rounds may have to begin.
func (c *budgetChecker) longestRoll(pool *v1alpha1.TenurePool) time.Duration {
	return time.Duration(1+c.mostRounds(pool)) * (graceOf(pool) + c.addedToRound(pool))
}

// addedToRound is the most that a round takes beyond its grace period: a budget's interval, the gates and a reboot.
func (c *observer) addedToRound(pool *v1alpha1.TenurePool) time.Duration {
	added := longestInterval(pool)
	for _, gate := range pool.Spec.Gates {
		added += gate.Timeout.Or(0)
	}
	if c.rebootsByDate {
		added += 20 * time.Minute
	}
	return added
}

// failedReboot names a node of the pool whose planned reboot has been on record as failed since the horizon.
func (c *observer) failedReboot(pool string, horizon time.Time) string {
	for _, tenure := range c.api.Tenures.List() {
		if tenure.Status.FailedReboot != nil && tenure.Spec.Pool == pool && c.tenureRecords[tenure.UID].always(horizon, func(t *v1alpha1.Tenure) bool {
			return t != nil && t.Status.FailedReboot != nil && !in(t, v1alpha1.Kept, v1alpha1.Terminating, v1alpha1.Retired)
		}) {
			return subject(tenure)
		}
	}
	return ""
}

// checkPlannedReboot is for the call. A machine that has booted since the request must not be rebooted for it again.
func (c *Checker) checkPlannedReboot(m *machine, tenure *v1alpha1.Tenure, by *apiserver.Caller) {
	decided := c.tenureRecords[tenure.UID].horizonOf(by)
	if plannedReboot(tenure) && m.node.always(decided, func(object *corev1.Node) bool { return object != nil && asked(object, v1alpha1.Reboot) == "" }) {
		c.violated(Instances, m.name(), "it was rebooted as requested, though no request names its present boot")
	}
}

// watchDate sees to it that a node whose date was known in good time is told to terminate, or to reboot, by then.
func (c *Checker) watchDate(n *node, before, after *corev1.Node) {
	date, since := dateOf(after), c.now()
	c.rebootsByDate = c.rebootsByDate || !date.IsZero() && asked(after, v1alpha1.Reboot) != ""
	if date.IsZero() || date.Equal(dateOf(before)) {
		return
	}
	c.checkBy(date.Add(promptly), func() {
		tenure, p := n.machine.tenure()
		if tenure == nil || !dateOf(n.latest()).Equal(date) || n.machine.toldToTerminate || n.machine.State != providers.Running || c.skew > 0 {
			return
		}
		pool := c.pools[tenure.Spec.Pool].latest()
		if pool == nil {
			return
		}
		// The last moment to start is a grace period before the date.
		last := date.Add(-graceOf(pool) - time.Minute)
		rebootOnly := asked(n.latest(), v1alpha1.Replace) == ""
		switch {
		case last.Before(since) || !c.undisturbed(c.poolRecord(pool.Name), last) || !c.holds(pool.Name, n, last) || c.leaving(tenure, last):
		case tenure.Status.Launch != nil && tenure.Status.Launch.BornDue || p.ever(last, func(t *v1alpha1.Tenure) bool { return t == nil || t.Spec.Cancel }):
		case kept(tenure):
			// A date is for taking a node out of service. Its machine has the end of its keep for a deadline.
		case rebootOnly && (c.rebootsStopped(pool.Name, last) || p.ever(last, func(t *v1alpha1.Tenure) bool {
			return in(t, v1alpha1.Rebooting) || underway(t) && !plannedReboot(t)
		})):
		default:
			c.violated(Deadline, n.name, "it is still %s, and its date was %s", tenure.Status.Phase, date.Format(time.RFC3339))
		}
	})
}

// rebootsStopped reports whether a planned reboot in the pool was on record as failed at any time since then.
func (c *observer) rebootsStopped(pool string, since time.Time) bool {
	for _, p := range c.tenureRecords {
		if p.ever(since, func(t *v1alpha1.Tenure) bool { return t != nil && t.Spec.Pool == pool && t.Status.FailedReboot != nil }) {
			return true
		}
	}
	return false
}

// checkRequestCleared is for the end of a run. Nothing of a reboot's request outlasts the reboot.
func (c livenessChecker) checkRequestCleared(n *node, tenure *v1alpha1.Tenure) {
	object := n.latest()
	from, stands := object.Annotations[v1alpha1.AnnotationRebootFrom]
	if stands && from != object.Status.NodeInfo.BootID && apiserver.NodeReady(object) && len(n.unhealthyAnswers) == 0 && !underway(tenure) {
		c.violated(Outlasts, n.name, "it has been rebooted, and still has the request for that")
	}
	if !stands && tenure.Status.FailedReboot != nil {
		c.violated(Outlasts, n.name, "its failed reboot is still on record, though its request has gone")
	}
}

func hasRequestAnnotation(object *corev1.Node) bool {
	return slices.ContainsFunc([]string{
		v1alpha1.AnnotationRetire, v1alpha1.AnnotationRetireBy, v1alpha1.AnnotationRoll, v1alpha1.AnnotationReboot, v1alpha1.AnnotationRebootFrom,
	}, func(key string) bool { return object.Annotations[key] != "" })
}

// maySitOut reports whether a pod may be evicted for a planned reboot with no room: it serves nothing, or another replica goes on serving.
func (c *evictionChecker) maySitOut(pod *corev1.Pod, horizon time.Time) bool {
	w := c.workloads[WorkloadOf(pod)]
	return !Serving(pod) || w != nil && w.pods > 1 || !c.unhindered(horizon) ||
		slices.ContainsFunc(c.api.BudgetsOver(pod), func(budget *policyv1.PodDisruptionBudget) bool { return budget.Status.ExpectedPods > 1 })
}
