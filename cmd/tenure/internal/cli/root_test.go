package cli

import (
	"context"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestCtrlCIsAnInterruption(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	interrupt()
	for _, command := range []string{"simulate demo", "simulate --chaos --seeds 2"} {
		var output strings.Builder
		assert.Equal(t, exitFailure, execute(ctx, strings.Fields(command), nil, &output, &output), command)
		assert.Equal(t, "error: interrupted\n", output.String(), command)
	}
}

func TestCtrlCDoesNotWaitForADump(t *testing.T) {
	for _, command := range []string{"init", "import karpenter", "plan", "explain n1", "simulate"} {
		t.Run(command, func(t *testing.T) {
			ctx, interrupt := context.WithCancel(t.Context())
			stdin, kubectl := io.Pipe()
			defer kubectl.Close()
			go func() {
				_, _ = io.WriteString(kubectl, `{"items": [`) // It returns once the command is reading.
				interrupt()
			}()
			giveUp := time.AfterFunc(time.Minute, func() { _ = kubectl.Close() })
			var stdout, stderr strings.Builder
			assert.Equal(t, exitFailure, execute(ctx, strings.Fields(command+" -f -"), stdin, &stdout, &stderr))
			assert.True(t, giveUp.Stop(), "it waited for the end of its input")
			assert.Equal(t, "error: interrupted\n", stdout.String()+stderr.String())
		})
	}
}
