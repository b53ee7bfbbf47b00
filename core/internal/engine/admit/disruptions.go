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

// The eviction API says only whether a pod may go now. This file keeps the account of what Tenure's own
// retirements take from each PodDisruptionBudget, so that no deadline overrides a budget that they used up.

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

// UsedUp reports whether the budget would allow an eviction, but for Tenure's earlier ones.
func (ad *Admission) UsedUp(budget *view.DisruptionBudget) bool {
	return ad.drawOn(budget).healthyBefore > budget.Desired && budget.Allowed <= 0
}

func (ad *Admission) drawOn(budget *view.DisruptionBudget) draw {
	if ad.draws != nil {
		return ad.draws[budget]
	}
	ad.draws = map[*view.DisruptionBudget]draw{}
	for _, m := range ad.fleet.Members {
		for _, disruption := range m.Status.Disruptions {
			if b := ad.rules.BudgetOf(disruption); ad.rules.Recovering(disruption) && !ad.untouched(m, disruption, b) {
				d := ad.draws[b]
				d.healthyBefore, d.until = max(d.healthyBefore, disruption.Healthy), clock.Latest(d.until, disruption.At.Add(workloads.SuccessorsAwaitedFor))
				ad.draws[b] = d
			}
		}
		if m.InPool() && (m.Retiring() || ad.grants[m] != nil) {
			ad.claimBudgets(m)
		}
	}
	return ad.draws[budget]
}

// untouched reports whether the drain has yet to take a pod from the budget, so that whatever it lacks has another cause.
func (ad *Admission) untouched(m *fleet.Member, d v1alpha1.Disruption, budget *view.DisruptionBudget) bool {
	return m.Node != nil && m.Status.Phase == v1alpha1.Draining && !d.At.Before(m.Status.Retirement.DrainStartedAt) && ad.rules.ServingUnder(budget, m.Node) >= d.OnNode
}

// claimBudgets counts the pods of a node that is being retired. Those of a pool that is paused, or observes beside one that enforces, stay.
func (ad *Admission) claimBudgets(m *fleet.Member) {
	if ad.draws == nil || m.Paused() || !m.Enforced() && ad.pools.Any(pools.Enforcing) {
		return
	}
	for _, pod := range ad.view.PodsOn(m.Node.Name) {
		for _, budget := range ad.rules.BudgetsOver(pod) {
			d := ad.draws[budget]
			if d.ending = d.ending || pod.Terminating() && pod.Ready; pod.Serving() {
				d.claimed++
			}
			ad.draws[budget] = d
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
		if d := ad.drawOn(budget); !d.spares(budget) {
			ad.clock.Wake(d.until)
			blockers = append(blockers, decision.Blocker{
				Kind: decision.PodDisruptionBudget, Name: budget.String(), Why: "another retirement is using it, until its pods' successors are Ready", Transient: true,
			})
		}
	}
	return blockers
}
