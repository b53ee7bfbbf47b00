package engine

import (
	"slices"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/view"
)

// size is an amount of CPU and memory.
type size struct{ milliCPU, memory int64 }

func sizeOf(r view.Resources) size { return size{r.MilliCPU, r.Memory} }

func sizeOfNeed(n v1alpha1.Need) size { return size{n.MilliCPU, n.Memory} }

func (a size) plus(b size) size  { return size{a.milliCPU + b.milliCPU, a.memory + b.memory} }
func (a size) minus(b size) size { return size{a.milliCPU - b.milliCPU, a.memory - b.memory} }
func (a size) max(b size) size   { return size{max(a.milliCPU, b.milliCPU), max(a.memory, b.memory)} }
func (a size) min(b size) size   { return size{min(a.milliCPU, b.milliCPU), min(a.memory, b.memory)} }

func (a size) covers(b size) bool { return a.milliCPU >= b.milliCPU && a.memory >= b.memory }

// needHistory is what a pool has needed within its stabilization window.
type needHistory struct {
	// entries are the pool's status. Each holds until the next.
	entries []v1alpha1.Need
	// has is the pool's size at the last plan, and needs what it would be after the whole of it.
	has, needs size
	// peak is the highest need since the last entry, which are a minute apart at least.
	peak     size
	measured bool
}

// measureNeeds works out each pool's need from a fresh plan.
func (s *step) measureNeeds() {
	has := map[*pool]size{}
	for _, p := range s.pools {
		for _, m := range p.members {
			if !m.removedByOther() && (!m.underway() || m.status.Action == v1alpha1.Reboot) {
				has[p] = has[p].plus(sizeOf(m.allocatable()))
			}
		}
	}
	for _, m := range s.members {
		if m.node == nil && m.status.Phase == v1alpha1.Launching {
			has[m.pool] = has[m.pool].plus(sizeOf(m.allocatable()))
		}
	}
	for _, p := range s.pools {
		p.need.has, p.need.needs, p.need.measured = has[p], has[p], p.consolidates()
	}
	// A replacement may add what a removal took, so the need is the least along the way.
	for _, g := range s.consolidation.groups {
		g.takes = s.takenBy(g)
		for p, taken := range g.takes {
			has[p] = has[p].minus(taken)
			p.need.needs = p.need.needs.min(has[p])
		}
	}
	for _, p := range s.pools {
		p.need.peak = p.need.peak.max(p.need.needs)
	}
}

func (s *step) takenBy(g *group) map[*pool]size {
	takes := map[*pool]size{}
	for _, node := range g.nodes {
		p := s.nodes[node.Name].pool
		takes[p] = takes[p].plus(sizeOf(node.Allocatable))
	}
	for _, l := range g.launches {
		takes[l.pool] = takes[l.pool].minus(sizeOf(view.ResourcesOf(l.offerings[0].Allocatable)))
	}
	return takes
}

// stabilize keeps the groups whose going would take a pool below its highest need within the window.
func (s *step) stabilize() {
	left := map[*pool]size{}
	for _, p := range s.pools {
		p.need.record(s.Engine, p.window)
		left[p] = p.need.has
	}
	// Held groups go first. They lowered the need but stay, and no other node may go early on their account.
	groups := slices.Clone(s.consolidation.groups)
	slices.SortStableFunc(groups, func(a, b *group) int { return compareTrueFirst(a.held, b.held) })
	for _, g := range groups {
		g.kept = nil
		for p, taken := range g.takes {
			kept := p.need.keeps(s.Engine, p, left[p].minus(taken))
			if kept != nil && (g.kept == nil || kept.Name < g.kept.Name) {
				g.kept = kept
			}
		}
		for p, taken := range g.takes {
			if g.kept == nil {
				left[p] = left[p].minus(taken)
			}
		}
	}
}

func (h *needHistory) record(e *Engine, window time.Duration) {
	if window == 0 {
		h.entries, h.peak = nil, h.needs
		return
	}
	if !h.measured {
		return
	}
	add := func(need size) {
		h.entries = append(slices.Clip(h.entries), v1alpha1.Need{At: *stamp(e.now), MilliCPU: need.milliCPU, Memory: need.memory})
		h.peak = h.needs
	}
	if len(h.entries) == 0 {
		// With no history, everything was needed just now.
		if add(h.has); h.needs != h.has {
			add(h.needs)
		}
		return
	}
	last := h.entries[len(h.entries)-1]
	next := h.peak
	if sizeOfNeed(last).covers(next) {
		next = h.needs
	}
	if next == sizeOfNeed(last) || !e.reached(last.At.Add(needEvery)) {
		return
	}
	add(next)
	for len(h.entries) > 1 && e.now.Sub(h.entries[1].At.Time) >= window {
		h.entries = h.entries[1:]
	}
	if next != h.needs {
		e.wake(e.now.Add(needEvery))
	}
}

// keeps returns a blocker if the pool has needed more than that size within its window.
func (h *needHistory) keeps(e *Engine, p *pool, after size) *Blocker {
	if p.window == 0 {
		return nil
	}
	blocker := &Blocker{Kind: Stabilization, Name: p.name, Why: "the pool has needed it within its stabilization window", keeps: true}
	enough := func(need size) bool { return after.covers(need.min(h.has)) }
	if !enough(h.peak) {
		return blocker
	}
	for i := len(h.entries) - 1; i >= 0; i-- {
		if i < len(h.entries)-1 {
			if blocker.Until = h.entries[i+1].At.UTC().Add(p.window); !e.now.Before(blocker.Until) {
				break
			}
		}
		if !enough(sizeOfNeed(h.entries[i])) {
			return blocker
		}
	}
	return nil
}
