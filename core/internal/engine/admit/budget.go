package admit

import (
	"fmt"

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
	// atGate means that the node waits at one of its pool's gates, or for a zonal shift to end, which may take hours.
	atGate bool
	// unreported means that it is a repair with no deadline, which may take as long.
	unreported bool
	// lapsed means that the node has been out of service for so long that it no longer counts as its domain's disruption.
	lapsed bool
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
	case u.givesWayTo(s):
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

// givesWayTo reports whether this is a stuck retirement, and the request cannot cost capacity: it launches first, or its node is already down.
func (u slotUse) givesWayTo(s slotRequest) bool {
	return u.unreplaced && (s.launchFirst || s.down) || (u.overtime || u.atGate) && s.down || u.unreported && s.down && s.reason == v1alpha1.Unhealthy
}

// slot is one node's place in the budget.
type slot struct {
	slotUse
	labels map[string]string
}

// tally is what one step has counted of a pool.
type tally struct {
	size int
	// uncounted are the nodes that are left out of size.
	uncounted []*fleet.Member
	// slots has the nodes that count against a budget.
	slots map[string]slot
	// topologies has the pool as each topologyKey divides it. The empty key leaves it whole.
	topologies map[string]*topology
	allowances map[v1alpha1.Reason]allowance

	// restraint and history are nil until they are first needed.
	restraint *restraint
	history   *history
}

func (ad *Admission) tallyOf(p *pools.Pool) *tally {
	t := ad.tallies.Of(p)
	if t.slots == nil {
		*t = tally{size: len(ad.fleet.In(p)), slots: map[string]slot{}, topologies: topologiesOf(p), allowances: map[v1alpha1.Reason]allowance{}}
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
			t.size, t.uncounted = t.size-1, append(t.uncounted, m)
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
		case m.Node != nil && !uncounted && (!m.Node.Ready() || m.RemovedByOther() || m.OutForMaintenance()):
			t.charge(m, slotUse{lapsed: ad.lapsed(m)})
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
		atGate:     status.Retirement.AwaitedGate() != nil, unreported: status.Reason == v1alpha1.Unhealthy && status.Mode == v1alpha1.Graceful,
	}
}

// charge gives the member a slot. If it has one already, the slot goes on counting as a repair or a catch-up if it did before.
func (t *tally) charge(m *fleet.Member, use slotUse) {
	if before, had := t.slots[m.Name()]; had {
		t.count(before, -1)
		use.catchingUp = use.catchingUp || before.catchingUp
		if before.reason == v1alpha1.Unhealthy || use.reason == "" {
			use.reason, use.unreported = before.reason, before.unreported && (use.unreported || use.reason == "")
		}
	}
	use.dead, use.atGate = m.Node == nil || !m.Node.Ready(), use.atGate || use.reason != "" && m.Shifted()
	t.slots[m.Name()] = slot{use, labelsOf(m)}
	t.count(t.slots[m.Name()], 1)
}

// taken counts the other nodes' slots that count against the member's request, in its own domain of that topologyKey.
func (t *tally) taken(m *fleet.Member, s slotRequest, key string) (count int) {
	for use, nodes := range t.topologies[key].uses[m.Node.Labels[key]] {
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
	for use, nodes := range ad.tallyOf(p).topologies[""].uses[""] {
		if use.unreplaced && nodes > 0 {
			return true
		}
	}
	return false
}

func (ad *Admission) overCatchUp(m *fleet.Member) []decision.Blocker {
	t := ad.tallyOf(m.Pool)
	allowed := m.Pool.Budgets.CatchUp.Of(t.size)
	if t.taken(m, slotRequest{catchingUp: true}, "") < allowed {
		return nil
	}
	why := fmt.Sprintf("it could not start in time for its deadline, and catchUpBudget allows %d such at a time", allowed)
	return []decision.Blocker{{Kind: decision.CatchUp, Name: m.Pool.Name, Cause: decision.Turn, Why: why}}
}
