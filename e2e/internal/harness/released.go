package harness

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// Released is Tenure as it was at an earlier commit.
type Released struct{ Binary, Chart, CRDs string }

// BuildReleased builds that commit of this repository, once for each user's cache. It skips the test in a checkout that lacks the commit.
// Call it before t.Parallel, since a build would starve other tests' control planes.
func BuildReleased(t *testing.T, commit string) Released {
	cache, err := os.UserCacheDir()
	require.NoError(t, err)
	cache = filepath.Join(cache, "tenure", "released")
	dir := filepath.Join(cache, commit)
	released := Released{Binary: filepath.Join(dir, "tenure"), Chart: filepath.Join(dir, "deploy/chart"), CRDs: filepath.Join(dir, "deploy/crds")}
	if _, err := os.Stat(released.Binary); err == nil {
		return released
	}
	if exec.Command("git", "cat-file", "-e", commit+"^{commit}").Run() != nil {
		t.Skipf("this checkout lacks commit %s, so no upgrade from it can be tested: run git fetch --unshallow", commit)
	}

	require.NoError(t, os.MkdirAll(cache, 0o700))
	source, err := os.MkdirTemp(cache, "building-") //nolint:usetesting // It is renamed, so it must be on the cache's file system.
	require.NoError(t, err)
	defer os.RemoveAll(source)
	for _, script := range []string{
		`git -C "$(git rev-parse --show-toplevel)" archive -o "$1/source.tar" "$2"`,
		`cd "$1" && tar -xf source.tar && rm source.tar && GOWORK=off go build -buildvcs=false -ldflags='-s -w' -o tenure ./cmd/tenure`,
	} {
		output, err := exec.CommandContext(t.Context(), "sh", "-c", script, "sh", source, commit).CombinedOutput()
		require.NoError(t, err, "building commit %s\n%s", commit, output)
	}
	_ = os.Rename(source, dir) // It fails if another run was quicker.
	require.FileExists(t, released.Binary)
	return released
}
