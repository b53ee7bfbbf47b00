package search

import (
	"maps"
	"slices"

	"github.com/tenure-project/tenure/core/internal/schedule"
	"github.com/tenure-project/tenure/core/internal/view"
)

// The work limit, in the model's steps, grows with the cluster, so that only tangled constraints reach it.
const (
	baseWork   = 20_000_000
	workPerPod = 2_000
)

// planner chooses the nodes in one Standing after another. The model holds the moves of those chosen so far.
type planner struct {
	model      *schedule.Model
	candidates []*candidate
	hint       func(*view.Pod) string
	maxWork    int
	// held names the Held nodes.
	held view.Set
	// awaited names the nodes that the last plan meant to fill.
	awaited view.Set
	// prices caches pricesOf.
	prices map[[2]*schedule.Pool]schedule.UnitPrices
	// spareRoom is the room that must stay free, and holders names where it was last found.
	spareRoom []schedule.Spare
	holders   []string
	// chosen are the nodes of the result, in its order, and gain is what its groups are worth.
	chosen []*candidate
	gain   float64
	result Result
}

// Plan chooses which of the nodes go, and leaves the model as it found it. A node that the model
// has promised to a pod stays.
func Plan(m *schedule.Model, nodes []Node, pods Pods) Result {
	candidates, count := appraise(m, nodes, pods.Evictions)
	m.Expect(count)
	return plan(m, candidates, pods, baseWork+workPerPod*count)
}

func plan(m *schedule.Model, candidates []*candidate, pods Pods, work int) Result {
	defer m.Rewind(m.Checkpoint())
	for _, pod := range pods.Ending {
		m.Vacate(pod)
	}
	p := &planner{
		model: m, candidates: candidates, hint: pods.Hint, maxWork: m.Work() + work,
		held: view.Set{}, awaited: view.Set{}, prices: map[[2]*schedule.Pool]schedule.UnitPrices{},
	}
	for _, c := range candidates {
		for i := 0; c.Planned && c.Standing == Free && p.hint != nil && i < len(c.pods); i++ {
			p.awaited.Insert(p.hint(c.pods[i]))
		}
		if c.movers = m.Uphold(c.pods, pods.Staying); c.Standing == Held {
			p.held.Insert(c.name())
		}
	}
	p.keepSpare(pods.Spare)
	p.avoidHeldBriefly()
	for _, standing := range []Standing{Free, PodBlocked, Held} {
		peers := slices.DeleteFunc(slices.Clone(candidates), func(c *candidate) bool { return c.Standing != standing })
		p.removeEmpty(slices.DeleteFunc(slices.Clone(peers), (*candidate).paidFor))
		p.chooseAmong(staying(peers), standing == Free)
		// A reserved node goes only if it is empty, and the pods of no other node can use it.
		p.removeEmpty(slices.DeleteFunc(peers, func(c *candidate) bool { return !c.paidFor() }))
	}
	moved := moversOf(p.chosen)
	p.result.Placed = make(map[view.Key]string, len(moved))
	maps.Insert(p.result.Placed, moved.Placed)
	return p.result
}

// staying lists the nodes that have not been chosen, and whose pods may move and could be worth moving.
func staying(candidates []*candidate) []*candidate {
	return slices.DeleteFunc(slices.Clone(candidates), func(c *candidate) bool {
		return c.chosen || c.paidFor() || len(c.pods) > 0 && (c.EmptyOnly || c.gain() <= 0)
	})
}

func (p *planner) exhausted() bool {
	p.result.CutShort = p.result.CutShort || p.model.Work() > p.maxWork
	return p.result.CutShort
}

// avoidHeldBriefly keeps pods off the nodes that would go if their holds had ended, since they would soon move again.
func (p *planner) avoidHeldBriefly() {
	avoid := func(c *candidate) {
		if c.HeldBriefly && c.use == schedule.Room && !p.awaited.Has(c.name()) {
			c.use = schedule.PendingOnly
			p.model.SetUse(c.name(), c.use)
		}
	}
	var loaded []*candidate
	for _, c := range staying(p.candidates) {
		if len(c.pods) == 0 {
			avoid(c)
		}
		if c.Standing == Free || c.HeldBriefly && len(c.pods) > 0 {
			loaded = append(loaded, c)
		}
	}
	if slices.ContainsFunc(loaded, func(c *candidate) bool { return c.HeldBriefly }) {
		for _, c := range p.packAway(loaded) {
			avoid(c)
		}
	}
}

// removeEmpty chooses the empty nodes, except those that pods are meant to move to: a replacement is empty when it arrives.
func (p *planner) removeEmpty(peers []*candidate) {
	for _, c := range fullestZonesFirst(peers) {
		if len(c.pods) > 0 || p.awaited.Has(c.name()) || len(p.model.Promised(c.name())) > 0 {
			continue
		}
		one, before := []*candidate{c}, p.model.Checkpoint()
		if p.model.SetUse(c.name(), schedule.NoRoom); p.keepsFloors(one, nil) {
			p.choose(one, nil)
		} else {
			p.model.Rewind(before)
		}
	}
}

// mayMove reports whether the pods that the plan has placed on a node may be placed again. A Held node is chosen only
// for the report, so it must not displace a pod that will really move: that pod would be promised the wrong room.
func (p *planner) mayMove(c *candidate) bool {
	return c.Standing != Held || !slices.ContainsFunc(p.model.Promised(c.name()), func(pod *view.Pod) bool { return !p.held.Has(pod.Node) })
}

// try chooses the nodes if their pods can move as the scheduler would move them, with the launches that the move allows.
func (p *planner) try(group []*candidate, move schedule.Move) bool {
	if slices.ContainsFunc(group, func(c *candidate) bool { return !p.mayMove(c) }) {
		return false
	}
	m := p.model
	before := m.Checkpoint()
	var promised schedule.Movers
	for _, c := range group {
		promised = append(promised, m.Guests(c.name())...)
		m.SetUse(c.name(), schedule.NoRoom)
	}
	// Pods that the plan placed on these nodes move before this group does, so they cannot use its launches.
	placedAgain := len(promised) == 0
	if !placedAgain {
		_, placedAgain = m.TryMove(schedule.Move{Pods: promised})
	}
	if move.Pods = moversOf(group); placedAgain {
		if launches, forFloor, made := p.move(group, move); made && groupOf(group, launches).PaysWithin(group[0].Lull) {
			p.choose(group, launches)
			p.result.Groups[len(p.result.Groups)-1].ForFloor = forFloor
			return true
		}
	}
	m.Rewind(before)
	return false
}

func (p *planner) choose(candidates []*candidate, launches []*schedule.Launch) {
	if len(launches) == 0 && len(candidates) > 1 {
		for _, c := range candidates {
			p.choose([]*candidate{c}, nil)
		}
		return
	}
	for _, c := range candidates {
		c.chosen = true
	}
	tally(candidates, launches, 1)
	g := groupOf(candidates, launches)
	p.chosen, p.result.Groups = append(p.chosen, candidates...), append(p.result.Groups, g)
	p.gain += g.gainOver(candidates[0].Lull)
}

// mark is a state of the plan, and of the model.
type mark struct {
	checkpoint     schedule.Checkpoint
	chosen, groups int
	gain           float64
}

func (p *planner) mark() mark {
	return mark{p.model.Checkpoint(), len(p.chosen), len(p.result.Groups), p.gain}
}

func (p *planner) rewind(to mark) {
	p.model.Rewind(to.checkpoint)
	for _, c := range p.chosen[to.chosen:] {
		c.chosen = false
	}
	left := p.chosen[to.chosen:]
	for _, g := range p.result.Groups[to.groups:] {
		tally(left[:len(g.Nodes)], g.Launches, -1)
		left = left[len(g.Nodes):]
	}
	p.chosen, p.result.Groups, p.gain = p.chosen[:to.chosen], p.result.Groups[:to.groups], to.gain
}

func (p *planner) gainSince(from mark) float64 { return p.gain - from.gain }
