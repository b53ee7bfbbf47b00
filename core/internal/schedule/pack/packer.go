package pack

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"
)

// perBin is added to each price, so that of two packings at one price the one with fewer bins wins.
const perBin = 1e-7

// packer fills one bin at a time: it takes the hardest item left, tries the
// most promising options around it, and keeps the bin that holds the most worth for its price.
type packer struct {
	Problem
	// kinds are the options worth trying, cheapest first.
	kinds  []*kind
	groups []*optionGroup
	// classes are in the order in which they seed bins. unforced are the last of them, which no cap keeps apart.
	classes, unforced []*sizeClass
	// window is the size classes that a fill chooses from, and queue the rest.
	window, queue []*sizeClass

	left   []int
	demand Vector
	// tagged counts, for each tag, the items left that its cap keeps apart.
	tagged   []int
	headroom Vector
	// limitsPriced is set if the kinds' prices include a charge for their use of the limits.
	limitsPriced bool
	prices       []float64
	// repriceAt is the worth of the demand below which prices are out of date.
	repriceAt float64

	bins      []*bin
	tags      tagCounts
	trial     trial
	abandoned bool
	work      int
}

// kind is an Option at the price that the packer goes by.
type kind struct {
	Option
	index int
	group *optionGroup
}

// optionGroup is the options that the same sets allow.
type optionGroup struct {
	allows []bool
	// demand and classes are what is left to pack that these options could hold.
	demand  Vector
	classes int
	kinds   []*kind
	most    Vector
}

// sizeClass is the items that differ only in their tags and caps, so that a fill weighs them once.
type sizeClass struct {
	size  Vector
	set   int
	items []int
	left  int
	// apart is the cap that forces these items into the most bins. Its Max is 0 if there is none.
	apart    Cap
	inWindow bool
}

// bin is a Bin in the making.
type bin struct {
	kind  *kind
	load  Vector
	sets  []int
	items []int
	teams teamSet
}

func newPacker(problem Problem, limitPrice float64) *packer {
	p := &packer{
		Problem: problem, headroom: slices.Clone(problem.Limits), left: make([]int, len(problem.Items)),
		tagged: make([]int, problem.Tags), tags: newTagCounts(problem.Tags), repriceAt: math.Inf(1), limitsPriced: limitPrice > 0,
	}
	if len(problem.Items) == 0 {
		return p
	}
	p.demand = make(Vector, len(problem.Items[0].Size))
	p.makeKinds(limitPrice)
	p.makeLanes()
	return p
}

func (p *packer) makeKinds(limitPrice float64) {
	all := make([]kind, 0, len(p.Options))
	for i, option := range p.Options {
		if !option.LimitUse.fits(p.Limits) {
			continue
		}
		share := 0.0
		for l, use := range option.LimitUse {
			share = max(share, float64(use)/float64(max(p.Limits[l], 1)))
		}
		option.Price += perBin + limitPrice*share
		all = append(all, kind{Option: option, index: i})
	}
	slices.SortStableFunc(all, func(a, b kind) int { return cmp.Compare(a.Price, b.Price) })
	groups, signature := map[string]*optionGroup{}, make([]byte, len(p.Sets))
	for i := range all {
		k := &all[i]
		for s, set := range p.Sets {
			if signature[s] = 0; set[k.index] {
				signature[s] = 1
			}
		}
		if k.group = groups[string(signature)]; k.group == nil {
			k.group = &optionGroup{demand: make(Vector, len(p.demand)), most: make(Vector, len(p.demand))}
			for _, allowed := range signature {
				k.group.allows = append(k.group.allows, allowed == 1)
			}
			groups[string(signature)], p.groups = k.group, append(p.groups, k.group)
		}
		if k.group.admit(k) {
			p.kinds = append(p.kinds, k)
		}
	}
	p.work += len(all)
}

// admit adds a kind, unless one that is no dearer is as good in every way.
func (s *optionGroup) admit(k *kind) bool {
	if k.Room.fits(s.most) {
		for _, other := range slices.Backward(s.kinds) {
			if k.Room.fits(other.Room) && other.LimitUse.fits(k.LimitUse) {
				return false
			}
		}
	}
	for d, amount := range k.Room {
		s.most[d] = max(s.most[d], amount)
	}
	s.kinds = append(s.kinds, k)
	return true
}

func (p *packer) makeLanes() {
	// A cap keeps apart only the items that have both the cap and its tag, however many others have the tag.
	capped := map[Cap]int{}
	for _, item := range p.Items {
		for _, c := range item.ownCaps() {
			capped[c] += item.Count
		}
	}
	forced := func(c Cap) int { return capped[c] / max(c.Max, 1) }
	classes := map[string]*sizeClass{}
	for i, item := range p.Items {
		var apart Cap
		for _, c := range item.ownCaps() {
			if forced(c) > max(forced(apart), 1) {
				apart = c
			}
		}
		var key []byte
		for _, number := range append(Vector{int64(item.Set), int64(apart.Tag), int64(apart.Max)}, item.Size...) {
			key = binary.AppendVarint(key, number)
		}
		l := classes[string(key)]
		if l == nil {
			l = &sizeClass{size: item.Size, set: item.Set, apart: apart}
			classes[string(key)], p.classes = l, append(p.classes, l)
		}
		l.items, p.left[i] = append(l.items, i), item.Count
		p.change(l, item.Count)
	}
	p.reprice()
	slices.SortStableFunc(p.classes, func(a, b *sizeClass) int {
		return cmp.Or(cmp.Compare(forced(b.apart), forced(a.apart)), cmp.Compare(b.size.Worth(p.prices), a.size.Worth(p.prices)))
	})
	p.unforced = slices.DeleteFunc(slices.Clone(p.classes), func(l *sizeClass) bool { return l.apart.Max > 0 })
	// Interleave the classes, so that any window of the queue has a mix of sizes.
	stride := (len(p.classes) + windowSize - 1) / windowSize
	for first := range stride {
		for i := first; i < len(p.classes); i += stride {
			p.queue = append(p.queue, p.classes[i])
		}
	}
}

// ownCaps lists the caps that count the item itself.
func (item Item) ownCaps() []Cap {
	return slices.DeleteFunc(slices.Clone(item.Caps), func(c Cap) bool { return !slices.Contains(item.Tags, c.Tag) })
}

// change adds to what is left of a size class.
func (p *packer) change(l *sizeClass, count int) {
	classes := min(l.left+count, 1) - min(l.left, 1)
	l.left += count
	p.demand.add(l.size, count)
	if l.apart.Max > 0 {
		p.tagged[l.apart.Tag] += count
	}
	for _, s := range p.groups {
		if s.allows[l.set] {
			s.demand.add(l.size, count)
			s.classes += classes
		}
	}
}

func (p *packer) reprice() {
	options := make([]Option, len(p.kinds))
	for i, k := range p.kinds {
		options[i] = k.Option
	}
	p.prices = UnitPrices(p.demand, options)
	// Give CPU and memory a small price even when they are not scarce, so that a bin that uses them is preferred.
	worth := max(p.demand.Worth(p.prices), perBin)
	for d, amount := range p.demand[:min(2, len(p.demand))] {
		p.prices[d] += spareShare * worth / float64(max(amount, 1))
	}
	p.repriceAt = repriceShare * p.demand.Worth(p.prices)
	p.work += len(options) * len(p.demand)
}

const (
	spareShare   = 0.02
	repriceShare = 0.8
)

func (p *packer) run() []Bin {
	for _, seed := range p.classes {
		for seed.left > 0 {
			if p.packAlone(seed) {
				break
			}
			if p.demand.Worth(p.prices) < p.repriceAt {
				p.reprice()
			}
			if !p.packBin(seed) {
				p.abandoned = true
				p.change(seed, -seed.left)
			}
		}
	}
	p.merge()
	bins := make([]Bin, len(p.bins))
	for i, b := range p.bins {
		bins[i] = Bin{Option: b.kind.index, Items: b.items}
	}
	return bins
}

// cheapest returns the cheapest kind that holds the load, for at most the ceiling, or nil.
func (p *packer) cheapest(load Vector, sets []int, headroom Vector, ceiling float64) *kind {
	for i, k := range p.kinds {
		if k.Price > ceiling {
			break
		}
		if load.fits(k.Room) && k.LimitUse.fits(headroom) && !slices.ContainsFunc(sets, func(set int) bool { return !k.group.allows[set] }) {
			p.work += i / 8
			return k
		}
	}
	return nil
}

func (p *packer) keep(b *bin) {
	p.bins = append(p.bins, b)
	p.headroom.add(b.kind.LimitUse, -1)
}
