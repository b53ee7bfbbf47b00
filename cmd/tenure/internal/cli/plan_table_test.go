package cli

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tenure-project/tenure/core"
	"github.com/tenure-project/tenure/core/api/v1alpha1"
)

func TestAShortTableShowsBrokenNodesFirst(t *testing.T) {
	now := time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)
	blocked := func(name string, reason v1alpha1.Reason, at time.Time) core.NodeDecision {
		return core.NodeDecision{Name: name, Decision: v1alpha1.Blocked, Finding: core.Finding{Reason: reason, At: at}}
	}
	var text strings.Builder
	printNodes(newPage(&text), &core.Report{Now: now, Nodes: []core.NodeDecision{
		blocked("spare", v1alpha1.Empty, time.Time{}),
		blocked("old", v1alpha1.Expired, now.Add(-time.Hour)),
		blocked("older", v1alpha1.Expired, now.Add(-2*time.Hour)),
		blocked("broken", v1alpha1.Unhealthy, now),
	}}, 2)
	assert.Regexp(t, `WHY\n  broken .*\n  older .*\n  Not shown: 2 more blocked`, text.String())
}
