package admit

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
)

// laneAfter replays repairs that each took a minute, one after another, and looks some time after the last.
func laneAfter(quiet time.Duration, outcomes ...v1alpha1.RepairOutcome) (width int, pause time.Duration) {
	var history []laneEvent
	at := time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)
	for _, outcome := range outcomes {
		history = append(history, laneEvent{at: at, open: 1}, laneEvent{at: at.Add(time.Minute), open: -1, outcome: outcome})
		at = at.Add(time.Minute)
	}
	l := lane{width: 1}
	l.replay(history, at.Add(quiet), clock.DefaultWaits())
	return l.width, max(0, l.pausedUntil.Sub(at))
}

func TestWidthAndPause(t *testing.T) {
	const proven, failed, moot = v1alpha1.RepairProven, v1alpha1.RepairFailed, v1alpha1.RepairMoot
	for name, c := range map[string]struct {
		outcomes []v1alpha1.RepairOutcome
		quiet    time.Duration
		width    int
		pause    time.Duration
	}{
		"a proven round doubles":         {outcomes: []v1alpha1.RepairOutcome{proven}, width: 2},
		"half a round does not":          {outcomes: []v1alpha1.RepairOutcome{proven, proven}, width: 2},
		"the whole round does":           {outcomes: []v1alpha1.RepairOutcome{proven, proven, proven}, width: 4},
		"a moot repair widens nothing":   {outcomes: []v1alpha1.RepairOutcome{moot, moot}, width: 1},
		"a failure resets, and pauses":   {outcomes: []v1alpha1.RepairOutcome{proven, failed}, width: 1, pause: time.Minute},
		"the pause doubles":              {outcomes: []v1alpha1.RepairOutcome{failed, failed, failed}, width: 1, pause: 4 * time.Minute},
		"up to ten minutes":              {outcomes: []v1alpha1.RepairOutcome{failed, failed, failed, failed, failed}, width: 1, pause: 10 * time.Minute},
		"less than an hour keeps":        {outcomes: []v1alpha1.RepairOutcome{proven}, quiet: 59 * time.Minute, width: 2},
		"an hour with nothing to repair": {outcomes: []v1alpha1.RepairOutcome{proven}, quiet: time.Hour, width: 1},
	} {
		width, pause := laneAfter(c.quiet, c.outcomes...)
		assert.Equal(t, c.width, width, name)
		assert.Equal(t, c.pause, pause, name)
	}
}
