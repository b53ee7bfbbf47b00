package steady

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/tenure-project/tenure/core/internal/simulator"
	"github.com/tenure-project/tenure/core/internal/simulator/promise"
	"github.com/tenure-project/tenure/core/internal/simulator/report"
	"github.com/tenure-project/tenure/core/internal/simulator/scenario"
	"github.com/tenure-project/tenure/plugins/loader"
)

const usualSeeds = 24

var (
	first = flag.Uint64("seed", 1, "the first seed")
	count = flag.Int("seeds", usualSeeds, "how many clusters to play")
	show  = flag.Bool("show", false, "print each cluster's scenario and timeline")
)

func TestMain(m *testing.M) {
	// Little is live at any time, so at its usual pace the collector would take a third of the time.
	debug.SetGCPercent(800)
	goleak.VerifyTestMain(m)
}

// TestClusters prints its figures under -v:
//
//	go test ./core/internal/simulator/steady -run Clusters -v -seeds 300
func TestClusters(t *testing.T) {
	set, err := loader.Load(t.Context(), "", loader.Options{})
	require.NoError(t, err)
	defer set.Close()
	var all []figures
	for seed := *first; seed < *first+uint64(*count); seed++ {
		s := Generate(seed)
		result, err := simulator.Run(t.Context(), s, simulator.Options{Plugins: set.Plugins()})
		require.NoError(t, err, "seed %d", seed)
		if *show {
			text, err := json.Marshal(s)
			require.NoError(t, err)
			t.Logf("\n%s\n%s\n%v", text, report.Transcript(result), result.Broken)
		}
		f := figuresOf(seed, s, result)
		assert.Empty(t, result.Broken, "seed %d", seed)
		assert.Zero(t, f.repeats, "seed %d moves pods twice", seed)
		assert.LessOrEqual(t, f.restAfter, 2*time.Hour, "seed %d is late to rest", seed)
		assert.Equal(t, f.repeats > 0, slices.ContainsFunc(result.Broken, movedTwice), "seed %d: the checker and the pods' names disagree", seed)
		if seed <= usualSeeds && f.nodes >= 20 {
			// A plan that falls apart halfway leaves moved pods all over the nodes that were to go, and no second round mends that.
			assert.Less(t, f.priceAtEnd, 1.6*f.bound, "seed %d rests far above the bound", seed)
		}
		all = append(all, f)
	}
	total := sum(all)
	if testing.Verbose() {
		require.NoError(t, printTable(all, total))
	}
	if *count >= usualSeeds {
		assert.Less(t, total.priceAtEnd, 0.6*total.priceAtStart, "rest is no excuse for doing nothing")
	}
}

func movedTwice(v promise.Violation) bool {
	return v.Promise == promise.Rest && strings.Contains(v.Why, "had moved it")
}

// figures are those of one cluster, or of all.
type figures struct {
	name                            string
	nodes, pods, evictions          int
	repeats, repeatsWithinHour      int
	restAfter                       time.Duration
	priceAtStart, priceAtEnd, bound float64
	broken                          []string
}

func figuresOf(seed uint64, s *scenario.Scenario, result *report.Result) figures {
	summary, last := result.Summary, result.Series[len(result.Series)-1]
	f := figures{
		name: fmt.Sprint(seed), nodes: summary.NodesAtStart, pods: int(last.Pods), evictions: summary.Evictions,
		repeats: repeatsIn(s, result), repeatsWithinHour: summary.RepeatEvictions,
		priceAtStart: summary.PriceAtStart, priceAtEnd: summary.PriceAtEnd, bound: last.PriceBound,
	}
	if !summary.LastAction.IsZero() {
		f.restAfter = summary.LastAction.Sub(result.Start).Round(time.Minute)
	}
	for _, violation := range result.Broken {
		f.broken = append(f.broken, string(violation.Promise))
	}
	slices.Sort(f.broken)
	f.broken = slices.Compact(f.broken)
	return f
}

// repeatsIn counts the moves of pods that had been moved before, however long ago. It goes by their
// names: a StatefulSet's pod keeps its name, and a Deployment numbers its pods from 1 on.
func repeatsIn(s *scenario.Scenario, result *report.Result) (repeats int) {
	moved := map[string]bool{}
	for _, entry := range result.Timeline {
		if entry.What != report.Evicted && entry.What != report.Deleted {
			continue
		}
		name := path.Base(entry.Pod)
		for _, w := range s.Workloads {
			if suffix, own := strings.CutPrefix(name, w.Name+"-"); own && w.Kind != scenario.DaemonSet {
				if number, _ := strconv.Atoi(suffix); moved[name] || number > w.Size() {
					repeats++
				}
			}
		}
		moved[name] = true
	}
	return repeats
}

func sum(all []figures) figures {
	total := figures{name: "all"}
	for _, f := range all {
		total.nodes, total.pods, total.evictions = total.nodes+f.nodes, total.pods+f.pods, total.evictions+f.evictions
		total.repeats, total.repeatsWithinHour = total.repeats+f.repeats, total.repeatsWithinHour+f.repeatsWithinHour
		total.priceAtStart, total.priceAtEnd, total.bound = total.priceAtStart+f.priceAtStart, total.priceAtEnd+f.priceAtEnd, total.bound+f.bound
		total.restAfter = max(total.restAfter, f.restAfter)
	}
	return total
}

func printTable(all []figures, total figures) error {
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(out, "seed\tnodes\tpods\tevictions\trepeats\twithin an hour\tat rest after\tprice, of the start\tabove the bound\tbroken")
	repeating, late, broken := 0, 0, 0
	for _, f := range append(slices.Clip(all), total) {
		share := func(part int) string {
			return fmt.Sprintf("%d (%.1f%%)", part, 100*float64(part)/float64(max(1, f.evictions)))
		}
		fmt.Fprintf(out, "%s\t%d\t%d\t%d\t%s\t%s\t%s\t%.1f%%\t%.1f%%\t%s\n", f.name, f.nodes, f.pods, f.evictions, share(f.repeats), share(f.repeatsWithinHour),
			f.restAfter, 100*f.priceAtEnd/f.priceAtStart, 100*(f.priceAtEnd/f.bound-1), strings.Join(f.broken, ", "))
	}
	for _, f := range all {
		repeating, broken = repeating+min(1, f.repeats), broken+min(1, len(f.broken))
		if f.restAfter > 2*time.Hour {
			late++
		}
	}
	fmt.Fprintf(out, "\nOf %d clusters, %d moved a pod twice, %d were not at rest within two hours, and %d broke a promise.\n", len(all), repeating, late, broken)
	return out.Flush()
}

func TestEverySeedIsAValidClusterOfAnOrdinarySize(t *testing.T) {
	for seed := range uint64(300) {
		s, nodes := Generate(seed), 0
		_, err := s.Validate()
		require.NoError(t, err)
		for _, group := range s.Nodes {
			nodes += *group.Count
		}
		require.True(t, fewestNodes <= nodes && nodes <= mostNodes, "seed %d has %d nodes", seed, nodes)
	}
}
