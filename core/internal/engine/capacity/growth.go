package capacity

import (
	"fmt"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/engine/pools"
)

// launchesPerSlot bounds how far retirements grow a pool when other pods keep taking the new room, or the retirements are called off.
const launchesPerSlot = 3

var whyNoGrowth = fmt.Sprintf("retirements have already grown the pool by %d nodes for each slot of its budget", launchesPerSlot)

// mayGrow reports whether a retirement may launch more nodes. standing counts the replacements whose old nodes are still there.
// If there are none, any number may be launched, since a large node can need many small ones.
func mayGrow(standing, more, slots int) bool {
	return more == 0 || standing == 0 || standing+more <= launchesPerSlot*max(1, slots)
}

// growthOf counts the pool's replacements whose old nodes are still there, with those that this step has decided on.
func (rs *Rooms) growthOf(p *pools.Pool) int {
	count, counted := rs.growth[p]
	if counted {
		return count
	}
	for name := range rs.fleet.Launched {
		tenure := rs.view.Tenure(name)
		if tenure == nil || tenure.Status.Launch == nil || !fleet.StaysForNow(tenure) {
			continue
		}
		// A pool with spec.launch would have launched a node that pods need in any case.
		old := rs.view.Tenure(tenure.Status.Launch.Replaces)
		if old != nil && old.Spec.Pool == p.Name && fleet.StaysForNow(old) && (p.Launch == nil || !rs.needed(tenure, old)) {
			count++
		}
	}
	if rs.growth == nil {
		rs.growth = map[*pools.Pool]int{}
	}
	rs.growth[p] = count
	return count
}

// needed reports whether pods have come to need a replacement: it was kept, or it has taken the first pods of a drain
// that launches in stages. Counting the early stages would leave no launch for the last.
func (rs *Rooms) needed(replacement, old *v1alpha1.Tenure) bool {
	m := rs.fleet.OfTenure(replacement)
	return replacement.Status.Launch.Kept || old.Status.Retirement.LaunchDeferred && m != nil && !rs.rules.Empty(m.Node)
}
