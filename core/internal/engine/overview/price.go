package overview

import (
	"maps"
	"slices"
	"strconv"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/pools"
	"github.com/tenure-project/tenure/core/internal/schedule"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/providers"
)

// measurePrice leaves an unpriced node out together with its pods, so that the bound covers the same nodes as the price.
func (o *Overview) measurePrice(p *pools.Pool) decision.Price {
	var (
		market schedule.Market
		floors schedule.Floors
		demand view.Resources
	)
	if p.Catalogue != nil {
		market.AddLaunchable(p.Catalogue)
		floors = p.Catalogue.Floors()
	}
	members := o.fleet.In(p)
	price := decision.Price{Nodes: len(members)}
	// The order is fixed, since a sum of floats depends on it.
	for _, name := range slices.Sorted(maps.Keys(members)) {
		node := members[name].Node
		hourly, source := o.fleet.Pools.PriceOf(p, node)
		switch source {
		case pools.Unpriced:
			price.Unpriced++
			continue
		case pools.Reserved:
			if price.Reserved++; !market.HasPaidFor(node.Labels[providers.LabelReservation]) {
				market.AddPaidFor(node.ProviderID, node.Allocatable, 1)
			}
		case pools.ListPrice:
			price.ListPriced++
			fallthrough
		default:
			price.Hourly += hourly
			market.Add(node.InstanceType(), node.Allocatable, hourly)
		}
		for _, pod := range o.fleet.View.PodsOn(name) {
			if pod.Movable() {
				demand = demand.Plus(pod.Shape.Requests)
			}
		}
	}
	// A node can hold more than it now offers, as when its devices have failed.
	price.LowerBound = decision.Round(min(price.Hourly, market.Bound(demand, floors).For(price.Hourly)))
	price.Hourly = decision.Round(price.Hourly)
	return price
}

func storedPrice(price decision.Price) *v1alpha1.PoolPrice {
	stored := &v1alpha1.PoolPrice{UnpricedNodes: int32(price.Unpriced), ListPricedNodes: int32(price.ListPriced), ReservedNodes: int32(price.Reserved)}
	if price.Known() {
		stored.Hourly, stored.LowerBound = strconv.FormatFloat(price.Hourly, 'f', -1, 64), strconv.FormatFloat(price.LowerBound, 'f', -1, 64)
	}
	return stored
}
