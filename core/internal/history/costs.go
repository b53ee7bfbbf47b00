package history

import (
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
)

// sizes has each pool's size and price over time.
type sizes map[string][]size

// size holds until the pool's next.
type size struct {
	from                                      time.Time
	nodes, unpriced, listPriced, price, bound float64
}

// set takes nil for a pool that has gone.
func (s sizes) set(pool string, at time.Time, stored *v1alpha1.HistorySize) {
	next := size{from: at}
	if all := s[pool]; len(all) > 0 {
		next.from = clock.Latest(at, all[len(all)-1].from)
	}
	if stored != nil {
		next.nodes, next.unpriced, next.listPriced = float64(stored.Nodes), float64(stored.Unpriced), float64(stored.ListPriced)
		next.price, next.bound = amount(stored.Price), amount(stored.Bound)
	}
	s[pool] = append(s[pool], next)
}

// amount is 0 for the empty price of a pool whose nodes have none.
func amount(stored string) float64 {
	value, _ := strconv.ParseFloat(stored, 64)
	return value
}

func (s sizes) beginPage(page *Page) {
	for pool := range s {
		s.set(pool, page.From.UTC(), nil)
	}
	for _, entry := range page.Standing {
		if entry.What == v1alpha1.PoolSized {
			s.set(entry.Pool, page.From.UTC(), entry.Size)
		}
	}
}

// costs adds up the time between from and until, for each wanted pool that had nodes in it.
func (s sizes) costs(wanted func(pool string) bool, from, until time.Time) (costs []Cost) {
	for _, pool := range slices.Sorted(maps.Keys(s)) {
		if cost := costOf(s[pool], from, until); wanted(pool) && cost.NodeHours > 0 {
			cost.Pool = pool
			costs = append(costs, cost)
		}
	}
	return costs
}

func costOf(all []size, from, until time.Time) (cost Cost) {
	first, _ := slices.BinarySearchFunc(all, from, func(s size, at time.Time) int { return s.from.Compare(at) })
	for i := max(0, first-1); i < len(all) && all[i].from.Before(until); i++ {
		end := until
		if i+1 < len(all) {
			end = clock.Earliest(end, all[i+1].from)
		}
		hours := max(0, end.Sub(clock.Latest(from, all[i].from)).Hours())
		s := all[i]
		cost.add(Cost{Amount: hours * s.price, Bound: hours * s.bound, NodeHours: hours * s.nodes, UnpricedNodeHours: hours * s.unpriced, ListPricedNodeHours: hours * s.listPriced})
	}
	return cost
}

// TotalCost adds up the pools' costs.
func (r *Report) TotalCost() Cost { return total(r.Costs) }

func total(costs []Cost) (sum Cost) {
	for _, cost := range costs {
		sum.add(cost)
	}
	return sum
}

func (c *Cost) add(more Cost) {
	c.Amount, c.Bound, c.NodeHours = c.Amount+more.Amount, c.Bound+more.Bound, c.NodeHours+more.NodeHours
	c.UnpricedNodeHours, c.ListPricedNodeHours = c.UnpricedNodeHours+more.UnpricedNodeHours, c.ListPricedNodeHours+more.ListPricedNodeHours
}
