package schedule

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/internal/view"
)

// Move is a voluntary move of pods, as in consolidation. It is made only if every pod gets a node that suits it as well as its own.
// Each pod goes where the scheduler would put it: on one of the emptiest nodes, and not where it packs best.
type Move struct {
	// Pods are bound, or have been placed by an earlier Move. Those of one node are together, and the nodes in the order of their drains.
	Pods Movers
	// Hint is asked once for each pod, whose answer holds for later Moves until the next Uphold.
	Hint func(*view.Pod) string
	// Gather has each pod choose among the first nodes in the order of FillLast, and not among all. It is for estimates.
	Gather bool
	// Pool, if set, may launch for up to MaxPrice an hour, whichever of a launch's offerings it gets.
	Pool     *Pool
	MaxPrice float64
	// Prices are the pool's. They show early when no launches could be cheap enough.
	Prices UnitPrices
}

// Movers are pods as one model knows them, so that it need not look each up for every Move.
type Movers []*mover

// Uphold notes how well the pods of one node meet their preferences, so that no Move makes
// that worse. Give them in the view's order, before any of them moves. staying is as in a Request, and may be nil.
func (m *Model) Uphold(pods []*view.Pod, staying func(*view.Pod) bool) Movers {
	movers := make(Movers, len(pods))
	for i, pod := range pods {
		mv := m.moverOf(pod)
		if movers[i] = mv; !mv.leftSource {
			mv.upheld, mv.rank, mv.askedHint = mv.class.upheldIn(mv.source), int32(i), false
			mv.staysOn = staying != nil && len(mv.shapeState.tallies) > 0 && staying(pod)
		}
	}
	return movers
}

// Vacate frees the room that a terminating pod still takes.
func (m *Model) Vacate(pod *view.Pod) {
	r := m.byName[pod.Node]
	if r == nil {
		return
	}
	set := func(free view.Resources) {
		r.free = free
		m.capacity.update(r)
	}
	old := r.free
	set(old.Plus(pod.Shape.Requests))
	m.record(func() { set(old) })
}

// Discount has the rules between pods pass over a terminating pod, if it has a rule that could keep its own successor waiting.
// That successor then gets the room that it will have in a moment, and no launch.
func (m *Model) Discount(pod *view.Pod) {
	terms := pod.Shape.Terms()
	if slices.ContainsFunc(terms.Affinity, func(t view.Term) bool { return t.Weight == 0 }) ||
		slices.ContainsFunc(terms.AntiAffinity, func(t view.Term) bool { return t.Weight == 0 && t.TopologyKey != corev1.LabelHostname }) {
		m.unassign(m.moverOf(pod))
	}
}

// Guests lists the pods that have been placed on a node.
func (m *Model) Guests(node string) Movers {
	if r := m.byName[node]; r != nil {
		return slices.Clone(r.placed)
	}
	return nil
}

// Placed yields each of the pods that has been placed, with the name of its room.
func (movers Movers) Placed(yield func(pod view.Key, room string) bool) {
	for _, mv := range movers {
		if mv.room != nil && !yield(mv.Key, mv.room.name) {
			return
		}
	}
}

// headroom is the share of each launch that is left free, and then twice that, when the scheduler would not find the tightest packing.
const headroom = 0.1

// TryMove makes the whole move, or changes nothing. What it launches is no room for later requests.
func (m *Model) TryMove(move Move) (launches []*Launch, made bool) {
	if slices.ContainsFunc(move.Pods, func(mv *mover) bool { return mv.immovable(move.Gather) }) {
		return nil, false
	}
	for _, free := range []float64{0, headroom, 2 * headroom} {
		p := &placing{
			Model: m, start: m.Checkpoint(), hint: move.Hint, prefer: move.Pool, maxPrice: move.MaxPrice, voluntary: true, move: move, headroom: free,
		}
		nextStart := m.nextStart
		m.record(func() { m.nextStart = nextStart })
		p.takePods(slices.Clone(move.Pods))
		fits := len(p.whileStayingOn(p.movers, p.run)) == 0 && p.price() <= p.maxPrice
		if fits && p.survivesScheduler() {
			for _, r := range p.launched {
				m.SetUse(r.name, NoRoom)
			}
			return p.describeLaunches(), true
		}
		if m.Rewind(p.start); !fits {
			break
		}
	}
	return nil, false
}

// whileStayingOn calls place, with those of the pods that stay on counted on their own nodes as well.
func (p *placing) whileStayingOn(movers []*mover, place func() []*mover) (left []*mover) {
	var staying []*mover
	for _, mv := range movers {
		if mv.staysOn {
			p.keepOnSource(mv)
			staying = append(staying, mv)
		}
	}
	left = place()
	for _, mv := range staying {
		p.takeOffSource(mv)
	}
	return left
}

// immovable reports whether the pod makes the move impossible. A pod that an earlier Move placed cannot move again if it takes part in
// affinity or spread: its real eviction comes before those placed since, so the model would judge it in the wrong state.
func (mv *mover) immovable(gather bool) bool {
	return mv.class.unschedulable != nil || mv.room != nil && !gather && len(mv.class.required)+len(mv.class.preferred)+len(mv.shapeState.tallies) > 0
}

// survivesScheduler places the pods again as if the launches were Ready: node by node, as they will be drained, and each
// where the scheduler would put it rather than where it was packed. It reports whether every pod has a place and every launch a pod.
func (p *placing) survivesScheduler() bool {
	if len(p.launched) == 0 {
		return true
	}
	for _, mv := range slices.Backward(p.movers) {
		p.unassign(mv)
		p.keepOnSource(mv)
		p.fixedTopologies = mv.wideTopologies(p.fixedTopologies)
	}
	for left := p.move.Pods; len(left) > 0; {
		drained := slices.DeleteFunc(slices.Clone(p.movers), func(mv *mover) bool { return mv.source != left[0].source })
		for _, mv := range drained {
			p.takeOffSource(mv)
		}
		left = left[len(drained):]
		if len(p.whileStayingOn(drained, func() []*mover { return p.inPasses(drained, p.placeAsScheduler) })) > 0 {
			return false
		}
	}
	return !slices.ContainsFunc(p.launched, func(r *room) bool { return len(r.placed) == 0 })
}

func (p *placing) placeAsScheduler(mv *mover) bool {
	c := p.classOf(mv)
	rooms := slices.Collect(p.feasible(c, mv, readyTier, moveSample))
	rooms = slices.AppendSeq(rooms, p.feasible(c, mv, arrivingTier, moveSample))
	for _, r := range p.launched {
		if p.obstacleTo(c, mv, r) == none {
			rooms = append(rooms, r)
		}
	}
	if len(rooms) > 0 {
		p.put(mv, slices.MaxFunc(rooms, func(a, b *room) int { return cmp.Compare(p.resourceScore(c.need, a), p.resourceScore(c.need, b)) }))
	}
	return mv.room != nil
}

// mustFail reports whether a Move must fail, with these pods left for launches.
func (p *placing) mustFail(waiting []*mover) bool {
	if !p.voluntary || len(waiting) == 0 {
		return false
	}
	var need view.Resources
	for _, mv := range waiting {
		if !p.classOf(mv).dependsOnOthers() {
			need = need.Plus(mv.class.need)
		}
	}
	return p.move.Pool == nil || p.move.Prices.Worth(need) > p.maxPrice && !p.mayLaunchForNothing(p.move.Pool)
}
