package promise

import (
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/simulator/apiserver"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/sdk"
)

// expiryBudget is how many nodes go at once to meet maxAge or a date: the budget's count, with the budgets of 0 left out.
func expiryBudget(pool *v1alpha1.TenurePool, reason v1alpha1.Reason, size int) int {
	least := math.MaxInt
	for _, budget := range pool.Spec.Budgets {
		if count := poolShare(budget, size); count > 0 && covers(budget, reason) {
			least = min(least, count)
		}
	}
	if least == math.MaxInt {
		return share("10%", size)
	}
	return least
}

// mayBeLate reports whether a node may have to start now, outside any window, to be gone by its maxAge or its date.
func (c *budgetChecker) mayBeLate(tenure *v1alpha1.Tenure, pool *v1alpha1.TenurePool, by *apiserver.Caller) bool {
	if reason := tenure.Status.Reason; reason != v1alpha1.Expired {
		return reason == v1alpha1.Requested && c.dateIsNear(tenure, by) ||
			reason == v1alpha1.Scheduled && c.maintenanceIsNear(tenure, by.Horizon.Add(-heardWithin))
	}
	n := c.nodeOf(tenure)
	var verdicts []sdk.ExpirationVerdict
	for _, last := range c.verdicts.lastAnswers(by.Controller, pool, n.name, sdk.HookExpiration) {
		if last.since.After(by.DecidedAt) {
			return true // What it went by is no longer known.
		}
		verdicts = append(verdicts, last.Expiration...)
	}
	life, found := lifetimeOf(verdicts, pool, n)
	if !found || c.now().Add(c.leeway()).Before(life.halfway) {
		return false
	}
	return (life.forcedAt.Sub(c.now()) - c.leeway()).Seconds() <= float64(c.mostRounds(pool))*(life.grace+c.addedToRound(pool)).Seconds()
}

// mostRounds is how many rounds a pool takes at the slowest: one for each node, and for each pod under a budget.
func (c *budgetChecker) mostRounds(pool *v1alpha1.TenurePool) int {
	rounds := 1 + c.poolRecord(pool.Name).peak
	for _, budget := range c.api.Budgets.List() {
		rounds += int(budget.Status.ExpectedPods)
	}
	return rounds
}

// expiryBurst counts the nodes that reached their maxAge together, in a pool that had been idle.
type expiryBurst struct {
	since time.Time
	nodes view.Set
}

// checkForcefulExpiry is for the start of a Forceful expiry.
func (c *budgetChecker) checkForcefulExpiry(tenure *v1alpha1.Tenure, n *node, by *apiserver.Caller) {
	f, pool := c.poolRecord(tenure.Spec.Pool), c.pools[tenure.Spec.Pool].latest()
	if pool == nil || !f.editedAt.Before(by.Horizon) {
		return
	}
	life, found := lifetimeOf(c.verdicts.known(by.Controller, n, sdk.HookExpiration, by.DecidedAt).Expiration, pool, n)
	switch {
	case !found:
	case c.now().Add(c.leeway()).Before(life.forcedAt):
		c.checkEarly(tenure, pool, life, by)
	default:
		c.checkBurst(tenure, pool, life, by)
	}
}

// checkEarly holds a Forceful start that comes before its time to the budget's count.
func (c *budgetChecker) checkEarly(tenure *v1alpha1.Tenure, pool *v1alpha1.TenurePool, life lifetime, by *apiserver.Caller) {
	if c.now().Add(c.leeway()).Before(life.halfway) {
		c.violated(Budget, subject(tenure), "it was forced to expire before half of its life")
	}
	c.tenureRecords[tenure.UID].early = true
	count := c.countFor(tenure, by)
	others := count.beside(tenure, func(t *v1alpha1.Tenure) bool {
		// Within one step, one whose time has come may have been started after this one.
		p := c.tenureRecords[t.UID]
		earlier := p.early || p.startedBy.DecidedAt.Before(by.DecidedAt)
		return earlier && disrupting(t) && t.Status.Reason == tenure.Status.Reason && t.Status.Mode == v1alpha1.Forceful && !c.stuck(t)
	})
	c.checkDomains(tenure, count, others)
	// The peak counts Tenures, and a large pool's nodes do not all get theirs at once.
	if allowed := expiryBudget(pool, tenure.Status.Reason, max(c.poolRecord(pool.Name).peak, len(count.counted))); len(others) >= allowed {
		slices.Sort(others)
		c.violated(Budget, subject(tenure), "it was forced to expire early with a budget of %d, and these retiring already: %v", allowed, others)
	}
}

// checkBurst counts the nodes that start at the last moment, though nothing kept them from starting a round earlier.
func (c *budgetChecker) checkBurst(tenure *v1alpha1.Tenure, pool *v1alpha1.TenurePool, life lifetime, by *apiserver.Caller) {
	f, n, earlier := c.poolRecord(pool.Name), c.nodeOf(tenure), life.forcedAt.Add(-life.grace)
	_, foreseen := lifetimeOf(c.verdicts.known(by.Controller, n, sdk.HookExpiration, earlier).Expiration, pool, n)
	free := !limited(pool) && tenure.Status.BackOff == nil && c.undisturbed(f, earlier) && !f.launches.failedSince(earlier.Add(-longestBackOff))
	// An early start would throw a job's work away.
	free = free && !slices.ContainsFunc(c.api.PodsOn(n.name), func(pod *corev1.Pod) bool {
		return runsOnce(pod) && active(pod) && (c.evictions.losesWork(pod) || Marked(pod, earlier) || apiserver.OwnerKind(pod) == "")
	})
	// Of a life that has a grace period added to it, the middle comes later.
	if !foreseen || !free || life.grace < time.Minute || earlier.Before(life.halfway.Add(life.grace/2)) {
		return
	}
	// With a clock that is off by a whole round, an early start cannot be told from one at the last moment.
	if life.grace < c.leeway() {
		return
	}
	if len(f.underway) == 1 && f.idleSince.Before(earlier.Add(-longestInterval(pool))) {
		f.burst = expiryBurst{c.now(), view.Set{}}
	}
	if c.now().Sub(f.burst.since) > life.grace/2 {
		return
	}
	f.burst.nodes.Insert(n.name)
	if allowed := expiryBudget(pool, v1alpha1.Expired, f.peak); len(f.burst.nodes) > allowed {
		c.violated(Applications, "pool "+pool.Name, "%d nodes were forced to expire together with a budget of %d, though there was time to start earlier", len(f.burst.nodes), allowed)
	}
}

func limited(pool *v1alpha1.TenurePool) bool {
	return pool.Spec.Launch != nil && len(pool.Spec.Launch.Limits) > 0
}
