package chaos

import (
	"math/rand/v2"
	"time"

	"github.com/tenure-project/tenure/core/internal/simulator/scenario"
)

// addSchedulers sometimes brings pods that are not scheduled as the model has it. It draws from a stream of its own.
func (g generator) addSchedulers(seed uint64) {
	g.Rand = rand.New(rand.NewPCG(seed, 'o'))
	pool := pick(g, g.Pools...)
	w := scenario.Workload{Name: pool.Name + "-odd", Pool: pool.Name, Replicas: new(0), CPU: cpus(pick(g, "300m", "1200m"))}
	switch {
	case g.sometimesHas(otherScheduler, 3):
		w.SchedulerName = "volcano"
	case g.sometimesHas(gang, 3):
		w.Gang = true
	case g.sometimesHas(refusedPods, 4):
		// A launched node's number has leading zeros, so the first pattern leaves those out.
		w.RefusedOn = []string{pick(g, "*-[1-9]", "*")}
	default:
		return
	}
	g.Workloads = append(g.Workloads, w)
	g.Events = append(g.Events, scenario.Event{
		At: g.between(0, faultWindow/2), For: g.between(10*time.Minute, time.Hour), Scale: &scenario.Scale{Workload: w.Name, Replicas: new(2 + g.IntN(3))},
	})
}
