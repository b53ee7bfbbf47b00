package engine

import (
	"slices"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/view"
)

// The eviction API says only whether a pod may go now. This file keeps the account of what Tenure's own
// retirements take from each PodDisruptionBudget, so that no deadline overrides a budget that they used up.

// successorsGet is the longest that an evicted pod's successor is awaited.
const successorsGet = 24 * time.Hour

// draw is what retirements take from one budget.
type draw struct {
	// claimed counts its Ready pods on nodes that are being retired; ending is set while one shuts down there.
	claimed int32
	ending  bool
	// healthyBefore is the most healthy pods that it had before a drain whose successors are not Ready yet.
	healthyBefore int32
	// until is when the last of those stops being awaited.
	until time.Time
}

// spares reports whether one more node may start on the budget. One that allows nothing lets one go at a time.
func (d draw) spares(budget *view.DisruptionBudget) bool {
	return budget.Allowed > d.claimed || d.claimed == 0 && !d.ending && d.healthyBefore == 0
}

// usedUp reports whether the budget would allow an eviction, but for Tenure's earlier ones.
func (d draw) usedUp(budget *view.DisruptionBudget) bool {
	return budget.Allowed <= 0 && d.healthyBefore > budget.Desired
}

// recovering reports whether the budget still lacks healthy pods that it had before the disruption.
func recovering(d v1alpha1.Disruption, budget *view.DisruptionBudget, now time.Time) bool {
	if budget == nil || now.Sub(d.At.Time) >= successorsGet {
		return false
	}
	// With a number for minAvailable, Expected counts the pods that exist. So it also drops while a StatefulSet makes one again.
	scaledDown := budget.Healthy >= budget.Expected && budget.Allowed > 0
	return budget.Healthy < d.Healthy && !scaledDown
}

func (e *Engine) budgetOf(d v1alpha1.Disruption) *view.DisruptionBudget {
	return e.view.Budget(view.Key{Namespace: d.Namespace, Name: d.Name})
}

func (s *step) drawOn(budget *view.DisruptionBudget) draw {
	if s.draws != nil {
		return s.draws[budget]
	}
	s.draws = map[*view.DisruptionBudget]draw{}
	for _, m := range s.members {
		for _, disruption := range m.status.Disruptions {
			if b := s.budgetOf(disruption); recovering(disruption, b, s.now) && !s.untouched(m, disruption, b) {
				d := s.draws[b]
				d.healthyBefore, d.until = max(d.healthyBefore, disruption.Healthy), latest(d.until, disruption.At.Add(successorsGet))
				s.draws[b] = d
			}
		}
		if m.held() && (m.underway() || m.starts != nil || m.admitted != nil) {
			s.claimBudgets(m)
		}
	}
	return s.draws[budget]
}

// untouched reports whether the drain has yet to take a pod from the budget, so that whatever it lacks has another cause.
func (e *Engine) untouched(m *member, d v1alpha1.Disruption, budget *view.DisruptionBudget) bool {
	return m.node != nil && m.status.Phase == v1alpha1.Draining && !d.At.Before(m.status.Retirement.DrainStartedAt) && e.servingUnder(budget, m.node) >= d.OnNode
}

func (e *Engine) servingUnder(budget *view.DisruptionBudget, node *view.Node) (count int32) {
	for _, pod := range e.view.PodsOn(node.Name) {
		if pod.Serving() && slices.Contains(e.budgetsOfWorkload(pod), budget) {
			count++
		}
	}
	return count
}

// claimBudgets counts the pods of a node that is being retired. Those of a pool that is paused, or observes beside one that enforces, stay.
func (s *step) claimBudgets(m *member) {
	if s.draws == nil || m.paused() || !m.enforced() && s.anyPool(enforcing) {
		return
	}
	for _, pod := range s.view.PodsOn(m.node.Name) {
		for _, budget := range s.budgetsOfWorkload(pod) {
			d := s.draws[budget]
			if d.ending = d.ending || pod.Terminating() && pod.Ready; pod.Serving() {
				d.claimed++
			}
			s.draws[budget] = d
		}
	}
}

func (e *Engine) budgetsOfWorkload(pod *view.Pod) []*view.DisruptionBudget {
	if !pod.Workload() {
		return nil
	}
	return e.view.BudgetsOver(pod)
}

// budgetsAtStake lists the budgets that cover a Ready pod of the node.
func (e *Engine) budgetsAtStake(node *view.Node) []*view.DisruptionBudget {
	var budgets []*view.DisruptionBudget
	for _, pod := range e.view.PodsOn(node.Name) {
		for _, budget := range e.budgetsOfWorkload(pod) {
			if pod.Serving() && !slices.Contains(budgets, budget) {
				budgets = append(budgets, budget)
			}
		}
	}
	return budgets
}

// budgetsInUse holds a node back while other retirements need the budgets of its pods.
func (s *step) budgetsInUse(m *member) []Blocker {
	if s.down(m.node) {
		return nil
	}
	var blockers []Blocker
	for _, budget := range s.budgetsAtStake(m.node) {
		if d := s.drawOn(budget); !d.spares(budget) {
			s.wake(d.until)
			blockers = append(blockers, Blocker{
				Kind: PodDisruptionBudget, Name: budget.String(), Why: "another retirement is using it, until its pods' successors are Ready", passing: true,
			})
		}
	}
	return blockers
}

// recordDisruptions is for a drain that begins.
func (s *step) recordDisruptions(m *member) {
	disruptions := slices.Clone(m.status.Disruptions)
	for _, budget := range s.budgetsAtStake(m.node) {
		disruptions = append(disruptions, v1alpha1.Disruption{
			Namespace: budget.Namespace, Name: budget.Name, Healthy: budget.Healthy, OnNode: s.servingUnder(budget, m.node), At: *stamp(s.now),
		})
	}
	m.status.Disruptions = disruptions
}

// forgetDisruptions drops those that have been made good, so that a later fault is not put down to them.
func (s *step) forgetDisruptions(m *member) {
	if len(m.status.Disruptions) == 0 || m.underway() {
		return
	}
	m.status.Disruptions = slices.DeleteFunc(slices.Clone(m.status.Disruptions), func(d v1alpha1.Disruption) bool {
		return !recovering(d, s.budgetOf(d), s.now) || s.reached(d.At.Add(successorsGet))
	})
}

// awaitsSuccessors reports whether the pod is refused only because pods that Tenure evicted are not Ready again yet.
func (s *step) awaitsSuccessors(m *member, pod *view.Pod) bool {
	budgets := s.budgetsOfWorkload(pod)
	if len(budgets) != 1 || !pod.Serving() || !s.drawOn(budgets[0]).usedUp(budgets[0]) {
		return false
	}
	// A successor that needs this very node back, or gone, would be awaited in vain.
	noRoomComing := m.status.Action == v1alpha1.Reboot || m.status.Retirement.ReplacementOwed
	return !noRoomComing || !slices.ContainsFunc(s.pendingPods(), func(other *view.Pod) bool { return slices.Contains(s.view.BudgetsOver(other), budgets[0]) })
}
