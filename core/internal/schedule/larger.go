package schedule

import (
	"slices"

	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/providers"
)

// A launch may name types that are larger than its first choice. Until the cloud has picked one, the largest counts against the pool's limits.

// Largest is the most of each resource that any of the offerings has.
func (p *Pool) Largest(offerings []providers.Offering) (largest view.Resources) {
	for _, offering := range offerings {
		largest = largest.AtLeast(p.Counted(offering.InstanceType, p.AllocatableOf(offering)))
	}
	return largest
}

// mayStandIn reports whether the limits allow the option in place of a launch's own. The launches of
// a request share half of what is left of each limit, so that the next request is not held up.
func (p *placing) mayStandIn(o, own *option) bool {
	return !slices.ContainsFunc(o.pool.limits, func(limit amount) bool {
		excess := o.usage().of(limit.name) - own.usage().of(limit.name)
		return excess > 0 && (!p.mayEnlarge || excess > o.pool.headroom(limit, p.used[o.pool])/int64(2*len(p.launched)))
	})
}

// chargeLargest counts what the launch may turn out to have beyond its own option.
func (p *placing) chargeLargest(launch *Launch, own *option) {
	if !p.mayEnlarge || len(own.pool.limits) == 0 || len(launch.Offerings) == 0 {
		return
	}
	m, before := p.Model, p.used[own.pool]
	m.used[own.pool] = usage{before.Plus(own.pool.Largest(launch.Offerings)).Minus(own.usage().Resources), before.nodes}
	m.record(func() { m.used[own.pool] = before })
}
