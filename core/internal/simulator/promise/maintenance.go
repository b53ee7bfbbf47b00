package promise

import (
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/simulator/apiserver"
	"github.com/tenure-project/tenure/providers"
)

// This file holds retirements for scheduled maintenance to what the cloud has really scheduled, whatever their Tenures say of that.

const (
	// heardWithin is time enough to poll the cloud, and to store what it says.
	heardWithin = 90 * time.Second
	// lookedWithin is the oldest word of the cloud's on which a drain may begin.
	lookedWithin = 40 * time.Second
)

// Misinformed says that the controller asked about its instances, and got no answer or a false one.
func (c *Checker) Misinformed() { c.misinformedAt = c.now() }

// informed reports whether the cloud has answered truly since then, and since the longest back-off before.
func (c *observer) informed(since time.Time) bool {
	return c.misinformedAt.Before(since.Add(-5*time.Minute - heardWithin))
}

// forMaintenance reports whether nothing but scheduled maintenance can be behind a retirement.
func (c *observer) forMaintenance(tenure *v1alpha1.Tenure) bool {
	if !disrupting(tenure) {
		return false
	}
	m := c.machine(tenure.Status.ProviderID)
	return tenure.Status.Reason == v1alpha1.Scheduled ||
		tenure.Status.Reason == v1alpha1.Interrupted && m.everScheduled && m.Notice == nil && m.State == providers.Running && m.node.readyThroughout(c.now().Add(-remembered))
}

// scheduledWithin reports whether, at any time since then, the machine had maintenance that is at most so far from now.
func (c *observer) scheduledWithin(m *machine, since time.Time, ahead time.Duration) bool {
	return m.schedule.ever(since, func(event *providers.Maintenance) bool {
		return c.worthLeaving(event) && event.At.Sub(c.now())-c.leeway() <= ahead
	})
}

// mayKnowOfMaintenance reports whether a controller with that horizon may take the machine to have some.
func (c *observer) mayKnowOfMaintenance(m *machine, horizon time.Time) bool {
	since := horizon.Add(-heardWithin)
	return m.everScheduled && (!c.informed(since) || !c.unhindered(since) || m.schedule.ever(since, func(event *providers.Maintenance) bool { return event != nil }))
}

// maintenanceNeeds reports whether the cloud's word, at any time since then, justifies a retirement with so much force.
func (c *budgetChecker) maintenanceNeeds(tenure *v1alpha1.Tenure, since time.Time) bool {
	m := c.machine(tenure.Status.ProviderID)
	switch {
	case !c.informed(since):
		return m.everScheduled
	case tenure.Status.Reason == v1alpha1.Interrupted:
		return c.pools[tenure.Spec.Pool].ever(c.now().Add(-remembered), func(pool *v1alpha1.TenurePool) bool {
			return pool != nil && c.scheduledWithin(m, since, graceOf(pool))
		})
	case tenure.Status.Mode == v1alpha1.Forceful:
		return c.maintenanceIsNear(tenure, since)
	default:
		return m.schedule.ever(since, c.worthLeaving)
	}
}

// maintenanceIsNear is dateIsNear for scheduled maintenance.
func (c *budgetChecker) maintenanceIsNear(tenure *v1alpha1.Tenure, since time.Time) bool {
	return !c.informed(since) || c.pools[tenure.Spec.Pool].ever(c.now().Add(-remembered), func(pool *v1alpha1.TenurePool) bool {
		return pool != nil && c.scheduledWithin(c.machine(tenure.Status.ProviderID), since, c.longestRoll(pool))
	})
}

// checkMaintenance is for each write of a Tenure. Maintenance starts, forces or drains a node only while the cloud stands by it.
func (c *Checker) checkMaintenance(before, after *v1alpha1.Tenure, by *apiserver.Caller) {
	if !c.forMaintenance(after) || c.leaving(after, by.Horizon) {
		return
	}
	status, since := after.Status, by.Horizon.Add(-heardWithin)
	begins := !disrupting(before) || before.Status.Reason != status.Reason || before.Status.Mode != status.Mode
	if in(before, v1alpha1.Replacing) && in(after, v1alpha1.Draining) {
		begins, since = true, by.Horizon.Add(-lookedWithin-c.leeway())
	}
	if begins && !c.budgets.maintenanceNeeds(after, since) {
		c.violated(Protection, subject(after), "it is %s (%s, %s), though the cloud has no maintenance that needs that", status.Phase, status.Reason, status.Mode)
	}
	m := c.machine(status.ProviderID)
	spared := m.schedule.always(since, func(event *providers.Maintenance) bool { return event != nil && event.Reboot }) && c.informed(since)
	if forced := status.Mode == v1alpha1.Forceful && (!disrupting(before) || before.Status.Mode != v1alpha1.Forceful); forced && spared {
		if volume := c.storage.dataOn(m.node.latest(), by.Horizon); volume != "" {
			c.violated(Data, subject(after), "it was forced for maintenance that only reboots it, though it holds the local volume %s", volume)
		}
	}
	pool := c.pools[after.Spec.Pool].latest()
	if !underway(before) && status.Mode == v1alpha1.Forceful && pool != nil && c.informed(since) && c.poolRecord(pool.Name).editedAt.Before(by.Horizon) &&
		!c.scheduledWithin(m, since, graceOf(pool)) {
		c.budgets.checkEarly(after, pool, lifetime{}, by)
	}
}

// rescheduled reports whether the machine's maintenance has been put off or withdrawn since the controller may last have known of it.
func (c *observer) rescheduled(tenure *v1alpha1.Tenure, p *tenureRecord) bool {
	m, since := c.machine(tenure.Status.ProviderID), p.deadlineAt.Add(-heardWithin)
	reason := tenure.Status.Reason
	return (reason == v1alpha1.Scheduled || reason == v1alpha1.Interrupted) && !m.relievedAt.IsZero() &&
		(m.relievedAt.After(since) || !c.informed(since) || !c.unhindered(since))
}

// noticeSchedule follows a machine's maintenance. A retirement must follow it too, and be over by its time.
func (c *Checker) noticeSchedule(m *machine) {
	old, event, since := m.schedule.latest(), m.Maintenance, c.now()
	if old == event {
		return
	}
	m.schedule.add(since, event)
	m.everScheduled = true
	if old != nil && (event == nil || event.At.After(old.At)) {
		m.relievedAt = since
		c.checkBy(since.Add(heardWithin), func() { c.checkFollowed(m, event) })
	}
	if event != nil {
		c.checkBy(event.At.Add(promptly), func() { c.checkGoneInTime(m, event, since) })
	}
}

func (c *Checker) checkFollowed(m *machine, event *providers.Maintenance) {
	tenure, _ := m.tenure()
	since := c.now().Add(-heardWithin)
	if m.schedule.latest() == event && c.forMaintenance(tenure) && !c.leaving(tenure, since) && !c.budgets.maintenanceNeeds(tenure, c.now()) {
		c.violated(Protection, subject(tenure), "it is still %s (%s, %s), though its maintenance was put off or withdrawn", tenure.Status.Phase, tenure.Status.Reason, tenure.Status.Mode)
	}
}

// checkGoneInTime is for maintenance that was known in good time. Not even a pause excuses a node that it finds in service.
func (c *Checker) checkGoneInTime(m *machine, event *providers.Maintenance, knownAt time.Time) {
	tenure, p := m.tenure()
	last := event.At.Add(-2 * heardWithin)
	if m.schedule.latest() != event || tenure == nil || m.toldToTerminate || !m.TerminatedAt.Equal(event.At) || last.Before(knownAt) || c.skew > 0 {
		return
	}
	pool := tenure.Spec.Pool
	adopted := p.always(last, func(t *v1alpha1.Tenure) bool { return t != nil && !in(t, v1alpha1.Launching) })
	// With a grace period of 0, the cloud may be a moment quicker than the call.
	// A kept machine has been drained, and may stay to the last.
	if adopted && !in(tenure, v1alpha1.Terminating, v1alpha1.Kept) && c.unhindered(last) && c.informed(last) && c.pools[pool].always(last, enforcing) && c.holds(pool, m.node, last) && m.node.readyThroughout(last) {
		c.violated(Deadline, subject(tenure), "it was still %s when its maintenance came, at %s", tenure.Status.Phase, event.At.Format(time.RFC3339))
	}
}
