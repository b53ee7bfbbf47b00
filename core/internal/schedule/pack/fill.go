package pack

import (
	"math"
	"slices"
)

const (
	// windowSize bounds the lanes that one fill weighs, which keeps packing linear however many sizes there are.
	windowSize = 192
	// maxTrials bounds the kinds that are tried for one bin.
	maxTrials = 8
	// maxMisses bounds the items of one lane that a fill finds in conflict with the bin before it gives the lane up.
	maxMisses = 8
	// fairShareSlack is how far past its share of the demand a bin may go when more bins are forced anyway.
	fairShareSlack = 1.5
)

// trial is a bin being filled. It takes nothing from the lanes until it is kept.
type trial struct {
	free    Vector
	weights []float64
	draws   []draw
	picks   []pick
}

// draw is how far a trial has gone through a lane.
type draw struct {
	*lane
	at, taken, misses int
}

type pick struct {
	lane *lane
	item int
}

// packBin packs one bin around an item of the seed, and reports false if no kind holds it.
func (p *packer) packBin(seed *lane) bool {
	p.slideWindow(seed)
	var best *bin
	var picks []pick
	bestYield := -1.0
	candidates := p.promising(seed, p.companion(seed))
	if len(candidates) == 0 {
		candidates = p.promising(seed, nil)
	}
	for _, c := range candidates {
		if c.yield <= bestYield {
			break
		}
		b := p.fill(c.kind, seed)
		b.kind = p.cheapest(b.load, b.sets, p.headroom, c.Price)
		if yield := b.load.Worth(p.prices) / b.kind.Price; yield > bestYield {
			best, bestYield, picks = b, yield, append(picks[:0], p.trial.picks...)
		}
	}
	if best == nil {
		return false
	}
	for _, taken := range picks {
		best.items = append(best.items, taken.item)
		p.take(taken.lane, taken.item)
	}
	p.keep(best)
	return true
}

func (p *packer) take(l *lane, item int) {
	p.change(l, -1)
	if p.left[item]--; p.left[item] == 0 {
		// It is near the front, so the few before it move up and not the many behind.
		at := slices.Index(l.items, item)
		copy(l.items[1:], l.items[:at])
		l.items = l.items[1:]
	}
}

func (p *packer) slideWindow(seed *lane) {
	p.window = slices.DeleteFunc(p.window, func(l *lane) bool { return l.left == 0 })
	p.enterWindow(seed)
	for ; len(p.window) < windowSize && len(p.queue) > 0; p.queue = p.queue[1:] {
		p.enterWindow(p.queue[0])
	}
}

func (p *packer) enterWindow(l *lane) {
	if !l.inWindow {
		l.inWindow, p.window = true, append(p.window, l)
	}
}

// candidate is a kind, with the most worth that it could hold for each unit of its price.
type candidate struct {
	*kind
	yield float64
}

// companion returns the largest lane that forces no bins, if the seed does. Left to the end, it would need bins of its own.
func (p *packer) companion(seed *lane) *lane {
	for ; len(p.unforced) > 0 && seed.apart.Max > 0; p.unforced = p.unforced[1:] {
		if l := p.unforced[0]; l.left > 0 {
			p.enterWindow(l)
			return l
		}
	}
	return nil
}

// promising lists the best candidates that hold an item of the seed, and one of the companion if there is one, best first.
func (p *packer) promising(seed, companion *lane) []candidate {
	size, set := seed.size, seed.set
	if companion != nil {
		size, set = size.plus(companion.size, 1), companion.set
	}
	// A bin that took more than its share would leave the other forced bins with nothing to fill them.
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
		if !k.site.allows[seed.set] || !k.site.allows[set] || !size.fits(k.Room) || !k.Draws.fits(p.headroom) {
			continue
		}
		ceiling = max(ceiling, k.Price)
		worth := 0.0
		for d, room := range k.Room {
			worth += float64(max(min(room, k.site.demand[d]), 0)) * p.prices[d]
		}
		c, at := candidate{k, worth / k.Price}, len(best)
		for at > 0 && best[at-1].yield < c.yield {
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
func (p *packer) fill(k *kind, seed *lane) *bin {
	t := &p.trial
	t.free, t.picks = append(t.free[:0], k.Room...), t.picks[:0]
	t.weigh(k)
	p.tags.reset()
	first := draw{lane: seed}
	p.drawFrom(&first)
	for _, apart := range []bool{true, false} {
		t.draws = t.draws[:0]
		for _, l := range p.window {
			if (l.apart.Max > 0) != apart || !k.site.allows[l.set] || l.left == 0 {
				continue
			}
			if l == seed {
				t.draws = append(t.draws, first)
			} else if !apart || !p.tags.full(l.apart) {
				t.draws = append(t.draws, draw{lane: l})
			}
		}
		for at := p.bestDraw(); at >= 0; at = p.bestDraw() {
			if !p.drawFrom(&t.draws[at]) {
				t.drop(at)
			}
		}
	}
	b := &bin{load: k.Room.plus(t.free, -1)}
	for _, taken := range t.picks {
		if !slices.Contains(b.sets, taken.lane.set) {
			b.sets = append(b.sets, taken.lane.set)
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
			weight = float64(k.site.demand[d]) / float64(room)
			weight = weight * weight / float64(room) / float64(room)
		}
		t.weights = append(t.weights, weight)
	}
}

// bestDraw returns the lane whose item brings the free room closest to nothing, or -1.
func (p *packer) bestDraw() int {
	t := &p.trial
	best, bestGain := -1, -1.0
	p.work += len(t.draws) / 4
	for at := 0; at < len(t.draws); {
		size := t.draws[at].size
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
	t.draws[at] = t.draws[len(t.draws)-1]
	t.draws = t.draws[:len(t.draws)-1]
}

// drawFrom adds the lane's next item that the bin's caps allow, and reports whether there was one.
func (p *packer) drawFrom(d *draw) bool {
	for ; d.at < len(d.items) && d.misses < maxMisses; d.at, d.taken = d.at+1, 0 {
		item := d.items[d.at]
		if d.taken == p.left[item] {
			continue
		}
		if !p.tags.add(&p.Items[item]) {
			d.misses++
			continue
		}
		d.taken++
		p.trial.free.add(d.size, -1)
		p.trial.picks = append(p.trial.picks, pick{d.lane, item})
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
