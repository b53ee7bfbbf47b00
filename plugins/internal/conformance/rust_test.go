//go:build e2e

package conformance

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenure-project/tenure/internal/test/guestbuild"
	"github.com/tenure-project/tenure/plugins/internal/fixture"
)

func TestRustSDKConforms(t *testing.T) {
	plugin := conforms(t, guestbuild.Rust(t, "testdata/rust"), 1000)
	asksToKeep(t, plugin)

	for how, want := range map[string]string{"panic": "as asked", "memory": "memory limit of 64 MiB"} {
		in := fixture.Typical()
		in.Node.Labels["misbehave"] = how
		_, err := plugin.Repair(t.Context(), in)
		require.ErrorContains(t, err, want)
		_, err = plugin.Repair(t.Context(), fixture.Typical())
		require.NoError(t, err, "the next node after %s", how)
	}
}

func BenchmarkCallRust(b *testing.B) { benchmarkCall(b, guestbuild.Rust(b, "testdata/rust")) }
