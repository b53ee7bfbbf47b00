package search

import (
	"cmp"
	"slices"

	"github.com/tenure-project/tenure/core/internal/schedule"
)

const (
	// maxRounds bounds how often more nodes are added to a set of removals.
	maxRounds = 4
	// addedPerRound is the share of the remaining nodes' price that each round adds.
	addedPerRound = 0.01
)

// remove chooses the nodes whose pods fit on those that stay.
//
// The first set comes from emptying one node after another. Its drains are then rehearsed as the
// scheduler will see them, and a node whose pods do not fit that way stays. The order of a rehearsal
// often leaves room for more, so larger sets are tried now, or else a later plan would move pods again.
func (p *planner) remove(candidates []*candidate) {
	start, before := p.model.Checkpoint(), len(p.result.Groups)
	rehearse := func(a attempt) attempt {
		p.model.Rewind(start)
		p.result.Groups = p.result.Groups[:before]
		for _, c := range candidates {
			c.chosen = false
		}
		a.chosen = p.rehearse(a.set, a.hinted)
		return a
	}
	// A node that was to be replaced would take the room that was found for those that were to be removed.
	planned := slices.DeleteFunc(plannedOf(candidates), func(c *candidate) bool { return c.awaitsLaunch })
	fresh := slices.DeleteFunc(slices.Clone(candidates), func(c *candidate) bool { return c.Planned })
	set := planned
	if len(fresh) > 0 {
		set = slices.Concat(planned, without(p.bestSet(slices.Concat(planned, fresh)), planned))
	}
	best, current := rehearse(attempt{set: set, hinted: true}), true
	improve := func(a attempt) bool {
		a = rehearse(a)
		if current = a.beats(best); current {
			best = a
		}
		return current
	}
	// If a node of the last plan no longer fits, retry without the new nodes, and then without the last plan's hints, which the scheduler never followed.
	for _, a := range []attempt{{set: planned, hinted: true}, {set: planned}} {
		if len(plannedOf(best.chosen)) < len(planned) && (!a.hinted || len(set) > len(planned)) {
			improve(a)
		}
	}
	untried := without(fresh, set)
	for round := 0; round < maxRounds && len(untried) > 0 && !p.exhausted() && slices.ContainsFunc(best.chosen, isNew); round++ {
		more, wanted := 1, addedPerRound*priceOf(untried)
		for sum := untried[0].price; sum < wanted; more++ {
			sum += untried[more].price
		}
		if !improve(attempt{set: slices.Concat(best.chosen, untried[:more]), hinted: best.hinted}) && round > 0 {
			break
		}
		untried = untried[more:]
	}
	if !current {
		rehearse(best)
	}
	for _, c := range staying(candidates) {
		if !p.exhausted() {
			p.try([]*candidate{c}, schedule.Move{})
		}
	}
}

// attempt is a set of nodes to remove, and those of them that came through its rehearsal.
type attempt struct {
	set, chosen []*candidate
	// hinted attempts put pods where the last plan did. Other attempts pack them afresh.
	hinted bool
}

func (a attempt) beats(other attempt) bool {
	kept := priceOf(plannedOf(a.chosen)) - priceOf(plannedOf(other.chosen))
	return kept > negligible || kept > -negligible && priceOf(a.chosen) > priceOf(other.chosen)+negligible
}

func plannedOf(candidates []*candidate) []*candidate {
	return slices.DeleteFunc(slices.Clone(candidates), isNew)
}

func isNew(c *candidate) bool { return !c.Planned }

const (
	// minSpare is the share of a pool's remaining price that must be spare before a plan under way takes on more nodes.
	minSpare = 0.08
	// minSpareIfReceived replaces minSpare for nodes that have received the plan's pods. Chance in where pods landed cannot free this much.
	minSpareIfReceived = 0.5
)

// unfrozen drops the candidates that are not in the last plan while that plan is under way, unless demand has really changed.
// Moved pods have landed on those nodes, and where they happened to land is no reason to move them again.
func (p *planner) unfrozen(candidates []*candidate) []*candidate {
	frozen := func(c *candidate) bool { return !c.Planned && (c.Received || c.Standing == Free && p.underWay[c.Pool]) }
	if !slices.ContainsFunc(candidates, frozen) {
		return candidates
	}
	newPrices := func(candidates []*candidate) map[*schedule.Pool]float64 {
		prices := map[*schedule.Pool]float64{}
		for _, c := range candidates {
			if !c.Planned {
				prices[c.Pool] += c.price
			}
		}
		return prices
	}
	spare, rest := newPrices(p.packAway(candidates)), newPrices(candidates)
	return slices.DeleteFunc(candidates, func(c *candidate) bool {
		if c.Received {
			return frozen(c) && spare[c.Pool] <= minSpareIfReceived*rest[c.Pool]+negligible
		}
		return frozen(c) && spare[c.Pool] < minSpare*rest[c.Pool]
	})
}

// fewNodes is how many nodes are few enough for several orders to be worth trying.
const fewNodes = 64

func (p *planner) bestSet(candidates []*candidate) []*candidate {
	orders := [][]*candidate{candidates}
	if len(candidates) <= fewNodes && len(candidates) > 1 {
		for _, by := range []func(a, b *candidate) int{dearestFirst, cheapestFirst} {
			orders = append(orders, slices.SortedStableFunc(slices.Values(candidates), func(a, b *candidate) int {
				return cmp.Or(plannedFirst(a, b), by(a, b))
			}))
		}
	}
	var best []*candidate
	for i, order := range orders {
		set := p.packAway(order)
		gain := priceOf(set) - priceOf(best)
		if i == 0 || gain > negligible || gain > -negligible && len(moversOf(set)) < len(moversOf(best)) {
			best = set
		}
	}
	return best
}

// packAway empties the nodes in that order, filling the last of them first, and returns those whose pods all fit.
func (p *planner) packAway(order []*candidate) []*candidate {
	if len(order) == 0 {
		return nil
	}
	m := p.model
	defer m.Rewind(m.Checkpoint())
	m.FillLast(namesOf(order))
	var set []*candidate
	for _, c := range order {
		if p.exhausted() {
			break
		}
		if !p.mayMove(c) {
			continue
		}
		before := m.Checkpoint()
		m.SetUse(c.name(), schedule.NoRoom)
		if _, made := m.TryMove(schedule.Move{Pods: slices.Concat(c.movers, m.Guests(c.name())), Hint: p.hintFor(c), Gather: true}); made {
			set = append(set, c)
		} else {
			m.Rewind(before)
		}
	}
	return set
}

// rehearse chooses those of the set whose pods fit, and returns them.
func (p *planner) rehearse(set []*candidate, hinted bool) []*candidate {
	// The nodes with the largest pods drain first, while large pods can still find room.
	set = slices.SortedStableFunc(slices.Values(set), func(a, b *candidate) int {
		return cmp.Or(plannedFirst(a, b), cmp.Compare(b.coarseness, a.coarseness), cmp.Compare(a.Cost, b.Cost), cmp.Compare(a.name(), b.name()))
	})
	for _, c := range set {
		p.model.SetUse(c.name(), schedule.NoRoom)
	}
	return slices.DeleteFunc(set, func(c *candidate) bool {
		move := schedule.Move{Snug: !hinted}
		if hinted {
			move.Hint = p.hintFor(c)
		}
		if !p.try([]*candidate{c}, move) {
			p.model.SetUse(c.name(), c.use)
		}
		return !c.chosen
	})
}

func without(all, some []*candidate) []*candidate {
	left := make(map[*candidate]bool, len(some))
	for _, c := range some {
		left[c] = true
	}
	return slices.DeleteFunc(slices.Clone(all), func(c *candidate) bool { return left[c] })
}
