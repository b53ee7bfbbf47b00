package capacity

import (
	"fmt"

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
		// A Kept node does not count in a pool with spec.launch, which would have launched it for its pods anyway.
		old := rs.view.Tenure(tenure.Status.Launch.Replaces)
		if old != nil && old.Spec.Pool == p.Name && fleet.StaysForNow(old) && (p.Launch == nil || !tenure.Status.Launch.Kept) {
			count++
		}
	}
	if rs.growth == nil {
		rs.growth = map[*pools.Pool]int{}
	}
	rs.growth[p] = count
	return count
}
