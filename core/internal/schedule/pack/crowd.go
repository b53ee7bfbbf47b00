package pack

import "slices"

// Nobody follows the packing of a crowd: its things are spread over the bins at will, and each bin wastes a sliver.
const (
	// crowd is how many things, of more than one size, count as one.
	crowd = 200
	// sliverSize is what each bin wastes, in things of the mean worth: about one of the largest.
	sliverSize = 3
	// maxPremium is how much more a packing that allows for that may cost. Consolidation would not undo it for so little.
	maxPremium = 0.03
)

// forCrowd returns the problem with a sliver in each price, if its items are a crowd.
func (p Problem) forCrowd() (_ Problem, isCrowd bool) {
	if !slices.ContainsFunc(p.Items, func(item Item) bool { return !slices.Equal(item.Size, p.Items[0].Size) }) {
		return p, false
	}
	demand, count := make(Vector, len(p.Items[0].Size)), 0
	for _, item := range p.Items {
		demand.add(item.Size, item.Count)
		count += item.Count
	}
	if count < crowd {
		return p, false
	}
	sliver := sliverSize * demand.Worth(UnitPrices(demand, p.Options)) / float64(count)
	p.Options = slices.Clone(p.Options)
	for i := range p.Options {
		p.Options[i].Price += sliver
	}
	return p, true
}
