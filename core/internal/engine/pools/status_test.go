package pools

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
)

func TestWarnsOfAGateThatDelaysTheReplacement(t *testing.T) {
	warns := func(order v1alpha1.Replacement, point v1alpha1.GatePoint) bool {
		var p Pool
		p.Replacement, p.Gates = order, []v1alpha1.Gate{{Name: "logs", Before: point}}
		return slices.ContainsFunc(p.warnings(), func(w problem) bool { return w.reason == "GateDelaysReplacement" })
	}
	assert.True(t, warns(v1alpha1.TerminateFirst, v1alpha1.BeforeTermination))
	assert.False(t, warns(v1alpha1.TerminateFirst, v1alpha1.BeforeDrain))
	assert.False(t, warns(v1alpha1.LaunchFirst, v1alpha1.BeforeTermination))
}
