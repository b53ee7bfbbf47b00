package simulator_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure-project/tenure/core/internal/simulator"
	"github.com/tenure-project/tenure/core/internal/simulator/report"
	"github.com/tenure-project/tenure/core/internal/simulator/scenario"
)

func playToRest(t *testing.T, text string) *report.Result {
	s, err := scenario.Parse("s.yaml", []byte("duration: 3d\nstopAtRest: true\nnodes: [{name: a}]\n"+text))
	require.NoError(t, err)
	result, err := simulator.Run(t.Context(), s, simulator.Options{Plugins: builtinOnly(t)})
	require.NoError(t, err)
	return result
}

func TestRunGoesOnWhileSomethingWaits(t *testing.T) {
	const pool = "pools: [{name: p}]\n"
	for name, c := range map[string]struct {
		text  string
		least time.Duration
	}{
		"nothing":        {pool, time.Hour},
		"a job":          {pool + "workloads: [{name: w, kind: Job, runFor: 5h}]", 5 * time.Hour},
		"a slow starter": {pool + "workloads: [{name: w, replicas: 0, startup: 5h}]\nevents: [{at: 1m, scale: {workload: w, replicas: 1}}]", 5 * time.Hour},
		"a slow stopper": {pool + "workloads: [{name: w, shutdown: 9h, gracePeriod: 5h}]\nevents: [{at: 1m, scale: {workload: w, replicas: 0}}]", 5 * time.Hour},
		"a pod that waits after a failed launch": {`pools: [{name: p, launch: {}}]
workloads: [{name: big, cpu: 12}, {name: unfit, cpu: 1000}]
events: [{cloudFault: {kind: NeverJoins, times: 1}}]`, 6 * time.Hour},
	} {
		result := playToRest(t, c.text)
		assert.WithinRange(t, result.End, result.Start.Add(c.least), result.Start.Add(c.least+150*time.Minute), name)
	}
}

func TestListingIsWrongOnlyWhileTheKubeletReports(t *testing.T) {
	const listed = "pools: [{name: p, enforcement: Observe}]\nevents:\n- {at: 5m, for: 10m, listedGone: {node: a}}\n"
	assert.Positive(t, playToRest(t, listed).Reached[simulator.FalseListing])
	assert.Zero(t, playToRest(t, listed+"- {at: 4m, for: 20m, silence: {node: a}}").Reached[simulator.FalseListing])
}
