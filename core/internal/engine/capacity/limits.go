package capacity

import (
	"github.com/tenure-project/tenure/core/internal/engine/pools"
	"github.com/tenure-project/tenure/core/internal/schedule"
	"github.com/tenure-project/tenure/core/internal/view"
)

// noteLimits is for pods that cannot wait: they are pending, or must leave their node by a deadline.
func (md *Model) noteLimits(outcome *schedule.Outcome) {
	for _, unplaced := range outcome.Unplaced {
		for _, pool := range unplaced.LimitedBy {
			if md.limited == nil {
				md.limited = map[string]*view.Pod{}
			}
			if md.limited[pool] == nil {
				md.limited[pool] = unplaced.Pod
			}
		}
	}
}

// HeldByLimits returns a pod that cannot wait, and for which this step would have launched but for the pool's limits. It is nil if there is none.
func (md *Model) HeldByLimits(p *pools.Pool) *view.Pod { return md.limited[p.Name] }
