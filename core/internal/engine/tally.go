package engine

import (
	"fmt"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/view"
)

// slotUse is why a node counts against its pool's budgets.
type slotUse struct {
	// reason is empty for a node that is out of service with no retirement of Tenure's.
	reason     v1alpha1.Reason
	catchingUp bool
	// dead means that it serves nothing: it is not Ready, or has gone.
	dead bool
	// unreplaced means that its replacement is long overdue; overtime, that its drain is.
	unreplaced, overtime bool
}

// starter is the kind of retirement that asks for a slot.
type starter struct {
	reason v1alpha1.Reason
	// early is a Forceful expiry ahead of its time, and catchingUp one that is behind it.
	early, catchingUp bool
	// down means that the node serves nothing anyway; launchFirst, that it will not go without a replacement.
	down, launchFirst bool
}

// holdsBack reports whether the use takes a slot from such a retirement.
func (u slotUse) holdsBack(s starter) bool {
	switch {
	case s.catchingUp:
		return u.catchingUp
	case u.unreplaced && (s.launchFirst || s.down), u.overtime && s.down:
		// A retirement that is stuck gives way to those that cannot make things worse.
		return false
	case s.reason == v1alpha1.Unhealthy:
		// Broken nodes must not block their own repair.
		return u.reason == v1alpha1.Unhealthy
	case s.reason == v1alpha1.Empty:
		// Removing it disrupts nothing.
		return !u.dead
	case s.early:
		return u.reason != ""
	default:
		return true
	}
}

// tally is what one step has counted of a pool.
type tally struct {
	size int
	// slots has the nodes that count against a budget, and uses how many do in each way.
	slots      map[string]slotUse
	uses       map[slotUse]int
	allowances map[v1alpha1.Reason]allowance

	// The rest is worked out when it is first needed.
	restraint     *restraint
	histories     [forRoll + 1]*launchHistory
	steerings     [forRoll + 1]*steering
	growth        *int
	sickNew       *member
	soughtSickNew bool
}

func (s *step) tallyOf(p *pool) *tally {
	if s.tallies[p] == nil {
		s.tallies[p] = &tally{size: len(p.members), slots: map[string]slotUse{}, uses: map[slotUse]int{}, allowances: map[v1alpha1.Reason]allowance{}}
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
				t.charge(m, s.useOfSlot(&stored.Status))
			}
		}
		switch {
		case s.holdsSlot(status):
			t.charge(m, s.useOfSlot(status))
		case m.node != nil && !onNeitherSide && (!m.node.Ready() || m.removedByOther() || outForMaintenance(m.node)):
			t.charge(m, slotUse{})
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

func (s *step) useOfSlot(status *v1alpha1.TenureStatus) slotUse {
	overtimeAt := overtimeFrom(status)
	return slotUse{
		reason: status.Reason, catchingUp: status.Retirement.CatchingUp, overtime: !overtimeAt.IsZero() && s.reached(overtimeAt),
		unreplaced: status.Phase == v1alpha1.Retired && s.reached(view.TimeOf(status.PhaseSince).Add(s.waits.Launch)),
	}
}

// charge gives the member a slot. One that it has already still counts for all that it did.
func (t *tally) charge(m *member, use slotUse) {
	if before, had := t.slots[m.slot()]; had {
		t.uses[before]--
		use.catchingUp = use.catchingUp || before.catchingUp
		if before.reason == v1alpha1.Unhealthy || use.reason == "" {
			use.reason = before.reason
		}
	}
	use.dead = m.node == nil || !m.node.Ready()
	t.slots[m.slot()] = use
	t.uses[use]++
}

// taken counts the slots that other nodes keep from the member.
func (t *tally) taken(m *member, s starter) (count int) {
	for use, nodes := range t.uses {
		if use.holdsBack(s) {
			count += nodes
		}
	}
	if own, has := t.slots[m.slot()]; has && own.holdsBack(s) {
		count--
	}
	return count
}

// shortOfNodes reports whether a node of the pool has long gone unreplaced.
func (t *tally) shortOfNodes() bool {
	for use, nodes := range t.uses {
		if use.unreplaced && nodes > 0 {
			return true
		}
	}
	return false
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

// allowanceFor is the pool's, but for an expiry that can wait no longer for a window.
func (s *step) allowanceFor(m *member, reason v1alpha1.Reason) allowance {
	a := s.allowanceOf(m.pool, reason)
	if a.nodes == 0 && reason == v1alpha1.Expired && s.pressed(m) {
		return allowance{nodes: m.pool.budgets.count(reason, s.tallyOf(m.pool).size)}
	}
	return a
}

func (s *step) overBudget(m *member, f *Finding) []Blocker {
	allowed, what := s.allowanceFor(m, f.Reason), "disrupted"
	if f.Reason == v1alpha1.Unhealthy {
		what = "being repaired"
	}
	used := s.tallyOf(m.pool).taken(m, starter{
		reason: f.Reason, early: f.early(), down: s.down(m.node),
		launchFirst: f.Mode != v1alpha1.Forceful && (m.pool.replacement != v1alpha1.TerminateFirst || f.Action != v1alpha1.Replace),
	})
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
	return f.rank() == rankExpiredForcefully && !f.early() && !e.now.Before(f.At.Add(max(f.Grace, lateAfter)))
}

func (f *Finding) early() bool { return !f.latestAt.IsZero() }

func (s *step) overCatchUp(m *member) []Blocker {
	t := s.tallyOf(m.pool)
	allowed := m.pool.budgets.catchUp.of(t.size)
	if t.taken(m, starter{catchingUp: true}) < allowed {
		return nil
	}
	why := fmt.Sprintf("its deadline had passed before it could start, and catchUpBudget allows %d such at a time", allowed)
	return []Blocker{{Kind: CatchUp, Name: m.pool.name, Why: why}}
}
