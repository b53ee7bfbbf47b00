//go:build e2e && unix

package e2e

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/e2e/internal/harness"
)

// TestFrozenLeader wakes a leader whose drain has been paused meanwhile. As far
// as it knows, the deadline has passed and the protected pods must be deleted.
func TestFrozenLeader(t *testing.T) {
	t.Parallel()
	s := harness.Start(t).Story(t, "frozen")
	elected := harness.Run{Args: []string{"--leader-elect=true"}}
	first := s.Stage.Run(elected)
	node := nodeWithWeb(s)
	s.Protect("web", 0)
	s.Pool(expire(v1alpha1.Eventual, "20s"))
	deadline := awaitDeadline(s, node)

	first.Freeze()
	s.CLI("pause", s.ID)
	second := s.Stage.Run(elected)
	s.Until("the standby has taken over, and seen the pause", func() bool { return s.Tenure(node).PausedAt != nil })
	// The audit log cannot tell the two apart, so the second goes, and its last requests get time to arrive.
	second.Kill()
	s.Quiet(max(time.Until(deadline), lead), webLeaving)

	holder, thawed := leader(s), time.Now()
	assert.Equal(s, 1, first.ThawToExit(2*harness.Lateness), "the exit status")
	assert.Contains(s, first.Log(), "past its renew deadline")

	late := slices.DeleteFunc(s.Requests(), func(r harness.Request) bool { return r.At.Before(thawed) })
	assert.Empty(s, late, "requests of any kind after the thaw")
	assert.Equal(s, holder, leader(s), "the lease is not the old leader's to renew or hand over")
	s.Quiet(time.Second, webLeaving+"|"+anyEnd)
}
