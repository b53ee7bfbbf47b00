package consolidation

import (
	"maps"
	"slices"
	"time"

	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/engine/consolidation/search"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/engine/pools"
	"github.com/tenure-project/tenure/core/internal/view"
)

// cooldown is how long a pool is slow to move pods again, after consolidation has evicted one of them.
const cooldown = time.Hour

// evictions has the times of consolidation's evictions in a pool: the first of the plan under way, if any, and the latest.
type evictions struct{ first, last time.Time }

// NoteEviction records that consolidation evicted a pod.
func (c *Planner) NoteEviction(p *pools.Pool, pod *view.Pod) {
	now := c.clock.Now()
	c.moved[kindOf(pod)], c.evicted[p.Name] = now, evictions{clock.Earliest(c.evicted[p.Name].first, now), now}
}

// justLaunchedToSave reports whether the node is a recent replacement of consolidation's own. Its pods have only
// just moved, and it may look spare only because the other nodes that it was to replace have yet to go.
func (c *Planner) justLaunchedToSave(m *fleet.Member) bool {
	record := m.Status.Launch
	if record == nil || c.clock.Now().Sub(record.RequestedAt.Time) >= cooldown {
		return false
	}
	old := c.view.Tenure(record.Replaces)
	return old != nil && old.Status.Reason.Consolidates()
}

// noteCooldown sets CoolingDown and Received on the offered nodes, from consolidation's recent evictions.
func (c *Planner) noteCooldown(offers []search.Node) {
	maps.DeleteFunc(c.evicted, func(_ string, st evictions) bool { return c.clock.Now().Sub(st.last) >= cooldown })
	underWay := view.Set{}
	for _, m := range c.fleet.Members {
		if m.Pool != nil && m.Retiring() && !m.Kept() && m.Status.Reason.Consolidates() {
			underWay.Insert(m.Pool.Name)
		}
	}
	for _, offer := range offers {
		if offer.Awaiting() {
			underWay.Insert(c.fleet.Node(offer.Node.Name).Pool.Name)
		}
	}
	for name, st := range c.evicted {
		if !underWay.Has(name) {
			c.evicted[name] = evictions{last: st.last}
		}
	}
	for i := range offers {
		offer := &offers[i]
		m := c.fleet.Node(offer.Node.Name)
		st, cooling := c.evicted[m.Pool.Name]
		// The margin is needed since a successor may be created before the eviction's answer is read, and creation times are in whole seconds.
		since := st.first.Add(-c.clock.Waits.Batch).Truncate(time.Second)
		offer.CoolingDown = cooling
		offer.Received = c.justLaunchedToSave(m) || !st.first.IsZero() && slices.ContainsFunc(c.view.PodsOn(offer.Node.Name), func(pod *view.Pod) bool {
			return pod.Movable() && !pod.CreatedAt.Before(since)
		})
	}
}

// podKind is what a pod shares with its successor: its shape, or its Deployment, since a restart gives it another shape.
type podKind struct {
	shape      view.ShapeKey
	deployment view.App
}

func kindOf(pod *view.Pod) podKind {
	if app, _ := pod.App(); app.Kind == "Deployment" {
		return podKind{deployment: app}
	}
	return podKind{shape: pod.Shape.Key}
}

// backOff keeps consolidation away from the nodes that run a shape of pod.
type backOff struct {
	until time.Time
	times int
}

const maxBackOff = 24 * time.Hour

// blameWithin is how soon after its eviction a launch for a pod is blamed on consolidation.
func (c *Planner) blameWithin() time.Duration { return 2 * c.clock.Waits.Lag }

// NoteLaunch is told the pods of a launch that no plan counted on. If consolidation has just moved pods of
// the same shape, it left them no room. It then backs off from that shape, or it would remove and launch in a loop.
func (c *Planner) NoteLaunch(pods []*view.Pod) {
	for _, pod := range pods {
		key := kindOf(pod)
		if at, moved := c.moved[key]; moved && c.clock.Now().Sub(at) <= c.blameWithin() && !c.clock.Now().Before(c.backOffs[key].until) {
			times := c.backOffs[key].times + 1
			// The back-off quadruples: one miss should cost little, and a loop should end within the hour.
			c.backOffs[key] = backOff{c.clock.Now().Add(clock.Doubled(c.blameWithin(), 2*times-1, maxBackOff)), times}
			c.Replan()
		}
	}
}

// NoteUnplannedLaunch is NoteLaunch for the pods of a node that is being consolidated, which are about to be moved.
func (c *Planner) NoteUnplannedLaunch(pods []*view.Pod) {
	for _, pod := range pods {
		c.moved[kindOf(pod)] = c.clock.Now()
	}
	c.NoteLaunch(pods)
}
