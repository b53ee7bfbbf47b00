package pools

import (
	"fmt"
	"slices"
	"time"

	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/providers"
)

// unusedPrices lists the rules of spec.prices that hold for none of the offerings.
func (p *Pool) unusedPrices() []int {
	if len(p.description.Offerings) == 0 || p.Fault != nil {
		return nil
	}
	return p.Prices.Unused(p.description.Offerings)
}

// CountPrice notes which rule prices one of the pool's nodes. That matters only if some rule holds for no offering.
func (c *Census) CountPrice(p *Pool, node *view.Node) {
	if len(c.nodePrices) < len(p.unoffered) {
		if rule := p.Prices.RuleOf(node); slices.Contains(p.unoffered, rule) && !slices.Contains(c.nodePrices, rule) {
			c.nodePrices = append(c.nodePrices, rule)
		}
	}
}

func (p *Pool) priceWarnings() (warnings []problem) {
	for _, i := range p.unoffered {
		if !slices.Contains(p.census.nodePrices, i) {
			warnings = append(warnings, problem{"PriceWithoutEffect", fmt.Sprintf(
				"spec.prices[%d]: it holds for none of the pool's nodes or the provider's offerings: mend its requirements, or put it before the rule that matches first", i)})
		}
	}
	return warnings
}

// paidForWarnings names the capacity reservations that the pool's own settings keep from having any effect.
func (p *Pool) paidForWarnings() (warnings []problem) {
	if p.Fault != nil {
		return nil
	}
	for _, o := range p.description.Offerings {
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
