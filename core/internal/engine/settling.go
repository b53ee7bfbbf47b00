package engine

import (
	"maps"
	"slices"
	"time"

	"github.com/tenure-project/tenure/core/internal/consolidate"
	"github.com/tenure-project/tenure/core/internal/view"
)

// settleFor is how long a pool is settling after consolidation has evicted one of its pods.
const settleFor = time.Hour

// stir is when consolidation evicted a pool's pods: first in the plan under way, if there is one, and last.
type stir struct{ first, last time.Time }

func (c *consolidation) noteEviction(p *pool, pod *view.Pod, now time.Time) {
	c.moved[pod.Shape.Key] = now
	if p != nil {
		c.stirs[p.name] = stir{Earliest(c.stirs[p.name].first, now), now}
	}
}

// justLaunchedToSave reports whether the node is a recent replacement of consolidation's own. Its pods have only
// just moved, and it may look spare only because the other nodes that it was to replace have yet to go.
func (s *step) justLaunchedToSave(m *member) bool {
	record := m.status.Launch
	if record == nil || s.now.Sub(record.RequestedAt.Time) >= settleFor {
		return false
	}
	old := s.view.Tenure(record.Replaces)
	return old != nil && old.Status.Reason.Consolidates()
}

// noteSettling tells the offers what consolidation has lately done in their pools.
func (s *step) noteSettling(offers []consolidate.Node) {
	c := &s.consolidation
	maps.DeleteFunc(c.stirs, func(_ string, st stir) bool { return s.now.Sub(st.last) >= settleFor })
	underWay := view.Set{}
	for _, m := range s.members {
		if m.pool != nil && m.underway() && m.status.Reason.Consolidates() {
			underWay.Add(m.pool.name)
		}
	}
	for _, offer := range offers {
		if offer.Awaiting() {
			underWay.Add(s.nodes[offer.Node.Name].pool.name)
		}
	}
	for name, st := range c.stirs {
		if !underWay.Has(name) {
			c.stirs[name] = stir{last: st.last}
		}
	}
	for i := range offers {
		offer := &offers[i]
		m := s.nodes[offer.Node.Name]
		st, settling := c.stirs[m.pool.name]
		// A successor may be made before its eviction's answer is read, and its time is in whole seconds.
		since := st.first.Add(-s.waits.Batch).Truncate(time.Second)
		offer.Settling = settling
		offer.Received = s.justLaunchedToSave(m) || !st.first.IsZero() && slices.ContainsFunc(s.view.PodsOn(offer.Node.Name), func(pod *view.Pod) bool {
			return pod.Movable() && !pod.CreatedAt.Before(since)
		})
	}
}
