package cli

import (
	"context"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestCtrlCIsAnInterruption(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	interrupt()
	var stderr strings.Builder
	assert.Equal(t, exitFailure, execute(ctx, []string{"simulate", "demo"}, nil, io.Discard, &stderr))
	assert.Equal(t, "error: interrupted\n", stderr.String())
}
