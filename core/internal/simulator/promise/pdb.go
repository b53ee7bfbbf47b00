package promise

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/simulator/apiserver"
	"github.com/tenure-project/tenure/core/internal/view"
)

// pdbChecker follows what Tenure's evictions take from each PodDisruptionBudget.
type pdbChecker struct {
	*observer
	usage map[view.Key]*pdbUsage
}

// pdbUsage is what Tenure has taken from one PodDisruptionBudget.
type pdbUsage struct {
	// evictions are the Ready pods that Tenure removed and that have no Ready successor, oldest first.
	// They are forgotten once the budget is short for any other reason too.
	evictions []pdbEviction
	// healthy is the budget's count from before them.
	healthy int32
	used    bool
	// changedAt is when its counts last changed, and gainedAt when it last gained a healthy pod.
	changedAt, gainedAt time.Time
}

type pdbEviction struct {
	by *tenureRecord
	// startedAt is when the retirement that made it began.
	startedAt time.Time
}

func (c *pdbChecker) usageOf(budget *policyv1.PodDisruptionBudget) *pdbUsage {
	key := apiserver.KeyOf(budget)
	if c.usage[key] == nil {
		c.usage[key] = &pdbUsage{}
	}
	return c.usage[key]
}

func (c *pdbChecker) noticeBudget(before, after *policyv1.PodDisruptionBudget) {
	if before == nil || after == nil {
		return
	}
	was, is := before.Status, after.Status
	if was.CurrentHealthy == is.CurrentHealthy && was.DesiredHealthy == is.DesiredHealthy {
		return
	}
	a := c.usageOf(after)
	if a.changedAt = c.now(); is.CurrentHealthy > was.CurrentHealthy {
		a.gainedAt = c.now()
	}
	if missing := int(a.healthy - is.CurrentHealthy); missing <= 0 || missing > len(a.evictions) || was.DesiredHealthy != is.DesiredHealthy {
		a.evictions = nil
	} else {
		a.evictions = a.evictions[len(a.evictions)-missing:]
	}
}

// noteEviction is for a pod that Tenure removes.
func (c *pdbChecker) noteEviction(pod *corev1.Pod, p *tenureRecord) {
	for _, budget := range c.api.BudgetsOver(pod) {
		a := c.usageOf(budget)
		if a.used = true; !Serving(pod) {
			continue
		}
		if len(a.evictions) == 0 {
			a.healthy = budget.Status.CurrentHealthy
		}
		a.evictions = append(a.evictions, pdbEviction{p, p.startedAt})
	}
}

// usedUp returns the usage of the pod's PodDisruptionBudget if that refuses evictions only because the replacements of pods
// that Tenure evicted are still starting, and the controller must have known so. Otherwise it returns nil.
func (c *pdbChecker) usedUp(pod *corev1.Pod, horizon time.Time) *pdbUsage {
	budgets, w := c.api.BudgetsOver(pod), c.workloads[WorkloadOf(pod)]
	if len(budgets) != 1 || !Serving(pod) || w == nil || w.unbound > 0 || w.active == w.serving {
		return nil
	}
	a, status := c.usageOf(budgets[0]), budgets[0].Status
	lapsed := slices.ContainsFunc(a.evictions, func(d pdbEviction) bool {
		tenure := d.by.latest()
		return !underway(tenure) && !in(tenure, v1alpha1.Retired) || !d.by.startedAt.Equal(d.startedAt) || c.now().Sub(d.startedAt) > day-time.Hour
	})
	if len(a.evictions) == 0 || lapsed || !a.changedAt.Before(horizon) || status.CurrentHealthy > status.DesiredHealthy || a.healthy <= status.DesiredHealthy {
		return nil
	}
	return a
}

// checkOverrideAgainstPDB is for a pod that is ended though its budget refuses.
func (c *pdbChecker) checkOverrideAgainstPDB(pod *corev1.Pod, tenure *v1alpha1.Tenure, m *machine, by *apiserver.Caller, action string) {
	p, status := c.tenureRecords[tenure.UID], tenure.Status
	grace := status.Retirement.GracePeriodSeconds
	goesAhead := status.Action == v1alpha1.Reboot || owes(tenure) || len(status.Retirement.Displaced) > 0
	// The deadline is moved ahead of time, so the controller needs a while in which it could have.
	since := p.horizonOf(by).Add(-time.Minute)
	if status.Mode != v1alpha1.Eventual || goesAhead || grace != nil && *grace == 0 || c.now().Sub(p.startedAt) > day-time.Hour ||
		!c.unhindered(since) || c.mayBeDead(m.node, since) {
		return
	}
	if a := c.usedUp(pod, since); a != nil {
		c.violated(Applications, m.name(), "%s, though the budget of %s waits only for the successors of %d pods that Tenure evicted", action, apiserver.KeyOf(pod), len(a.evictions))
	}
}

// checkStartAgainstPDB is for the start of an Eventual retirement, whose deadline would run against a budget that Tenure has used up.
func (c *pdbChecker) checkStartAgainstPDB(tenure *v1alpha1.Tenure, n *node, by *apiserver.Caller) {
	if tenure.Status.Mode != v1alpha1.Eventual || len(c.usage) == 0 || !n.readyThroughout(by.Horizon) {
		return
	}
	for _, pod := range c.api.PodsOn(n.name) {
		a := c.usedUp(pod, by.Horizon)
		// A pod that the budget gained during the earlier drain may have left it as healthy as before.
		if a != nil && a.gainedAt.Before(a.evictions[0].by.startedBy.Horizon) && a.evictions[0].by != c.tenureRecords[tenure.UID] {
			c.violated(Applications, n.name, "its retirement began while the budget of %s waits for the successors of pods that Tenure evicted", apiserver.KeyOf(pod))
		}
	}
}

// extended reports whether a write moves an Eventual drain's deadline back.
func extended(before, after *v1alpha1.Tenure) bool {
	return draining(before) && draining(after) && after.Status.Mode == v1alpha1.Eventual &&
		!deadlineOf(before).IsZero() && deadlineOf(after).After(deadlineOf(before))
}

// mayExtend reports whether a drain may be waiting for a PodDisruptionBudget under which Tenure has evicted pods.
func (c *pdbChecker) mayExtend(p *tenureRecord) bool {
	return c.now().Sub(p.timedAt) <= day+c.leeway()+time.Minute && slices.ContainsFunc(p.budgets, func(key view.Key) bool {
		return c.usage[key] != nil && c.usage[key].used
	})
}

// noteBudgets remembers the budgets over a node's pods, since a controller may act on a pod that has just gone.
func (c *pdbChecker) noteBudgets(p *tenureRecord, node string) {
	for _, pod := range c.api.PodsOn(node) {
		for _, budget := range c.api.BudgetsOver(pod) {
			if key := apiserver.KeyOf(budget); !slices.Contains(p.budgets, key) {
				p.budgets = append(p.budgets, key)
			}
		}
	}
}

// drainExtended reports whether the drain has had its deadline moved back.
func (p *tenureRecord) drainExtended() bool { return p.extended && draining(p.latest()) }
