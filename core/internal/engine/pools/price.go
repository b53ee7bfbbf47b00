package pools

import (
	"cmp"

	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/internal/ec2prices"
	"github.com/tenure-project/tenure/providers"
)

// PriceSource is where a node's price comes from.
type PriceSource int

const (
	// Unpriced is a node whose price is not known. It must not be taken for free.
	Unpriced PriceSource = iota
	// Quoted is the provider's price, or one that the pool states.
	Quoted
	// ListPrice is EC2's in us-east-1, for a node whose provider gives none.
	ListPrice
	// Reserved is a node in a capacity reservation, which adds nothing to the bill.
	Reserved
)

// KnowsPrices reports whether the provider has answered, or never will. Before that, PriceOf would only guess.
func (p *Pool) KnowsPrices() bool {
	return p.Fault != nil || (p.Catalogue != nil || p.DescribeErr != nil) && !p.AwaitsFirstPoll()
}

// PriceOf is what one of the pool's nodes adds to the bill for an hour. It is for reports: no decision rests on a list price.
func (ps *Pools) PriceOf(p *Pool, node *view.Node) (float64, PriceSource) {
	// A group's spot nodes may have no label that says so.
	capacityType := cmp.Or(node.CapacityType(), ps.view.Instance(node.ProviderID).Choice.CapacityType, providers.OnDemand)
	if capacityType == providers.Reserved {
		return 0, Reserved
	}
	if p.Catalogue != nil {
		if price, known := p.Catalogue.Quoted(node, capacityType); known {
			return price, Quoted
		}
	}
	if price, known := p.Prices.Stated(node); known {
		return price, Quoted
	}
	if listed := ec2prices.Of(node.InstanceType(), capacityType, node.Labels); listed > 0 {
		return p.Prices.Of(node.Labels, capacityType, listed), ListPrice
	}
	return 0, Unpriced
}
