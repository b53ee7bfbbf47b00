package engine

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/core/internal/window"
)

// share is a count of nodes, or a percentage of a pool.
type share struct {
	amount  int
	percent bool
}

var (
	defaultBudget        = share{10, true}
	defaultCatchUpBudget = share{25, true}
)

// shareOf reads a value that has passed validation.
func shareOf(value *intstr.IntOrString) share {
	digits, percent := strings.CutSuffix(value.String(), "%")
	amount, _ := strconv.Atoi(digits)
	return share{amount, percent}
}

func (s share) of(nodes int) int {
	if s.percent {
		return (s.amount*nodes + 99) / 100
	}
	return s.amount
}

type budget struct {
	share
	reasons []v1alpha1.Reason
	// window is nil for a budget that always applies.
	window  *window.Window
	outside bool
}

type budgets struct {
	all     []budget
	catchUp share
}

// budgetsOf reads a spec that has passed validation.
func budgetsOf(spec v1alpha1.PoolSpec) budgets {
	b := budgets{catchUp: defaultCatchUpBudget}
	if spec.CatchUpBudget != nil {
		b.catchUp = shareOf(spec.CatchUpBudget)
	}
	for _, given := range spec.Budgets {
		next := budget{share: shareOf(given.Nodes), reasons: given.Reasons, outside: given.Applies == v1alpha1.Outside}
		if given.Schedule != "" {
			next.window, _ = window.Parse(given.Schedule, given.TimeZone, given.Duration.Or(0))
		}
		b.all = append(b.all, next)
	}
	return b
}

// at returns how many nodes may be disrupted for a reason, and when that may next change.
func (b budgets) at(t time.Time, reason v1alpha1.Reason, nodes int) (allowed int, next time.Time) {
	allowed = -1
	for _, budget := range b.all {
		if len(budget.reasons) > 0 && !slices.Contains(budget.reasons, reason) {
			continue
		}
		if budget.window != nil {
			open, changes := budget.window.At(t)
			if next = Earliest(next, changes); open == budget.outside {
				continue
			}
		}
		if allowed < 0 || budget.of(nodes) < allowed {
			allowed = budget.of(nodes)
		}
	}
	if allowed < 0 {
		allowed = defaultBudget.of(nodes)
	}
	return allowed, next
}

// allowance is what a pool's budgets allow for one reason.
type allowance struct {
	nodes int
	// opensAt is when an allowance of zero ends, if that is in sight.
	opensAt time.Time
}

// maxWindowsAhead bounds the search for the end of an allowance of zero.
const maxWindowsAhead = 100

// tally counts what is charged against one pool's budgets.
type tally struct {
	size int
	// disrupted has the nodes that count against a budget; repairs, those that count for Unhealthy; catchingUp, for catchUpBudget.
	disrupted, repairs, catchingUp view.Set
	allowances                     map[v1alpha1.Reason]allowance
	restraint                      *restraint
}

func (s *step) tallyOf(p *pool) *tally {
	if s.tallies[p] == nil {
		s.tallies[p] = &tally{
			size: len(p.members), disrupted: view.Set{}, repairs: view.Set{}, catchingUp: view.Set{},
			allowances: map[v1alpha1.Reason]allowance{},
		}
	}
	return s.tallies[p]
}

// slot names the member in a tally. Node names cannot hold a space, so a Tenure never passes for a node.
func (m *member) slot() string {
	if m.node != nil {
		return m.node.Name
	}
	return "tenure " + m.tenure.Name
}

func (s *step) countDisruptions() {
	for _, m := range s.members {
		if m.pool == nil {
			continue
		}
		t, status := s.tallyOf(m.pool), &m.status
		onNeitherSide := status.Phase == v1alpha1.Launching || status.Phase == v1alpha1.Terminating
		// A node and its replacement are one, or a percentage would grow with each retirement that it allows.
		if old := s.replaced(m); m.node != nil && (onNeitherSide || old != nil && old.Status.Phase != v1alpha1.Terminating && !m.underway()) {
			t.size--
		}
		// A slot is taken from when that is asked for, and is free only once that is stored.
		if m.unsettled {
			if stored := s.view.StoredTenure(m.tenure.Name); stored != nil && s.holdsSlot(&stored.Status) {
				t.charge(m, stored.Status.Reason, stored.Status.Retirement.CatchingUp)
			}
		}
		switch {
		case s.holdsSlot(status):
			t.charge(m, status.Reason, status.Retirement.CatchingUp)
		case m.node != nil && !onNeitherSide && (!m.node.Ready() || m.removedByOther()):
			t.disrupted.Add(m.slot())
		}
	}
}

// holdsSlot reports whether a retirement counts against the budget.
func (s *step) holdsSlot(status *v1alpha1.TenureStatus) bool {
	switch {
	case status.Retirement.ReplacementOwed:
		return true
	case status.Phase == v1alpha1.Terminating:
		// Otherwise a provider that cannot terminate would let the whole pool be drained.
		return status.Reason != "" && s.lastError(terminateKey(status.ProviderID)) != nil
	default:
		return status.Phase.Underway()
	}
}

func (t *tally) charge(m *member, reason v1alpha1.Reason, catchingUp bool) {
	t.disrupted.Add(m.slot())
	if reason == v1alpha1.Unhealthy {
		t.repairs.Add(m.slot())
	}
	if catchingUp {
		t.catchingUp.Add(m.slot())
	}
}

func others(set view.Set, m *member) int {
	if set.Has(m.slot()) {
		return len(set) - 1
	}
	return len(set)
}

func (s *step) allowanceOf(p *pool, reason v1alpha1.Reason) allowance {
	t := s.tallyOf(p)
	if known, found := t.allowances[reason]; found {
		return known
	}
	nodes, next := p.budgets.at(s.now, reason, t.size)
	s.wake(next)
	a := allowance{nodes: nodes}
	for range maxWindowsAhead {
		if a.nodes > 0 || next.IsZero() {
			break
		}
		later, after := p.budgets.at(next, reason, t.size)
		if later > 0 {
			a.opensAt = next
			break
		}
		next = after
	}
	t.allowances[reason] = a
	return a
}

func (s *step) overBudget(m *member, reason v1alpha1.Reason) []Blocker {
	t, allowed := s.tallyOf(m.pool), s.allowanceOf(m.pool, reason)
	used, what := others(t.disrupted, m), "disrupted"
	if reason == v1alpha1.Unhealthy {
		// Broken nodes must not block their own repair.
		used, what = others(t.repairs, m), "being repaired"
	}
	if used < allowed.nodes {
		return nil
	}
	why := "the budget allows no node now"
	if allowed.nodes > 0 {
		why = fmt.Sprintf("the budget allows %d at a time, with %d %s", allowed.nodes, used, what)
	}
	return []Blocker{{Kind: Budget, Name: m.pool.name, Until: allowed.opensAt, Why: why}}
}

// lateAfter keeps a grace period of next to nothing from making every node late.
const lateAfter = 30 * time.Second

// late reports whether a Forceful expiry's deadline passed before it could start, so that it has no guarantee left to keep.
func (e *Engine) late(f *Finding) bool {
	return f.rank() == rankExpiredForcefully && !e.now.Before(f.At.Add(max(f.Grace, lateAfter)))
}

func (s *step) overCatchUp(m *member) []Blocker {
	t := s.tallyOf(m.pool)
	allowed := m.pool.budgets.catchUp.of(t.size)
	if others(t.catchingUp, m) < allowed {
		return nil
	}
	why := fmt.Sprintf("its deadline had passed before it could start, and catchUpBudget allows %d such at a time", allowed)
	return []Blocker{{Kind: CatchUp, Name: m.pool.name, Why: why}}
}
