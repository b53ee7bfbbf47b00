package promise

import (
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/simulator/apiserver"
	"github.com/tenure-project/tenure/core/internal/view"
)

// This file holds retirements to the budgets that count by a label, or that pause between nodes.

const (
	// outageCountsFor is how long a node that is not Ready, with no retirement, makes its domain a disrupted one.
	outageCountsFor = time.Hour
	// turnKeptFor is how long after its pause a domain that is half done may keep others waiting.
	turnKeptFor = 15 * time.Minute
)

// pastRetirement is the end of a Tenure's last retirement.
type pastRetirement struct {
	by     apiserver.Caller
	at     time.Time
	reason v1alpha1.Reason
}

func holdsSlot(tenure *v1alpha1.Tenure) bool { return disrupting(tenure) || owes(tenure) }

// noteSlot must be told of each change to a Tenure.
func (c *budgetChecker) noteSlot(p *tenureRecord, before, after *v1alpha1.Tenure, by *apiserver.Caller) {
	switch {
	case holdsSlot(after):
		if n := c.nodeOf(after); n != nil && n.latest() != nil {
			p.labels = n.latest().Labels
		}
		delete(c.poolRecord(after.Spec.Pool).past, p)
	case before == nil:
	case by == nil:
		// Whoever deletes a Tenure deletes the only record of its pause.
		delete(c.poolRecord(before.Spec.Pool).past, p)
	case after != nil && holdsSlot(before) && (!in(before, v1alpha1.Replacing) || underway(after)):
		c.poolRecord(after.Spec.Pool).past[p] = pastRetirement{*by, c.now(), before.Status.Reason}
	}
}

// poolShare is the most that a budget allows in a whole pool. One that counts by a label is judged by refusal.
func poolShare(budget v1alpha1.Budget, size int) int {
	count := share(budget.Nodes.String(), size)
	if budget.TopologyKey != "" && count > 0 {
		return size
	}
	return count
}

func covers(budget v1alpha1.Budget, reason v1alpha1.Reason) bool {
	return len(budget.Reasons) == 0 || slices.Contains(budget.Reasons, reason)
}

// outsideItsWindows reports whether the reason is confined to windows, none of which is open.
func outsideItsWindows(pool *v1alpha1.TenurePool, reason v1alpha1.Reason, at time.Time) bool {
	windows := slices.DeleteFunc(slices.Clone(pool.Spec.Budgets), func(b v1alpha1.Budget) bool { return b.Applies != v1alpha1.Only || !covers(b, reason) })
	return len(windows) > 0 && !slices.ContainsFunc(windows, func(b v1alpha1.Budget) bool { return inForce(b, at) })
}

func longestInterval(pool *v1alpha1.TenurePool) (longest time.Duration) {
	for _, budget := range pool.Spec.Budgets {
		longest = max(longest, budget.Interval.Or(0))
	}
	return longest
}

// binding lists the budgets with a label or a pause that held for a reason at that time, whatever the controller's clock said.
// A node that goes although no node is allowed, to meet its maxAge, is held to all that allow any.
func (c *observer) binding(pool *v1alpha1.TenurePool, reason v1alpha1.Reason, at time.Time) []v1alpha1.Budget {
	return slices.DeleteFunc(slices.Clone(pool.Spec.Budgets), func(b v1alpha1.Budget) bool {
		return b.TopologyKey == "" && b.Interval == "" || !covers(b, reason) || poolShare(b, 1) == 0 ||
			slices.ContainsFunc([]time.Time{at.Add(-c.skew), at, at.Add(c.skew)}, func(t time.Time) bool { return !inForce(b, t) && allowance(pool, reason, 1, t) > 0 })
	})
}

// occupant is another node that counts against a budget.
type occupant struct {
	name   string
	labels map[string]string
	// lapsed means that it counts only within its own domain.
	lapsed bool
}

// refusal says why a budget has no place for a node with those labels, if it has none. size counts the nodes with a value of a label.
func refusal(budget v1alpha1.Budget, labels map[string]string, others []occupant, size func(key, value string) int) string {
	key, domains := budget.TopologyKey, view.Set{}
	var beside []string
	for _, other := range others {
		if other.labels[key] == labels[key] {
			beside = append(beside, other.name)
		} else if !other.lapsed {
			domains.Insert(other.labels[key])
		}
	}
	allowed := share(budget.Nodes.String(), max(1, size(key, labels[key])))
	if key != "" && labels[key] == "" {
		allowed = min(allowed, 1)
	}
	switch slices.Sort(beside); {
	case len(beside) >= allowed && key == "":
		return fmt.Sprintf("a budget of %d, which these had taken: %v", allowed, beside)
	case len(beside) >= allowed:
		return fmt.Sprintf("a budget of %d for %s=%q, which these had taken: %v", allowed, key, labels[key], beside)
	case budget.MaxDomains != nil && len(domains) >= int(*budget.MaxDomains):
		return fmt.Sprintf("a budget of %d values of %s, and these disrupted already: %q", *budget.MaxDomains, key, slices.Sorted(maps.Keys(domains)))
	default:
		return ""
	}
}

// sizesAmong counts the named nodes that may have had a value of a label.
func (c *observer) sizesAmong(names view.Set, horizon time.Time) func(key, value string) int {
	return func(key, value string) (size int) {
		for name := range names {
			if n := c.nodes[name]; n != nil && n.ever(horizon, func(object *corev1.Node) bool { return object != nil && object.Labels[key] == value }) {
				size++
			}
		}
		return size
	}
}

// steadyLabels returns the node's labels, and whether the controller must have seen that value of the key.
func steadyLabels(n *node, key string, horizon time.Time) (map[string]string, bool) {
	if n == nil || n.latest() == nil {
		return nil, false
	}
	labels := n.latest().Labels
	return labels, n.always(horizon, func(object *corev1.Node) bool { return object != nil && object.Labels[key] == labels[key] })
}

// occupants lists the named nodes, and those that are surely in the budget's pause.
func (c *budgetChecker) occupants(budget v1alpha1.Budget, starter *v1alpha1.Tenure, count *budgetCount, names []string) (all []occupant) {
	by := count.by
	for _, name := range names {
		if labels, steady := steadyLabels(c.nodes[name], budget.TopologyKey, by.Horizon); steady {
			recent := slices.ContainsFunc(c.nodes[name].latest().Status.Conditions, func(condition corev1.NodeCondition) bool {
				return condition.Type == corev1.NodeReady && c.now().Sub(condition.LastTransitionTime.Time) < outageCountsFor-c.leeway()
			})
			all = append(all, occupant{name, labels, !recent && (!disrupting(count.disrupted[name]) || !count.knewOf(c.tenureRecords[count.disrupted[name].UID]))})
		}
	}
	f := c.poolRecord(starter.Spec.Pool)
	for p, past := range f.past {
		name := "the pause after a node that has gone"
		if p.latest() != nil {
			name = "the pause after " + subject(p.latest())
		}
		known := f.editedAt.Before(past.by.Horizon) && past.at.Before(by.Horizon) && p != c.tenureRecords[starter.UID] &&
			(p.latest() == nil || !slices.Contains(names, subject(p.latest())))
		counts := covers(budget, past.reason) && (starter.Status.Reason != v1alpha1.Unhealthy || past.reason == v1alpha1.Unhealthy)
		if known && counts && c.now().Add(c.leeway()).Before(past.by.DecidedAt.Add(budget.Interval.Or(0))) {
			all = append(all, occupant{name: name, labels: p.labels})
		}
	}
	return all
}

// checkDomains is for a start that the budgets' counts for the whole pool allow. others are the nodes that surely count against it.
func (c *budgetChecker) checkDomains(tenure *v1alpha1.Tenure, count *budgetCount, others []string) {
	pool, horizon := c.pools[tenure.Spec.Pool].latest(), count.by.Horizon
	if pool == nil || !c.poolRecord(pool.Name).editedAt.Before(horizon) {
		return
	}
	for _, budget := range c.binding(pool, tenure.Status.Reason, count.by.DecidedAt) {
		labels, steady := steadyLabels(c.nodeOf(tenure), budget.TopologyKey, horizon)
		if why := refusal(budget, labels, c.occupants(budget, tenure, count, others), c.sizesAmong(count.counted, horizon)); steady && why != "" {
			c.violated(Budget, subject(tenure), "its retirement (%s) began with %s", tenure.Status.Reason, why)
		}
	}
}

// waitsForDomainOrPause reports whether a label's budget or a pause is a true reason for a node to wait at the end of a run.
func (c *budgetChecker) waitsForDomainOrPause(pool *v1alpha1.TenurePool, tenure *v1alpha1.Tenure, count *budgetCount) bool {
	f, others := c.poolRecord(pool.Name), count.beside(tenure, func(*v1alpha1.Tenure) bool { return true })
	return slices.ContainsFunc(c.binding(pool, tenure.Status.Reason, c.now()), func(budget v1alpha1.Budget) bool {
		for _, past := range f.past {
			if c.now().Sub(past.at) < budget.Interval.Or(0)+turnKeptFor+c.leeway() {
				return true
			}
		}
		return c.unreplaced(pool) > 0 || tenure.Status.Reason == v1alpha1.Unhealthy && budget.MaxDomains != nil && len(f.underway) > 0 ||
			refusal(budget, c.nodeOf(tenure).latest().Labels, c.occupants(budget, tenure, count, others), c.sizesAmong(count.counted, c.now())) != ""
	})
}
