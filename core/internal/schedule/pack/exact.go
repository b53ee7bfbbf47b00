package pack

import (
	"math"
	"slices"
)

// fit is a kind, with how many of one size class's items it holds.
type fit struct {
	*kind
	holds int
}

// packAlone packs a size class at the optimum if no other item could share its bins, and reports whether it did.
func (p *packer) packAlone(l *sizeClass) bool {
	if slices.ContainsFunc(p.groups, func(s *optionGroup) bool { return s.allows[l.set] && s.classes > 1 }) || p.severalTeams(l) {
		return false
	}
	most := l.left
	for _, item := range l.items {
		if len(p.Items[item].Caps) > 0 && len(l.items) > 1 {
			return false
		}
		for _, c := range p.Items[item].ownCaps() {
			most = min(most, c.Max)
		}
	}
	fits := p.fits(l, most)
	if len(fits) == 0 {
		return false
	}
	cover, used := p.cheapestCover(fits, l.left), make(Vector, len(p.headroom))
	for _, h := range cover {
		used.add(h.LimitUse, 1)
	}
	if !used.fits(p.headroom) {
		// Other size classes would need their share of the limits.
		if len(p.classes) > 1 || p.limitsPriced {
			return false
		}
		if cover = p.coverWithinLimits(l, most); cover == nil {
			return false
		}
	}
	for _, h := range cover {
		b := &bin{kind: h.kind, load: make(Vector, len(l.size)), sets: []int{l.set}}
		for range min(h.holds, l.left) {
			b.items, b.teams = append(b.items, l.items[0]), b.teams.with(p.teamOf(l.items[0]))
			b.load.add(l.size, 1)
			p.take(l, l.items[0])
		}
		p.keep(b)
	}
	return true
}

// capacity is how many of the size class's items fit, up to most.
func (k *kind) capacity(l *sizeClass, most int) int {
	for d, amount := range l.size {
		if amount > 0 {
			most = int(min(int64(most), k.Room[d]/amount))
		}
	}
	return most
}

// fits lists the kinds that each hold more than any cheaper one.
func (p *packer) fits(l *sizeClass, most int) []fit {
	var fits []fit
	largest := 0
	for _, k := range p.kinds {
		if !k.group.allows[l.set] || !k.LimitUse.fits(p.headroom) {
			continue
		}
		if holds := k.capacity(l, most); holds > largest {
			fits, largest = append(fits, fit{k, holds}), holds
		}
	}
	p.work += len(p.kinds)
	return fits
}

// cheapestCover returns the cheapest bins that hold count items, largest first.
func (p *packer) cheapestCover(fits []fit, count int) []fit {
	best := fits[0]
	for _, h := range fits {
		if h.Price*float64(best.holds) < best.Price*float64(h.holds) {
			best = h
		}
	}
	// Any best.holds other bins have a subset that holds a multiple of best.holds items, and bins of the best kind
	// hold those for no more. So an optimum uses the best kind for all but its last few bins.
	var cover []fit
	for ; count > best.holds*(fits[len(fits)-1].holds+1); count -= best.holds {
		cover = append(cover, best)
	}
	prices, last := make([]float64, count+1), make([]int32, count+1)
	for n := 1; n <= count; n++ {
		prices[n] = math.Inf(1)
		for i, h := range fits {
			if price := h.Price + prices[max(n-h.holds, 0)]; price < prices[n] {
				prices[n], last[n] = price, int32(i)
			}
		}
	}
	p.work += count * len(fits) / 8
	for ; count > 0; count -= fits[last[count]].holds {
		cover = append(cover, fits[last[count]])
	}
	slices.SortStableFunc(cover, largestFirst)
	return cover
}

func largestFirst(a, b fit) int { return b.holds - a.holds }
