// Package golden keeps generated files current. It is for tests.
package golden

import (
	"flag"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Update is the flag -update of go test.
var Update = flag.Bool("update", false, "rewrite generated files and expected output")

// Check fails unless the file holds want. With -update it writes the file instead.
func Check(t *testing.T, path, want string) {
	t.Helper()
	if *Update {
		require.NoError(t, os.WriteFile(path, []byte(want), 0o644))
	}
	got, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, want, string(got), "%s is out of date: run this test with -update", path)
}
