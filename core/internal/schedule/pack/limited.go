package pack

import (
	"cmp"
	"slices"
)

// maxLimitedSteps bounds the search for the optimum within limits.
const maxLimitedSteps = 1_000_000

// partialCover is some bins: the last, and those before it.
type partialCover struct {
	price  float64
	used   Vector
	last   fit
	before *partialCover
}

// coverWithinLimits returns the cheapest bins that hold as many of the size class's items
// as the limits allow, largest first. It returns nil if the search is too long.
func (p *packer) coverWithinLimits(l *sizeClass, most int) []fit {
	fits, steps := p.fitsWithinLimits(l, most), 0
	defer func() { p.work += steps / 8 }()
	// fronts[n] are the partial covers that hold n items, and that no other beats on both price and use of the limits.
	fronts := [][]*partialCover{{{used: make(Vector, len(p.headroom))}}}
	used := make(Vector, len(p.headroom))
	for n := 1; n <= l.left; n++ {
		var front []*partialCover
		for _, h := range fits {
			for _, before := range fronts[max(n-h.holds, 0)] {
				if steps += 1 + len(front); steps > maxLimitedSteps {
					return nil
				}
				price := before.price + h.Price
				copy(used, before.used)
				used.add(h.LimitUse, 1)
				if !used.fits(p.headroom) || slices.ContainsFunc(front, func(s *partialCover) bool { return s.price <= price && s.used.fits(used) }) {
					continue
				}
				front = slices.DeleteFunc(front, func(s *partialCover) bool { return price <= s.price && used.fits(s.used) })
				front = append(front, &partialCover{price, slices.Clone(used), h, before})
			}
		}
		if len(front) == 0 {
			break
		}
		fronts = append(fronts, front)
	}
	var cover []fit
	cheapest := slices.MinFunc(fronts[len(fronts)-1], func(a, b *partialCover) int { return cmp.Compare(a.price, b.price) })
	for s := cheapest; s.before != nil; s = s.before {
		cover = append(cover, s.last)
	}
	slices.SortStableFunc(cover, largestFirst)
	return cover
}

// fitsWithinLimits lists the kinds that each hold more, or use less of the limits, than any cheaper one.
func (p *packer) fitsWithinLimits(l *sizeClass, most int) []fit {
	var fits []fit
	for _, k := range p.kinds {
		holds := k.capacity(l, most)
		if holds > 0 && k.group.allows[l.set] &&
			!slices.ContainsFunc(fits, func(h fit) bool { return h.holds >= holds && h.LimitUse.fits(k.LimitUse) }) {
			fits = append(fits, fit{k, holds})
		}
	}
	p.work += len(p.kinds)
	return fits
}
