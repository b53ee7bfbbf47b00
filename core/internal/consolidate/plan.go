package consolidate

import (
	"cmp"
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
	model   *schedule.Model
	hint    func(*view.Pod) string
	maxWork int
	result  Result
	// moving holds the pods that the plan has placed, and whether they will really move.
	moving map[view.Key]bool
}

// Plan chooses which of the nodes go, and leaves the model as it found it. They must be
// Room in it; one that it has promised to a pod stays. hint is the last plan's Placed.
func Plan(m *schedule.Model, nodes []Node, hint func(*view.Pod) string) Result {
	candidates, pods := appraise(m, nodes)
	return plan(m, candidates, hint, baseWork+workPerPod*pods)
}

func plan(m *schedule.Model, candidates []*candidate, hint func(*view.Pod) string, work int) Result {
	defer m.Rewind(m.Checkpoint())
	p := &planner{model: m, hint: hint, maxWork: m.Work() + work, result: Result{Placed: map[view.Key]string{}}, moving: map[view.Key]bool{}}
	for _, c := range candidates {
		m.Uphold(c.pods)
	}
	for _, standing := range []Standing{Free, PodBlocked, Held} {
		peers := slices.DeleteFunc(slices.Clone(candidates), func(c *candidate) bool { return c.Standing != standing })
		p.removeEmpty(peers, candidates)
		p.remove(staying(peers))
		p.replace(staying(peers))
	}
	return p.result
}

// staying lists the nodes that have pods to move, may move them, and have not been chosen.
func staying(candidates []*candidate) []*candidate {
	return slices.DeleteFunc(slices.Clone(candidates), func(c *candidate) bool { return c.chosen || c.EmptyOnly && len(c.pods) > 0 })
}

func (p *planner) exhausted() bool {
	p.result.CutShort = p.result.CutShort || p.model.Work() > p.maxWork
	return p.result.CutShort
}

// removeEmpty chooses the empty nodes, but for those that the last plan meant to fill: a replacement is empty when it arrives.
func (p *planner) removeEmpty(peers, all []*candidate) {
	awaited := view.Set{}
	for _, c := range all {
		if c.Planned && c.Standing == Free && p.hint != nil {
			for _, pod := range c.pods {
				awaited.Add(p.hint(pod))
			}
		}
	}
	for _, c := range peers {
		if len(c.pods) == 0 && !awaited.Has(c.name()) && len(p.model.Promised(c.name())) == 0 {
			p.model.SetUse(c.name(), schedule.NoRoom)
			p.choose([]*candidate{c}, nil)
		}
	}
}

// remove chooses the nodes whose pods fit on those that stay.
//
// The set comes from a tight packing. The scheduler will not pack, so the drains are
// then rehearsed as it would see them, and a node whose pods do not fit that way stays.
func (p *planner) remove(candidates []*candidate) {
	p.rehearse(p.bestSet(candidates))
	for _, c := range staying(candidates) {
		if !p.exhausted() {
			p.try([]*candidate{c}, schedule.Move{})
		}
	}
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
		if i == 0 || gain > negligible || gain > -negligible && len(podsOf(set)) < len(podsOf(best)) {
			best = set
		}
	}
	return best
}

// packAway lists the nodes that could go, taken in that order, if pods went where they pack best.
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
		if m.TryMove(schedule.Move{Pods: slices.Concat(c.pods, m.Promised(c.name())), Hint: p.hintFor(c)}) != nil {
			set = append(set, c)
		} else {
			m.Rewind(before)
		}
	}
	return set
}

// hintFor keeps the last plan's places for its own nodes only.
func (p *planner) hintFor(group ...*candidate) func(*view.Pod) string {
	if slices.ContainsFunc(group, func(c *candidate) bool { return !c.Planned }) {
		return nil
	}
	return p.hint
}

// mayMove reports whether the pods that the plan has placed on a node may be placed again. None that really moves may for a node that will not go.
func (p *planner) mayMove(c *candidate) bool {
	return c.Standing != Held || !slices.ContainsFunc(p.model.Promised(c.name()), func(pod *view.Pod) bool { return p.moving[pod.Key] })
}

func (p *planner) rehearse(set []*candidate) {
	// The nodes with the largest pods drain first, while there is still room for those anywhere.
	slices.SortStableFunc(set, func(a, b *candidate) int { return cmp.Or(plannedFirst(a, b), cmp.Compare(b.coarseness, a.coarseness)) })
	for _, c := range set {
		p.model.SetUse(c.name(), schedule.NoRoom)
	}
	// The packing was within the work limit, and this costs about as much, so it is always finished.
	for _, c := range set {
		if !p.try([]*candidate{c}, schedule.Move{}) {
			p.model.SetUse(c.name(), schedule.Room)
		}
	}
}

// try chooses the nodes if their pods can move as the scheduler would move them, with the launches that the move allows.
func (p *planner) try(group []*candidate, move schedule.Move) bool {
	if slices.ContainsFunc(group, func(c *candidate) bool { return !p.mayMove(c) }) {
		return false
	}
	m := p.model
	before := m.Checkpoint()
	var guests []*view.Pod
	for _, c := range group {
		guests = append(guests, m.Promised(c.name())...)
		m.SetUse(c.name(), schedule.NoRoom)
	}
	// Those pods move earlier, so they cannot wait for this group's launches.
	var own *schedule.Outcome
	earlier := m.TryMove(schedule.Move{Pods: guests, Scatter: true})
	if earlier != nil {
		move.Pods, move.Hint, move.Scatter = podsOf(group), p.hintFor(group...), true
		own = m.TryMove(move)
	}
	if own == nil {
		m.Rewind(before)
		return false
	}
	for pod, placement := range earlier.Placed {
		p.result.Placed[pod] = placement.Room
	}
	for pod, placement := range own.Placed {
		p.result.Placed[pod], p.moving[pod] = placement.Room, group[0].Standing != Held
	}
	p.choose(group, own.Launches)
	return true
}

func (p *planner) choose(candidates []*candidate, launches []*schedule.Launch) {
	saving := priceOf(candidates)
	for _, launch := range launches {
		saving -= launch.Offerings[0].Price
	}
	group := Group{Launches: launches, Saving: saving}
	for _, c := range candidates {
		c.chosen = true
		if len(launches) == 0 {
			p.result.Groups = append(p.result.Groups, Group{Nodes: []*view.Node{c.Node.Node}, Empty: len(c.pods) == 0, Saving: c.price})
		}
		group.Nodes = append(group.Nodes, c.Node.Node)
	}
	if len(launches) > 0 {
		p.result.Groups = append(p.result.Groups, group)
	}
}
