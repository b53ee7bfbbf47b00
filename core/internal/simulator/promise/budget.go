package promise

import (
	"cmp"
	"math"
	"slices"
	"time"

	cron "github.com/robfig/cron/v3"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/simulator/apiserver"
	"github.com/tenure-project/tenure/core/internal/view"
)

// budgetChecker holds retirements to their pool's disruption budgets.
type budgetChecker struct {
	*observer
	verdicts  *verdictChecker
	evictions *evictionChecker
	// lastCount is the latest, if it may still be of use.
	lastCount *budgetCount
}

// checkBudget counts the nodes that were surely disrupted against the most that the budget may have allowed.
func (c *budgetChecker) checkBudget(tenure *v1alpha1.Tenure, by *apiserver.Caller) {
	count := c.countFor(tenure, by)
	allowed := 0
	for pool := range c.pools[tenure.Spec.Pool].since(by.Horizon) {
		for _, at := range []time.Time{by.DecidedAt.Add(-c.skew), by.DecidedAt, by.DecidedAt.Add(c.skew)} {
			if pool != nil {
				allowed = max(allowed, allowance(pool, tenure.Status.Reason, len(count.counted), at))
			}
		}
	}
	// A retirement that is stuck waiting gives up its slot to a node that is down, or that launches its replacement first.
	down := c.mayBeDown(c.nodeOf(tenure), by.Horizon)
	yields := down || c.pools[tenure.Spec.Pool].ever(by.Horizon, launchesFirst)
	others := count.beside(tenure, func(other *v1alpha1.Tenure) bool {
		p := c.tenureRecords[other.UID]
		return (!yields || !c.stuck(other)) && (!down || !p.drainExtended() && !p.ever(by.Horizon, atGate) && !c.mayBeShifted(other.Status.Zone, by.Horizon)) &&
			(!down || tenure.Status.Reason != v1alpha1.Unhealthy || !p.ever(by.Horizon, gracefulRepair))
	})
	c.checkDomains(tenure, count, others)
	if len(others) < allowed {
		return
	}
	for pool := range c.pools[tenure.Spec.Pool].since(by.Horizon) {
		if pool != nil && len(others) < expiryBudget(pool, tenure.Status.Reason, len(count.counted)) && c.mayBeLate(tenure, pool, by) {
			return
		}
	}
	slices.Sort(others)
	c.violated(Budget, subject(tenure), "its retirement (%s) began with a budget of %d, and these disrupted already: %v", tenure.Status.Reason, allowed, others)
}

func gracefulRepair(t *v1alpha1.Tenure) bool {
	return t != nil && t.Status.Reason == v1alpha1.Unhealthy && t.Status.Mode == v1alpha1.Graceful
}

func launchesFirst(pool *v1alpha1.TenurePool) bool {
	return pool != nil && cmp.Or(pool.Spec.Replacement, v1alpha1.LaunchFirst) == v1alpha1.LaunchFirst
}

// allowance is how many of a pool's nodes may be disrupted for a reason at a time.
func allowance(pool *v1alpha1.TenurePool, reason v1alpha1.Reason, size int, at time.Time) int {
	if outsideItsWindows(pool, reason, at) {
		return 0
	}
	least := math.MaxInt
	for _, budget := range pool.Spec.Budgets {
		if covers(budget, reason) && inForce(budget, at) {
			least = min(least, poolShare(budget, size))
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

// budgetCount is a pool as one step may have seen it. One step starts hundreds of retirements
// in a large pool, so from one to the next only the nodes that changed are counted again.
type budgetCount struct {
	pool   string
	reason v1alpha1.Reason
	by     apiserver.Caller
	// counted are all the nodes that may have made up the pool's size.
	counted view.Set
	// disrupted are those that surely count against its budget, with their Tenures.
	disrupted map[string]*v1alpha1.Tenure
	changed   view.Set
}

// countFor counts the pool as the step that started a retirement may have seen it.
func (c *budgetChecker) countFor(starter *v1alpha1.Tenure, by *apiserver.Caller) *budgetCount {
	s := c.lastCount
	if s == nil || s.pool != starter.Spec.Pool || s.reason != starter.Status.Reason || s.by != *by {
		s = &budgetCount{pool: starter.Spec.Pool, reason: starter.Status.Reason, by: *by, counted: view.Set{}, disrupted: map[string]*v1alpha1.Tenure{}}
		for name := range c.nodes {
			c.count(s, name)
		}
	}
	for name := range s.changed {
		c.count(s, name)
	}
	c.lastCount, s.changed = s, view.Set{}
	return s
}

// recount must be told of each change to a node, or to its Tenure.
func (c *budgetChecker) recount(n *node) {
	if c.lastCount != nil && n != nil {
		c.lastCount.changed.Insert(n.name)
	}
}

func (c *budgetChecker) count(s *budgetCount, name string) {
	n, horizon := c.nodes[name], s.by.Horizon
	delete(s.counted, name)
	if delete(s.disrupted, name); !c.mayHold(s.pool, n, horizon) {
		return
	}
	tenure, p := n.machine.tenure()
	uncounted := func(t *v1alpha1.Tenure) bool { return in(t, v1alpha1.Launching, v1alpha1.Kept, v1alpha1.Terminating) }
	if p == nil || !p.always(horizon, uncounted) {
		s.counted.Insert(name)
	}
	if tenure == nil || n.machine.findTenure(horizon, uncounted) != nil || !c.holds(s.pool, n, horizon) {
		return
	}
	retiring := disrupting(tenure) && s.knewOf(p)
	var counts bool
	switch s.reason {
	case v1alpha1.Unhealthy:
		counts = retiring && tenure.Status.Reason == v1alpha1.Unhealthy
	case v1alpha1.Empty:
		// Removing an empty node takes no capacity that is in use, so it need not wait for broken ones.
		counts = retiring && n.readyThroughout(horizon)
	default:
		counts = retiring || n.always(horizon, unready)
	}
	if counts {
		s.disrupted[name] = tenure
	}
}

// knewOf reports whether the step must have known of another retirement.
func (s *budgetCount) knewOf(p *tenureRecord) bool {
	if p.startedBy.Controller != s.by.Controller {
		return p.startedAt.Before(s.by.Horizon)
	}
	// Retirements of one step may be stored in any order, so only those with the same reason are sure to have counted each other.
	return p.startedBy.DecidedAt.Before(s.by.DecidedAt) ||
		p.startedBy.DecidedAt.Equal(s.by.DecidedAt) && p.latest().Status.Reason == s.reason
}

// beside names the other disrupted nodes that count against a starter, in no order.
func (s *budgetCount) beside(starter *v1alpha1.Tenure, counts func(*v1alpha1.Tenure) bool) (names []string) {
	for name, tenure := range s.disrupted {
		if tenure != starter && counts(tenure) {
			names = append(names, name)
		}
	}
	return names
}
