package search

import (
	"cmp"
	"slices"

	"github.com/tenure-project/tenure/core/internal/schedule"
)

// Each way of improving a set may take baseEffort of the model's steps, and effortFactor times the work of the first set.
// Together they stop at mostEffort, a few seconds, since repairs and deadlines wait while a plan is made.
const (
	baseEffort   = 100_000
	effortFactor = 4
	mostEffort   = 8_000_000
)

// chooseAmong chooses from nodes of one Standing: first those of the last plan, so that it stands, and then the best set of the others.
func (p *planner) chooseAmong(candidates []*candidate, thorough bool) {
	p.rehearse(p.mark(), attempt{set: slices.DeleteFunc(slices.Clone(candidates), func(c *candidate) bool { return !c.Planned }), launch: true})
	if candidates = staying(candidates); len(candidates) == 0 {
		return
	}
	start, began := p.mark(), p.model.Work()
	best := p.rehearse(start, attempt{set: p.firstSet(candidates), launch: true})
	each, end := baseEffort+effortFactor*(p.model.Work()-began), p.model.Work()+mostEffort
	effort := func() int { return min(each, end-p.model.Work()) }
	if len(best.chosen) == 0 {
		best = p.improve(start, best, growth{among: candidates, pick: p.wasteful, launch: true})
	}
	// A node that takes a moved pod cannot go until the load changes, so the set must be as good as it can be the first time.
	if thorough && p.anyPays(start) {
		best = p.improve(start, best, growth{among: candidates, pick: p.wasteful, effort: effort()})
		best = p.improve(start, best, growth{among: candidates, pick: p.spare, effort: effort()})
		p.improve(start, best, growth{among: candidates, pick: p.wasteful, effort: effort(), launch: true})
	}
	for _, c := range staying(candidates) {
		if one := []*candidate{c}; !p.exhausted() && !p.try(one, schedule.Move{}) {
			p.tryReplacing(one)
		}
	}
}

// anyPays reports whether one of the groups chosen since the mark would pay, given all that they free. If none does, they are only reported.
func (p *planner) anyPays(from mark) bool {
	groups, spare := p.result.Groups[from.groups:], 0.0
	for _, g := range groups {
		spare += g.Freed
	}
	at := from.chosen
	for _, g := range groups {
		if c := p.chosen[at]; c.LullFor == nil || g.PaysWithin(c.LullFor(spare-g.Freed/2)) {
			return true
		}
		at += len(g.Nodes)
	}
	return false
}

// growth is a way to look for a better set.
type growth struct {
	among []*candidate
	// pick returns those of the nodes that stay that are worth adding, the most promising first.
	pick   func([]*candidate) []*candidate
	launch bool
	effort int
}

// improve adds nodes to the set while that gains: all that are picked, or half as many, and so on, whichever gains most.
// A node that then no longer fits drops out, so it swaps nodes too. It leaves the model with the set that it returns.
func (p *planner) improve(start mark, best attempt, by growth) attempt {
	limit, untried := p.model.Work()+by.effort, slices.Clone(by.among)
	within := func() bool { return p.model.Work() <= limit && !p.exhausted() }
	for within() {
		more, base, current := by.pick(staying(untried)), best, true
		if len(more) == 0 {
			break
		}
		for count := len(more); count > 0 && (count == len(more) || within()); count /= 2 {
			next := p.rehearse(start, attempt{set: slices.Concat(base.chosen, more[:count]), launch: by.launch})
			if current = next.gain > best.gain+negligible; current {
				best = next
			}
		}
		if best.gain <= base.gain {
			untried = slices.DeleteFunc(untried, func(c *candidate) bool { return c == more[0] })
		}
		if !current {
			p.rehearse(start, best)
		}
	}
	return best
}

// loadOf is the worth of a node's pods, and of those that the plan sends it.
func (p *planner) loadOf(c *candidate) float64 {
	worth := c.worth
	for _, pod := range p.model.Promised(c.name()) {
		worth += c.worthOf(p.model.Cluster().SuccessorShape(pod).Fresh)
	}
	return worth
}

// spare returns the first of the nodes, for as much capacity as they all have to spare.
func (p *planner) spare(candidates []*candidate) (first []*candidate) {
	spare := 0.0
	for _, c := range candidates {
		spare += c.capacity - p.loadOf(c)
	}
	for _, c := range candidates {
		if c.capacity <= spare {
			first, spare = append(first, c), spare-c.capacity
		}
	}
	return first
}

// wasteful returns the nodes that would pay for their own replacement if their pods packed perfectly, the worst first.
func (p *planner) wasteful(candidates []*candidate) []*candidate {
	for _, c := range candidates {
		c.waste = maxPriceFor([]*candidate{c}) - p.loadOf(c)
	}
	candidates = slices.DeleteFunc(candidates, func(c *candidate) bool { return !c.replaceable || c.waste <= 0 })
	slices.SortStableFunc(candidates, func(a, b *candidate) int { return cmp.Compare(b.waste*a.price, a.waste*b.price) })
	return candidates
}

// firstSet packs the nodes away in their own order, and again with the greatest gains first, which small nodes may have crowded out.
func (p *planner) firstSet(candidates []*candidate) []*candidate {
	set := p.packAway(candidates)
	if len(set) == 0 {
		return nil
	}
	other := p.packAway(slices.SortedStableFunc(slices.Values(candidates), func(a, b *candidate) int { return cmp.Compare(b.gain(), a.gain()) }))
	if gainOf(other) > gainOf(set)+negligible {
		return other
	}
	return set
}

// packAway empties the nodes in that order, filling the last of them first, and returns those whose pods all fit.
func (p *planner) packAway(order []*candidate) []*candidate {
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
		if _, made := m.TryMove(schedule.Move{Pods: slices.Concat(c.movers, m.Guests(c.name())), Gather: true}); made && p.keepsSpare([]*candidate{c}, nil) {
			set = append(set, c)
		} else {
			m.Rewind(before)
		}
	}
	return set
}

// attempt is a set of nodes to go, and those of them that came through its rehearsal.
type attempt struct {
	set []*candidate
	// launch lets the nodes whose pods do not fit on the others be replaced, if that pays.
	launch bool

	chosen []*candidate
	gain   float64
}

// rehearse drains the set as the scheduler will see it, in place of all that was chosen since from.
func (p *planner) rehearse(from mark, a attempt) attempt {
	p.rewind(from)
	a.set = slices.SortedFunc(slices.Values(a.set), drainOrder)
	for _, c := range a.set {
		p.model.SetUse(c.name(), schedule.NoRoom)
	}
	var left []*candidate
	for _, c := range a.set {
		switch {
		case p.tryRemoving(c):
		case a.launch && c.replaceable:
			left = append(left, c)
		default:
			p.reopen([]*candidate{c})
		}
	}
	p.replace(left)
	a.chosen, a.gain = slices.Clone(p.chosen[from.chosen:]), p.gainSince(from)
	return a
}

// tryRemoving chooses the node if its pods fit on those that stay.
func (p *planner) tryRemoving(c *candidate) bool {
	var move schedule.Move
	if c.Planned {
		move.Hint = p.hint
	}
	return p.try([]*candidate{c}, move)
}

// reopen makes the nodes that were not chosen room again.
func (p *planner) reopen(candidates []*candidate) {
	for _, c := range candidates {
		if !c.chosen {
			p.model.SetUse(c.name(), c.use)
		}
	}
}

// drainOrder follows the policies' cost, then the last plan. Otherwise the nodes with the largest pods are first, while large pods can still find room.
func drainOrder(a, b *candidate) int {
	return cmp.Or(cmp.Compare(a.Cost, b.Cost), plannedFirst(a, b), a.Place-b.Place, cmp.Compare(b.coarseness, a.coarseness), cmp.Compare(a.name(), b.name()))
}
