package admit

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tenure-project/tenure/core/internal/view"
)

func TestDrawOnABudget(t *testing.T) {
	for name, test := range map[string]struct {
		draw           draw
		allowed        int32
		spares, usedUp bool
	}{
		"unused":                           {draw{}, 1, true, false},
		"claimed by another":               {draw{claimed: 1}, 1, false, false},
		"enough for both":                  {draw{claimed: 1}, 2, true, false},
		"spent by someone else":            {draw{}, 0, true, false},
		"a pod is shutting down":           {draw{ending: true}, 0, false, false},
		"a successor is starting":          {draw{healthyBefore: 3}, 0, false, true},
		"it allowed nothing to begin with": {draw{healthyBefore: 2}, 0, false, false},
	} {
		budget := &view.DisruptionBudget{Allowed: test.allowed, Desired: 2}
		assert.Equal(t, test.spares, test.draw.spares(budget), name)
		assert.Equal(t, test.usedUp, (&Admission{draws: map[*view.DisruptionBudget]draw{budget: test.draw}}).UsedUp(budget), name)
	}
}
