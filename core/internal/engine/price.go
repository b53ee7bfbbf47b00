package engine

import (
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/pools"
	"github.com/tenure-project/tenure/core/internal/view"
)

// PoolPrice is a pool's price and its lower bound, as they were last measured. It is false until the provider has been heard from.
func (e *Engine) PoolPrice(pool string) (decision.Price, bool) {
	return e.overview.Price(e.pools.Named(pool))
}

// NodePrice is what a node of the pool adds to the bill for an hour, and false if that is not known.
func (e *Engine) NodePrice(pool string, node *view.Node) (float64, bool) {
	p := e.pools.Named(pool)
	if p == nil || !p.KnowsPrices() {
		return 0, false
	}
	price, source := e.pools.PriceOf(p, node)
	return price, source != pools.Unpriced
}
