package promise

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/simulator/apiserver"
)

// checkBudget counts the nodes that were surely disrupted against the most that the budget may have allowed.
func (c *Checker) checkBudget(tenure *v1alpha1.Tenure, by *apiserver.Caller) {
	size, disrupted := c.census(tenure, by)
	allowed := 0
	for pool := range c.pools[tenure.Spec.Pool].since(by.Horizon) {
		for _, at := range []time.Time{by.DecidedAt.Add(-c.skew), by.DecidedAt, by.DecidedAt.Add(c.skew)} {
			if pool != nil {
				allowed = max(allowed, allowance(pool, tenure.Status.Reason, size, at))
			}
		}
	}
	if len(disrupted) >= allowed {
		c.broke(Budget, subject(tenure), "its retirement (%s) began with a budget of %d, and these disrupted already: %v",
			tenure.Status.Reason, allowed, disrupted)
	}
}

// census returns the most that the pool's size may have been, and the others that surely count against the starter's budget.
func (c *Checker) census(starter *v1alpha1.Tenure, by *apiserver.Caller) (size int, disrupted []string) {
	pool, repair := starter.Spec.Pool, starter.Status.Reason == v1alpha1.Unhealthy
	for name, n := range c.nodes {
		if !c.mayHold(pool, n, by.Horizon) {
			continue
		}
		tenure, p := n.machine.tenure()
		uncounted := func(t *v1alpha1.Tenure) bool { return in(t, v1alpha1.Launching, v1alpha1.Terminating) }
		if p == nil || !p.always(by.Horizon, uncounted) {
			size++
		}
		if tenure == starter || p != nil && p.ever(by.Horizon, uncounted) || !c.holds(pool, n, by.Horizon) {
			continue
		}
		unready := n.always(by.Horizon, func(object *corev1.Node) bool { return object != nil && !apiserver.NodeReady(object) })
		if disrupting(tenure) && knownTo(by, p, starter) && (!repair || tenure.Status.Reason == v1alpha1.Unhealthy) || !repair && unready && tenure != nil {
			disrupted = append(disrupted, name)
		}
	}
	slices.Sort(disrupted)
	return size, disrupted
}

// knownTo reports whether a caller must have known of a retirement when it decided on another.
func knownTo(by *apiserver.Caller, p *progress, starter *v1alpha1.Tenure) bool {
	if p.startedBy.Controller != by.Controller {
		return p.startedAt.Before(by.Horizon)
	}
	// Within one step only the order of reasons is known, and the writes may land in any order.
	return p.startedBy.DecidedAt.Before(by.DecidedAt) ||
		p.startedBy.DecidedAt.Equal(by.DecidedAt) && p.latest().Status.Reason == starter.Status.Reason
}

// allowance is how many of a pool's nodes may be disrupted for a reason at a time.
func allowance(pool *v1alpha1.TenurePool, reason v1alpha1.Reason, size int, at time.Time) int {
	least := math.MaxInt
	for _, budget := range pool.Spec.Budgets {
		if (len(budget.Reasons) == 0 || slices.Contains(budget.Reasons, reason)) && inForce(budget, at) {
			least = min(least, share(budget.Nodes.String(), size))
		}
	}
	if least == math.MaxInt {
		return share("10%", size)
	}
	return least
}

func share(amount string, size int) int {
	digits, percent := strings.CutSuffix(amount, "%")
	n, _ := strconv.Atoi(digits)
	if percent {
		return (n*size + 99) / 100
	}
	return n
}

func inForce(budget v1alpha1.Budget, at time.Time) bool {
	if budget.Schedule == "" {
		return true
	}
	// The pool is valid.
	schedule, _ := cron.ParseStandard(budget.Schedule)
	zone, _ := time.LoadLocation(budget.TimeZone)
	opened := schedule.Next(at.Add(-budget.Duration.Or(0)).In(zone))
	return (!opened.IsZero() && !opened.After(at)) == (budget.Applies != v1alpha1.Outside)
}
