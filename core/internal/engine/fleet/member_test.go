package fleet

import (
	"testing"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/decision"
)

func TestGoesAt(t *testing.T) {
	now := time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)
	soon, later := now.Add(time.Minute), now.Add(time.Hour)
	vetoed := []decision.Blocker{{Kind: decision.DoNotDisrupt, Keeps: true}}
	type findings = []decision.Finding
	for name, c := range map[string]struct {
		due, upcoming findings
		want          time.Time
	}{
		"no reason":                 {},
		"the first of two":          {upcoming: findings{{Reason: v1alpha1.Interrupted, At: later}, {Reason: v1alpha1.Expired, At: soon}}, want: soon},
		"due, and awaiting a slot":  {due: findings{{Reason: v1alpha1.Drifted, BlockedBy: []decision.Blocker{{Kind: decision.Budget}}}}, want: now},
		"vetoed until it is forced": {due: findings{{Reason: v1alpha1.Expired, BlockedBy: vetoed}}, upcoming: findings{{Reason: v1alpha1.Expired, At: later}}, want: later},
		"consolidation":             {due: findings{{Reason: v1alpha1.Empty}}},
		"a reboot":                  {due: findings{{Reason: v1alpha1.Requested, Action: v1alpha1.Reboot}}},
	} {
		m := Member{Assessment: Assessment{Due: c.due, Upcoming: c.upcoming}}
		if got := m.GoesAt(now); !got.Equal(c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
