package assess

import (
	"cmp"
	"slices"
	"time"

	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/engine/pools"
)

// Nodes that were launched together reach their maxAge together, and a Forceful expiry waits for no budget.
// This file works out how much earlier they must start to go in rounds that fit it.

// lifetime is a node's Forceful expiry.
type lifetime struct {
	node      string
	createdAt time.Time
	// forceAt is when its drain must begin at the latest.
	forceAt time.Time
	grace   time.Duration
}

// queue is some of the lifetimes, by their places in a list, of which only so many can go in one round.
type queue struct {
	places []int
	width  int
}

// headStart is how a node gets ahead of its Forceful expiry. None of its times is after that.
type headStart struct {
	// gentleAt is when it falls due for a Graceful expiry, and anyTimeAt when that stops waiting for a window.
	gentleAt, anyTimeAt time.Time
	// forceAt is the start of its round, if it is still there then.
	forceAt time.Time
}

func compareLifetimes(a, b lifetime) int {
	return cmp.Or(a.forceAt.Compare(b.forceAt), cmp.Compare(a.node, b.node))
}

// latestStarts is when each must start so that no queue has more than its width under way. reach is the last one that each makes way for.
func latestStarts(lifetimes []lifetime, queues []queue) (starts []time.Time, reach []int) {
	followers := make([][]int, len(lifetimes))
	for _, q := range queues {
		for i := 0; i+q.width < len(q.places); i++ {
			followers[q.places[i]] = append(followers[q.places[i]], q.places[i+q.width])
		}
	}
	starts, reach = make([]time.Time, len(lifetimes)), make([]int, len(lifetimes))
	for i, l := range slices.Backward(lifetimes) {
		starts[i], reach[i] = l.forceAt, i
		for _, next := range followers[i] {
			if by := starts[next].Add(-l.grace); next != i && by.Before(l.forceAt) {
				starts[i], reach[i] = clock.Earliest(starts[i], by), max(reach[i], next)
			}
		}
	}
	return starts, reach
}

// headStarts takes lifetimes in order. width is the budget's count, workloads has the queues of pods that stand in
// for each other, and windows is nil if expiry is always allowed.
func headStarts(lifetimes []lifetime, width int, workloads []queue, windows []pools.Window) []headStart {
	all := queue{width: width}
	for i := range lifetimes {
		all.places = append(all.places, i)
	}
	forced, reach := latestStarts(lifetimes, append(slices.Clip(workloads), all))
	starts := make([]headStart, len(lifetimes))
	for first := 0; first < len(lifetimes); {
		// A batch is the nodes that get in each other's way. They fall due together, so that no pod moves to one that goes next.
		last, begin := first, forced[first]
		for i := first; i <= last; i++ {
			last, begin = max(last, reach[i]), clock.Earliest(begin, forced[i])
		}
		if last > first {
			// The gentle way gets a round to itself.
			begin = begin.Add(-lifetimes[first].grace)
		}
		end := lifetimes[last].forceAt.Add(lifetimes[last].grace)
		inWindow, opens := lastWindow(windows, begin, end)
		for i := first; i <= last; i++ {
			// A pool that cannot keep up must not replace its nodes as soon as they are born.
			l := lifetimes[i]
			halfLife := clock.Earliest(l.forceAt, l.createdAt.Add(l.forceAt.Add(l.grace).Sub(l.createdAt)/2).Truncate(time.Second))
			starts[i] = headStart{gentleAt: clock.Latest(inWindow, halfLife), anyTimeAt: clock.Latest(begin, halfLife), forceAt: clock.Latest(forced[i], halfLife)}
			if opens.After(l.createdAt) {
				starts[i].gentleAt = inWindow
			}
		}
		first = last + 1
	}
	return starts
}

// lastWindow is when work that would run from begin to end starts, so as to do all that it can in the last window that opens by then.
// opens is that window's start, and zero if the work stays where it is.
func lastWindow(windows []pools.Window, begin, end time.Time) (start, opens time.Time) {
	after, _ := slices.BinarySearchFunc(windows, begin.Add(time.Nanosecond), func(w pools.Window, t time.Time) int { return w.Opens.Compare(t) })
	if after == 0 || !windows[after-1].Closes.Before(end) {
		return begin, time.Time{}
	}
	w := windows[after-1]
	return clock.Latest(w.Opens, w.Closes.Add(-end.Sub(begin))), w.Opens
}
