package schedule

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/internal/schedule/pack"
	"github.com/tenure-project/tenure/core/internal/view"
)

// UnitPrices give each resource a price, low enough that no offering's resources add up to more than its own price.
type UnitPrices struct {
	dimensions dimensions
	prices     []float64
}

// UnitPrices returns those that value the demand highest. overhead is what each node loses to its DaemonSets.
func (p *Pool) UnitPrices(demand, overhead view.Resources) UnitPrices {
	dims := dimensionsOf(demand.Others)
	options := make([]pack.Option, len(p.offers))
	for i, o := range p.offers {
		options[i] = pack.Option{Room: dims.vector(o.allocatable.Minus(overhead)), Price: o.Price}
		if o.isReserved() {
			// Pods are worth as much on a machine that has been paid for, or moving them would seem to cost nothing.
			options[i].Price /= reservedShare
		}
	}
	return UnitPrices{dims, pack.UnitPrices(dims.vector(demand), options)}
}

// Worth is a lower bound on the price of any nodes that could hold these resources.
func (u UnitPrices) Worth(resources view.Resources) float64 {
	return u.dimensions.vector(resources).Worth(u.prices)
}

// dimensions names the places of a pack.Vector.
type dimensions []corev1.ResourceName

func dimensionsOf(others map[corev1.ResourceName]int64) dimensions {
	return append(dimensions{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourcePods}, slices.Sorted(maps.Keys(others))...)
}

func (d dimensions) vector(resources view.Resources) pack.Vector {
	vector := make(pack.Vector, len(d))
	for i, name := range d {
		vector[i] = resources.Get(name)
	}
	return vector
}
