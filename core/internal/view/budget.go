package view

import (
	"slices"
	"strings"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// DisruptionBudget is a PodDisruptionBudget as the eviction API reads it.
type DisruptionBudget struct {
	Key
	// Allowed is how many healthy pods may go now. It is 0 while the status is out of date.
	Allowed int32
	// Healthy, Desired and Expected count its pods: those that are Ready, that must be, and that there should be.
	Healthy, Desired, Expected int32
	// UnreadyMayGo means that a pod that is not Ready may go whatever Allowed is.
	UnreadyMayGo bool
	// Forbids means that it is written to allow no disruption, however many pods there are.
	Forbids  bool
	selector labels.Selector
}

// Met reports whether the budget has the healthy pods that it asks for.
func (b *DisruptionBudget) Met() bool { return b.Healthy >= b.Desired }

// AllHealthy reports whether none of the budget's pods is missing or unready, so that waiting will not make it allow more.
func (b *DisruptionBudget) AllHealthy() bool { return b.Healthy >= b.Expected }

// budgetIndex holds each namespace's budgets.
type budgetIndex map[string]*namespaceBudgets

// namespaceBudgets is replaced whenever a selector comes, goes or changes, which invalidates the matches that shapes have cached.
type namespaceBudgets struct{ all []*DisruptionBudget }

type budgetMatches struct {
	among   *namespaceBudgets
	matches []*DisruptionBudget
}

// set reports whether the budget may now refuse other pods than it did.
func (x budgetIndex) set(pdb *policyv1.PodDisruptionBudget, exists bool) (refusalsChanged bool) {
	selector, err := metav1.LabelSelectorAsSelector(pdb.Spec.Selector)
	if err != nil {
		selector = labels.Nothing()
	}
	status, policy := pdb.Status, pdb.Spec.UnhealthyPodEvictionPolicy
	next := DisruptionBudget{
		Key: keyOf(pdb), Allowed: status.DisruptionsAllowed, selector: selector,
		Healthy: status.CurrentHealthy, Desired: status.DesiredHealthy, Expected: status.ExpectedPods,
		UnreadyMayGo: policy != nil && *policy == policyv1.AlwaysAllow || status.CurrentHealthy >= status.DesiredHealthy && status.DesiredHealthy > 0,
	}
	if most, least := pdb.Spec.MaxUnavailable, pdb.Spec.MinAvailable; most != nil {
		next.Forbids = most.String() == "0" || most.String() == "0%"
	} else if least != nil {
		next.Forbids = least.String() == "100%"
	}
	if status.ObservedGeneration < pdb.Generation {
		next.Allowed = 0
	}
	var all []*DisruptionBudget
	if old := x[next.Namespace]; old != nil {
		all = old.all
	}
	at, found := findBudget(all, next.Name)
	if found && exists && all[at].selector.String() == selector.String() && all[at].selector.Empty() == selector.Empty() {
		before := *all[at]
		*all[at] = next
		return before.Allowed > 0 != (next.Allowed > 0) || before.UnreadyMayGo != next.UnreadyMayGo || before.Forbids != next.Forbids ||
			next.Allowed <= 0 && (before.Met() != next.Met() || before.AllHealthy() != next.AllHealthy())
	}
	all = slices.Clone(all)
	if found {
		all = slices.Delete(all, at, at+1)
	}
	if exists {
		all = slices.Insert(all, at, &next)
	}
	if x[next.Namespace] = (&namespaceBudgets{all}); len(all) == 0 {
		delete(x, next.Namespace)
	}
	return true
}

// BudgetsOver lists the budgets that cover a pod, by name.
func (c *Cluster) BudgetsOver(pod *Pod) []*DisruptionBudget {
	among, cached := c.budgets[pod.Namespace], &pod.Shape.budgets
	if among == nil {
		return nil
	}
	if cached.among != among {
		*cached = budgetMatches{among: among}
		for _, budget := range among.all {
			if budget.selector.Matches(labels.Set(pod.Shape.Labels)) {
				cached.matches = append(cached.matches, budget)
			}
		}
	}
	return cached.matches
}

// Budget returns the budget of that name, or nil.
func (c *Cluster) Budget(key Key) *DisruptionBudget {
	if among := c.budgets[key.Namespace]; among != nil {
		if at, found := findBudget(among.all, key.Name); found {
			return among.all[at]
		}
	}
	return nil
}

func findBudget(sorted []*DisruptionBudget, name string) (int, bool) {
	return slices.BinarySearchFunc(sorted, name, func(b *DisruptionBudget, name string) int { return strings.Compare(b.Name, name) })
}
