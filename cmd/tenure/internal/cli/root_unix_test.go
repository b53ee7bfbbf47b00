//go:build unix

package cli

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCasesThatCtrlCCutShortHaveNotFailed(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	// The cases are opened once the plugin has loaded, so a pipe tells when that is.
	cases := filepath.Join(t.TempDir(), "cases.yaml")
	require.NoError(t, syscall.Mkfifo(cases, 0o600))
	go func() {
		pipe, err := os.OpenFile(cases, os.O_WRONLY, 0)
		if interrupt(); err == nil {
			_, _ = pipe.WriteString("cases: [{name: healthy, hook: candidate, input: {}, verdicts: []}]")
			_ = pipe.Close()
		}
	}()
	var output strings.Builder
	assert.Equal(t, exitFailure, execute(ctx, []string{"plugin", "test", "../../../../examples/policies/spark", cases}, nil, &output, &output))
	assert.Equal(t, "error: interrupted\n", output.String())
}
