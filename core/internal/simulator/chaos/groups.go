package chaos

import (
	"math/rand/v2"
	"time"

	"github.com/tenure-project/tenure/core/internal/simulator/scenario"
)

// addGroupSettings has some Auto Scaling groups replace their members by themselves.
func (g generator) addGroupSettings(seed uint64) {
	g.Rand = rand.New(rand.NewPCG(seed, 'a'))
	for i := range g.Pools {
		pool := &g.Pools[i]
		if pool.Provider != scenario.Autoscaling {
			continue
		}
		pool.Group.CapacityRebalance = g.sometimesHas(rebalancingGroup, 40)
		if g.sometimesHas(groupRefresh, 25) {
			g.Events = append(g.Events, scenario.Event{
				At: g.between(0, faultWindow), For: g.between(5*time.Minute, time.Hour), EditPool: patch(pool.Name, `"group":{"refreshing":true}`),
			})
		}
	}
}
