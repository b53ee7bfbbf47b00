package lifecycle

import (
	"cmp"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
)

// Complete completes a Tenure that says little more than its phase, as one written
// by hand for `plan` does, from what the node shows. The engine's own lack nothing.
func (lc *Lifecycle) Complete(m *fleet.Member) {
	status := &m.Status
	if status.Phase == v1alpha1.Launching && status.Launch == nil {
		status.Launch = m.InferredLaunch(lc.clock.Now())
	}
	if !m.Retiring() || status.Retirement.StartedAt != nil {
		return
	}
	if status.Phase == v1alpha1.Rebooting {
		status.Reason, status.Action = cmp.Or(status.Reason, v1alpha1.Unhealthy), v1alpha1.Reboot
	}
	if status.Reason == "" && status.Phase != v1alpha1.Terminating && len(m.Due) > 0 {
		status.Reason = m.Due[0].Reason
	}
	if status.Reason == v1alpha1.Unhealthy {
		status.Mode = cmp.Or(status.Mode, v1alpha1.Eventual)
	}
	due := m.DueFor(status.Reason)
	if due == nil {
		return
	}
	status.Action, status.Mode = cmp.Or(status.Action, due.Action), cmp.Or(status.Mode, due.Mode)
	status.Retirement.CatchingUp = status.Mode == v1alpha1.Forceful && status.Phase != v1alpha1.Terminating && due.Late(lc.clock.Now())
	if status.Reason == v1alpha1.Unhealthy && status.Repair == nil {
		status.Repair = &v1alpha1.RepairRecord{Condition: due.Condition, StartedAt: *clock.Stamp(lc.clock.Now())}
	}
}
