package chaos

import (
	"math/rand/v2"
	"time"

	api "github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/call"
	"github.com/tenure-project/tenure/core/internal/simulator/scenario"
	"github.com/tenure-project/tenure/providers/sim"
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

// addGrowth has some pools raise their groups, brings them a burst of pods, and has something go wrong with the raises.
func (g generator) addGrowth(seed uint64) {
	g.Rand = rand.New(rand.NewPCG(seed, 'G'))
	for i := range g.Pools {
		pool := &g.Pools[i]
		if pool.Provider != scenario.Autoscaling || !g.sometimesHas(growingGroup, 50) {
			continue
		}
		pool.Launch = &api.LaunchSpec{}
		at, name := g.between(0, faultWindow/2), pool.Name+"-growth"
		g.Workloads = append(g.Workloads, scenario.Workload{Name: name, Pool: pool.Name, Replicas: new(0), CPU: cpus("1500m")})
		g.Events = append(g.Events, scenario.Event{At: at, For: g.between(30*time.Second, time.Hour), Scale: &scenario.Scale{Workload: name, Replicas: new(2 + g.IntN(10))}})
		fault := scenario.Event{At: at, For: g.between(time.Second, 30*time.Minute)}
		switch g.IntN(3) {
		case 0:
			fault.For, fault.CallFault = 0, &scenario.CallFault{Fate: pick(g, scenario.Fates()...), Call: pick(g, call.Launch, call.Find)}
		case 1:
			fault.CloudFault = &scenario.CloudFault{Kind: sim.NoCapacity, Pool: pool.Name}
		default:
			fault.CloudFault = &scenario.CloudFault{Kind: sim.NeverJoins, Pool: pool.Name}
		}
		g.Events = append(g.Events, fault)
	}
}
