package pack

import (
	"math"
	"slices"
)

// holder is a kind, with how many of one lane's items it holds.
type holder struct {
	*kind
	holds int
}

// packAlone packs a lane at the optimum if no other item could share its bins, and reports whether it did.
func (p *packer) packAlone(l *lane) bool {
	if slices.ContainsFunc(p.sites, func(s *site) bool { return s.allows[l.set] && s.lanes > 1 }) {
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
	holders := p.holders(l, most)
	if len(holders) == 0 {
		return false
	}
	cover, drawn := p.cheapestCover(holders, l.left), make(Vector, len(p.headroom))
	for _, h := range cover {
		drawn.add(h.Draws, 1)
	}
	if !drawn.fits(p.headroom) {
		// Other lanes would need their share of the limits.
		if len(p.lanes) > 1 || p.limitsPriced {
			return false
		}
		if cover = p.coverWithinLimits(l, most); cover == nil {
			return false
		}
	}
	for _, h := range cover {
		b := &bin{kind: h.kind, load: make(Vector, len(l.size)), sets: []int{l.set}}
		for range min(h.holds, l.left) {
			b.items = append(b.items, l.items[0])
			b.load.add(l.size, 1)
			p.take(l, l.items[0])
		}
		p.keep(b)
	}
	return true
}

// capacity is how many of the lane's items fit, up to most.
func (k *kind) capacity(l *lane, most int) int {
	for d, amount := range l.size {
		if amount > 0 {
			most = int(min(int64(most), k.Room[d]/amount))
		}
	}
	return most
}

// holders lists the kinds that each hold more than any cheaper one.
func (p *packer) holders(l *lane, most int) []holder {
	var holders []holder
	largest := 0
	for _, k := range p.kinds {
		if !k.site.allows[l.set] || !k.Draws.fits(p.headroom) {
			continue
		}
		if holds := k.capacity(l, most); holds > largest {
			holders, largest = append(holders, holder{k, holds}), holds
		}
	}
	p.work += len(p.kinds)
	return holders
}

// cheapestCover returns the cheapest bins that hold count items, largest first.
func (p *packer) cheapestCover(holders []holder, count int) []holder {
	best := holders[0]
	for _, h := range holders {
		if h.Price*float64(best.holds) < best.Price*float64(h.holds) {
			best = h
		}
	}
	// Among any best.holds other bins, some hold a multiple of best.holds between
	// them, and best does that for no more. So all but the last few bins are best.
	var cover []holder
	for ; count > best.holds*(holders[len(holders)-1].holds+1); count -= best.holds {
		cover = append(cover, best)
	}
	prices, last := make([]float64, count+1), make([]int32, count+1)
	for n := 1; n <= count; n++ {
		prices[n] = math.Inf(1)
		for i, h := range holders {
			if price := h.Price + prices[max(n-h.holds, 0)]; price < prices[n] {
				prices[n], last[n] = price, int32(i)
			}
		}
	}
	p.work += count * len(holders) / 8
	for ; count > 0; count -= holders[last[count]].holds {
		cover = append(cover, holders[last[count]])
	}
	slices.SortStableFunc(cover, largestFirst)
	return cover
}

func largestFirst(a, b holder) int { return b.holds - a.holds }
