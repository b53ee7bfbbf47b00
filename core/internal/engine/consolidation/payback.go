package consolidation

import (
	"cmp"
	"slices"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/consolidation/search"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/engine/pools"
	"github.com/tenure-project/tenure/core/internal/schedule"
	"github.com/tenure-project/tenure/core/internal/view"
)

// A move is made when what it saves, for as long as that lasts, is worth more than it costs.
// This file says what each eviction counts for, and how long a pool can expect a saving to last.

const (
	// slowStart is the time to become Ready that costs as much as the eviction itself.
	slowStart = 2 * time.Minute
	// For lately after its move, a pod costs movedFactor times as much to move again.
	lately      = time.Hour
	movedFactor = 10
)

// evictions says how many ordinary evictions the pod's counts as.
func (c *Planner) evictions(pod *view.Pod) float64 {
	count := 1 + float64(pod.Startup)/float64(slowStart)
	if len(pod.Claims) > 0 {
		count++
	}
	if until := pod.CreatedAt.Add(lately); c.clock.Now().Before(until) && c.fleet.Moves.Moved(pod) {
		c.replanAt, count = clock.Earliest(c.replanAt, until), count*movedFactor
	}
	return count
}

// loadOf starts from what the pool's status says, so that a restart forgets nothing.
func (c *Planner) loadOf(p *pools.Pool) *loadHistory {
	if c.loads[p] == nil {
		fleet.ForgetDeleted(c.loads, c.pools)
		*c.loads.Of(p) = p.Source.Status.Load
	}
	return c.loads[p]
}

// Load is what the pool's status should say of its load.
func (c *Planner) Load(p *pools.Pool) []v1alpha1.Load { return *c.loadOf(p) }

// outlook is what a plan needs to know of a pool.
type outlook struct {
	load float64
	// lull is what it could expect for all of its spare capacity. No group can expect a longer one.
	lull time.Duration
	// replacing are the pools that may replace its nodes.
	replacing []*schedule.Pool
}

// measureLoads adds each pool's present load to its history.
func (c *Planner) measureLoads() map[*pools.Pool]outlook {
	outlooks := map[*pools.Pool]outlook{}
	for _, p := range c.pools.All() {
		if p.When != v1alpha1.WhenEmptyOrUnderutilized {
			*c.loadOf(p) = nil
		}
		if !p.Consolidates() {
			continue
		}
		capacity, requests := c.model.Arriving(p)
		for name, m := range c.fleet.In(p) {
			capacity = capacity.Plus(m.Node.Allocatable)
			for _, pod := range c.view.PodsOn(name) {
				if pod.Movable() {
					requests = requests.Plus(c.view.SuccessorShape(pod).Fresh)
				}
			}
		}
		load, most := search.Worth(p.Catalogue, requests, capacity)
		if p.When == v1alpha1.WhenEmptyOrUnderutilized {
			history, againAt := c.loadOf(p).with(load, c.clock.Now())
			*c.loadOf(p), c.replanAt = history, clock.Earliest(c.replanAt, againAt)
		}
		replacing, moreAt := c.model.ReplacingPools(p)
		outlooks[p], c.replanAt = outlook{load, c.lullFor(p, load, most-load), replacing}, clock.Earliest(c.replanAt, moreAt)
	}
	return outlooks
}

// lullFor is how long the pool can expect to gain by giving up that much spare capacity now: until the load has moved by as much.
// If it rises, the capacity is needed again. If it falls, nodes thin out by themselves, and could have gone for fewer evictions.
func (c *Planner) lullFor(p *pools.Pool, load, spare float64) time.Duration {
	history, now, lull := *c.loadOf(p), c.clock.Now(), search.Horizon
	for _, edge := range []float64{load + spare, load - spare} {
		if expected, ends := history.staysOnItsSide(edge, now); ends {
			lull = min(lull, expected)
		}
	}
	if pace := history.pace(now); max(spare, 0) < pace*lull.Hours() {
		lull = time.Duration(max(spare, 0) / pace * float64(time.Hour))
	}
	if lull < search.Horizon {
		// The outlook changes with time alone, and the more slowly the longer it is.
		c.replanAt = clock.Earliest(c.replanAt, now.Add(min(max(loadEvery, lull/8), trendOver/2)))
	}
	return lull
}

// judgePayback blocks the groups of a fresh plan that the load is likely to undo before they have paid.
// The more is spare, the further the load must move for that, so the groups that pay soonest are given the longest time.
func (c *Planner) judgePayback(outlooks map[*pools.Pool]outlook) {
	groupsOf := map[*pools.Pool][]*group{}
	for _, g := range c.groups {
		p := c.fleet.Node(g.Nodes[0].Name).Pool
		groupsOf[p] = append(groupsOf[p], g)
	}
	for _, p := range c.pools.All() {
		spare, groups := 0.0, groupsOf[p]
		for _, g := range groups {
			spare += g.Freed
		}
		slices.SortStableFunc(groups, func(a, b *group) int { return cmp.Compare(a.Cost*b.Saving, b.Cost*a.Saving) })
		for _, g := range groups {
			if g.Cost > 0 && !g.begun && !g.PaysWithin(c.lullFor(p, outlooks[p].load, spare-g.Freed/2)) {
				g.unpaid = &decision.Blocker{
					Kind: decision.MoveCost, Name: p.Name, Keeps: true,
					Why: "by the pool's history, its load is likely to change before the saving has paid for the moves",
				}
				continue
			}
			spare -= g.Freed
		}
	}
}
