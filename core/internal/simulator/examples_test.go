package simulator_test

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/simulator"
	"github.com/tenure-project/tenure/core/internal/simulator/report"
	"github.com/tenure-project/tenure/core/internal/simulator/scenario"
)

const examples = "../../../examples/scenarios"

// example returns the results of an example and of its alternatives, by name.
func example(t *testing.T, file string) map[string]*report.Result {
	s, err := scenario.Load(filepath.Join(examples, file))
	require.NoError(t, err)
	options, results := simulator.Options{Plugins: builtinOnly(t)}, make([]*report.Result, 1)
	if len(s.Alternatives) > 0 {
		results, err = simulator.Compare(t.Context(), s, options)
	} else {
		results[0], err = simulator.Run(t.Context(), s, options)
	}
	require.NoError(t, err)
	byName := map[string]*report.Result{"": results[0]}
	for _, result := range results {
		t.Logf("%s %+v", result.Name, result.Summary)
		assert.Empty(t, result.Broken)
		assert.Empty(t, result.Warnings)
		assert.LessOrEqual(t, result.Summary.CostBound, result.Summary.Cost)
		byName[result.Name] = result
	}
	return byName
}

func TestEveryExampleHasATest(t *testing.T) {
	files, err := filepath.Glob(examples + "/*.yaml")
	require.NoError(t, err)
	assert.Equal(t, []string{examples + "/job-pool.yaml", examples + "/spiky.yaml", examples + "/steady.yaml", examples + "/zone-outage.yaml"}, files)
}

func TestSpikyLoadLaunchesFiveTimesLessWhenHeld(t *testing.T) {
	results := example(t, "spiky.yaml")
	held, eager := results[""].Summary, results["neither"].Summary
	assert.GreaterOrEqual(t, eager.Launches, 5*held.Launches)
	assert.Greater(t, eager.PendingSeconds, 5*held.PendingSeconds)
	assert.Zero(t, results["defaults"].Summary.Evictions, "no pod moves to a young node that is about to go")
	assert.Greater(t, held.Cost, eager.Cost, "keeping nodes has a price")
}

func TestJobPoolEmptiesThroughTheTaint(t *testing.T) {
	results := example(t, "job-pool.yaml")
	tainted, plain := results[""].Summary, results["no taint"].Summary
	assert.Less(t, tainted.Cost, plain.Cost/2)
	assert.Zero(t, tainted.Evictions)
	assert.Zero(t, tainted.InterruptedJobs)
	assert.InDelta(t, plain.CompletedJobs, tainted.CompletedJobs, 5)
}

func TestSteadyWeekIsQuietAfterTheFirstHours(t *testing.T) {
	result := example(t, "steady.yaml")[""]
	assert.WithinRange(t, result.Summary.LastAction, result.Start, result.Start.Add(3*time.Hour))
	assert.Less(t, result.Summary.PriceAtEnd, result.Summary.PriceAtStart/2)
	assert.Zero(t, result.Summary.InterruptedJobs)
	assert.Empty(t, result.Unfinished)
	assert.Zero(t, result.Summary.RepeatEvictions)
}

func TestZoneOutageIsRepairedEverFaster(t *testing.T) {
	result := example(t, "zone-outage.yaml")[""]
	var rounds []int
	var last time.Time
	for _, entry := range result.Timeline {
		if entry.What == string(v1alpha1.Replacing) {
			if entry.At.Sub(last) > time.Minute {
				rounds = append(rounds, 0)
			}
			rounds[len(rounds)-1]++
			last = entry.At
		}
	}
	assert.Equal(t, []int{1, 2, 4}, rounds)
}
