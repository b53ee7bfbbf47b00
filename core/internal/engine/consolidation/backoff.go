package consolidation

import (
	"time"

	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/view"
)

// backOff keeps consolidation away from the nodes that run a shape of pod.
type backOff struct {
	until time.Time
	times int
}

// maxBackOff is the longest back-off from a shape.
const maxBackOff = 24 * time.Hour

// blameWithin is how soon after its eviction a launch for a pod is blamed on consolidation.
func (c *Planner) blameWithin() time.Duration { return 2 * c.clock.Waits.Lag }

// NoteLaunch takes the pods of a launch that no plan counted on. If consolidation has just moved pods
// like them, it left them no room, so it backs off from them instead of looping.
func (c *Planner) NoteLaunch(pods []*view.Pod) {
	for _, pod := range pods {
		key := pod.Shape.Key
		if at, moved := c.moved[key]; moved && c.clock.Now().Sub(at) <= c.blameWithin() && !c.clock.Now().Before(c.backOffs[key].until) {
			times := c.backOffs[key].times + 1
			// It quadruples: one miss should cost little, and a loop should end within the hour.
			c.backOffs[key] = backOff{c.clock.Now().Add(clock.Doubled(c.blameWithin(), 2*times-1, maxBackOff)), times}
			c.Replan()
		}
	}
}

// NoteUnplannedLaunch is NoteLaunch for the pods of a node that is being consolidated, which are about to be moved.
func (c *Planner) NoteUnplannedLaunch(pods []*view.Pod) {
	for _, pod := range pods {
		c.moved[pod.Shape.Key] = c.clock.Now()
	}
	c.NoteLaunch(pods)
}
