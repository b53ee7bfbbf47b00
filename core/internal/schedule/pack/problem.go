// Package pack chooses bins of many sizes and prices that hold a set of items
// for as little as it can find. It knows nothing of Kubernetes.
package pack

import "slices"

// Vector has one amount for each dimension of a Problem. The first two are the ones that bins are mostly paid for.
type Vector []int64

// Problem is what to pack, and into what.
type Problem struct {
	Items   []Item
	Options []Option
	// Sets each say which Options are allowed.
	Sets [][]bool
	// Limits cap the sum of the bins' LimitUse.
	Limits Vector
	// Tags is one more than the highest tag.
	Tags int
	// IdleShare is how much of the room that a team leaves in a bin stays unused while the others remain. Later items take the rest.
	IdleShare float64
}

// Item is some things that are alike.
type Item struct {
	Size  Vector
	Count int
	// Set is the index of the options that may hold it.
	Set int
	// Tags are what it counts as, for the Caps of any item in its bin.
	Tags []int
	Caps []Cap
	// Team, unless 0, means that its bin is paid for until it leaves. The things of one team leave together.
	Team int
}

// Cap allows at most Max things with the Tag in the bin.
type Cap struct{ Tag, Max int }

// Option is a kind of bin, of which any number may be taken.
type Option struct {
	Room  Vector
	Price float64
	// LimitUse is what one bin takes of each of the Limits.
	LimitUse Vector
}

// Bin is one of an Option, and an index into Items for each thing in it.
type Bin struct {
	Option int
	Items  []int
}

// Pack packs every item that an option holds, as far as the limits allow. For
// a single Item its price is the optimum, unless limits make the search for that too long.
// A bin that several teams share counts as dearer than its price: see overstay.
// work counts the steps that it took.
func Pack(problem Problem) (bins []Bin, work int) {
	mostPacked, price := -1, 0.0
	// Where the cheapest bins exhaust a limit, the limit is given a price, ever higher.
	for _, pressure := range []float64{0, 0.25, 2, 100} {
		p := newPacker(problem, pressure*max(price, perBin))
		attempt, packed := p.run(), 0
		work += p.work
		for _, bin := range attempt {
			packed += len(bin.Items)
			if pressure == 0 {
				price += problem.Options[bin.Option].Price
			}
		}
		if packed > mostPacked {
			bins, mostPacked = attempt, packed
		}
		if !p.abandoned || len(problem.Limits) == 0 {
			break
		}
	}
	return bins, work
}

// fits reports whether v is within room. As for the scheduler, a dimension that v does not use may be overdrawn.
func (v Vector) fits(room Vector) bool {
	for d, amount := range v {
		if amount > room[d] && amount > 0 {
			return false
		}
	}
	return true
}

func (v Vector) add(other Vector, times int) {
	for d, amount := range other {
		v[d] += amount * int64(times)
	}
}

func (v Vector) plus(other Vector, times int) Vector {
	sum := slices.Clone(v)
	sum.add(other, times)
	return sum
}

// Worth is the value of v at these unit prices.
func (v Vector) Worth(prices []float64) float64 {
	sum := 0.0
	for d, amount := range v {
		sum += float64(amount) * prices[d]
	}
	return sum
}
