package search

import (
	"cmp"
	"math"
	"slices"

	"github.com/tenure-project/tenure/core/internal/schedule"
	"github.com/tenure-project/tenure/core/internal/view"
)

// negligible is a difference in price that only rounding can make.
const negligible = 1e-9

// candidate is a Node, with what removing it would save and which pods would move.
type candidate struct {
	Node
	pods []*view.Pod
	// movers are the same pods, as the model knows them.
	movers schedule.Movers
	// use says which pods the node may take if it stays.
	use schedule.Use
	// price is an estimate unless the pool knows the real one. replaceable needs a real price, and a pool that has offerings.
	price       float64
	replaceable bool
	// worth is the least that launches for its pods could cost.
	worth  float64
	prices schedule.UnitPrices
	// markup is how much dearer the node is than its pool's best offerings for the same capacity, in units of markupStep.
	markup int
	// coarseness is higher the larger its pods are.
	coarseness float64
	// awaitsLaunch is set if the last plan put one of its pods in a room that does not exist.
	awaitsLaunch bool
	// pinned is set if the pods that the plan has placed on the node can go nowhere else.
	pinned bool
	// chosen is set once it is in the plan, and replaced if launches come with it.
	chosen, replaced bool
}

func (c *candidate) name() string { return c.Node.Node.Name }

// markupStep is the smallest difference in value for money that outweighs moving fewer pods.
const markupStep = 0.05

// appraise lists the nodes that could go, the best to lose first, and counts their pods.
func appraise(m *schedule.Model, nodes []Node) (candidates []*candidate, pods int) {
	requests, demand := map[*candidate]view.Resources{}, map[*schedule.Pool]view.Resources{}
	for _, n := range nodes {
		if len(m.Promised(n.Node.Name)) > 0 {
			continue
		}
		c := &candidate{Node: n, use: m.UseOf(n.Node.Name), price: estimate(n.Node.Allocatable)}
		var sum view.Resources
		all := m.Cluster().PodsOn(n.Node.Name)
		c.pods = make([]*view.Pod, 0, len(all))
		for _, pod := range all {
			if pod.Movable() {
				size := estimate(pod.Shape.Fresh)
				c.pods, sum, c.coarseness = append(c.pods, pod), sum.Plus(pod.Shape.Fresh), c.coarseness+size*size
			}
		}
		c.coarseness /= max(estimate(sum), negligible)
		if n.Pool != nil {
			if price, known := n.Pool.Price(n.Node); known {
				c.price, c.replaceable = price, price > 0 && !n.Pool.Empty()
			}
		}
		requests[c], demand[n.Pool] = sum, demand[n.Pool].Plus(sum)
		candidates, pods = append(candidates, c), pods+len(c.pods)+1
	}
	prices := map[*schedule.Pool]schedule.UnitPrices{}
	for _, c := range candidates {
		if !c.replaceable {
			continue
		}
		if _, known := prices[c.Pool]; !known {
			prices[c.Pool] = c.Pool.UnitPrices(demand[c.Pool], view.Resources{})
		}
		c.prices = prices[c.Pool]
		c.worth = c.prices.Worth(requests[c])
		if capacity := c.prices.Worth(c.Node.Node.Allocatable); capacity > 0 {
			c.markup = int(math.Log(c.price/capacity) / markupStep)
		}
	}
	slices.SortFunc(candidates, func(a, b *candidate) int {
		return cmp.Or(plannedFirst(a, b), b.markup-a.markup, cmp.Compare(a.movesPerPrice(), b.movesPerPrice()), tieBreak(a, b))
	})
	return candidates, pods
}

// estimate prices resources at about what public clouds charge for an hour.
func estimate(r view.Resources) float64 {
	const perMilliCPU, perByte = 0.032 / 1000, 0.004 / (1 << 30)
	return perMilliCPU*float64(r.MilliCPU) + perByte*float64(r.Memory)
}

func (c *candidate) movesPerPrice() float64 { return float64(len(c.pods)) / max(c.price, negligible) }

func plannedFirst(a, b *candidate) int {
	switch {
	case a.Planned == b.Planned:
		return 0
	case a.Planned:
		return -1
	default:
		return 1
	}
}

func tieBreak(a, b *candidate) int {
	return cmp.Or(cmp.Compare(b.price, a.price), cmp.Compare(a.Cost, b.Cost), cmp.Compare(a.name(), b.name()))
}

func dearestFirst(a, b *candidate) int  { return cmp.Compare(b.price, a.price) }
func cheapestFirst(a, b *candidate) int { return cmp.Compare(a.price, b.price) }

func priceOf(candidates []*candidate) float64 {
	sum := 0.0
	for _, c := range candidates {
		sum += c.price
	}
	return sum
}

func moversOf(candidates []*candidate) schedule.Movers {
	var movers schedule.Movers
	for _, c := range candidates {
		movers = append(movers, c.movers...)
	}
	return movers
}

func namesOf(candidates []*candidate) []string {
	names := make([]string, len(candidates))
	for i, c := range candidates {
		names[i] = c.name()
	}
	return names
}
