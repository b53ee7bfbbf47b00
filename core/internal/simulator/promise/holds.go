package promise

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/simulator/apiserver"
	"github.com/tenure-project/tenure/plugins"
	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/sdk"
)

// This file checks that the plugins' holds are honoured, and that no plugin gets more than its entry grants.

// Asked must be told of each call of a plugin whose answer is to come late.
func (c *Checker) Asked(controller int, plugin plugins.Info, hook sdk.Hook, node string) {
	c.verdicts.awaited[answerKey{controller, node, hook, plugin.Name}] = answer{Info: plugin, at: c.now()}
}

// everyday are the reasons that a hold is about if it names none.
var everyday = []sdk.Reason{sdk.Expired, sdk.Drifted, sdk.Empty, sdk.Underutilized}

// holdQuestion asks whether a plugin keeps a node from going.
type holdQuestion struct {
	reasons []sdk.Reason
	at      time.Time
	// begun is set for a drain under way, and notReady for the repair of a node that is not Ready.
	begun, notReady bool
}

func questionOf(reason v1alpha1.Reason, roll, notReady bool, at time.Time) holdQuestion {
	q := holdQuestion{reasons: []sdk.Reason{sdk.Reason(reason)}, at: at, notReady: notReady && reason == v1alpha1.Unhealthy}
	if reason == v1alpha1.Requested && roll || reason == v1alpha1.Scheduled {
		q.reasons = append(q.reasons, sdk.Expired)
	}
	return q
}

func (q holdQuestion) among(named []sdk.Reason) bool {
	return slices.ContainsFunc(q.reasons, func(reason sdk.Reason) bool { return slices.Contains(named, reason) })
}

// concerns reports whether the plugin's silence is to be taken for a hold.
func (q holdQuestion) concerns(plugin plugins.Info) bool {
	return (q.among(everyday) || q.among(plugin.Holds)) && (!q.begun || plugin.StopsDrains) && (!q.notReady || plugin.AllowHoldNotReady)
}

func (q holdQuestion) heldBy(last answer) bool {
	return q.concerns(last.Info) && (last.Err != nil || slices.ContainsFunc(last.Candidate, func(v sdk.CandidateVerdict) bool {
		about := q.among(v.Reasons) || len(v.Reasons) == 0 && q.among(everyday)
		return about && (v.Hold || v.NotBefore > q.at.Unix()) && (!q.begun || v.StopDrain)
	}))
}

// checkHolds is for the start of a retirement, or for a pod that its drain moves.
func (c *verdictChecker) checkHolds(tenure *v1alpha1.Tenure, n *node, by *apiserver.Caller, begun bool, action string) {
	status, pool := tenure.Status, c.pools[tenure.Spec.Pool]
	timed := func(t *v1alpha1.Tenure) bool { return underway(t) && t.Status.Mode != v1alpha1.Graceful }
	if status.Mode == v1alpha1.Forceful || begun && c.tenureRecords[tenure.UID].ever(by.Horizon, timed) || c.leaving(tenure, by.Horizon) ||
		pool.ever(by.Horizon, func(p *v1alpha1.TenurePool) bool { return p == nil || p != pool.latest() }) {
		return
	}
	notReady := status.Mode == v1alpha1.Eventual && n.ever(by.Horizon, unready)
	q := questionOf(status.Reason, status.Retirement.Roll, notReady, by.DecidedAt.Add(c.leeway()))
	q.begun = begun
	for _, plugin := range actingOn(pool.latest(), sdk.HookCandidate) {
		key := answerKey{by.Controller, n.name, sdk.HookCandidate, plugin}
		// What was said after the decision cannot have caused it, and what was said before the node joined was about another of its name.
		counts := func(a answer) bool { return !a.at.After(by.DecidedAt) && !a.at.Before(n.joinedAt) }
		if last, asked := c.answers[key]; asked && counts(last) && q.heldBy(last) {
			c.violated(FailSafe, n.name, "%s (%s, %s), though plugin %s held it", action, status.Reason, status.Mode, plugin)
		}
		if open, asked := c.awaited[key]; asked && counts(open) && q.concerns(open.Info) {
			c.violated(FailSafe, n.name, "%s (%s, %s), though plugin %s, which may hold it, had yet to answer", action, status.Reason, status.Mode, plugin)
		}
	}
}

// held reports whether a plugin's last answer to a controller keeps the node from starting for a reason.
func (c *verdictChecker) held(controller int, pool *v1alpha1.TenurePool, n *node, reason v1alpha1.Reason) bool {
	q := questionOf(reason, inRoll(n.latest()), unready(n.latest()), c.now())
	return slices.ContainsFunc(c.lastAnswers(controller, pool, n.name, sdk.HookCandidate), q.heldBy)
}

// checkReported is for a repair that gains the right to override pods, or begins to use it.
func (c *verdictChecker) checkReported(before, after *v1alpha1.Tenure, by *apiserver.Caller) {
	eventualRepair := func(t *v1alpha1.Tenure) bool {
		return disrupting(t) && t.Status.Reason == v1alpha1.Unhealthy && t.Status.Mode != v1alpha1.Graceful && t.Status.Repair != nil
	}
	beginsDrain := in(before, v1alpha1.Replacing) && in(after, v1alpha1.Draining) && !after.Status.Retirement.RebootFailed
	if !eventualRepair(after) || eventualRepair(before) && !beginsDrain || c.leaving(after, by.Horizon) {
		return
	}
	n, condition := c.nodeOf(after), after.Status.Repair.Condition
	allowed := slices.ContainsFunc(after.Status.DecidedBy, func(d v1alpha1.Decider) bool {
		last, asked := c.answers[answerKey{by.Controller, n.name, sdk.HookRepair, d.Plugin}]
		return !asked || last.AllowForceful
	})
	ofInstance := slices.ContainsFunc(n.machine.Conditions, func(c providers.Condition) bool { return c.Type == condition })
	if !allowed && !ofInstance && n.always(by.Horizon, func(object *corev1.Node) bool { return surelyWell(object, condition) }) {
		c.violated(Protection, n.name, "its repair is %s, though it reports no fault in %s and no plugin behind it has allowForceful", after.Status.Mode, condition)
	}
}

// surelyWell knows only the kinds of condition that kubelets and the usual agents write.
func surelyWell(object *corev1.Node, condition string) bool {
	switch statusOf(object, condition) {
	case "":
		return true
	case corev1.ConditionTrue:
		return slices.Contains([]string{"Ready", "KernelReady", "VendorHealthy"}, condition)
	case corev1.ConditionFalse:
		return strings.HasSuffix(condition, "Pressure")
	default:
		return false
	}
}

// standing returns the repairs that count, of all that a pool's plugins said. Only a fallback gives way.
func standing(answers []answer) (repairs []sdk.RepairVerdict) {
	for _, own := range answers {
		for _, v := range own.Repair {
			overrules := func(other answer) bool {
				entitled := other.Name == own.Name || other.AllowHoldNotReady || v.Condition != string(corev1.NodeReady)
				return entitled && slices.ContainsFunc(other.Repair, func(o sdk.RepairVerdict) bool {
					return o.Condition == v.Condition && (o.Action == sdk.Ignore || !o.Fallback)
				})
			}
			if v.Action != sdk.Ignore && (!v.Fallback || !slices.ContainsFunc(answers, overrules)) {
				repairs = append(repairs, v)
			}
		}
	}
	return repairs
}
