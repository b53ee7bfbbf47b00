package lifecycle

import (
	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/decision"
)

// This file makes a retirement for scheduled maintenance follow the provider's last word.

const askingAgain = "asking the provider whether its maintenance still stands"

// awaitMaintenance looks again before the first pod is moved.
func awaitMaintenance(m retiring, current *decision.Finding) string {
	if current.ForMaintenance() && !m.Instances.LookAgain(m.Member) {
		return askingAgain
	}
	return ""
}

// maintenanceChange says how the maintenance that the retirement is for has become less urgent, or "" if it has not.
// One that is brought forward needs no rule here, since its findings take over as they fall due.
func (m retiring) maintenanceChange() string {
	switch at := m.Status.Retirement.MaintenanceAt; {
	case at == nil:
		return ""
	case m.Maintenance == nil:
		return "withdrawn"
	case at.Before(&m.Maintenance.At):
		return "postponed"
	default:
		return ""
	}
}

// stillGoesFor returns the finding that keeps the retirement going after such a change, or nil. A forced one goes on only if force is still due.
func (m retiring) stillGoesFor() *decision.Finding {
	if f := m.Admission.Forceful(m.Member); f != nil {
		return f
	}
	for i := range m.Due {
		if f := &m.Due[i]; f.ForMaintenance() && f.Mode == v1alpha1.Graceful && m.Status.Mode == v1alpha1.Graceful {
			return f
		}
	}
	return nil
}

// followMaintenance moves the retirement, and its deadline, to the new date or to its other reason. It reports whether the Tenure changed.
func (m retiring) followMaintenance() bool {
	if m.maintenanceChange() == "" {
		return false
	}
	f := m.stillGoesFor()
	if m.Outdated(f) {
		return false
	}
	if f.ForMaintenance() {
		m.Status.Deadline = nil
	}
	m.applyFinding(f)
	return true
}
