package engine

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
)

// fillIn completes a Tenure that says little more than its phase, as one written
// by hand for `plan` does, from what the node shows. The engine's own lack nothing.
func (s *step) fillIn(m *member) {
	status := &m.status
	if status.Phase == v1alpha1.Launching && status.Launch == nil {
		status.Launch = s.inferLaunch(m)
	}
	if !m.underway() || status.Retirement.StartedAt != nil {
		return
	}
	if status.Phase == v1alpha1.Rebooting {
		status.Reason, status.Action = cmp.Or(status.Reason, v1alpha1.Unhealthy), v1alpha1.Reboot
	}
	if status.Reason == "" && status.Phase != v1alpha1.Terminating && len(m.due) > 0 {
		status.Reason = m.due[0].Reason
	}
	if status.Reason == v1alpha1.Unhealthy {
		status.Mode = cmp.Or(status.Mode, v1alpha1.Eventual)
	}
	due := m.dueFor(status.Reason)
	if due == nil {
		return
	}
	status.Action, status.Mode = cmp.Or(status.Action, due.Action), cmp.Or(status.Mode, due.Mode)
	status.Retirement.CatchingUp = status.Mode == v1alpha1.Forceful && status.Phase != v1alpha1.Terminating && s.late(due)
	if status.Reason == v1alpha1.Unhealthy && status.Repair == nil {
		status.Repair = &v1alpha1.RepairRecord{Condition: due.condition, StartedAt: *stamp(s.now)}
	}
}

// inferLaunch is the launch that a joining node must have come from.
func (s *step) inferLaunch(m *member) *v1alpha1.LaunchRecord {
	record := &v1alpha1.LaunchRecord{RequestedAt: *stamp(s.now), Allocatable: m.node.Allocatable.List()}
	if launch := m.pool.launch; launch != nil {
		record.StartupTaints = launch.StartupTaints
	}
	record.Taints = slices.DeleteFunc(slices.Clone(m.node.Taints), func(taint corev1.Taint) bool {
		return passing(taint) || slices.ContainsFunc(record.StartupTaints, func(other corev1.Taint) bool { return other.MatchTaint(&taint) })
	})
	return record
}
