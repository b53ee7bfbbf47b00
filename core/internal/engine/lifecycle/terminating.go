package lifecycle

import (
	"cmp"
	"slices"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/providers"
)

// terminating ends the instance and, only once that is confirmed, its pods and its Node.
type terminating struct{ *node }

func (m *node) beginTermination() {
	// A kept node's replacement was settled long ago, and may itself have gone since.
	if !m.Kept() {
		m.settleReplacement()
	}
	m.Status.PausedAt = nil
	m.enter(v1alpha1.Terminating)
}

// settleReplacement records, as the node leaves service for good, whether it is still owed a replacement.
func (m *node) settleReplacement() {
	retirement := &m.Status.Retirement
	replacements := m.fleet.ReplacementsOf(m.Member)
	if retirement.Like != nil {
		like := *retirement.Like
		like.Group = cmp.Or(m.fleet.ForProvider(m.Member).Group, like.Group)
		retirement.Like = &like
		retirement.ReplacementOwed = m.Pool.Capabilities.LaunchLike && !allReady(replacements)
	} else if len(replacements) > 0 && !allReady(replacements) {
		retirement.ReplacementOwed = true
	}
	raised := slices.ContainsFunc(replacements, func(tenure *v1alpha1.Tenure) bool { return !tenure.Status.Launch.Refill })
	retirement.Shrink = retirement.Like == nil && m.Status.Action != v1alpha1.Reboot || raised
}

func (m terminating) advance() {
	state := m.view.Instance(m.Status.ProviderID).State
	if state != providers.Gone {
		m.boundNodeHold()
	}
	if m.Status.Reason == v1alpha1.Interrupted && m.Pool.Capabilities.Refills && m.Pool.Source != nil && !m.Pool.Polled {
		// While no controller ran, the group may have started the instance again, and pods may be on it.
		m.next = "waiting for the provider to report on the instance"
		return
	}
	// A group that was raised for a replacement must get the Terminate call even if the instance has gone, or it would stay too large.
	if state != providers.Gone && state != providers.Terminating || !m.Instances.Terminated(m.Tenure) && m.Pool.Capabilities.Refills {
		if m.Paused() && state != providers.Gone {
			m.next = m.WhyPaused()
			return
		}
		m.Instances.Terminate(m.Member)
		m.next = "waiting for the provider to confirm that the instance is gone"
		if err := m.Instances.TerminateError(m.Status.ProviderID); err != nil {
			m.next = "the instance could not be terminated: " + err.Error()
		}
		return
	}
	if state != providers.Gone {
		m.next = "waiting for the provider to confirm that the instance is gone"
		return
	}
	m.next = "deleting the Node"
	if m.Node == nil {
		m.Status.TerminatedAt = m.clock.Stamp()
		m.retire()
	} else if m.Drainer.ClearPods(m.Member) && m.freeVolumes() && !m.Node.Marks.Finalizer {
		m.Store.DeleteNode(m.Member)
	}
}

func (m terminating) retire() {
	m.enter(v1alpha1.Retired)
	m.Status.Decision, m.Status.Episodes, m.Status.BackOff, m.Status.PausedAt = "", nil, nil, nil
	if !m.Status.Retirement.ReplacementOwed {
		m.Status.Retirement.Like, m.Status.Retirement.Displaced = nil, nil
	}
}

// withoutNode closes the Tenure of a node that something else deleted. The instance is terminated
// only if the engine was already draining it for termination, or had set a deadline for that.
func (m terminating) withoutNode() {
	draining := (m.Status.Phase == v1alpha1.Draining || m.Status.Phase == v1alpha1.Detaching || m.Kept()) && m.Status.Action != v1alpha1.Reboot
	deadline := view.TimeOf(m.Status.Deadline)
	m.progress.nodeMissingSince = cmp.Or(m.progress.nodeMissingSince, m.clock.Now())
	// A kubelet may register again, and the watch on Nodes may be behind that on Tenures.
	giveUpAt := m.progress.nodeMissingSince.Add(m.clock.Waits.Lag)
	if m.Kept() && m.Paused() {
		return
	}
	if !deadline.IsZero() && m.Status.Action != v1alpha1.Reboot && !m.Paused() {
		giveUpAt, draining = clock.Earliest(giveUpAt, deadline.Add(-deadlineLead)), true
	}
	switch {
	case !m.clock.Reached(giveUpAt):
	case draining && m.Enforced():
		if m.terminateAfterGates(); m.Status.Phase == v1alpha1.Terminating {
			m.noteKeepLost()
		}
	case m.Status.Phase == v1alpha1.Draining || m.Status.Phase == v1alpha1.Detaching:
		m.callOff("its Node was deleted")
	default:
		status := &m.Status
		status.Reason, status.Action, status.Mode, status.DueAt, status.Deadline, status.DecidedBy = "", "", "", nil, nil, nil
		status.Why, status.Retirement = "something else removed its Node", v1alpha1.Retirement{}
		m.retire()
	}
}
