package assess

import (
	"slices"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
)

// A pod that moves to a node just before that node goes is moved twice. Doing without the node's
// room costs little, since it only brings forward the launch that the node's own end would need.

// aboutToGoWithin is the least that a moved pod should get to run.
const aboutToGoWithin = time.Hour

// forMaintenance stands in for a reason when another tool is about to drain the node.
const forMaintenance = v1alpha1.Reason(decision.Maintenance)

// aboutToGoFrom is when a node that falls due at that time stops being room for moved pods. It is room
// for three quarters of its life however short that is, so that a new node is always of use.
func aboutToGoFrom(createdAt, dueAt time.Time) time.Time {
	return dueAt.Add(-min(aboutToGoWithin, max(0, dueAt.Sub(createdAt)/4)))
}

func (as *Assessor) aboutToGoFor(m *fleet.Member) v1alpha1.Reason {
	if !m.InService() {
		return ""
	}
	// A sick node has a rule of its own. So has a planned reboot, since the first of a pool needs the others as room.
	counts := func(f *decision.Finding) bool { return f.Reason != v1alpha1.Unhealthy && !f.PlannedReboot() }
	for i := range m.Due {
		if f := &m.Due[i]; counts(f) && !decision.AnyKeeps(f.BlockedBy) {
			return f.Reason
		}
	}
	// A replacement stays room for the pods that it was launched for, or another would be launched for them.
	for i := 0; i < len(m.Upcoming) && !as.fleet.StandsIn(m); i++ {
		f := &m.Upcoming[i]
		switch from := aboutToGoFrom(as.view.CreatedAt(m.Node), f.At); {
		case !counts(f):
		case from.After(as.clock.Now()):
			m.RecheckAt = clock.Earliest(m.RecheckAt, from)
		case !as.keptBeyond(m, f):
			return f.Reason
		}
	}
	if m.UnderMaintenance() != nil {
		return forMaintenance
	}
	return ""
}

// keptBeyond reports whether something will still keep the node when an upcoming finding falls due.
func (as *Assessor) keptBeyond(m *fleet.Member, f *decision.Finding) bool {
	return slices.ContainsFunc(as.Blockers(m, f), func(b decision.Blocker) bool { return b.Keeps && (b.Until.IsZero() || b.Until.After(f.At)) })
}
