package schedule

import (
	"slices"

	"github.com/tenure-project/tenure/core/internal/view"
)

// Move is one that nothing forces, so it is worth making only if every pod gets a place that is as good as the one it has.
// Each pod goes where the scheduler would put it: on one of the emptiest nodes, and not where it packs best.
type Move struct {
	// Pods are bound, or have been placed by an earlier Move.
	Pods []*view.Pod
	Hint func(*view.Pod) string
	// Gather has each pod choose among the first nodes in the order of FillLast, and not among all.
	Gather bool
	// Snug has each pod go where it packs best instead.
	Snug bool
	// SpareFull keeps the pods off the nodes that are Full already.
	SpareFull bool
	// Pool, if set, may launch for up to MaxPrice an hour, whichever of a launch's offerings it gets.
	Pool     *Pool
	MaxPrice float64
	// Prices are the pool's. They show early when no launches could be cheap enough.
	Prices UnitPrices
}

// Uphold notes which preferences these pods meet where they are, so that no Move breaks one. Call it before any of them moves.
func (m *Model) Uphold(pods []*view.Pod) {
	for _, pod := range pods {
		if mv := m.moverOf(pod); !mv.lifted {
			mv.upheld = mv.class.upheldIn(m.byName[pod.Node])
		}
	}
}

// TryMove makes the whole move, or returns nil and changes nothing. What it launches is no room for later requests.
func (m *Model) TryMove(move Move) *Outcome {
	p := &placing{Model: m, start: m.Checkpoint(), hint: move.Hint, prefer: move.Pool, maxPrice: move.MaxPrice, voluntary: true, move: move}
	defer p.endVisits()
	turn := m.turn
	m.record(func() { m.turn = turn })
	p.admit(move.Pods)
	if slices.ContainsFunc(p.movers, func(mv *mover) bool { return mv.class.hindrance != nil }) || len(p.run()) > 0 || p.price() > p.maxPrice {
		m.Rewind(p.start)
		return nil
	}
	for _, r := range p.launched {
		m.SetUse(r.name, NoRoom)
	}
	return p.outcome(nil)
}

// hopeless reports whether a Move must fail, with these pods left for launches.
func (p *placing) hopeless(waiting []*mover) bool {
	if !p.voluntary || len(waiting) == 0 {
		return false
	}
	var need view.Resources
	for _, mv := range waiting {
		if !p.classOf(mv).waits() {
			need = need.Plus(mv.class.need)
		}
	}
	return p.move.Pool == nil || p.move.Prices.Worth(need) > p.maxPrice
}

// visit keeps a room open to the rest of the move, even once the move has made it full.
func (p *placing) visit(r *room) {
	if !r.visited {
		r.visited, p.visited = true, append(p.visited, r)
	}
}

func (p *placing) endVisits() {
	for _, r := range p.visited {
		r.visited = false
		p.shelves.update(r)
	}
}

// fullShare is how much of its CPU, memory or pods a node has given out when it counts as full.
const fullShare = 0.9

// Full reports whether a node has only a sliver left, once it has the pods that are promised it.
func (m *Model) Full(node string) bool { return m.byName[node] != nil && m.byName[node].full() }

func (r *room) full() bool {
	low := func(free, all int64) bool { return float64(free) < (1-fullShare)*float64(all) }
	return low(r.free.MilliCPU, r.allocatable.MilliCPU) || low(r.free.Memory, r.allocatable.Memory) || low(r.free.Pods, r.allocatable.Pods)
}
