package simulator_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure-project/tenure/core/internal/simulator"
	"github.com/tenure-project/tenure/core/internal/simulator/scenario"
)

func TestSummaryCountsDowntimeAndOverriddenMarks(t *testing.T) {
	s, err := scenario.Parse("test", []byte(`
duration: 4h
pools: [{name: p, policies: {expiration: [{settings: {after: 30d, mode: Eventual}}]}}]
nodes: [{name: old, age: 31d}]
workloads:
- {name: single, startup: 4m, annotations: {tenure.sh/do-not-disrupt: "true"}}
- {name: scaled-away, replicas: 2}
- {name: batch, kind: Job, runFor: 5m}
events:
- {at: 0s, scale: {workload: scaled-away, replicas: 0}}
`))
	require.NoError(t, err)
	result, err := simulator.Run(t.Context(), s, simulator.Options{Plugins: builtinOnly(t)})
	require.NoError(t, err)
	assert.InDelta(t, 240, result.Summary.DowntimeSeconds, 10)
	assert.Equal(t, 1, result.Summary.Overrides)
}
