package builtin_test

import (
	"encoding/json"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure-project/tenure/internal/test/measure"
	"github.com/tenure-project/tenure/plugins"
	"github.com/tenure-project/tenure/plugins/internal/fixture"
	"github.com/tenure-project/tenure/plugins/loader"
	"github.com/tenure-project/tenure/plugins/plugintest"
	"github.com/tenure-project/tenure/sdk"
)

func load(t testing.TB) plugins.Plugin {
	t.Helper()
	set, err := loader.Load(t.Context(), "", loader.Options{})
	require.NoError(t, err)
	return set.Plugins()[0]
}

func TestRegoTestsPass(t *testing.T) {
	results, err := plugintest.Run(t.Context(), ".", nil, loader.Options{})
	require.NoError(t, err)
	for _, result := range results {
		assert.NoError(t, result.Failure, result.Name)
	}
}

// Whatever the settings, validate must answer; and if it lets them through, so must the hook.
func TestValidSettingsNeverFailAHook(t *testing.T) {
	plugin := load(t)
	random := rand.New(rand.NewPCG(1, 2))
	junk := []any{nil, true, false, 0, 7, -1.5, "", "Never", "(", "-1h", "0s", "1ns", "36500d", "1e9d", []any{}, []any{1}, map[string]any{"a": 1}}
	settings := func(good map[string][]any) map[string]any {
		chosen := map[string]any{}
		for _, name := range slices.Sorted(maps.Keys(good)) {
			switch roll := random.IntN(10); {
			case roll == 0:
				chosen[name] = junk[random.IntN(len(junk))]
			case roll > 1:
				chosen[name] = good[name][random.IntN(len(good[name]))]
			}
		}
		return chosen
	}
	valid := map[sdk.Hook]int{}
	for seed := range uint64(200) {
		rule := settings(map[string][]any{
			"condition": {"Ready"}, "status": {false, "Unknown"}, "after": {"5m"}, "reason": {"^B"},
			"action": {"Reboot", "Ignore"}, "gracePeriod": {"1m"}, "keep": {"7d", "8d"}, "priority": {100},
		})
		fallback := map[string]any{"condition": "Ready", "status": rule["status"], "after": "1h"}
		for hook, given := range map[sdk.Hook]map[string]any{
			sdk.HookRepair: settings(map[string][]any{"rules": {[]any{rule, fallback}}, "defaults": {true, false}}),
			sdk.HookExpiration: settings(map[string][]any{
				"after": {"30d", "Never"}, "maxAge": {"33d", "36500d"}, "mode": {"Eventual"}, "gracePeriod": {"1h", "40d"}, "jitter": {"1d", "20000d"},
			}),
			sdk.HookCandidate: settings(map[string][]any{"minTTL": {"1h"}, "idleFor": {"1m"}, "taint": {"None"}}),
		} {
			in := fixture.Random(seed)
			in.Settings, _ = json.Marshal(given)
			faults, err := plugin.Validate(t.Context(), hook, in.Settings)
			require.NoError(t, err, "%s", in.Settings)
			if len(faults) == 0 {
				valid[hook]++
				require.NoError(t, call(t, plugin, hook, in), "%s", in.Settings)
			}
		}
	}
	for _, hook := range plugin.Info().Hooks {
		assert.Greater(t, valid[hook], 20, hook)
	}
}

func call(t testing.TB, plugin plugins.Plugin, hook sdk.Hook, in *sdk.Input) (err error) {
	switch hook {
	case sdk.HookRepair:
		_, err = plugin.Repair(t.Context(), in)
	case sdk.HookExpiration:
		_, err = plugin.Expiration(t.Context(), in)
	default:
		_, err = plugin.Candidate(t.Context(), in)
	}
	return err
}

func BenchmarkCallBuiltin(b *testing.B) {
	plugin := load(b)
	for _, hook := range plugin.Info().Hooks {
		in := fixture.Typical()
		if hook == sdk.HookExpiration {
			in.Settings = []byte(`{"after": "30d"}`)
		}
		b.Run(string(hook), func(b *testing.B) {
			measure.Calls(b, func() error { return call(b, plugin, hook, in) })
		})
	}
}

func BenchmarkLoadBuiltin(b *testing.B) {
	measure.Calls(b, func() error {
		_, err := loader.Load(b.Context(), "", loader.Options{})
		return err
	})
}
