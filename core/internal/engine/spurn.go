package engine

import (
	"time"

	"github.com/tenure-project/tenure/core/internal/view"
)

type spurned struct {
	until time.Time
	times int
}

// maxSpurn is the longest back-off from a shape.
const maxSpurn = 24 * time.Hour

// spurnWithin is how soon after its eviction a launch for a pod is blamed on consolidation.
func (e *Engine) spurnWithin() time.Duration { return 2 * e.waits.Poll }

// spurn backs consolidation off from the shapes for which it turned out to leave no room, so that it does not loop.
func (s *step) spurn(pods []*view.Pod) {
	c := &s.consolidation
	for _, pod := range pods {
		key := pod.Shape.Key
		if at, moved := c.moved[key]; moved && s.now.Sub(at) <= s.spurnWithin() && !s.now.Before(c.spurned[key].until) {
			times := c.spurned[key].times + 1
			// It quadruples: one miss should cost little, and a loop should end within the hour.
			c.spurned[key] = spurned{s.now.Add(doubled(s.spurnWithin(), 2*times-1, maxSpurn)), times}
			s.replan()
		}
	}
}
