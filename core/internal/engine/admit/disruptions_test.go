package admit

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tenure-project/tenure/core/internal/view"
)

func TestDrawOnABudget(t *testing.T) {
	for name, test := range map[string]struct {
		pdbUse                pdbUse
		allowed               int32
		allowsAnother, usedUp bool
	}{
		"unused":                           {pdbUse{}, 1, true, false},
		"claimed by another":               {pdbUse{claimed: 1}, 1, false, false},
		"enough for both":                  {pdbUse{claimed: 1}, 2, true, false},
		"spent by someone else":            {pdbUse{}, 0, true, false},
		"a pod is shutting down":           {pdbUse{ending: true}, 0, false, false},
		"a successor is starting":          {pdbUse{healthyBefore: 3}, 0, false, true},
		"it allowed nothing to begin with": {pdbUse{healthyBefore: 2}, 0, false, false},
	} {
		budget := &view.DisruptionBudget{Allowed: test.allowed, Desired: 2}
		assert.Equal(t, test.allowsAnother, test.pdbUse.allowsAnother(budget), name)
		assert.Equal(t, test.usedUp, (&Admission{pdbUses: map[*view.DisruptionBudget]pdbUse{budget: test.pdbUse}}).UsedUp(budget), name)
	}
}
