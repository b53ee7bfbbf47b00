package admit

import (
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/engine/pools"
	"github.com/tenure-project/tenure/core/internal/engine/workloads"
	"github.com/tenure-project/tenure/core/internal/view"
)

// The eviction API says only whether a pod may go now. This file counts what Tenure's own retirements take from
// each PodDisruptionBudget, so that no deadline overrides a budget that Tenure itself used up.

// pdbUse is what retirements are taking from one PodDisruptionBudget.
type pdbUse struct {
	// claimed counts the budget's Ready pods on retiring nodes. ending is set while one of its pods is shutting down on such a node.
	claimed int32
	ending  bool
	// healthyBefore is the most healthy pods that the budget had before any drain whose successors are not Ready yet.
	healthyBefore int32
	// until is when the wait for the last of those successors ends.
	until time.Time
}

// allowsAnother reports whether one more node with pods under the budget may start. A budget that allows nothing still lets one start at a time.
func (d pdbUse) allowsAnother(budget *view.DisruptionBudget) bool {
	return budget.Allowed > d.claimed || d.claimed == 0 && !d.ending && d.healthyBefore == 0
}

// UsedUp reports whether the budget would allow an eviction, but for Tenure's earlier ones.
func (ad *Admission) UsedUp(budget *view.DisruptionBudget) bool {
	return ad.pdbUseOf(budget).healthyBefore > budget.Desired && budget.Allowed <= 0 && !budget.Forbids
}

func (ad *Admission) pdbUseOf(budget *view.DisruptionBudget) pdbUse {
	if ad.pdbUses != nil {
		return ad.pdbUses[budget]
	}
	ad.pdbUses = map[*view.DisruptionBudget]pdbUse{}
	for _, m := range ad.fleet.Members {
		for _, disruption := range m.Status.Disruptions {
			if b := ad.rules.BudgetOf(disruption); ad.rules.Recovering(disruption) && !ad.untouched(m, disruption, b) {
				d := ad.pdbUses[b]
				d.healthyBefore, d.until = max(d.healthyBefore, disruption.Healthy), clock.Latest(d.until, disruption.At.Add(workloads.SuccessorsAwaitedFor))
				ad.pdbUses[b] = d
			}
		}
		if m.InPool() && (m.Retiring() && !m.Kept() || ad.grants[m] != nil) {
			ad.claimBudgets(m)
		}
	}
	return ad.pdbUses[budget]
}

// untouched reports whether the drain has taken no pod from the budget yet, so that any shortfall has another cause.
func (ad *Admission) untouched(m *fleet.Member, d v1alpha1.Disruption, budget *view.DisruptionBudget) bool {
	return m.Node != nil && m.Status.Phase == v1alpha1.Draining && !d.At.Before(m.Status.Retirement.DrainStartedAt) && ad.rules.ServingUnder(budget, m.Node) >= d.OnNode
}

// claimBudgets counts a retiring node's pods against their budgets. It skips pods that will not be evicted:
// those of a paused pool, and of a pool that observes while another enforces.
func (ad *Admission) claimBudgets(m *fleet.Member) {
	if ad.pdbUses == nil || m.Paused() || !m.Enforced() && ad.pools.Any(pools.Enforcing) {
		return
	}
	for _, pod := range ad.view.PodsOn(m.Node.Name) {
		for _, budget := range ad.rules.BudgetsOver(pod) {
			d := ad.pdbUses[budget]
			if d.ending = d.ending || pod.Terminating() && pod.Ready; pod.Serving() {
				d.claimed++
			}
			ad.pdbUses[budget] = d
		}
	}
}

// budgetsInUse holds a node back while other retirements need the budgets of its pods.
func (ad *Admission) budgetsInUse(m *fleet.Member) []decision.Blocker {
	if ad.fleet.Down(m.Node) {
		return nil
	}
	var blockers []decision.Blocker
	for _, budget := range ad.rules.BudgetsAtStake(m.Node) {
		if d := ad.pdbUseOf(budget); !d.allowsAnother(budget) {
			ad.clock.Wake(d.until)
			blockers = append(blockers, decision.Blocker{
				Kind: decision.PodDisruptionBudget, Name: budget.String(), Cause: decision.Turn,
				Why: "another retirement is using it, until its pods' successors are Ready", Transient: true,
			})
		}
	}
	return blockers
}
