package promise

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/robfig/cron/v3"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/simulator/apiserver"
)

// checkBudget counts the nodes that were surely disrupted against the most that the budget may have allowed.
func (c *Checker) checkBudget(tenure *v1alpha1.Tenure, by *apiserver.Caller) {
	census := c.censusFor(tenure, by)
	allowed := 0
	for pool := range c.pools[tenure.Spec.Pool].since(by.Horizon) {
		for _, at := range []time.Time{by.DecidedAt.Add(-c.skew), by.DecidedAt, by.DecidedAt.Add(c.skew)} {
			if pool != nil {
				allowed = max(allowed, allowance(pool, tenure.Status.Reason, len(census.counted), at))
			}
		}
	}
	// A retirement that waits for a replacement, or for a budget, gives its slot to one that cannot make things worse.
	down := c.mayBeDown(c.nodeOf(tenure), by.Horizon)
	yields := down || c.pools[tenure.Spec.Pool].ever(by.Horizon, launchesFirst)
	others := census.beside(tenure, func(other *v1alpha1.Tenure) bool {
		return (!yields || !c.stuck(other)) && (!down || !c.progress[other.UID].inOvertime())
	})
	if len(others) < allowed {
		return
	}
	for pool := range c.pools[tenure.Spec.Pool].since(by.Horizon) {
		if pool != nil && tenure.Status.Reason == v1alpha1.Expired && len(others) < pace(pool, len(census.counted)) && c.mayBeLate(tenure, pool, by) {
			return
		}
	}
	slices.Sort(others)
	c.broke(Budget, subject(tenure), "its retirement (%s) began with a budget of %d, and these disrupted already: %v", tenure.Status.Reason, allowed, others)
}

func launchesFirst(pool *v1alpha1.TenurePool) bool {
	return pool != nil && cmp.Or(pool.Spec.Replacement, v1alpha1.LaunchFirst) == v1alpha1.LaunchFirst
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
	count, _ := intstr.GetScaledValueFromIntOrPercent(new(intstr.Parse(amount)), size, true) // The pool is valid.
	return count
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
