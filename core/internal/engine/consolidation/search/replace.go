package search

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/tenure-project/tenure/core/internal/schedule"
	"github.com/tenure-project/tenure/core/internal/view"
)

// maxGroup bounds the nodes of one replacement, whose launches are all paid for from when its first node starts.
const maxGroup = 8

// replace chooses the nodes that cheaper launches can replace, and opens the others to pods again.
func (p *planner) replace(candidates []*candidate) {
	// The sort puts similar nodes side by side, since their pods are more likely to be able to share a node.
	slices.SortStableFunc(candidates, func(a, b *candidate) int {
		return cmp.Or(cmp.Compare(a.Pool.Name, b.Pool.Name), cmp.Compare(a.Node.Node.Zone(), b.Node.Node.Zone()), cmp.Compare(a.worth*b.price, b.worth*a.price))
	})
	for len(candidates) > 0 {
		// Nodes that wait for their pods come free one by one, so they share no launch.
		size := 1
		for size < min(len(candidates), maxGroup) && candidates[size].Pool == candidates[0].Pool && !candidates[0].Alone && candidates[0].Standing != PodBlocked {
			size++
		}
		p.replaceInGroups(candidates[:size])
		p.reopen(candidates[:size])
		candidates = candidates[size:]
	}
}

// replaceInGroups replaces the nodes all together, or each of two parts in the same way, whichever gains more.
func (p *planner) replaceInGroups(candidates []*candidate) {
	if len(candidates) == 1 {
		p.tryReplacing(candidates)
		return
	}
	start, together := p.mark(), 0.0
	if p.tryReplacing(candidates) {
		together = p.gainSince(start)
		p.rewind(start)
	}
	// Machines come in sizes that double, so the first part is a power of two.
	first := 1 << (bits.Len(uint(len(candidates)-1)) - 1)
	p.replaceInGroups(candidates[:first])
	p.replaceInGroups(candidates[first:])
	if together > p.gainSince(start)+negligible {
		p.rewind(start)
		p.tryReplacing(candidates)
	}
}

// tryReplacing chooses the group if launches for it pay. They are of the heaviest pool that can make them, as for pending pods.
func (p *planner) tryReplacing(group []*candidate) bool {
	if p.exhausted() || !slices.ContainsFunc(group, func(c *candidate) bool { return !c.Searched }) || !group[0].replaceable {
		return false
	}
	group = slices.SortedFunc(slices.Values(group), drainOrder)
	first := group[0]
	move := schedule.Move{MaxPrice: maxPriceFor(group)}
	return slices.ContainsFunc(first.Replacing, func(pool *schedule.Pool) bool {
		if move.Pool, move.Prices = pool, first.prices; pool != first.Pool {
			move.Prices = p.pricesOf(pool, first.Pool)
		}
		return p.try(group, move)
	})
}

// pricesOf is what one pool would charge for the pods of another.
func (p *planner) pricesOf(pool, from *schedule.Pool) schedule.UnitPrices {
	key := [2]*schedule.Pool{pool, from}
	if _, known := p.prices[key]; !known {
		var requests view.Resources
		for _, c := range p.candidates {
			if c.Pool == from {
				requests = requests.Plus(c.requests)
			}
		}
		p.prices[key] = pool.UnitPrices(requests, view.Resources{})
	}
	return p.prices[key]
}
