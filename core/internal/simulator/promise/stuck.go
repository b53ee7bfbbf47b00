package promise

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
)

// stuck reports whether a retirement may have waited so long for its replacement that its slot is free.
func (c *observer) stuck(tenure *v1alpha1.Tenure) bool {
	return owes(tenure) && c.now().Sub(c.tenureRecords[tenure.UID].owingSince) >= joinWithin-c.leeway()-time.Minute
}

// watchSilence looks at a silent node from time to time, for as long as it stays so.
func (c *budgetChecker) watchSilence(n *node) {
	if n.silenceWatched {
		return
	}
	n.silenceWatched = true
	c.agenda.After(joinWithin, func() {
		if n.silenceWatched = false; silent(n.latest()) {
			c.checkStarved(n)
			c.watchSilence(n)
		}
	})
}

// checkStarved is for a dead node that waits for nothing but the slots of repairs that cannot finish.
func (c *budgetChecker) checkStarved(n *node) {
	tenure, p := n.machine.tenure()
	if !in(tenure, v1alpha1.Active, v1alpha1.Candidate) || tenure.Status.BackOff != nil || !p.startedAt.IsZero() {
		return
	}
	f, pool := c.poolRecord(tenure.Spec.Pool), c.pools[tenure.Spec.Pool].latest()
	if len(f.owing)+len(f.underway) == 0 || pool == nil || pool.Spec.Replacement == v1alpha1.TerminateFirst || limited(pool) {
		return
	}
	// While launches fail, it may have to wait out a pause before its turn comes.
	since, zone := c.now().Add(-time.Hour), n.machine.Choice.Zone
	if f.launches.failedSince(since.Add(-longestBackOff)) {
		since = since.Add(-longestBackOff)
	}
	due := c.verdicts.repairDue(c.leader, n, since)
	if due.IsZero() || due.After(since) || !c.undisturbed(f, since) || !c.holds(pool.Name, n, since) || f.startedAt.After(since) ||
		!f.launches.failedAt[zone].IsZero() || f.launches.refusedAt.After(since) {
		return
	}
	held := n.ever(since, func(object *corev1.Node) bool { return markOn(object, doNotRepair) != "" || mayBeInMaintenance(object) })
	windowed := slices.ContainsFunc(pool.Spec.Budgets, func(budget v1alpha1.Budget) bool { return budget.Schedule != "" || budget.Interval != "" })
	if held || c.mayBeLeftToKarpenter(n, since) || c.verdicts.held(c.leader, pool, n, v1alpha1.Unhealthy) || windowed || allowance(pool, v1alpha1.Unhealthy, f.size, c.now()) == 0 {
		return
	}
	for _, other := range slices.Concat(slices.Collect(maps.Keys(f.owing)), slices.Collect(maps.Keys(f.underway))) {
		// A repair in the same zone holds it back for a reason of its own: the fault may be the zone's.
		if t := other.latest(); t.Status.Zone == zone || other.owingSince.After(since) || !owes(t) && !in(t, v1alpha1.Replacing) {
			return
		}
	}
	c.violated(BadNodes, n.name, "it is dead, and has waited %s for the slot of a retirement whose replacement does not come", c.now().Sub(due).Round(time.Minute))
}
