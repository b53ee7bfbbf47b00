package pack

import "slices"

const (
	// lastBins is how many bins merge tries to do without. The last hold the leftovers, so the waste is there.
	lastBins = 16
	// maxPartners is how many earlier bins, evenly spaced, it tries to put each of them with.
	maxPartners = 256
)

// merge puts bins together wherever one bin holds them for less.
func (p *packer) merge() {
	for last, tried := len(p.bins)-1, 0; last > 0 && tried < lastBins; last-- {
		// Three bins may fit one that two would not pay for.
		joined := len(p.bins)-last > 1 && p.join(p.bins[last-1:]...)
		for other := last - 1; !joined && other >= 0; other -= 1 + last/maxPartners {
			joined = p.join(p.bins[other], p.bins[last])
		}
		if !joined {
			tried++
		}
	}
}

// join replaces the first of the parts with one bin for them all, if that is cheaper.
func (p *packer) join(parts ...*bin) bool {
	whole, headroom, price := &bin{load: make(Vector, len(p.demand))}, slices.Clone(p.headroom), 0.0
	for _, part := range parts {
		whole.load.add(part.load, 1)
		whole.sets = append(whole.sets, part.sets...)
		headroom.add(part.kind.LimitUse, 1)
		price += p.cost(part)
		for _, team := range part.teams {
			whole.teams = whole.teams.with(team)
		}
	}
	if whole.kind = p.cheapest(whole.load, whole.sets, headroom, price/p.overstay(len(whole.teams))); whole.kind == nil {
		return false
	}
	p.tags.reset()
	for _, part := range parts {
		if slices.ContainsFunc(part.items, func(item int) bool { return !p.tags.add(&p.Items[item]) }) {
			return false
		}
		whole.items = append(whole.items, part.items...)
	}
	*parts[0], p.headroom = *whole, headroom.plus(whole.kind.LimitUse, -1)
	rest := slices.Clone(parts[1:])
	p.bins = slices.DeleteFunc(p.bins, func(b *bin) bool { return slices.Contains(rest, b) })
	return true
}
