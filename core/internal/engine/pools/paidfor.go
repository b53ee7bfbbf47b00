package pools

import (
	"fmt"
	"slices"
	"time"

	"github.com/tenure-project/tenure/providers"
)

// paidForWarnings names the prices and the capacity reservations that the pool's own settings keep from having any effect.
func (p *Pool) paidForWarnings() (warnings []problem) {
	offerings := p.description.Offerings
	if len(offerings) == 0 || p.Fault != nil {
		return nil
	}
	for _, i := range p.Prices.Unused(offerings) {
		warnings = append(warnings, problem{"PriceWithoutEffect", fmt.Sprintf(
			"spec.prices[%d]: it holds for none of the provider's offerings: mend its requirements, or put it before the rule that matches first", i)})
	}
	for _, o := range offerings {
		if o.Reservation != "" && p.Launch != nil && !slices.ContainsFunc(p.Catalogue.Reservations(), func(used providers.Offering) bool { return used.Reservation == o.Reservation }) {
			warnings = append(warnings, problem{"ReservationNotUsed", fmt.Sprintf(
				"spec.launch.requirements: they rule out capacity reservation %s, which is paid for: allow %s in %s, and the capacity type reserved", o.Reservation, o.InstanceType, o.Zone)})
		}
	}
	return warnings
}

// avoidEnding adds the reservations that end too soon for a launch.
func (p *Pool) avoidEnding(avoid map[providers.Choice]bool, now time.Time) {
	if p.Catalogue == nil {
		return
	}
	for _, o := range p.Catalogue.Reservations() {
		if !o.Until.IsZero() && !now.Before(o.Until) {
			avoid[o.Choice()] = true
		}
	}
}
