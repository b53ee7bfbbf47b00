package drain

import (
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/view"
)

// ForcedAt is when the pod will go, whatever holds it, under a finding that has a deadline.
// If no deadline is stored yet, it is as if the drain began now.
func ForcedAt(m *fleet.Member, f *decision.Finding, pod *view.Pod, now time.Time) time.Time {
	t := drainTime{deadline: now.Add(f.Grace), length: f.Grace, gates: timeForGates(m, f)}
	switch {
	case m.Retiring() && m.Status.Deadline != nil:
		t = drainTimeOf(m)
	case f.Mode == v1alpha1.Forceful && !f.At.IsZero() && !m.Late(f, now):
		t.deadline = f.At.Add(f.Grace)
	}
	return t.latestStart(pod.Grace)
}
