package search

import (
	"cmp"
	"math"
	"slices"

	"github.com/tenure-project/tenure/core/internal/schedule"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/providers"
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
	// requests are those of its pods, and daemons those of its DaemonSets'.
	requests, daemons view.Resources
	// worth is the least that launches for its pods could cost, and capacity the same for all that it could hold.
	worth, capacity float64
	prices          schedule.UnitPrices
	// moveCost is what the evictions of its pods cost.
	moveCost float64
	// coarseness is higher the larger its pods are.
	coarseness float64
	// waste is what replacing it could gain an hour, when that was last asked.
	waste float64
	// chosen is set once it is in the plan.
	chosen bool
}

func (c *candidate) name() string { return c.Node.Node.Name }

// paidFor reports whether the node is in a capacity reservation, so that its going would save nothing.
func (c *candidate) paidFor() bool { return c.Node.Node.CapacityType() == providers.Reserved }

// worthOf prices resources as the node's pool does.
func (c *candidate) worthOf(r view.Resources) float64 {
	if c.replaceable {
		return c.prices.Worth(r)
	}
	if c.paidFor() {
		return estimate(r)
	}
	return estimate(r) * c.price / max(estimate(c.Node.Node.Allocatable), negligible)
}

// demand is what the pods of a pool's candidates ask for.
type demand struct {
	requests view.Resources
	pods     int
	// daemons is the least that any of them loses to its DaemonSets.
	daemons view.Resources
	prices  *schedule.UnitPrices
}

// largestAverage is the share of its node beyond which a pod does not count as larger than it is.
const largestAverage = 0.25

// appraise lists the nodes that could go, the best to lose first, and counts their pods.
func appraise(m *schedule.Model, nodes []Node, evictions func(*view.Pod) float64) (candidates []*candidate, pods int) {
	demands := map[*schedule.Pool]*demand{}
	for _, n := range nodes {
		if len(m.Promised(n.Node.Name)) > 0 {
			continue
		}
		c := newCandidate(m, n)
		if demands[n.Pool] == nil {
			demands[n.Pool] = &demand{daemons: c.daemons}
		}
		d := demands[n.Pool]
		d.requests, d.pods = d.requests.Plus(c.requests), d.pods+len(c.pods)
		d.daemons = view.Resources{MilliCPU: min(d.daemons.MilliCPU, c.daemons.MilliCPU), Memory: min(d.daemons.Memory, c.daemons.Memory)}
		candidates, pods = append(candidates, c), pods+len(c.pods)+1
	}
	for _, c := range candidates {
		d := demands[c.Pool]
		if c.replaceable {
			if d.prices == nil {
				d.prices = new(c.Pool.UnitPrices(d.requests, d.daemons))
			}
			c.prices = *d.prices
		}
		c.worth, c.capacity = c.worthOf(c.requests), c.worthOf(c.Node.Node.Allocatable.Minus(c.daemons))
		// The cost goes by the average pod, since evicting a tiny one is no less of an event. But a few huge pods must not price the small nodes out.
		average := c.worthOf(d.requests) / float64(max(d.pods, 1))
		for _, pod := range c.pods {
			worth := average
			if most := c.capacity * largestAverage; worth > most {
				worth = min(average, max(most, c.worthOf(m.Cluster().SuccessorShape(pod).Fresh)))
			}
			c.moveCost += evictions(pod) * c.EvictionCost.Hours() * worth
		}
	}
	slices.SortFunc(candidates, func(a, b *candidate) int {
		return cmp.Or(plannedFirst(a, b), cmp.Compare(b.gainPerCapacity(), a.gainPerCapacity()), tieBreak(a, b))
	})
	return candidates, pods
}

func newCandidate(m *schedule.Model, n Node) *candidate {
	all := m.Cluster().PodsOn(n.Node.Name)
	c := &candidate{Node: n, use: m.UseOf(n.Node.Name), price: estimate(n.Node.Allocatable), pods: make([]*view.Pod, 0, len(all))}
	for _, pod := range all {
		if pod.Movable() {
			requests := m.Cluster().SuccessorShape(pod).Fresh
			size := estimate(requests)
			c.pods, c.requests, c.coarseness = append(c.pods, pod), c.requests.Plus(requests), c.coarseness+size*size
		} else if pod.Daemon() && !pod.Finished() {
			c.daemons = c.daemons.Plus(pod.Shape.Fresh)
		}
	}
	c.coarseness /= max(estimate(c.requests), negligible)
	if n.Pool != nil {
		if price, known := n.Pool.Price(n.Node); known {
			c.price, c.replaceable = price, price > 0 && !n.Pool.Empty()
		} else {
			c.price = n.Pool.Adjust(n.Node, c.price)
		}
	}
	return c
}

// gainPerCapacity ranks removals, each of which uses up as much spare capacity as its node has. It is rounded so that equal nodes tie.
func (c *candidate) gainPerCapacity() float64 {
	return math.Round(1e6 * c.gain() / max(c.capacity, negligible))
}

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
