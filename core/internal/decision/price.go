package decision

import "math"

// Price is what a pool's nodes cost an hour.
type Price struct {
	// Hourly and LowerBound cover the same nodes: all but the unpriced.
	Hourly, LowerBound float64
	// Nodes counts all of the pool's, and the other three those of them that have no price from their provider or their pool.
	Nodes, Unpriced, ListPriced, Reserved int
}

// Known reports whether Hourly and LowerBound say anything. A pool with no node is known to cost nothing.
func (p Price) Known() bool { return p.Unpriced == 0 || p.Unpriced < p.Nodes }

// Round drops the noise of adding up floats from an amount that cannot be negative, and so also the sign of a zero.
func Round(amount float64) float64 { return math.Abs(math.Round(amount*1e4) / 1e4) }
