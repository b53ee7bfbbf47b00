package drain

import (
	"slices"

	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/workloads"
	"github.com/tenure-project/tenure/core/internal/view"
)

// A pod that tolerates the retiring taint may come back to its node. It is not evicted again, so it ends with the
// instance, unseen by the eviction API. This file counts such pods against their PodDisruptionBudgets instead.

// refusalsTogether returns a blocker for each PodDisruptionBudget that cannot spare all of these pods at once.
func (dr *Drainer) refusalsTogether(pods []*view.Pod) []decision.Blocker {
	var blockers []decision.Blocker
	taken := map[*view.DisruptionBudget]int32{}
	for _, pod := range pods {
		blockers = append(blockers, dr.rules.Refusals(pod)...)
		if budgets := dr.view.BudgetsOver(pod); len(budgets) == 1 && pod.Ready {
			// The view may not show yet what an eviction from another node has just spent.
			if taken[budgets[0]]++; taken[budgets[0]] > budgets[0].Allowed || !dr.clock.Reached(dr.budgetSpentAt[budgets[0].Key].Add(readFreshFor)) {
				blockers = append(blockers, decision.Blocker{Kind: decision.PodDisruptionBudget, Name: budgets[0].String(), Why: "it cannot spare the pods that came back to the node"})
			}
		}
	}
	return blockers
}

// spentWithoutEviction returns the pod's PodDisruptionBudget if it also covers a pod that came back to a node
// that is going down. The eviction API does not know of that loss yet, and would allow one eviction too many.
func (dr *Drainer) spentWithoutEviction(pod *view.Pod) *view.DisruptionBudget {
	budgets := dr.view.BudgetsOver(pod)
	if len(budgets) != 1 {
		return nil
	}
	for _, m := range dr.fleet.Members {
		if !m.GoingDown() || m.Node == nil || m.Status.Retirement.LastWaveAt == nil {
			continue
		}
		for _, other := range dr.view.PodsOn(m.Node.Name) {
			if other.Workload() && other.Ready && workloads.CameBack(&m.Status, other) && slices.Contains(dr.view.BudgetsOver(other), budgets[0]) {
				return budgets[0]
			}
		}
	}
	return nil
}
