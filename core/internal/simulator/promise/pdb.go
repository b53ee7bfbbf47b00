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
	accounts map[view.Key]*account
}

// account is what Tenure has taken from one PodDisruptionBudget.
type account struct {
	// draws are the Ready pods that Tenure removed and that have no Ready successor, oldest first.
	// They are forgotten once the budget is short for any other reason too.
	draws []draw
	// healthy is the budget's count from before them.
	healthy int32
	drawnOn bool
	// changedAt is when its counts last changed, and gainedAt when it last gained a healthy pod.
	changedAt, gainedAt time.Time
}

type draw struct {
	by *progress
	// startedAt is when the retirement that made it began.
	startedAt time.Time
}

func (c *pdbChecker) account(budget *policyv1.PodDisruptionBudget) *account {
	key := apiserver.KeyOf(budget)
	if c.accounts[key] == nil {
		c.accounts[key] = &account{}
	}
	return c.accounts[key]
}

func (c *pdbChecker) noticeBudget(before, after *policyv1.PodDisruptionBudget) {
	if before == nil || after == nil {
		return
	}
	was, is := before.Status, after.Status
	if was.CurrentHealthy == is.CurrentHealthy && was.DesiredHealthy == is.DesiredHealthy {
		return
	}
	a := c.account(after)
	if a.changedAt = c.now(); is.CurrentHealthy > was.CurrentHealthy {
		a.gainedAt = c.now()
	}
	if missing := int(a.healthy - is.CurrentHealthy); missing <= 0 || missing > len(a.draws) || was.DesiredHealthy != is.DesiredHealthy {
		a.draws = nil
	} else {
		a.draws = a.draws[len(a.draws)-missing:]
	}
}

// noteDraw is for a pod that Tenure removes.
func (c *pdbChecker) noteDraw(pod *corev1.Pod, p *progress) {
	for _, budget := range c.api.BudgetsOver(pod) {
		a := c.account(budget)
		if a.drawnOn = true; !Serving(pod) {
			continue
		}
		if len(a.draws) == 0 {
			a.healthy = budget.Status.CurrentHealthy
		}
		a.draws = append(a.draws, draw{p, p.startedAt})
	}
}

// usedUp returns the account of the pod's budget if the controller must have known that it refuses only for want of
// the successors of pods that Tenure evicted, and that those have a node and are starting.
func (c *pdbChecker) usedUp(pod *corev1.Pod, horizon time.Time) *account {
	budgets, w := c.api.BudgetsOver(pod), c.workloads[WorkloadOf(pod)]
	if len(budgets) != 1 || !Serving(pod) || w == nil || w.unbound > 0 || w.active == w.serving {
		return nil
	}
	a, status := c.account(budgets[0]), budgets[0].Status
	lapsed := slices.ContainsFunc(a.draws, func(d draw) bool {
		tenure := d.by.latest()
		return !underway(tenure) && !in(tenure, v1alpha1.Retired) || !d.by.startedAt.Equal(d.startedAt) || c.now().Sub(d.startedAt) > day-time.Hour
	})
	if len(a.draws) == 0 || lapsed || !a.changedAt.Before(horizon) || status.CurrentHealthy > status.DesiredHealthy || a.healthy <= status.DesiredHealthy {
		return nil
	}
	return a
}

// checkNotSpent is for a pod that is ended though its budget refuses.
func (c *pdbChecker) checkNotSpent(pod *corev1.Pod, tenure *v1alpha1.Tenure, m *machine, by *apiserver.Caller, deed string) {
	p, status := c.progress[tenure.UID], tenure.Status
	grace := status.Retirement.GracePeriodSeconds
	goesAhead := status.Action == v1alpha1.Reboot || owes(tenure) || len(status.Retirement.Displaced) > 0
	// The deadline is moved ahead of time, so the controller needs a while in which it could have.
	since := p.horizonOf(by).Add(-time.Minute)
	if status.Mode != v1alpha1.Eventual || goesAhead || grace != nil && *grace == 0 || c.now().Sub(p.startedAt) > day-time.Hour ||
		!c.unhindered(since) || c.mayBeDead(m.node, since) {
		return
	}
	if a := c.usedUp(pod, since); a != nil {
		c.broke(Applications, m.name(), "%s, though the budget of %s waits only for the successors of %d pods that Tenure evicted", deed, apiserver.KeyOf(pod), len(a.draws))
	}
}

// checkSpared is for the start of an Eventual retirement, whose deadline would run against a budget that Tenure has used up.
func (c *pdbChecker) checkSpared(tenure *v1alpha1.Tenure, n *node, by *apiserver.Caller) {
	if tenure.Status.Mode != v1alpha1.Eventual || len(c.accounts) == 0 || !n.readyThroughout(by.Horizon) {
		return
	}
	for _, pod := range c.api.PodsOn(n.name) {
		a := c.usedUp(pod, by.Horizon)
		// A pod that the budget gained during the earlier drain may have left it as healthy as before.
		if a != nil && a.gainedAt.Before(a.draws[0].by.startedBy.Horizon) && a.draws[0].by != c.progress[tenure.UID] {
			c.broke(Applications, n.name, "its retirement began while the budget of %s waits for the successors of pods that Tenure evicted", apiserver.KeyOf(pod))
		}
	}
}

// extended reports whether a write moves an Eventual drain's deadline back.
func extended(before, after *v1alpha1.Tenure) bool {
	return draining(before) && draining(after) && after.Status.Mode == v1alpha1.Eventual &&
		!deadlineOf(before).IsZero() && deadlineOf(after).After(deadlineOf(before))
}

// mayExtend reports whether a drain may be waiting for a budget that Tenure has drawn on.
func (c *pdbChecker) mayExtend(p *progress) bool {
	return c.now().Sub(p.timedAt) <= day+c.leeway()+time.Minute && slices.ContainsFunc(p.budgets, func(key view.Key) bool {
		return c.accounts[key] != nil && c.accounts[key].drawnOn
	})
}

// noteBudgets remembers the budgets over a node's pods, since a controller may act on a pod that has just gone.
func (c *pdbChecker) noteBudgets(p *progress, node string) {
	for _, pod := range c.api.PodsOn(node) {
		for _, budget := range c.api.BudgetsOver(pod) {
			if key := apiserver.KeyOf(budget); !slices.Contains(p.budgets, key) {
				p.budgets = append(p.budgets, key)
			}
		}
	}
}

// inOvertime reports whether the drain has had its deadline moved back.
func (p *progress) inOvertime() bool { return p.overtime && draining(p.latest()) }
