package admit

import (
	"fmt"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/engine/pools"
	"github.com/tenure-project/tenure/core/internal/view"
)

// slotUse is why a node counts against its pool's budgets.
type slotUse struct {
	// reason is empty for a node that is out of service with no retirement of Tenure's.
	reason     v1alpha1.Reason
	catchingUp bool
	// dead means that the node serves nothing: it is not Ready, or has gone.
	dead bool
	// unreplaced means that the node's replacement is long overdue. overtime means that its drain is past its original deadline.
	unreplaced, overtime bool
}

// slotRequest describes the retirement that asks for a slot.
type slotRequest struct {
	reason v1alpha1.Reason
	// early is a Forceful expiry ahead of its time, and catchingUp one that is behind it.
	early, catchingUp bool
	// down means that the node serves nothing anyway; launchFirst, that it will not go without a replacement.
	down, launchFirst bool
}

// holdsBack reports whether this use of a slot counts against the request.
func (u slotUse) holdsBack(s slotRequest) bool {
	switch {
	case s.catchingUp:
		return u.catchingUp
	case u.unreplaced && (s.launchFirst || s.down), u.overtime && s.down:
		// A stuck retirement gives way to one that cannot cost capacity: it launches first, or its node is already down.
		return false
	case s.reason == v1alpha1.Unhealthy:
		// Broken nodes must not block their own repair.
		return u.reason == v1alpha1.Unhealthy
	case s.reason == v1alpha1.Empty:
		// Removing an empty node disrupts nothing, so dead nodes do not hold it back.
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

	// restraint is nil until it is first needed.
	restraint *restraint
}

func (ad *Admission) tallyOf(p *pools.Pool) *tally {
	t := ad.tallies.Of(p)
	if t.slots == nil {
		*t = tally{size: len(ad.fleet.In(p)), slots: map[string]slotUse{}, uses: map[slotUse]int{}, allowances: map[v1alpha1.Reason]allowance{}}
	}
	return t
}

// Count begins a step: it counts the nodes that are disrupted already.
func (ad *Admission) Count() {
	for _, m := range ad.fleet.Members {
		if m.Pool == nil {
			continue
		}
		t, status := ad.tallyOf(m.Pool), &m.Status
		uncounted := status.Phase == v1alpha1.Launching || m.Kept() || status.Phase == v1alpha1.Terminating
		// A node and its replacement count as one, or a percentage budget would grow with each retirement that it allows.
		if old := ad.fleet.Replaced(m); m.Node != nil && (uncounted || old != nil && old.Status.Phase != v1alpha1.Terminating && !m.Retiring()) {
			t.size--
		}
		// A slot is taken as soon as the write is requested, but freed only once the write is stored.
		if m.WritePending {
			if stored := ad.view.StoredTenure(m.Tenure.Name); stored != nil && ad.holdsSlot(&stored.Status) {
				t.charge(m, ad.useOfSlot(&stored.Status))
			}
		}
		switch {
		case ad.holdsSlot(status):
			t.charge(m, ad.useOfSlot(status))
		case m.Node != nil && !uncounted && (!m.Node.Ready() || m.RemovedByOther() || fleet.OutForMaintenance(m.Node)):
			t.charge(m, slotUse{})
		}
	}
}

// holdsSlot reports whether a retirement counts against the budget.
func (ad *Admission) holdsSlot(status *v1alpha1.TenureStatus) bool {
	switch {
	case status.Retirement.ReplacementOwed:
		return true
	case status.Phase == v1alpha1.Terminating:
		// Otherwise a provider that cannot terminate would let the whole pool be drained.
		return status.Reason != "" && ad.instances.TerminateError(status.ProviderID) != nil
	default:
		return status.Phase.Underway() && status.Phase != v1alpha1.Kept
	}
}

func (ad *Admission) useOfSlot(status *v1alpha1.TenureStatus) slotUse {
	overtimeAt := fleet.OvertimeFrom(status)
	return slotUse{
		reason: status.Reason, catchingUp: status.Retirement.CatchingUp, overtime: !overtimeAt.IsZero() && ad.clock.Reached(overtimeAt),
		unreplaced: status.Phase == v1alpha1.Retired && ad.clock.Reached(view.TimeOf(status.PhaseSince).Add(ad.clock.Waits.Launch)),
	}
}

// charge gives the member a slot. If it has one already, the slot goes on counting as a repair or a catch-up if it did before.
func (t *tally) charge(m *fleet.Member, use slotUse) {
	if before, had := t.slots[m.Name()]; had {
		t.uses[before]--
		use.catchingUp = use.catchingUp || before.catchingUp
		if before.reason == v1alpha1.Unhealthy || use.reason == "" {
			use.reason = before.reason
		}
	}
	use.dead = m.Node == nil || !m.Node.Ready()
	t.slots[m.Name()] = use
	t.uses[use]++
}

// taken counts the other nodes' slots that count against the member's request.
func (t *tally) taken(m *fleet.Member, s slotRequest) (count int) {
	for use, nodes := range t.uses {
		if use.holdsBack(s) {
			count += nodes
		}
	}
	if own, has := t.slots[m.Name()]; has && own.holdsBack(s) {
		count--
	}
	return count
}

// ShortOfNodes reports whether a node of the pool has long gone unreplaced.
func (ad *Admission) ShortOfNodes(p *pools.Pool) bool {
	for use, nodes := range ad.tallyOf(p).uses {
		if use.unreplaced && nodes > 0 {
			return true
		}
	}
	return false
}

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

// allowanceFor is the pool's allowance, except that a closed window does not hold an expiry that can wait no longer.
func (ad *Admission) allowanceFor(m *fleet.Member, reason v1alpha1.Reason) allowance {
	a := ad.allowanceOf(m.Pool, reason)
	if a.nodes == 0 && ad.assessor.CannotAwaitWindow(m, reason) {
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
	used := ad.tallyOf(m.Pool).taken(m, slotRequest{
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
	if t.taken(m, slotRequest{catchingUp: true}) < allowed {
		return nil
	}
	why := fmt.Sprintf("its deadline had passed before it could start, and catchUpBudget allows %d such at a time", allowed)
	return []decision.Blocker{{Kind: decision.CatchUp, Name: m.Pool.Name, Why: why}}
}
