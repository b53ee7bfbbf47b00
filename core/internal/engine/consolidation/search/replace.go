package search

import (
	"cmp"
	"slices"

	"github.com/tenure-project/tenure/core/internal/schedule"
)

const (
	// minSaving is the share of their price that replacing some nodes must save.
	minSaving = 0.1
	// tightNodes is how many nodes a pool needs before tightSaving applies.
	tightNodes = 20
	// maxGroup bounds the nodes of one replacement, whose launches are all paid for from when its first node starts.
	maxGroup = 16
)

// tightSaving replaces minSaving in a pool whose cost is only excess (a share) above its lower bound. In a well packed pool
// some node is always emptier than the rest by chance, and replacing it would move pods that have just moved.
func tightSaving(excess float64) float64 {
	switch {
	case excess <= 0.05:
		return 0.6
	case excess <= 0.07:
		return 0.3
	default:
		return minSaving
	}
}

// replace chooses the nodes that cheaper launches can replace: singly if that saves enough, and otherwise in the smallest groups that do.
func (p *planner) replace(candidates []*candidate) {
	p.noteTightPools()
	candidates = slices.DeleteFunc(candidates, func(c *candidate) bool { return !c.replaceable || len(c.pods) == 0 })
	p.extras = slices.SortedStableFunc(slices.Values(candidates), func(a, b *candidate) int {
		return cmp.Or(plannedFirst(a, b), cmp.Compare(a.worth, b.worth))
	})
	for _, c := range candidates {
		p.tryReplacing([]*candidate{c})
	}
	// The sort puts similar nodes side by side, since their pods are more likely to be able to share a node.
	slices.SortStableFunc(candidates, func(a, b *candidate) int {
		return cmp.Or(cmp.Compare(a.Pool.Name, b.Pool.Name), plannedFirst(a, b), cmp.Compare(a.Node.Node.Zone(), b.Node.Node.Zone()),
			cmp.Compare(a.worth*b.price, b.worth*a.price))
	})
	for size := 2; size <= maxGroup; size++ {
		candidates = slices.DeleteFunc(candidates, func(c *candidate) bool { return c.chosen || c.pinned })
		for first := 0; first+size <= len(candidates); {
			if group := candidates[first : first+size]; p.promising(group) && p.tryReplacing(group) {
				// Every chosen node is dropped, extras too, so that the nodes on either side become neighbours, as they will be in the next plan.
				candidates = candidates[:first+len(slices.DeleteFunc(candidates[first:], func(c *candidate) bool { return c.chosen }))]
			} else {
				// The larger the groups, the fewer are tried, so that each size costs about the same.
				first += (size + 1) / 2
			}
		}
	}
}

// promising reports whether the nodes are of one pool, and a perfect packing of their pods would save enough.
func (p *planner) promising(group []*candidate) bool {
	return group[0].Pool == group[len(group)-1].Pool && worthOf(group) <= p.maxPriceFor(group)
}

func (p *planner) maxPriceFor(group []*candidate) float64 {
	saving := minSaving
	if p.damped(group[0]) {
		saving = max(saving, p.tight[group[0].Pool])
	}
	return (1-saving)*priceOf(group) + negligible
}

// noteTightPools works out tightSaving for each large pool, as the removals so far would leave it.
func (p *planner) noteTightPools() {
	type sums struct {
		nodes        int
		price, worth float64
	}
	pools := map[*schedule.Pool]sums{}
	for _, c := range p.candidates {
		sum := pools[c.Pool]
		if sum.worth += c.worth; !c.chosen || c.replaced {
			sum.nodes, sum.price = sum.nodes+1, sum.price+c.price
		}
		pools[c.Pool] = sum
	}
	p.tight = map[*schedule.Pool]float64{}
	for pool, sum := range pools {
		if sum.nodes >= tightNodes && sum.worth > 0 {
			p.tight[pool] = tightSaving(sum.price/sum.worth - 1)
		}
	}
}

// maxExtraFailures is how many nodes in a row may fail to join a replacement before no more are tried.
const maxExtraFailures = 3

// tryReplacing chooses the group if that saves enough, and with it any of the extras whose pods fit on launches that cost no more.
func (p *planner) tryReplacing(group []*candidate) bool {
	start, groups := p.model.Checkpoint(), len(p.result.Groups)
	attempt := func(nodes []*candidate, maxPrice float64) bool {
		p.model.Rewind(start)
		p.result.Groups = p.result.Groups[:groups]
		for _, c := range nodes {
			c.chosen = false
		}
		return p.try(nodes, schedule.Move{Pool: nodes[0].Pool, MaxPrice: maxPrice, Prices: nodes[0].prices, Hint: p.hintFor(nodes...)})
	}
	maxPrice := p.maxPriceFor(group)
	if slices.ContainsFunc(group, func(c *candidate) bool { return c.chosen }) || p.exhausted() || !attempt(group, maxPrice) {
		return false
	}
	price, failures := priceOf(group)-p.result.Groups[groups].Saving+negligible, 0
	if len(p.result.Groups[groups].Launches) == 0 {
		return true
	}
	for len(p.extras) > 0 && p.extras[0].chosen {
		p.extras = p.extras[1:]
	}
	for _, extra := range p.extras {
		tooLarge := worthOf(group)+extra.worth > price
		if failures == maxExtraFailures || len(group) == maxGroup || tooLarge && !extra.Planned {
			break
		}
		if tooLarge || extra.chosen || extra.pinned || extra.Pool != group[0].Pool {
			continue
		}
		if larger := append(slices.Clone(group), extra); attempt(larger, price) {
			group, maxPrice, failures = larger, price, 0
		} else {
			failures++
		}
	}
	return failures == 0 || attempt(group, maxPrice)
}

func worthOf(group []*candidate) float64 {
	sum := 0.0
	for _, c := range group {
		sum += c.worth
	}
	return sum
}
