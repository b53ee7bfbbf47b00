package consolidate

import (
	"cmp"
	"slices"

	"github.com/tenure-project/tenure/core/internal/schedule"
)

const (
	// minSaving is the share of their price that replacing some nodes must save.
	minSaving = 0.1
	// maxGroup bounds the nodes of one replacement, whose launches are all paid for from when its first node starts.
	maxGroup = 16
)

// replace chooses the nodes that cheaper launches can stand in for: alone if that saves enough, and else in the smallest groups that do.
func (p *planner) replace(candidates []*candidate) {
	candidates = slices.DeleteFunc(candidates, func(c *candidate) bool { return !c.replaceable || len(c.pods) == 0 })
	for _, c := range candidates {
		p.tryReplacing([]*candidate{c})
	}
	// Neighbours are alike, and their pods are more likely to be able to share a node.
	slices.SortStableFunc(candidates, func(a, b *candidate) int {
		return cmp.Or(cmp.Compare(a.Pool.Name, b.Pool.Name), plannedFirst(a, b), cmp.Compare(a.Node.Node.Zone(), b.Node.Node.Zone()),
			cmp.Compare(a.worth*b.price, b.worth*a.price))
	})
	for size := 2; size <= maxGroup; size++ {
		candidates = slices.DeleteFunc(candidates, func(c *candidate) bool { return c.chosen || c.anchored })
		for first := 0; first+size <= len(candidates); {
			if group := candidates[first : first+size]; promising(group) && p.tryReplacing(group) {
				first += size
			} else {
				// The larger the groups, the fewer are tried, so that each size costs about the same.
				first += (size + 1) / 2
			}
		}
	}
}

// promising reports whether the nodes are of one pool, and a perfect packing of their pods would save enough.
func promising(group []*candidate) bool {
	worth := 0.0
	for _, c := range group {
		worth += c.worth
	}
	return group[0].Pool == group[len(group)-1].Pool && worth <= maxPriceFor(group)
}

func maxPriceFor(group []*candidate) float64 { return (1-minSaving)*priceOf(group) + negligible }

func (p *planner) tryReplacing(group []*candidate) bool {
	return !p.exhausted() && p.try(group, schedule.Move{Pool: group[0].Pool, MaxPrice: maxPriceFor(group), Prices: group[0].prices, Hint: p.hintFor(group...)})
}
