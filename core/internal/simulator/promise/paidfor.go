package promise

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/providers/sim"
)

// This file holds launches to the size and the end of capacity reservations, and labels to what a machine runs as.

// checkPlace is for each launch. The cloud would refuse one too many, but its pods would have waited for nothing.
func (c *Checker) checkPlace(request providers.LaunchRequest) {
	record, pool := c.tenureRecords[types.UID(request.Token)], c.pools[request.Pool.Name].latest()
	if len(request.Choices) == 0 || request.Choices[0].Reservation == "" || record == nil || record.latest() == nil || pool == nil {
		return
	}
	choice, launch := request.Choices[0], record.latest().Status.Launch
	offerings, _ := sim.Offerings(request.Pool.Config)
	at := slices.IndexFunc(offerings, func(o providers.Offering) bool { return o.Choice() == choice })
	if at < 0 || launch == nil || launch.PoolGeneration != pool.Generation {
		return
	}
	if until := offerings[at].Until; !until.IsZero() && launch.RequestedAt.Sub(until) > c.leeway() {
		c.violated(Instances, choice.Reservation, "a launch was aimed at it after %s, when it was about to end", until.Format(time.RFC3339))
	}
	taken := 0
	for _, m := range c.machines {
		// Nothing tells the controller of a machine whose Tenure was deleted before it joined.
		if tenure, _ := m.tenure(); tenure != nil && m.Choice.Reservation == choice.Reservation && m.State != providers.Gone && m.Token != request.Token {
			taken++
		}
	}
	if since := launch.RequestedAt.Time; taken >= offerings[at].Count && c.unhindered(since) && c.informed(since) {
		c.violated(Instances, choice.Reservation, "a launch was aimed at it, though its %d places are taken", offerings[at].Count)
	}
}

// noticeChoice is for a machine that may have outlived its reservation. That changes a price, and the node must then say so.
func (c *Checker) noticeChoice(m *machine, next providers.Choice) {
	if m.Choice.Reservation == "" || next.Reservation != "" {
		return
	}
	c.rest.changed()
	since := c.now()
	c.checkBy(since.Add(2*heardWithin), func() {
		tenure, p := m.tenure()
		if tenure == nil || m.node == nil || m.node.latest() == nil || m.State != providers.Running || !c.informed(since) {
			return
		}
		inService := p.always(since, func(t *v1alpha1.Tenure) bool { return in(t, v1alpha1.Active, v1alpha1.Candidate) })
		if inService && c.pools[tenure.Spec.Pool].always(since, func(pool *v1alpha1.TenurePool) bool { return enforcing(pool) && !paused(pool) }) &&
			m.node.latest().Labels[providers.LabelCapacityType] == providers.Reserved {
			c.violated(NoLeftovers, m.name(), "it is still labelled reserved, though its reservation has ended")
		}
	})
}

// worthLeaving is false for no maintenance, and for the end of a block that still has time to run.
func (c *observer) worthLeaving(event *providers.Maintenance) bool {
	return event != nil && !c.now().Add(c.leeway()).Before(event.NotBefore)
}
