package plugins_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure-project/tenure/internal/test/guestbuild"
	"github.com/tenure-project/tenure/plugins/loader"
	"github.com/tenure-project/tenure/plugins/plugintest"
)

func TestGPURepairPassesItsCases(t *testing.T) {
	passes(t, guestbuild.Go(t, "gpu-repair"), "gpu-repair/plugin_test.yaml")
}

func passes(t *testing.T, module, cases string) {
	t.Helper()
	results, err := plugintest.Run(t.Context(), module, []string{cases}, loader.Options{CacheDir: t.TempDir()})
	require.NoError(t, err)
	for _, result := range results {
		assert.NoError(t, result.Failure, result.Name)
	}
}
