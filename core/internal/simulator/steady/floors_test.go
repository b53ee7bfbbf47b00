package steady

import (
	"flag"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	api "github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/simulator"
	"github.com/tenure-project/tenure/core/internal/simulator/report"
	"github.com/tenure-project/tenure/core/internal/simulator/scenario"
	"github.com/tenure-project/tenure/internal/duration"
	"github.com/tenure-project/tenure/plugins/loader"
)

var floorSeeds = flag.Int("floor-seeds", 6, "how many clusters to play with a minimum size and spare room")

// withFloors gives the seed's first pool spare room, and often a minimum size.
func withFloors(seed uint64) *scenario.Scenario {
	g := generator{rand.New(rand.NewPCG(seed, 'f')), Generate(seed)}
	launch := g.Pools[0].Launch
	g.Duration, launch.MinNodes = duration.Value(5*time.Hour), pick[int32](g, 0, 0, 3, 6)
	for range pick(g, 1, 1, 2) {
		cpu := pick[int64](g, 250, 1000, 1000, 3000)
		launch.Spare = append(launch.Spare, api.Spare{
			Pods: pick[int32](g, 1, 3, 8), Requests: corev1.ResourceList{corev1.ResourceCPU: milliCPU(cpu).Quantity, corev1.ResourceMemory: mebibytes(2 * cpu).Quantity},
		})
	}
	return g.Scenario
}

func TestClustersWithFloors(t *testing.T) {
	set, err := loader.Load(t.Context(), "", loader.Options{})
	require.NoError(t, err)
	defer set.Close()
	var before, after float64
	for seed := *first; seed < *first+uint64(*floorSeeds); seed++ {
		s := withFloors(seed)
		result, err := simulator.Run(t.Context(), s, simulator.Options{Plugins: set.Plugins()})
		require.NoError(t, err, "seed %d", seed)
		if *show {
			t.Logf("\n%+v\n%s", *s.Pools[0].Launch, report.Transcript(result))
		}
		f := figuresOf(seed, s, result)
		assert.Empty(t, result.Broken, "seed %d", seed)
		assert.Zero(t, f.repeats, "seed %d moves pods twice", seed)
		assert.LessOrEqual(t, f.restAfter, 2*time.Hour, "seed %d is late to rest", seed)
		// These follow a move for which the scheduler did not choose as the plan had.
		var madeGood int
		for _, entry := range result.Timeline {
			if entry.What == report.Launched && strings.Contains(entry.Why, "for the pool's") && entry.At.Sub(result.Start) > 5*time.Minute {
				madeGood++
			}
		}
		before, after = before+f.priceAtStart, after+f.priceAtEnd
		t.Logf("seed %d: %d nodes, price %.2f to %.2f, bound %.2f, rests after %s, %d launches, %d of them to make good",
			seed, f.nodes, f.priceAtStart, f.priceAtEnd, f.bound, f.restAfter, result.Summary.Launches, madeGood)
	}
	assert.Less(t, after, 0.85*before, "floors are no excuse for doing nothing")
}
