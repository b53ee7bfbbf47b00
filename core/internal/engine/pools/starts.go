package pools

import (
	"cmp"
	"slices"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
)

// This file foresees how many nodes a pool's windows can take.

// quickRetirement is about the least time for which a node holds its slot: a launch or a reboot, and a short drain.
const quickRetirement = 2 * time.Minute

// StartInWindows reports, for each node in turn, whether it could start within a window if every retirement were quick.
// waitUntil has the time at which each stops waiting for a window, and pool the labels of each of the pool's nodes.
func (b Budgets) StartInWindows(now time.Time, reason v1alpha1.Reason, waitUntil []time.Time, pool []map[string]string) []bool {
	inWindow, at := make([]bool, len(waitUntil)), now
	var starts []time.Time
	sizes := map[string]map[string]int{}
	for i, until := range waitUntil {
		for range maxWindowEdges {
			limits, next := b.InForce(at, reason)
			if limits.Closed() {
				if next.IsZero() || next.After(until) {
					break
				}
				at = next
				continue
			}
			free := at
			for _, l := range limits {
				if sizes[l.TopologyKey] == nil {
					sizes[l.TopologyKey] = sized(l, pool).sizes
				}
				if before := len(starts) - l.InAll(sizes[l.TopologyKey]); before >= 0 && before < len(starts) {
					free = clock.Latest(free, starts[before].Add(quickRetirement).Add(l.Interval))
				}
			}
			if inWindow[i] = free.Equal(at); inWindow[i] {
				starts = append(starts, at)
				break
			}
			at = clock.Earliest(free, next)
		}
	}
	return inWindow
}

// EverOpen reports whether the budgets allow a reason now, or in a window that is in sight.
func (b Budgets) EverOpen(at time.Time, reason v1alpha1.Reason) bool {
	for range windowsSought {
		limits, next := b.InForce(at, reason)
		if !limits.Closed() || next.IsZero() {
			return !limits.Closed()
		}
		at = next
	}
	return false
}

// windowsSought bounds the search for an open window.
const windowsSought = 100

// InAll is how many nodes may be disrupted in the whole pool, given the size of each domain.
func (l Limit) InAll(sizes map[string]int) (total int) {
	var widths []int
	for domain, nodes := range sizes {
		widths = append(widths, l.In(domain, nodes))
	}
	slices.SortFunc(widths, func(a, b int) int { return b - a })
	for _, width := range widths[:min(len(widths), cmp.Or(l.MaxDomains, len(widths)))] {
		total += width
	}
	return total
}
