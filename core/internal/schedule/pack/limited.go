package pack

import (
	"cmp"
	"slices"
)

// maxLimitedSteps bounds the search for the optimum within limits.
const maxLimitedSteps = 1_000_000

// stack is some bins: the last, and those before it.
type stack struct {
	price  float64
	drawn  Vector
	last   holder
	before *stack
}

// coverWithinLimits returns the cheapest bins that hold as many of the lane's items
// as the limits allow, largest first. It returns nil if the search is too long.
func (p *packer) coverWithinLimits(l *lane, most int) []holder {
	holders, steps := p.frugalHolders(l, most), 0
	defer func() { p.work += steps / 8 }()
	// fronts[n] are the stacks that hold n items, and that no other beats on both price and draws.
	fronts := [][]*stack{{{drawn: make(Vector, len(p.headroom))}}}
	drawn := make(Vector, len(p.headroom))
	for n := 1; n <= l.left; n++ {
		var front []*stack
		for _, h := range holders {
			for _, before := range fronts[max(n-h.holds, 0)] {
				if steps += 1 + len(front); steps > maxLimitedSteps {
					return nil
				}
				price := before.price + h.Price
				copy(drawn, before.drawn)
				drawn.add(h.Draws, 1)
				if !drawn.fits(p.headroom) || slices.ContainsFunc(front, func(s *stack) bool { return s.price <= price && s.drawn.fits(drawn) }) {
					continue
				}
				front = slices.DeleteFunc(front, func(s *stack) bool { return price <= s.price && drawn.fits(s.drawn) })
				front = append(front, &stack{price, slices.Clone(drawn), h, before})
			}
		}
		if len(front) == 0 {
			break
		}
		fronts = append(fronts, front)
	}
	var cover []holder
	cheapest := slices.MinFunc(fronts[len(fronts)-1], func(a, b *stack) int { return cmp.Compare(a.price, b.price) })
	for s := cheapest; s.before != nil; s = s.before {
		cover = append(cover, s.last)
	}
	slices.SortStableFunc(cover, largestFirst)
	return cover
}

// frugalHolders lists the kinds that each hold more, or draw less, than any cheaper one.
func (p *packer) frugalHolders(l *lane, most int) []holder {
	var holders []holder
	for _, k := range p.kinds {
		holds := k.capacity(l, most)
		if holds > 0 && k.site.allows[l.set] &&
			!slices.ContainsFunc(holders, func(h holder) bool { return h.holds >= holds && h.Draws.fits(k.Draws) }) {
			holders = append(holders, holder{k, holds})
		}
	}
	p.work += len(p.kinds)
	return holders
}
