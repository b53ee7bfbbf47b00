package chaos

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure-project/tenure/core/internal/simulator"
	"github.com/tenure-project/tenure/core/internal/simulator/report"
)

func TestShadowsChangeNoCall(t *testing.T) {
	loaded := builtin(t)
	// A pool's spec, which has the entries, is among the arguments of a write of its status, and so is the spec's digest.
	policies := regexp.MustCompile(`(SavePoolStatus.*"spec":).*("status":\{)|"specDigest":"\w*"`)
	play := func(g generator) (acts []string, summary report.Summary) {
		result, err := Play(t.Context(), g.Scenario, simulator.Options{Plugins: loaded, Trace: func(line string) {
			acts = append(acts, policies.ReplaceAllString(line, "$1$2"))
		}})
		require.NoError(t, err)
		require.Empty(t, result.Broken)
		return slices.DeleteFunc(acts, func(line string) bool { return strings.Contains(line, "\twakes at") }), result.Summary
	}
	for seed := uint64(1); seed <= 5; seed++ {
		shadowed := generate(seed)
		if shadowed.features[shadows] {
			continue
		}
		shadowed.addShadows()
		want, _ := play(generate(seed))
		got, summary := play(shadowed)
		require.Equal(t, want, got, "seed %d", seed)
		assert.Positive(t, summary.ShadowVerdicts, "seed %d", seed)
		assert.Positive(t, summary.ShadowFailures, "seed %d", seed)
	}
}
