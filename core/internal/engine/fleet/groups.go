package fleet

import (
	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/providers"
)

// setAsideIfWarm takes a node out of its pool while its instance is in a warm pool, and until it has booted again.
// It then counts in no budget, and its Tenure is deleted: nothing that was decided about it holds once it is back.
func (fl *Fleet) setAsideIfWarm(m *Member) {
	// A launch that was answered from the warm pool is known before the next poll shows it.
	if m.Pool == nil || !m.Pool.Capabilities.Refills || m.Status.Phase == v1alpha1.Launching || m.Node.Ready() && fl.StandsIn(m) {
		return
	}
	switch bootedBy := fl.BootedBy(m.Node); {
	case fl.View.Instance(m.Node.ProviderID).State == providers.Warm:
	case m.Status.Phase == v1alpha1.Terminating && fl.startedAgainAt(m.Node).After(view.TimeOf(m.Status.PhaseSince)):
	case m.Tenure == nil && !bootedBy.IsZero() && !fl.Clock.Reached(bootedBy):
		m.Assessment = Assessment{RecheckAt: bootedBy}
	default:
		return
	}
	m.Pool, m.SetAsideFrom = nil, m.Pool
}

// GetsCopy reports whether the node is replaced by one like it. A failed launch that is down is not, in a pool
// that raises its groups for pending pods: its pods get raises of their own, and the two would add up without end.
func (fl *Fleet) GetsCopy(m *Member) bool {
	failed := m.Pool.Grows() && !FailedAt(&m.Status).IsZero() && m.Status.Retirement.Like == nil && fl.Down(m.Node)
	return m.Pool.Copies() && !m.Pool.WindingDown() && !failed
}

// GroupReplaces reports whether the node's group launches its replacement unasked. A raise would then leave the group one too large.
func (fl *Fleet) GroupReplaces(m *Member, f *decision.Finding) bool {
	instance := fl.View.Instance(m.Node.ProviderID)
	return instance.GroupReplaces && (m.Notice != nil || instance.Notice != nil) && f.Reason == v1alpha1.Interrupted && f.Mode == v1alpha1.Forceful
}

// GroupBusy blocks a finding while something else replaces the members of the node's group, since
// the two would take nodes away at once. A repair goes on: that work may be stuck on the broken node.
func (fl *Fleet) GroupBusy(m *Member, f *decision.Finding) []decision.Blocker {
	instance := fl.View.Instance(m.Node.ProviderID)
	if instance.GroupBusy == "" || f.Mode == v1alpha1.Forceful || f.Reason == v1alpha1.Unhealthy {
		return nil
	}
	return []decision.Blocker{{Kind: decision.Maintenance, Name: instance.Group, Why: instance.GroupBusy, Keeps: true}}
}

// Raises reports whether the launch raises a group that the pool chose, and not one that replaces its own node.
func Raises(record *v1alpha1.LaunchRecord) bool {
	return len(record.Choices) > 0 && record.Choices[0].Group != ""
}

// NoteUnfilled notes that the launch's group cannot get its instance just now.
func (fl *Fleet) NoteUnfilled(tenure *v1alpha1.Tenure) { fl.unfilled.Add(tenure) }
