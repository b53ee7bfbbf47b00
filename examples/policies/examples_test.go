package policies_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure-project/tenure/plugins/loader"
	"github.com/tenure-project/tenure/plugins/plugintest"
)

func TestEveryPolicyIsListedAndPassesItsTests(t *testing.T) {
	set, err := loader.Load(t.Context(), "tenure.yaml", loader.Options{})
	require.NoError(t, err)
	defer set.Close()
	listed := set.Plugins()[1:]
	policies, err := filepath.Glob("*/policy.rego")
	require.NoError(t, err)
	require.Len(t, listed, len(policies))

	for _, plugin := range listed {
		results, err := plugintest.Run(t.Context(), plugin.Info().Name, nil, loader.Options{})
		require.NoError(t, err)
		for _, result := range results {
			assert.NoError(t, result.Failure, "%s/%s", plugin.Info().Name, result.Name)
		}
	}
}
