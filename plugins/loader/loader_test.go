package loader_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenure-project/tenure/plugins/loader"
)

func TestNoConfigGivesTheBuiltinAlone(t *testing.T) {
	set, err := loader.Load(t.Context(), "", loader.Options{})
	require.NoError(t, err)
	require.Len(t, set.Plugins(), 1)
	require.Equal(t, "1.0.0", set.Plugins()[0].Info().Version)
}
