package assess

import (
	"cmp"
	"fmt"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
)

// maintenanceOf returns the provider's last word on the instance's scheduled maintenance, or nil if it has none.
func (as *Assessor) maintenanceOf(m *fleet.Member) *v1alpha1.Maintenance {
	instance, stored := as.view.Instance(m.Node.ProviderID), m.Status.Maintenance
	switch {
	case fleet.Ended(instance.State):
		return stored
	case instance.State == "" || instance.MaintenanceUnknown:
		if stored != nil && !m.Retiring() && as.clock.Now().Sub(stored.At.Time) > fleet.NoticeLapses {
			return nil
		}
		return stored
	case instance.Maintenance == nil || instance.Maintenance.At.IsZero():
		return nil
	default:
		event := &v1alpha1.Maintenance{At: *clock.Stamp(instance.Maintenance.At), Why: instance.Maintenance.Why, Reboot: instance.Maintenance.Reboot}
		if from := instance.Maintenance.NotBefore; !from.IsZero() {
			event.NotBefore = *clock.Stamp(clock.Earliest(from, event.At.Time))
		}
		return event
	}
}

func maintenanceFinding(event *v1alpha1.Maintenance) decision.Finding {
	return decision.Finding{
		Reason: v1alpha1.Scheduled, Action: v1alpha1.Replace, Mode: v1alpha1.Graceful, Grace: decision.NoGrace, Roll: true, At: event.NotBefore.UTC(), By: event.At.UTC(),
		Why: fmt.Sprintf("its instance has maintenance at %s: %s", clock.Text(event.At.Time), cmp.Or(event.Why, "the provider has scheduled it")),
	}
}

// worthForce is false for an event that would spare data that the node's end would destroy.
func (as *Assessor) worthForce(m *fleet.Member, event *v1alpha1.Maintenance) bool {
	return !event.Reboot || len(as.rules.DataBlockers(m.Node)) == 0
}

// findMaintenance treats scheduled maintenance as a request to replace the node by that date.
func (as *Assessor) findMaintenance(m *fleet.Member) {
	if m.Maintenance = as.maintenanceOf(m); m.Maintenance == nil || as.fleet.InstanceEnded(m.Node.ProviderID) {
		return
	}
	gentle := maintenanceFinding(m.Maintenance)
	if !as.worthForce(m, m.Maintenance) {
		gentle.Why += "; it is never forced for that, since its local volumes outlast a reboot"
		as.Add(m, gentle)
		return
	}
	last := as.findRound(m, gentle, as.lifetimeUntil(m, &gentle))
	if from := gentle.At; !from.IsZero() {
		// However long the pool's grace period, the first half of the time is for going within the budget.
		last.At = clock.Latest(last.At, from.Add(gentle.By.Sub(from)/2).Truncate(time.Second))
	}
	// Unlike a request's date, the event waits for no pause and no cancel. But an instance that has outlived
	// it gains nothing from an end with no drain, so that one catches up as a late roll does.
	if as.clock.Now().Before(gentle.By) {
		last.Reason, last.Roll, last.GoneAt = v1alpha1.Interrupted, false, gentle.By
	}
	as.Add(m, last)
	as.Add(m, gentle)
}
