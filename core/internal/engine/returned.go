package engine

import (
	"slices"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/view"
)

// A pod that tolerates the retiring taint may come back to its node. It is not evicted again, so it ends with
// the instance, and spends a disruption that the eviction API never hears of. This file keeps that account.

// cameBack reports whether the pod took the place of one that the last wave evicted. Evicting it would never end.
func cameBack(m *member, pod *view.Pod) bool {
	lastWave := view.TimeOf(m.status.Retirement.LastWaveAt)
	return !lastWave.IsZero() && !pod.CreatedAt.Before(lastWave) && waveOf(pod) == waveTolerant && !pod.Terminating()
}

// refusalsOfAll are the budgets that could not spare these pods together. Pods
// that came back are not evicted again, so they all end with the instance.
func (e *Engine) refusalsOfAll(pods []*view.Pod) []Blocker {
	var blockers []Blocker
	taken := map[*view.DisruptionBudget]int32{}
	for _, pod := range pods {
		blockers = append(blockers, e.refusals(pod)...)
		if budgets := e.view.BudgetsOver(pod); len(budgets) == 1 && pod.Ready {
			// The view may not show yet what an eviction from another node has just spent.
			if taken[budgets[0]]++; taken[budgets[0]] > budgets[0].Allowed || !e.reached(e.budgetSpentAt[budgets[0].Key].Add(readLasts)) {
				blockers = append(blockers, Blocker{Kind: PodDisruptionBudget, Name: budgets[0].String(), Why: "it cannot spare the pods that came back to the node"})
			}
		}
	}
	return blockers
}

// spentWithoutEviction returns the pod's budget if a pod under it came back to a node that is going down. The eviction API does not know of that loss yet.
func (s *step) spentWithoutEviction(pod *view.Pod) *view.DisruptionBudget {
	budgets := s.view.BudgetsOver(pod)
	if len(budgets) != 1 {
		return nil
	}
	for _, m := range s.members {
		if !goingDown(m) || m.node == nil || m.status.Retirement.LastWaveAt == nil {
			continue
		}
		for _, other := range s.view.PodsOn(m.node.Name) {
			if other.Workload() && other.Ready && cameBack(m, other) && slices.Contains(s.view.BudgetsOver(other), budgets[0]) {
				return budgets[0]
			}
		}
	}
	return nil
}

// goingDown reports whether whatever still runs on the node is about to end with it.
func goingDown(m *member) bool {
	return m.status.Phase == v1alpha1.Terminating || m.status.Phase == v1alpha1.Rebooting
}
