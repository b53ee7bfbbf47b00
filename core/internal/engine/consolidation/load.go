package consolidation

import (
	"math"
	"slices"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
)

const (
	// loadEvery is the least time between entries in a pool's history of load.
	loadEvery = 5 * time.Minute
	// loadKeptFor spans a week, so that a Monday remembers the weekdays before it.
	loadKeptFor = 8 * 24 * time.Hour
	// maxLoadEntries keeps the pool's status small.
	maxLoadEntries = 64
)

// loadHistory is what a pool's pods have asked for, in the pool's prices. Each entry is the peak until the next.
type loadHistory []v1alpha1.Load

// with returns the history with the present load in it, and when to call again if that had to wait. It leaves h as it is.
func (h loadHistory) with(price float64, now time.Time) (_ loadHistory, againAt time.Time) {
	next := v1alpha1.Load{At: *clock.Stamp(now), MilliPrice: int64(math.Round(1000 * price))}
	// Entries from the future are left by a clock that was set back.
	for len(h) > 0 && h[len(h)-1].At.After(now) {
		h = h[:len(h)-1]
	}
	if len(h) == 0 {
		return loadHistory{next}, time.Time{}
	}
	last := h[len(h)-1]
	switch due := last.At.Add(loadEvery); {
	case next.MilliPrice == last.MilliPrice:
		return h, time.Time{}
	case now.Before(due) && next.MilliPrice < last.MilliPrice:
		return h, due
	case now.Before(due):
		h, next.At = h[:len(h)-1], last.At
	}
	h = append(slices.Clone(h), next)
	for len(h) > 1 && now.Sub(h[1].At.Time) > loadKeptFor {
		h = h[1:]
	}
	for len(h) > maxLoadEntries {
		h = h.merged(now)
	}
	return h, time.Time{}
}

// merged joins the two past entries whose difference matters least: it is small, short or long ago.
func (h loadHistory) merged(now time.Time) loadHistory {
	best, least := 0, math.Inf(1)
	for i := range len(h) - 2 {
		lower := i
		if h[i+1].MilliPrice < h[i].MilliPrice {
			lower++
		}
		lost := math.Abs(float64(h[i].MilliPrice-h[i+1].MilliPrice)) * h[lower+1].At.Sub(h[lower].At.Time).Hours() / now.Sub(h[i].At.Time).Hours()
		if lost < least {
			best, least = i, lost
		}
	}
	h[best].MilliPrice = max(h[best].MilliPrice, h[best+1].MilliPrice)
	return slices.Delete(h, best+1, best+2)
}

// staysOnItsSide is how long the load can be expected not to cross that price, and false if the history sets no end to that.
//
// The present spell is expected to last as long as the median of the earlier ones on the same side.
// One that it has outlasted twice over says nothing of it any more.
func (h loadHistory) staysOnItsSide(price float64, now time.Time) (time.Duration, bool) {
	above := func(i int) bool { return float64(h[i].MilliPrice) >= 1000*price }
	var spells []time.Duration
	var began time.Time
	for i := 1; i < len(h); i++ {
		if above(i) == above(i-1) {
			continue
		}
		if !began.IsZero() && above(i-1) == above(len(h)-1) {
			spells = append(spells, h[i].At.Sub(began))
		}
		began = h[i].At.Time
	}
	age := now.Sub(began)
	spells = slices.DeleteFunc(spells, func(spell time.Duration) bool { return 2*spell <= age })
	if len(spells) == 0 {
		return 0, false
	}
	slices.Sort(spells)
	return (spells[(len(spells)-1)/2] - age).Abs(), true
}

// trendOver is the time in which load must have moved, twice running and the same way, to be expected to go on.
const trendOver = time.Hour

// pace is by how much the load is rising or falling in an hour. One step, however large, is no trend.
func (h loadHistory) pace(now time.Time) float64 {
	first, second := h.at(now.Add(-trendOver))-h.at(now.Add(-2*trendOver)), h.at(now)-h.at(now.Add(-trendOver))
	if first*second <= 0 {
		return 0
	}
	return min(math.Abs(first), math.Abs(second)) / trendOver.Hours()
}

// at is the load at that time. Before its first entry, it is taken to have been the same.
func (h loadHistory) at(t time.Time) float64 {
	for i, entry := range slices.Backward(h) {
		if i == 0 || !entry.At.After(t) {
			return float64(entry.MilliPrice) / 1000
		}
	}
	return 0
}
