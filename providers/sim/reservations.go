package sim

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/providers/internal/block"
)

// reservation is a capacity reservation. Pools that give the same ID share it, and the latest edit of any of them holds for all.
type reservation struct {
	ID           string    `json:"id"`
	InstanceType string    `json:"instanceType"`
	Zone         string    `json:"zone"`
	Count        int       `json:"count"`
	EndsAt       time.Time `json:"endsAt"`
	// Block means that its machines end with it. Otherwise they run on as on-demand.
	Block bool `json:"block"`
}

func (r reservation) onDemand() providers.Choice {
	return providers.Choice{InstanceType: r.InstanceType, Zone: r.Zone, CapacityType: providers.OnDemand}
}

func (r reservation) block() block.Block {
	return block.Block{ID: r.ID, InstanceType: r.InstanceType, EndsAt: r.EndsAt}
}

// maintenance is what its machines report.
func (r reservation) maintenance() *providers.Maintenance {
	if !r.Block {
		return nil
	}
	return r.block().Maintenance()
}

// describe gives an offering of the reservation its present size and end.
func (r reservation) describe(offering *providers.Offering) {
	if offering.Count, offering.Until = r.Count, (time.Time{}); r.Block {
		offering.Until = r.block().LastLaunch()
	}
}

// with returns the catalogue with an offering for each reservation.
func (c catalogue) with(reservations []reservation) (catalogue, error) {
	if len(reservations) == 0 {
		return c, nil
	}
	c = catalogue{slices.Clone(c.offerings), maps.Clone(c.byChoice)}
	var faults []error
	for i, r := range reservations {
		fault := func(field, format string, args ...any) {
			faults = append(faults, fmt.Errorf("%s.capacityReservations[%d].%s: %s", configPath, i, field, fmt.Sprintf(format, args...)))
		}
		offering, offered := c.byChoice[r.onDemand()]
		switch {
		case r.ID == "" || len(validation.IsValidLabelValue(r.ID)) > 0 || slices.ContainsFunc(reservations[:i], func(other reservation) bool { return other.ID == r.ID }):
			fault("id", "%.80q will not do: give each reservation a name of its own, such as cr-1", r.ID)
		case !offered:
			fault("instanceType", "the pool has no %.80q in zone %.80q: give one of its instance types, and one of that type's zones", r.InstanceType, r.Zone)
		case r.Count < 0:
			fault("count", "%d is negative: give the number of machines that it holds", r.Count)
		case r.Block && r.EndsAt.IsZero():
			fault("endsAt", "is missing: give the block's end, such as 2026-03-02T11:30:00Z")
		default:
			offering.CapacityType, offering.Reservation, offering.Labels = providers.Reserved, r.ID, maps.Clone(offering.Labels)
			offering.Labels[providers.LabelCapacityType], offering.Labels[providers.LabelReservation] = providers.Reserved, r.ID
			r.describe(&offering)
			c.offerings, c.byChoice[offering.Choice()] = append(c.offerings, offering), offering
		}
	}
	return c, errors.Join(faults...)
}

// holders lists the machines that have a place in the reservation, oldest first.
func (c *Cloud) holders(id string) []*machine {
	return slices.DeleteFunc(slices.Clone(c.machines), func(m *machine) bool { return m.Choice.Reservation != id || m.State == providers.Gone })
}

// learnReservations takes the word of a pool whose providerConfig is new.
func (c *Cloud) learnReservations(pool providers.Pool, written []reservation) {
	if c.lastConfigs[pool.Name] == string(pool.Config) {
		return
	}
	c.lastConfigs[pool.Name] = string(pool.Config)
	for _, r := range written {
		c.setReservation(r)
	}
	c.endReservations(c.options.Now())
}

// setReservation makes on-demand machines of those that it no longer has a place for.
func (c *Cloud) setReservation(r reservation) {
	old := c.reservations[r.ID]
	c.reservations[r.ID] = r
	for i, m := range c.holders(r.ID) {
		switch {
		case i >= r.Count && !r.Block:
			m.Choice = r.onDemand()
		case r.Block != old.Block || r.Block && !r.EndsAt.Equal(old.EndsAt):
			m.Maintenance = r.maintenance()
		default:
			continue
		}
		c.touch(m)
	}
}

// nextEnd returns the ordinary reservation that ends first, if any does.
func (c *Cloud) nextEnd() (first reservation, found bool) {
	for _, r := range c.reservations {
		if !r.Block && r.Count > 0 && !r.EndsAt.IsZero() && (!found || r.EndsAt.Before(first.EndsAt) || r.EndsAt.Equal(first.EndsAt) && r.ID < first.ID) {
			first, found = r, true
		}
	}
	return first, found
}

func (c *Cloud) endReservations(now time.Time) {
	for r, found := c.nextEnd(); found && !r.EndsAt.After(now); r, found = c.nextEnd() {
		r.Count = 0
		c.setReservation(r)
	}
}

// noPlace returns the refusal of a choice whose reservation is full or about to end, and otherwise nil.
func (c *Cloud) noPlace(call call) *providers.Refusal {
	r, reserved := c.reservations[call.choice.Reservation]
	if !reserved || len(c.holders(r.ID)) < r.Count && (!r.Block || call.at.Before(r.block().Maintenance().NotBefore)) {
		return nil
	}
	return &providers.Refusal{Reservation: r.ID}
}
