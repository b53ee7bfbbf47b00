//go:build unix

package harness

import (
	"syscall"
	"time"

	"github.com/stretchr/testify/require"
)

// Freeze stops the process where it stands, as a paused container or a starved machine does.
func (c *Controller) Freeze() {
	c.mu.Lock()
	defer c.mu.Unlock()
	require.NoError(c.stage.t, syscall.Kill(c.process.PID(), syscall.SIGSTOP))
}

// ThawToExit lets a frozen process go on, and returns the status with which it
// ends by itself: -1 if it is still there after limit, and had to be killed.
func (c *Controller) ThawToExit(limit time.Duration) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer time.AfterFunc(limit, c.process.Kill).Stop()
	return c.stop(syscall.SIGCONT)
}
