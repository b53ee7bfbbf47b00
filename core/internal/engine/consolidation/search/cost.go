package search

import (
	"time"

	"github.com/tenure-project/tenure/core/internal/schedule"
	"github.com/tenure-project/tenure/core/internal/view"
)

// Horizon is the longest that a saving is counted on.
const Horizon = 48 * time.Hour

// overlap is about how long a replacement and the nodes that it replaces are both paid for.
const overlap = 5 * time.Minute

// Worth prices the requests of a pool's pods, and its capacity, at the least that it could pay for the requests.
// They are estimates if the pool has no prices.
func Worth(pool *schedule.Pool, requests, capacity view.Resources) (load, most float64) {
	worth := estimate
	if pool != nil && !pool.Empty() {
		worth = pool.UnitPrices(requests, view.Resources{}).Worth
	}
	return worth(requests), worth(capacity)
}

// estimate prices resources at about what public clouds charge for an hour.
func estimate(r view.Resources) float64 {
	const perMilliCPU, perByte = 0.032 / 1000, 0.004 / (1 << 30)
	return perMilliCPU*float64(r.MilliCPU) + perByte*float64(r.Memory)
}

// PaysWithin reports whether the group is worth its cost, with a lull of that length.
func (g Group) PaysWithin(lull time.Duration) bool { return g.gainOver(lull) >= -negligible }

// gainOver is what the group is worth after its cost, if the capacity that it frees must be bought again after that time.
func (g Group) gainOver(lull time.Duration) float64 {
	return worthOver(lull, g.Saving, g.Freed) - g.Cost
}

// worthOver is what an hourly saving adds up to. The part that is freed capacity ends with the lull; the rest is a better price.
func worthOver(lull time.Duration, saving, freed float64) float64 {
	return (saving-freed)*Horizon.Hours() + freed*lull.Hours()
}

// gain is the most that the node's going could be worth, less its evictions: as if its capacity were bought again at the best price.
func (c *candidate) gain() float64 {
	return worthOver(c.Lull, c.price, min(c.capacity, c.price)) - c.moveCost
}

// maxPriceFor is the most that launches may cost an hour, for replacing the nodes to be worth it.
// It takes the launches for as cheap as capacity can be had, so each gives back its price in freed capacity, up to all there was.
func maxPriceFor(group []*candidate) float64 {
	cost := 0.0
	for _, c := range group {
		cost += c.moveCost
	}
	return min(gainOf(group)/(group[0].Lull+overlap).Hours(), (priceOf(group)*Horizon.Hours()-cost)/(Horizon+overlap).Hours())
}

func gainOf(group []*candidate) (gain float64) {
	for _, c := range group {
		gain += c.gain()
	}
	return gain
}

// groupOf prices the replacement of the nodes by the launches.
func groupOf(candidates []*candidate, launches []*schedule.Launch) Group {
	g := Group{Launches: launches, launchesAfter: candidates[0].Alone}
	var before, after float64
	for _, c := range candidates {
		g.Nodes = append(g.Nodes, c.Node.Node)
		g.Cost, before = g.Cost+c.moveCost, before+c.capacity
	}
	price := priceOf(candidates)
	g.Saving = price
	for _, launch := range launches {
		first := launch.Offerings[0]
		after += candidates[0].worthOf(view.ResourcesOf(first.Allocatable).Minus(candidates[0].daemons))
		g.Saving, g.Cost = g.Saving-first.Price, g.Cost+first.Price*overlap.Hours()
	}
	g.Freed = min(price*max(1-after/max(before, negligible), 0), g.Saving)
	return g
}
