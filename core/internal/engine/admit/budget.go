package admit

import (
	"fmt"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/engine/pools"
)

// allowance is what a pool's budgets allow for one reason.
type allowance struct {
	nodes int
	// opensAt is when an allowance of zero ends, if that is in sight.
	opensAt time.Time
}

// maxWindowsAhead bounds the search for the end of an allowance of zero.
const maxWindowsAhead = 100

func (ad *Admission) allowanceOf(p *pools.Pool, reason v1alpha1.Reason) allowance {
	t := ad.tallyOf(p)
	if known, found := t.allowances[reason]; found {
		return known
	}
	nodes, next := p.Budgets.At(ad.clock.Now(), reason, t.size)
	ad.clock.Wake(next)
	a := allowance{nodes: nodes}
	for range maxWindowsAhead {
		if a.nodes > 0 || next.IsZero() {
			break
		}
		later, after := p.Budgets.At(next, reason, t.size)
		if later > 0 {
			a.opensAt = next
			break
		}
		next = after
	}
	t.allowances[reason] = a
	return a
}

// allowanceFor is the pool's, but for an expiry that can wait no longer for a window.
func (ad *Admission) allowanceFor(m *fleet.Member, reason v1alpha1.Reason) allowance {
	a := ad.allowanceOf(m.Pool, reason)
	if a.nodes == 0 && reason == v1alpha1.Expired && ad.assessor.CannotAwaitWindow(m) {
		return allowance{nodes: m.Pool.Budgets.Count(reason, ad.tallyOf(m.Pool).size)}
	}
	return a
}

// Allowed is how many nodes of the member's pool may be disrupted now, as it applies to that member and reason.
func (ad *Admission) Allowed(m *fleet.Member, reason v1alpha1.Reason) int {
	return ad.allowanceFor(m, reason).nodes
}

// AllowedIn is how many nodes of the pool may be disrupted now for the reason.
func (ad *Admission) AllowedIn(p *pools.Pool, reason v1alpha1.Reason) int {
	return ad.allowanceOf(p, reason).nodes
}

func (ad *Admission) overBudget(m *fleet.Member, f *decision.Finding) []decision.Blocker {
	allowed, what := ad.allowanceFor(m, f.Reason), "disrupted"
	if f.Reason == v1alpha1.Unhealthy {
		what = "being repaired"
	}
	used := ad.tallyOf(m.Pool).taken(m, starter{
		reason: f.Reason, early: f.Early(), down: ad.fleet.Down(m.Node),
		launchFirst: f.Mode != v1alpha1.Forceful && (m.Pool.Replacement != v1alpha1.TerminateFirst || f.Action != v1alpha1.Replace),
	})
	if used < allowed.nodes {
		return nil
	}
	why := "the budget allows no node now"
	if allowed.nodes > 0 {
		why = fmt.Sprintf("the budget allows %d at a time, with %d %s", allowed.nodes, used, what)
	}
	return []decision.Blocker{{Kind: decision.Budget, Name: m.Pool.Name, Until: allowed.opensAt, Why: why}}
}

func (ad *Admission) overCatchUp(m *fleet.Member) []decision.Blocker {
	t := ad.tallyOf(m.Pool)
	allowed := m.Pool.Budgets.CatchUp.Of(t.size)
	if t.taken(m, starter{catchingUp: true}) < allowed {
		return nil
	}
	why := fmt.Sprintf("its deadline had passed before it could start, and catchUpBudget allows %d such at a time", allowed)
	return []decision.Blocker{{Kind: decision.CatchUp, Name: m.Pool.Name, Why: why}}
}
