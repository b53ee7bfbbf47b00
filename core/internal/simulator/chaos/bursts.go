package chaos

import (
	"time"

	"github.com/tenure-project/tenure/core/internal/call"
	"github.com/tenure-project/tenure/core/internal/simulator/scenario"
)

// addBurst sometimes brings pods of two sizes at once, so that they are steered, and has something go wrong while their nodes boot.
func (g generator) addBurst() {
	pool := pick(g, g.Pools...)
	if pool.Launch == nil || !g.sometimesHas(burst, 25) {
		return
	}
	at := g.between(0, faultWindow/2)
	for i, size := range []string{"1500m", "400m"} {
		w := scenario.Workload{
			Name: pool.Name + "-burst-" + string(rune('a'+i)), Pool: pool.Name, Replicas: new(0), CPU: cpus(size),
			RefusesTolerations: g.sometimesHas(refusedToleration, 20),
		}
		g.Workloads = append(g.Workloads, w)
		g.Events = append(g.Events, scenario.Event{At: at, For: g.between(30*time.Second, time.Hour), Scale: &scenario.Scale{Workload: w.Name, Replicas: new(4 + g.IntN(4))}})
	}
	event := scenario.Event{At: at + g.between(0, time.Minute)}
	switch g.IntN(4) {
	case 0:
		return
	case 1:
		g.controllerFault(&event)
	case 2:
		event.Pause, event.For = &scenario.Pause{Pool: pool.Name}, g.between(time.Second, 10*time.Minute)
	default:
		event.At, event.For = at, g.between(time.Second, 5*time.Minute)
		event.CallFault = &scenario.CallFault{Fate: pick(g, scenario.Fates()...), Call: call.SteerPod}
	}
	g.Events = append(g.Events, event)
}
