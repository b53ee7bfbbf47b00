package schedule

import (
	"slices"

	"github.com/tenure-project/tenure/core/internal/view"
)

// Move is one that nothing forces, so it is worth making only if every pod gets a place that is as good as the one it has.
type Move struct {
	// Pods are bound, or have been placed by an earlier Move.
	Pods []*view.Pod
	Hint func(*view.Pod) string
	// Scatter puts each pod where the scheduler would, on one of the emptiest nodes, and not where it packs best.
	Scatter bool
	// Pool, if set, may launch for up to MaxPrice an hour, whichever of a launch's offerings it gets.
	Pool     *Pool
	MaxPrice float64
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
	p := &placing{Model: m, start: m.Checkpoint(), hint: move.Hint, prefer: move.Pool, maxPrice: move.MaxPrice, voluntary: true, scatter: move.Scatter}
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
