package workloads

import (
	"slices"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/view"
)

// SuccessorsAwaitedFor is the longest that an evicted pod's successor is awaited.
const SuccessorsAwaitedFor = 24 * time.Hour

// Recovering reports whether the budget still lacks healthy pods that it had before the disruption.
func (ru Rules) Recovering(d v1alpha1.Disruption) bool {
	return recovering(d, ru.BudgetOf(d), ru.clock.Now())
}

func recovering(d v1alpha1.Disruption, budget *view.DisruptionBudget, now time.Time) bool {
	if budget == nil || now.Sub(d.At.Time) >= SuccessorsAwaitedFor {
		return false
	}
	// With a number for minAvailable, Expected counts the pods that exist. So it also drops while a StatefulSet makes one again.
	scaledDown := budget.Healthy >= budget.Expected && budget.Allowed > 0
	return budget.Healthy < d.Healthy && !scaledDown
}

// BudgetOf returns the PodDisruptionBudget that a disruption names, or nil.
func (ru Rules) BudgetOf(d v1alpha1.Disruption) *view.DisruptionBudget {
	return ru.view.Budget(view.Key{Namespace: d.Namespace, Name: d.Name})
}

// ServingUnder counts the node's Ready pods that the budget covers.
func (ru Rules) ServingUnder(budget *view.DisruptionBudget, node *view.Node) (count int32) {
	for _, pod := range ru.view.PodsOn(node.Name) {
		if pod.Serving() && slices.Contains(ru.BudgetsOver(pod), budget) {
			count++
		}
	}
	return count
}

// BudgetsOver lists the budgets that cover a pod, and none for a daemon, which is not evicted.
func (ru Rules) BudgetsOver(pod *view.Pod) []*view.DisruptionBudget {
	if !pod.Workload() {
		return nil
	}
	return ru.view.BudgetsOver(pod)
}

// BudgetsAtStake lists the budgets that cover a Ready pod of the node.
func (ru Rules) BudgetsAtStake(node *view.Node) []*view.DisruptionBudget {
	var budgets []*view.DisruptionBudget
	for _, pod := range ru.view.PodsOn(node.Name) {
		for _, budget := range ru.BudgetsOver(pod) {
			if pod.Serving() && !slices.Contains(budgets, budget) {
				budgets = append(budgets, budget)
			}
		}
	}
	return budgets
}
