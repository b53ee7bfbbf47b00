package chaos

import (
	"flag"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/tenure-project/tenure/core/internal/simulator"
	"github.com/tenure-project/tenure/core/internal/simulator/promise"
	"github.com/tenure-project/tenure/core/internal/simulator/report"
	"github.com/tenure-project/tenure/core/internal/simulator/scenario"
	"github.com/tenure-project/tenure/plugins"
	"github.com/tenure-project/tenure/plugins/loader"
)

// usualSeeds is enough to reach every change of phase, call, fault and feature.
const usualSeeds = 300

var (
	first  = flag.Uint64("seed", 1, "the first seed")
	count  = flag.Int("seeds", usualSeeds, "how many seeds to play")
	shrink = flag.Bool("shrink", false, "print the least scenario of each failure, with its timeline")
	calls  = flag.Bool("calls", false, "print each failure's timeline, and each call of the controller's")
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func builtin(t *testing.T) []plugins.Plugin {
	set, err := loader.Load(t.Context(), "", loader.Options{})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, set.Close()) })
	return set.Plugins()
}

func TestSeeds(t *testing.T) {
	options := simulator.Options{Plugins: builtin(t)}
	findings, err := Search(t.Context(), *first, *count, options.Plugins, nil)
	require.NoError(t, err)
	require.Equal(t, *count, findings.Seeds)
	t.Logf("%d of %d seeds failed; never reached: %q", len(findings.Failures), findings.Seeds, findings.Unreached)
	if *first == 1 && *count >= usualSeeds {
		assert.Empty(t, findings.Unreached)
	}
	for _, failure := range findings.Failures {
		t.Errorf("seed %d: %s", failure.Seed, failure.Broken[0])
		if *shrink {
			show(t, failure.Seed, failure.Broken[0].Promise, options)
		} else if *calls {
			show(t, failure.Seed, "", options)
		}
	}
}

// show prints a seed's scenario, cut down to what breaks the promise if one is given, and its timeline.
func show(t *testing.T, seed uint64, broken promise.Promise, options simulator.Options) {
	text, err := Shrink(t.Context(), Generate(seed), options, broken)
	require.NoError(t, err)
	least, err := scenario.Parse("least", []byte(text))
	require.NoError(t, err)
	if *calls {
		options.Trace = func(line string) { fmt.Println(line) }
	}
	result, err := Play(t.Context(), least, options)
	require.NoError(t, err)
	t.Logf("\n%s\n%v\n%s", text, result.Broken[0], report.Transcript(result))
}

func TestEverySeedIsAValidScenario(t *testing.T) {
	for seed := range uint64(5000) {
		_, err := Generate(seed).Validate()
		require.NoError(t, err)
	}
}

func TestSeedReplaysExactly(t *testing.T) {
	options := simulator.Options{Plugins: builtin(t)}
	for seed := range uint64(10) {
		once, err := Play(t.Context(), Generate(seed), options)
		require.NoError(t, err)
		// The second run is from the seed's scenario as it is printed.
		text, err := Shrink(t.Context(), Generate(seed), options, "")
		require.NoError(t, err)
		printed, err := scenario.Parse("printed", []byte(text))
		require.NoError(t, err)
		again, err := Play(t.Context(), printed, options)
		require.NoError(t, err)
		assert.Equal(t, report.Transcript(once), report.Transcript(again), "seed %d", seed)
		assert.Equal(t, once.Summary, again.Summary, "seed %d", seed)
	}
}
