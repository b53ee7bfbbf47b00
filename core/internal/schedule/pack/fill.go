package pack

import (
	"math"
	"slices"
)

const (
	// windowSize bounds the size classes that one fill weighs, which keeps packing linear however many sizes there are.
	windowSize = 192
	// maxTrials bounds the kinds that are tried for one bin.
	maxTrials = 8
	// maxMisses bounds the items of one size class that a fill finds in conflict with the bin before it gives the size class up.
	maxMisses = 8
	// fairShareSlack is how far past its share of the demand a bin may go when more bins are forced anyway.
	fairShareSlack = 1.5
)

// trial is a bin being filled. It takes nothing from the size classes until it is kept.
type trial struct {
	free    Vector
	weights []float64
	cursors []cursor
	picks   []pick
	// teams may number maxTeams at most. turnedAway is set once that has kept an item out.
	teams      teamSet
	maxTeams   int
	turnedAway bool
}

// cursor is how far a trial has gone through a size class.
type cursor struct {
	*sizeClass
	at, taken, misses int
}

type pick struct {
	class *sizeClass
	item  int
}

// packBin packs one bin around an item of the seed, and reports false if no kind holds it.
func (p *packer) packBin(seed *sizeClass) bool {
	p.slideWindow(seed)
	var best *bin
	var picks []pick
	bestValue := -1.0
	candidates := p.bestCandidates(seed, p.filler(seed))
	if len(candidates) == 0 {
		candidates = p.bestCandidates(seed, nil)
	}
	try := func(k *kind, maxTeams int) *kind {
		b := p.fill(k, seed, maxTeams)
		b.kind = p.cheapest(b.load, b.sets, p.headroom, k.Price)
		if value := b.load.Worth(p.prices) / p.cost(b); value > bestValue {
			best, bestValue, picks = b, value, append(picks[:0], p.trial.picks...)
		}
		return b.kind
	}
	var refilled []*kind
	for _, c := range candidates {
		if c.valuePerPrice <= bestValue {
			break
		}
		// The candidates are ranked by price alone, which favours large kinds. Fills with fewer teams find the smaller ones.
		for maxTeams := 1; ; maxTeams *= 2 {
			smaller := try(c.kind, maxTeams)
			if !p.trial.turnedAway {
				break
			}
			if smaller != c.kind && !slices.Contains(refilled, smaller) {
				refilled = append(refilled, smaller)
				try(smaller, math.MaxInt)
			}
		}
	}
	if best == nil {
		return false
	}
	for _, taken := range picks {
		best.items = append(best.items, taken.item)
		p.take(taken.class, taken.item)
	}
	p.keep(best)
	return true
}

func (p *packer) take(l *sizeClass, item int) {
	p.change(l, -1)
	if p.left[item]--; p.left[item] == 0 {
		// It is near the front, so the few before it move up and not the many behind.
		at := slices.Index(l.items, item)
		copy(l.items[1:], l.items[:at])
		l.items = l.items[1:]
	}
}

func (p *packer) slideWindow(seed *sizeClass) {
	p.window = slices.DeleteFunc(p.window, func(l *sizeClass) bool { return l.left == 0 })
	p.enterWindow(seed)
	for ; len(p.window) < windowSize && len(p.queue) > 0; p.queue = p.queue[1:] {
		p.enterWindow(p.queue[0])
	}
}

func (p *packer) enterWindow(l *sizeClass) {
	if !l.inWindow {
		l.inWindow, p.window = true, append(p.window, l)
	}
}

// candidate is a kind of bin, with the most value that it could hold for each unit of its price.
type candidate struct {
	*kind
	valuePerPrice float64
}

// filler returns the largest size class with no anti-affinity cap, to share the bins that
// the seed's cap forces anyway. It is nil if the seed has no cap.
func (p *packer) filler(seed *sizeClass) *sizeClass {
	for ; len(p.unforced) > 0 && seed.apart.Max > 0; p.unforced = p.unforced[1:] {
		if l := p.unforced[0]; l.left > 0 {
			p.enterWindow(l)
			return l
		}
	}
	return nil
}

// bestCandidates lists the best candidates that hold an item of the seed, and one of the filler if there is one, best first.
func (p *packer) bestCandidates(seed, filler *sizeClass) []candidate {
	size, set := seed.size, seed.set
	if filler != nil {
		size, set = size.plus(filler.size, 1), filler.set
	}
	// The cap forces several bins. If this one took more than its share of the demand, the others would stay half empty.
	ceiling := math.Inf(1)
	if seed.apart.Max > 0 {
		forced := (p.tagged[seed.apart.Tag] + seed.apart.Max - 1) / seed.apart.Max
		ceiling = fairShareSlack * p.demand.Worth(p.prices) / float64(forced)
	}
	best := make([]candidate, 0, maxTrials+1)
	for _, k := range p.kinds {
		if k.Price > ceiling && len(best) > 0 {
			break
		}
		p.work++
		if !k.group.allows[seed.set] || !k.group.allows[set] || !size.fits(k.Room) || !k.LimitUse.fits(p.headroom) {
			continue
		}
		ceiling = max(ceiling, k.Price)
		worth := 0.0
		for d, room := range k.Room {
			worth += float64(max(min(room, k.group.demand[d]), 0)) * p.prices[d]
		}
		c, at := candidate{k, worth / k.Price}, len(best)
		for at > 0 && best[at-1].valuePerPrice < c.valuePerPrice {
			at--
		}
		if at < maxTrials {
			best = slices.Insert(best, at, c)
			best = best[:min(len(best), maxTrials)]
		}
	}
	return best
}

// fill packs a trial bin of that kind. Items that must be kept apart go in first, since each bin that lacks one may cost another.
func (p *packer) fill(k *kind, seed *sizeClass, maxTeams int) *bin {
	t := &p.trial
	t.teams, t.maxTeams, t.turnedAway = nil, maxTeams, false
	t.free, t.picks = append(t.free[:0], k.Room...), t.picks[:0]
	t.weigh(k)
	p.tags.reset()
	first := cursor{sizeClass: seed}
	p.takeFrom(&first)
	for _, apart := range []bool{true, false} {
		t.cursors = t.cursors[:0]
		for _, l := range p.window {
			if (l.apart.Max > 0) != apart || !k.group.allows[l.set] || l.left == 0 {
				continue
			}
			if l == seed {
				t.cursors = append(t.cursors, first)
			} else if !apart || !p.tags.full(l.apart) {
				t.cursors = append(t.cursors, cursor{sizeClass: l})
			}
		}
		for at := p.bestCursor(); at >= 0; at = p.bestCursor() {
			if !p.takeFrom(&t.cursors[at]) {
				t.drop(at)
			}
		}
	}
	b := &bin{load: k.Room.plus(t.free, -1), teams: t.teams}
	for _, taken := range t.picks {
		if !slices.Contains(b.sets, taken.class.set) {
			b.sets = append(b.sets, taken.class.set)
		}
	}
	return b
}

// weigh sets how much it matters to use up each dimension: the more bins of this kind its demand would take, the more.
func (t *trial) weigh(k *kind) {
	t.weights = t.weights[:0]
	for d, room := range k.Room {
		weight := 0.0
		if room > 0 {
			weight = float64(k.group.demand[d]) / float64(room)
			weight = weight * weight / float64(room) / float64(room)
		}
		t.weights = append(t.weights, weight)
	}
}

// bestCursor returns the size class whose item brings the free room closest to nothing, or -1.
func (p *packer) bestCursor() int {
	t := &p.trial
	best, bestGain := -1, -1.0
	p.work += len(t.cursors) / 4
	for at := 0; at < len(t.cursors); {
		size := t.cursors[at].size
		if !size.fits(t.free) {
			t.drop(at)
			continue
		}
		gain := 0.0
		for d, amount := range size {
			gain += t.weights[d] * float64(amount) * float64(2*t.free[d]-amount)
		}
		if gain > bestGain {
			best, bestGain = at, gain
		}
		at++
	}
	return best
}

func (t *trial) drop(at int) {
	t.cursors[at] = t.cursors[len(t.cursors)-1]
	t.cursors = t.cursors[:len(t.cursors)-1]
}

// takeFrom adds the size class's next item that the bin's caps and its teams allow, and reports whether there was one.
func (p *packer) takeFrom(d *cursor) bool {
	for ; d.at < len(d.items) && d.misses < maxMisses; d.at, d.taken = d.at+1, 0 {
		item := d.items[d.at]
		if d.taken == p.left[item] {
			continue
		}
		t, team := &p.trial, p.teamOf(item)
		tooMany := len(t.teams) == t.maxTeams && t.teams.lacks(team)
		if t.turnedAway = t.turnedAway || tooMany; tooMany || !p.tags.add(&p.Items[item]) {
			d.misses++
			continue
		}
		d.taken++
		t.teams = t.teams.with(team)
		t.free.add(d.size, -1)
		t.picks = append(t.picks, pick{d.sizeClass, item})
		return true
	}
	return false
}

// tagCounts holds one bin to its items' caps, whatever the order in which they come.
type tagCounts struct {
	counts, caps []int
	touched      []int
}

func newTagCounts(tags int) tagCounts {
	return tagCounts{counts: make([]int, tags), caps: slices.Repeat([]int{math.MaxInt}, tags)}
}

func (t *tagCounts) reset() {
	for _, tag := range t.touched {
		t.counts[tag], t.caps[tag] = 0, math.MaxInt
	}
	t.touched = t.touched[:0]
}

func (t *tagCounts) full(c Cap) bool { return t.counts[c.Tag] >= c.Max }

// add counts the item in, if every cap allows.
func (t *tagCounts) add(item *Item) bool {
	for _, tag := range item.Tags {
		if t.counts[tag] >= t.caps[tag] {
			return false
		}
	}
	for _, c := range item.Caps {
		if count := t.counts[c.Tag]; count > c.Max || count == c.Max && slices.Contains(item.Tags, c.Tag) {
			return false
		}
	}
	for _, tag := range item.Tags {
		t.counts[tag]++
		t.touched = append(t.touched, tag)
	}
	for _, c := range item.Caps {
		t.caps[c.Tag] = min(t.caps[c.Tag], c.Max)
		t.touched = append(t.touched, c.Tag)
	}
	return true
}
