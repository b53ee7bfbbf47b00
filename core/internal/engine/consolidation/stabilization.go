package consolidation

import (
	"slices"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/engine/pools"
	"github.com/tenure-project/tenure/core/internal/view"
)

// needEvery is the least time between entries in a pool's history of need.
const needEvery = time.Minute

// size is an amount of CPU and memory.
type size struct{ milliCPU, memory int64 }

func sizeOf(r view.Resources) size { return size{r.MilliCPU, r.Memory} }

func sizeOfNeed(n v1alpha1.Need) size { return size{n.MilliCPU, n.Memory} }

func (a size) plus(b size) size { return size{a.milliCPU + b.milliCPU, a.memory + b.memory} }

func (a size) minus(b size) size { return size{a.milliCPU - b.milliCPU, a.memory - b.memory} }

func (a size) max(b size) size { return size{max(a.milliCPU, b.milliCPU), max(a.memory, b.memory)} }

func (a size) min(b size) size { return size{min(a.milliCPU, b.milliCPU), min(a.memory, b.memory)} }

func (a size) covers(b size) bool { return a.milliCPU >= b.milliCPU && a.memory >= b.memory }

// needHistory is what a pool has needed within its stabilization window.
type needHistory struct {
	// entries are stored in the pool's status. Each applies until the next.
	entries []v1alpha1.Need
	// has is the pool's size at the last plan, and needs the smallest that it would get in carrying that plan out.
	has, needs size
	// peak is the highest need since the last entry. Entries are needEvery apart at least, and would otherwise miss it.
	peak     size
	measured bool
}

// needOf starts from what the pool's status says, so that a restart does not forget the window.
func (c *Planner) needOf(p *pools.Pool) *needHistory {
	if c.needs[p] == nil {
		fleet.ForgetDeleted(c.needs, c.pools)
		c.needs.Of(p).entries = p.Source.Status.Need
	}
	return c.needs[p]
}

// Need is what the pool's status should say that it has needed.
func (c *Planner) Need(p *pools.Pool) []v1alpha1.Need { return c.needOf(p).entries }

// measureNeeds works out each pool's need from a fresh plan.
func (c *Planner) measureNeeds() {
	has := map[*pools.Pool]size{}
	for _, p := range c.pools.All() {
		for _, m := range c.fleet.In(p) {
			if !m.RemovedByOther() && (!m.Retiring() || m.Status.Action == v1alpha1.Reboot) {
				has[p] = has[p].plus(sizeOf(m.Allocatable()))
			}
		}
	}
	for _, m := range c.fleet.Members {
		if m.Node == nil && m.Status.Phase == v1alpha1.Launching {
			has[m.Pool] = has[m.Pool].plus(sizeOf(m.Allocatable()))
		}
	}
	for _, p := range c.pools.All() {
		h := c.needOf(p)
		h.has, h.needs, h.measured = has[p], has[p], p.Consolidates()
	}
	// A replacement may add what a removal took, so the need is the least along the way.
	for _, g := range c.groups {
		g.takes = c.takenBy(g)
		for p, taken := range g.takes {
			has[p] = has[p].minus(taken)
			c.needOf(p).needs = c.needOf(p).needs.min(has[p])
		}
	}
	for _, p := range c.pools.All() {
		c.needOf(p).peak = c.needOf(p).peak.max(c.needOf(p).needs)
	}
}

func (c *Planner) takenBy(g *group) map[*pools.Pool]size {
	takes := map[*pools.Pool]size{}
	for _, node := range g.Nodes {
		p := c.fleet.Node(node.Name).Pool
		takes[p] = takes[p].plus(sizeOf(node.Allocatable))
	}
	for _, l := range g.rooms.Launches {
		takes[l.Pool] = takes[l.Pool].minus(sizeOf(view.ResourcesOf(l.Offerings[0].Allocatable)))
	}
	return takes
}

// Stabilize blocks the groups whose removal would take a pool below its highest need within the window.
func (c *Planner) Stabilize() {
	left := map[*pools.Pool]size{}
	for _, p := range c.pools.All() {
		c.needOf(p).record(c.clock, p.Window)
		left[p] = c.needOf(p).has
	}
	// Held groups are counted first. They lowered the need but do not go, and no other node may go early on their account.
	groups := slices.Clone(c.groups)
	slices.SortStableFunc(groups, func(a, b *group) int { return decision.TrueFirst(a.stays(), b.stays()) })
	for _, g := range groups {
		g.kept = nil
		for p, taken := range g.takes {
			kept := c.needOf(p).keeps(c.clock, p, left[p].minus(taken))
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
	// A node that only waits is no room once consolidation is about to move pods, since one that came to it would keep it for good.
	moving := c.moving() || slices.ContainsFunc(groups, func(g *group) bool {
		return !g.stays() && g.kept == nil && !g.podBlocked && slices.ContainsFunc(g.Nodes, func(node *view.Node) bool { return !c.rules.Empty(node) })
	})
	for _, g := range groups {
		g.rooms.SetStays(g.heldForLong || !moving && (g.stays() || g.kept != nil))
	}
}

func (h *needHistory) record(c *clock.Clock, window time.Duration) {
	if window == 0 {
		h.entries, h.peak = nil, h.needs
		return
	}
	if !h.measured {
		return
	}
	add := func(need size) {
		h.entries = append(slices.Clip(h.entries), v1alpha1.Need{At: *clock.Stamp(c.Now()), MilliCPU: need.milliCPU, Memory: need.memory})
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
	if next == sizeOfNeed(last) || !c.Reached(last.At.Add(needEvery)) {
		return
	}
	add(next)
	for len(h.entries) > 1 && c.Now().Sub(h.entries[1].At.Time) >= window {
		h.entries = h.entries[1:]
	}
	if next != h.needs {
		c.Wake(c.Now().Add(needEvery))
	}
}

// keeps returns a blocker if the pool has needed more than that size within its window.
func (h *needHistory) keeps(c *clock.Clock, p *pools.Pool, after size) *decision.Blocker {
	if p.Window == 0 {
		return nil
	}
	blocker := &decision.Blocker{Kind: decision.Stabilization, Name: p.Name, Why: "the pool has needed it within its stabilization window", Keeps: true}
	enough := func(need size) bool { return after.covers(need.min(h.has)) }
	if !enough(h.peak) {
		return blocker
	}
	for i := len(h.entries) - 1; i >= 0; i-- {
		if i < len(h.entries)-1 {
			if blocker.Until = h.entries[i+1].At.UTC().Add(p.Window); !c.Now().Before(blocker.Until) {
				break
			}
		}
		if !enough(sizeOfNeed(h.entries[i])) {
			return blocker
		}
	}
	return nil
}
