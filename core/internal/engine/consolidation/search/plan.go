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
	// held names the Held nodes. tight is the share that a replacement must save in each large pool.
	held  view.Set
	tight map[*schedule.Pool]float64
	// awaited names the nodes that the last plan meant to fill.
	awaited view.Set
	// underWay holds the pools that have candidates left to drain.
	underWay map[*schedule.Pool]bool
	// extras are the nodes that could join a replacement, the last plan's first so that it stands, and then those with the least to move.
	extras []*candidate
	result Result
}

// Plan chooses which of the nodes go, and leaves the model as it found it. A node that the model
// has promised to a pod stays. hint returns the room that the last plan gave a pod.
func Plan(m *schedule.Model, nodes []Node, hint func(*view.Pod) string) Result {
	candidates, pods := appraise(m, nodes)
	m.Expect(pods)
	return plan(m, candidates, hint, baseWork+workPerPod*pods)
}

func plan(m *schedule.Model, candidates []*candidate, hint func(*view.Pod) string, work int) Result {
	defer m.Rewind(m.Checkpoint())
	p := &planner{
		model: m, candidates: candidates, hint: hint, maxWork: m.Work() + work,
		held: view.Set{}, awaited: view.Set{}, underWay: map[*schedule.Pool]bool{},
	}
	for _, c := range candidates {
		if c.Planned && hint != nil {
			p.noteLastPlan(c)
		}
		if c.Awaiting() {
			p.underWay[c.Pool] = true
		}
		if c.movers = m.Uphold(c.pods); c.Standing == Held {
			p.held.Insert(c.name())
		}
	}
	p.avoidHeldBriefly()
	for _, standing := range []Standing{Free, PodBlocked, Held} {
		peers := slices.DeleteFunc(slices.Clone(candidates), func(c *candidate) bool { return c.Standing != standing })
		p.removeEmpty(peers)
		peers = p.unfrozen(staying(peers))
		p.remove(peers)
		p.replace(staying(peers))
	}
	moved := moversOf(slices.DeleteFunc(slices.Clone(candidates), func(c *candidate) bool { return !c.chosen }))
	p.result.Placed = make(map[view.Key]string, len(moved))
	maps.Insert(p.result.Placed, moved.Placed)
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
		for _, c := range p.bestSet(loaded) {
			avoid(c)
		}
	}
}

func (p *planner) noteLastPlan(c *candidate) {
	for _, pod := range c.pods {
		room := p.hint(pod)
		if c.Standing == Free {
			p.awaited.Insert(room)
		}
		c.awaitsLaunch = c.awaitsLaunch || room != "" && p.model.UseOf(room) == schedule.NoRoom && p.model.Cluster().Node(room) == nil
	}
}

// removeEmpty chooses the empty nodes, except those that pods are meant to move to: a replacement is empty when it arrives.
func (p *planner) removeEmpty(peers []*candidate) {
	for _, c := range peers {
		if len(c.pods) == 0 && !p.awaited.Has(c.name()) && len(p.model.Promised(c.name())) == 0 {
			p.model.SetUse(c.name(), schedule.NoRoom)
			p.choose([]*candidate{c}, nil)
		}
	}
}

// hintFor returns the last plan's hints if every node of the group was in that plan, and otherwise nil.
func (p *planner) hintFor(group ...*candidate) func(*view.Pod) string {
	if slices.ContainsFunc(group, isNew) {
		return nil
	}
	return p.hint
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
	move.SpareFull = p.damped(group[0]) && (move.Pool != nil && !group[0].Planned || p.marginal(group[0]))
	for _, c := range group {
		promised = append(promised, m.Guests(c.name())...)
		m.SetUse(c.name(), schedule.NoRoom)
	}
	// Pods that the plan placed on these nodes move before this group does, so they cannot use its launches.
	_, placedAgain := m.TryMove(schedule.Move{Pods: promised, SpareFull: move.SpareFull})
	if len(group) == 1 {
		group[0].pinned = !placedAgain
	}
	if move.Pods = moversOf(group); placedAgain {
		if launches, made := m.TryMove(move); made {
			p.choose(group, launches)
			return true
		}
	}
	m.Rewind(before)
	return false
}

// damped reports whether the stricter rules against churn apply to the node. While a plan is under way they apply
// only to nodes outside it. Otherwise each plan would drop its own nodes, and the next would choose them again.
func (p *planner) damped(c *candidate) bool { return c.CoolingDown || p.underWay[c.Pool] && !c.Planned }

// marginal reports whether removing the node must not count on the small gaps left on full nodes. The gaps come
// and go as pods land, so each new plan would find another node to squeeze away, and move pods again.
func (p *planner) marginal(c *candidate) bool {
	return !c.Planned && p.model.Full(c.name())
}

func (p *planner) choose(candidates []*candidate, launches []*schedule.Launch) {
	saving := priceOf(candidates)
	for _, launch := range launches {
		saving -= launch.Offerings[0].Price
	}
	group := Group{Launches: launches, Saving: saving}
	for _, c := range candidates {
		c.chosen, c.replaced = true, len(launches) > 0
		if len(launches) == 0 {
			p.result.Groups = append(p.result.Groups, Group{Nodes: []*view.Node{c.Node.Node}, Saving: c.price, Coarseness: c.coarseness})
		}
		group.Nodes = append(group.Nodes, c.Node.Node)
	}
	if len(launches) > 0 {
		p.result.Groups = append(p.result.Groups, group)
	}
}
