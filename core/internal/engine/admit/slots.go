package admit

import (
	"slices"

	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/engine/pools"
)

// This file shows a step's counts to those that report them.

// SlotOf returns the member's slot in its pool's budgets, if it holds one. The slot's End is not set.
func (ad *Admission) SlotOf(m *fleet.Member) (pools.Slot, bool) {
	s, has := ad.tallyOf(m.Pool).slots[m.Name()]
	return pools.Slot{Labels: s.labels, Reason: s.reason, CatchingUp: s.catchingUp}, has
}

// Use is how much the pool's budgets allow now, and how much of that is in use.
func (ad *Admission) Use(p *pools.Pool) *decision.BudgetUse {
	use := &decision.BudgetUse{InUse: len(ad.tallyOf(p).slots), IntervalSeconds: int64(p.Budgets.LongestInterval.Seconds())}
	for _, reason := range pools.Budgeted {
		a := ad.allowanceOf(p, reason)
		at := slices.IndexFunc(use.Allowances, func(other decision.Allowance) bool { return other.Nodes == a.nodes && other.OpensAt.Equal(a.opensAt) })
		if at < 0 {
			at, use.Allowances = len(use.Allowances), append(use.Allowances, decision.Allowance{Nodes: a.nodes, OpensAt: a.opensAt.UTC()})
		}
		use.Allowances[at].Reasons = append(use.Allowances[at].Reasons, reason)
	}
	slices.SortStableFunc(use.Allowances, func(a, b decision.Allowance) int { return len(b.Reasons) - len(a.Reasons) })
	return use
}

// Sizes counts the nodes of each domain as the budgets do. The empty key gives the whole pool.
func (ad *Admission) Sizes(p *pools.Pool, key string) map[string]int { return ad.sizes(p, key) }
