package consolidation

import (
	"slices"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/consolidation/search"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/engine/pools"
	"github.com/tenure-project/tenure/core/internal/view"
)

// offer describes a node for the search. It returns false if the node is already going, or must stay as it is.
func (c *Planner) offer(m *fleet.Member, taken func(*fleet.Member) bool) (search.Node, bool) {
	if m == nil || !m.InService() || !m.Pool.Consolidates() || m.Verdicts == nil || taken(m) ||
		!m.Node.Ready() || c.fleet.StandsIn(m) || c.fleet.MayBeLaunching(m) || c.model.Booting(m) ||
		!m.Enforced() && c.pools.Any(func(p *pools.Pool) bool { return p.Enforces && p.Consolidates() }) {
		return search.Node{}, false
	}
	if m.Enforced() && m.Pool.Capabilities.Refills && !c.fleet.Preview && c.view.Instance(m.Node.ProviderID).ID == "" {
		// Only the provider's report says whether its group can spare it.
		return search.Node{}, false
	}
	p, f := m.Pool, decision.Finding{Reason: v1alpha1.Underutilized, Mode: v1alpha1.Graceful}
	if c.rules.Empty(m.Node) {
		f.Reason = v1alpha1.Empty
	} else if p.When == v1alpha1.WhenEmpty {
		return search.Node{}, false
	}
	offer := search.Node{
		Node: m.Node, Pool: p.Catalogue, EmptyOnly: p.When == v1alpha1.WhenEmpty,
		// Each node's pods get their launch when it has gone, so several nodes never share one.
		Alone: p.Replacement == v1alpha1.TerminateFirst,
		Cost:  c.assessor.CandidacyOf(m, f.Reason).Cost, EvictionCost: p.EvictionCost,
		Planned: m.Status.Phase == v1alpha1.Candidate && m.Node.Marks.CandidateReason.Consolidates(),
	}
	if g := c.groupOf[m.Node.Name]; g != nil && !g.stays() {
		offer.Planned, offer.Place = true, g.placeOf(m.Node.Name)
	}
	if offer.Pool == nil {
		offer.Pool = p.Requirements
	}
	// A pool with no stabilization window wants nodes gone as early as possible, so no node is kept free of pods for a hold that will end.
	lapses := p.Window > 0
	for _, blocker := range c.assessor.Blockers(m, &f) {
		c.replanAt, lapses = clock.Earliest(c.replanAt, blocker.Until), lapses && !blocker.Until.IsZero()
		if blocker.Keeps {
			offer.Standing = search.Held
		} else if offer.Standing == search.Free && !c.passes(m, blocker) {
			offer.Standing = search.PodBlocked
		}
	}
	if offer.Standing == search.Free && c.model.DoubtsRoomFor(m.Node) {
		offer.Standing = search.PodBlocked
	}
	offer.HeldBriefly = lapses && offer.Standing == search.Held
	offer.Searched = c.searchedLately(offer)
	return offer, true
}

// passes reports whether the blocker only waits for pods that Tenure's own drains have moved to be Ready.
// If that changed the plan, each drain would put other nodes in the place of those that wait for it.
func (c *Planner) passes(m *fleet.Member, blocker decision.Blocker) bool {
	if blocker.Kind == decision.LastReplica {
		return slices.ContainsFunc(c.view.PodsOn(m.Node.Name), func(pod *view.Pod) bool {
			return pod.String() == blocker.Name && c.fleet.Moves.MovedSibling(pod, lately)
		})
	}
	return blocker.Kind == decision.PodDisruptionBudget && slices.ContainsFunc(c.rules.BudgetsAtStake(m.Node), func(budget *view.DisruptionBudget) bool {
		return budget.String() == blocker.Name && c.budgets.UsedUp(budget)
	})
}

// searchAgainAfter is how long a node that has not changed is left out of the search for replacements, which is the dear part of a plan.
const searchAgainAfter = 10 * time.Minute

// searched has the nodes for which replacements have been sought since that time, as they were then.
type searched struct {
	since time.Time
	nodes map[string]nodeState
}

type nodeState struct {
	standing search.Standing
	requests size
	// tries counts its retirements that were called off.
	tries int32
}

// searchedLately reports whether a recent plan passed the node over as it is now, and notes that this one has seen it.
func (c *Planner) searchedLately(offer search.Node) bool {
	if now := c.clock.Now(); c.searched.nodes == nil || !now.Before(c.searched.since.Add(searchAgainAfter)) {
		c.searched = searched{now, map[string]nodeState{}}
	}
	name := offer.Node.Name
	state := nodeState{standing: offer.Standing, requests: sizeOf(c.view.Requested(name))}
	if backOff := c.fleet.Node(name).Status.BackOff; backOff != nil {
		state.tries = backOff.Tries
	}
	last, seen := c.searched.nodes[name]
	if c.searched.nodes[name] = state; !seen || last != state || c.groupOf[name] != nil || c.wanted.Has(name) {
		return false
	}
	// Room may have come free on other nodes meanwhile.
	c.replanAt = clock.Earliest(c.replanAt, c.searched.since.Add(searchAgainAfter))
	return true
}
