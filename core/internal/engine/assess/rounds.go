package assess

import (
	"cmp"
	"slices"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/engine/pools"
)

// Nodes that were launched together reach their maxAge together, and a Forceful expiry waits for no budget.
// This file works out how much earlier they must start, to go in rounds that fit the budget. A roll meets its date in the same way.

// lifetime is a node's Forceful expiry, or the date of its request or its scheduled maintenance.
type lifetime struct {
	node      string
	reason    v1alpha1.Reason
	createdAt time.Time
	// forceAt is when its drain must begin at the latest.
	forceAt time.Time
	grace   time.Duration
	// reboot is how long a node that is rebooted may keep its slot after its deadline.
	reboot time.Duration
	// gates is how long its pool's gates may take in all. Only a retirement that is not forced can give them that.
	gates time.Duration
}

// earlyStart has the times at which a node starts ahead of its Forceful expiry. None is later than that expiry.
type earlyStart struct {
	// gracefulAt is when the node falls due for a Graceful expiry, and anyTimeAt when that expiry stops waiting for a window.
	gracefulAt, anyTimeAt time.Time
	// forceAt is when the node's round starts, and it is forced if it is still there.
	forceAt time.Time
}

func compareLifetimes(a, b lifetime) int {
	return cmp.Or(a.forceAt.Compare(b.forceAt), cmp.Compare(a.node, b.node))
}

// latestStarts returns when each node must start so that no queue has more than its width under way.
// reach is, for each node, the index of the last node that it must start early for.
func latestStarts(lifetimes []lifetime, queues []pools.Queue) (starts []time.Time, reach []int) {
	type follower struct {
		place int
		pause time.Duration
	}
	followers := make([][]follower, len(lifetimes))
	for _, q := range queues {
		for i := 0; i+q.Width < len(q.Places); i++ {
			followers[q.Places[i]] = append(followers[q.Places[i]], follower{q.Places[i+q.Width], q.Pause})
		}
	}
	starts, reach = make([]time.Time, len(lifetimes)), make([]int, len(lifetimes))
	for i, l := range slices.Backward(lifetimes) {
		starts[i], reach[i] = l.forceAt, i
		for _, next := range followers[i] {
			if by := starts[next.place].Add(-l.grace).Add(-l.reboot - next.pause); next.place != i && by.Before(l.forceAt) {
				starts[i], reach[i] = clock.Earliest(starts[i], by), max(reach[i], next.place)
			}
		}
	}
	return starts, reach
}

// withGates returns the lifetimes as they must be for each node to be through its gates before it is forced.
func withGates(lifetimes []lifetime) []lifetime {
	longer := slices.Clone(lifetimes)
	for i, l := range longer {
		longer[i].forceAt, longer[i].grace = l.forceAt.Add(-l.gates), l.grace+l.gates
	}
	return longer
}

// earlyStarts plans the early starts of lifetimes, which must be in the order in which they go.
// queues are the budgets' and the workloads', and windows is nil if expiry is always allowed.
func earlyStarts(lifetimes []lifetime, queues []pools.Queue, windows []pools.Window) []earlyStart {
	// The forced rounds leave the gates out. A timeout is seldom used up, and is no reason to override a pod days sooner.
	forced, _ := latestStarts(lifetimes, queues)
	gentle, reach := latestStarts(withGates(lifetimes), queues)
	starts := make([]earlyStart, len(lifetimes))
	for first := 0; first < len(lifetimes); {
		// A batch is the nodes that get in each other's way. They fall due together, so that no pod moves to a node that goes next.
		last, begin := first, gentle[first]
		for i := first; i <= last; i++ {
			last, begin = max(last, reach[i]), clock.Earliest(begin, gentle[i])
		}
		if last > first {
			// The batch starts one round earlier still, to give Graceful drains a chance before any is forced.
			begin = begin.Add(-lifetimes[first].grace)
		}
		end := lifetimes[last].forceAt.Add(lifetimes[last].grace)
		inWindow, opens := lastWindow(windows, begin, end)
		for i := first; i <= last; i++ {
			// Nodes wait until half their lifetime, or a pool that cannot keep up would replace them as soon as they joined.
			l := lifetimes[i]
			halfLife := clock.Earliest(l.forceAt, l.createdAt.Add(l.forceAt.Add(l.grace).Sub(l.createdAt)/2).Truncate(time.Second))
			starts[i] = earlyStart{gracefulAt: clock.Latest(inWindow, halfLife), anyTimeAt: clock.Latest(begin, halfLife), forceAt: clock.Latest(forced[i], halfLife)}
			if opens.After(l.createdAt) {
				starts[i].gracefulAt = inWindow
			}
		}
		first = last + 1
	}
	return starts
}

// lastWindow moves work that would run from begin to end, so that as much as possible fits in the last window that opens by begin.
// It returns the new start, and when that window opens. opens is zero if the work is not moved.
func lastWindow(windows []pools.Window, begin, end time.Time) (start, opens time.Time) {
	after, _ := slices.BinarySearchFunc(windows, begin.Add(time.Nanosecond), func(w pools.Window, t time.Time) int { return w.Opens.Compare(t) })
	if after == 0 || !windows[after-1].Closes.Before(end) {
		return begin, time.Time{}
	}
	w := windows[after-1]
	return clock.Latest(w.Opens, w.Closes.Add(-end.Sub(begin))), w.Opens
}
