package simulator_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/history"
	"github.com/tenure-project/tenure/core/internal/simulator"
	"github.com/tenure-project/tenure/core/internal/simulator/report"
	"github.com/tenure-project/tenure/core/internal/simulator/scenario"
)

func historyOf(book *history.Book, result *report.Result) *history.Report {
	return history.Read(book.Unsaved(), nil, result.End).Select(history.Query{Until: result.End})
}

// checkHistory compares what the controllers recorded with what the simulator saw at the API server.
func checkHistory(t *testing.T, book *history.Book, result *report.Result) {
	past := historyOf(book, result)
	seen := map[string]bool{}
	for _, e := range result.Timeline {
		seen[e.What+" "+e.Pod+" on "+e.Node] = true
	}
	// The simulator's count of overrides leaves out the pods that only a shared claim kept, and those that ended with their instance.
	overrides := past.Summary.Overrides
	// The history counts whole seconds.
	downtime := result.Summary.DowntimeSeconds + 2*float64(len(past.Outages))
	for _, r := range past.Retirements {
		for _, e := range r.Pods {
			if e.What == v1alpha1.PodKilled || e.What == v1alpha1.PodEvicted && strings.HasPrefix(e.Overriding(), "the deadline overrode SharedClaim") {
				overrides--
			}
			if e.What == v1alpha1.PodKilled {
				// The simulator takes such a pod for Ready until its machine has gone.
				downtime += r.EndedAt.Sub(e.At.Time).Seconds()
				assert.True(t, seen[report.Terminated+"  on "+e.Node], "the history has pod %s killed on a node that was not terminated", e.Pod)
			} else if e.What.Moves() {
				assert.True(t, seen[string(e.What)+" "+e.Pod+" on "+e.Node], "the history has a move that was not made: %s %s on %s", e.What, e.Pod, e.Node)
			}
		}
	}
	assert.LessOrEqual(t, past.Summary.DowntimeSeconds, downtime, "the history has downtime that there was not")

	// A controller that is stopped with calls under way, or cannot see, does not learn what came of them.
	starts := len(slices.DeleteFunc(slices.Clone(past.Notes), func(e history.Entry) bool { return e.What != v1alpha1.ControllerStarted }))
	troubled := slices.ContainsFunc(slices.Collect(maps.Keys(result.Reached)), func(what string) bool { return strings.HasPrefix(what, "fate ") })
	if starts == 1 && !troubled {
		assert.Equal(t, result.Summary.Retired, past.Summary.Retired, "the history's retired nodes")
		assert.Equal(t, result.Summary.Overrides, overrides, "the history's overrides")
		assert.GreaterOrEqual(t, past.Summary.Moved, result.Summary.Evictions, "the history's moved pods")
	}
}

func TestHistoryHasTheCostAndLaunchesOfTheDemo(t *testing.T) {
	demo, err := scenario.Parse("demo", []byte(scenario.Demo))
	require.NoError(t, err)
	book := history.NewBook(history.DefaultRetention)
	result, err := simulator.Run(t.Context(), demo, simulator.Options{Plugins: builtinOnly(t), History: book})
	require.NoError(t, err)
	checkHistory(t, book, result)
	past := historyOf(book, result)
	require.Positive(t, past.Summary.Moved)
	for _, r := range past.Retirements {
		for _, e := range r.Pods {
			assert.True(t, e.Successor != nil || !e.What.Moves() || !strings.Contains(e.Workload, "/Deployment/"), "pod %s has no successor", e.Pod)
		}
	}
	assert.Equal(t, result.Summary.Launches, past.Summary.Launches)
	// The simulator also pays for a machine before its node joins.
	assert.InEpsilon(t, result.Summary.Cost, past.TotalCost().Amount, 0.02)
	// A pool's bound is tighter than the cluster's, for which any pod may run in any pool.
	assert.Greater(t, past.TotalCost().Bound, 0.98*result.Summary.CostBound)
	assert.Less(t, past.TotalCost().Bound, past.TotalCost().Amount)
}
