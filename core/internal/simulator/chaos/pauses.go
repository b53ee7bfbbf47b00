package chaos

import (
	"math/rand/v2"
	"time"

	api "github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/simulator/scenario"
)

const (
	timedPause       feature = "a pause that ends by itself"
	clusterWidePause feature = "a pause of every pool"
	poolMadeInPause  feature = "a pool that is created while all are paused"
	stopInPause      feature = "a machine that is stopped in a pause"
	secondPause      feature = "a second user's pause"
)

// addPauses sometimes has people pause with --for or --all, often in the middle of a retirement.
func (g generator) addPauses(seed uint64) {
	if g.Rand = rand.New(rand.NewPCG(seed, 'P'<<8|'a')); !g.chance(15) {
		return
	}
	first := scenario.Event{At: g.between(0, faultWindow/2), When: pick(g, "", "", api.Replacing, api.Draining), Pause: &scenario.Pause{By: "first"}}
	if first.When != "" {
		first.Until = g.between(faultWindow/2+time.Minute, faultWindow)
	}
	if length := g.between(time.Minute, 90*time.Minute); g.sometimesHas(timedPause, 70) {
		first.Pause.For = length
	} else {
		first.For = length
	}
	soon := func() scenario.Event { return scenario.Event{At: first.At + g.between(time.Second, 10*time.Minute)} }
	if first.Pause.All = g.sometimesHas(clusterWidePause, 65); !first.Pause.All {
		first.Pause.Pool = g.pool()
	} else if event := soon(); first.When == "" && g.sometimesHas(poolMadeInPause, 60) {
		event.DeletePool, event.For = &scenario.DeletePool{Pool: g.pool()}, g.between(time.Second, time.Minute)
		g.Events = append(g.Events, event)
	}
	g.Events = append(g.Events, first)
	if event := soon(); g.sometimesHas(secondPause, 40) {
		event.Pause = &scenario.Pause{Pool: g.pool(), By: "second", For: g.between(time.Second, time.Hour)}
		g.Events = append(g.Events, event)
	}
	if event := soon(); g.chance(30) {
		event.Resume = &scenario.Resume{Pool: g.pool()}
		g.Events = append(g.Events, event)
	}
	if event := soon(); first.When == "" && g.sometimesHas(stopInPause, 60) {
		event.Stop, event.For = &scenario.Stop{Nodes: g.nodes(&event)}, pick(g, 0, g.between(time.Minute, 90*time.Minute))
		g.Events = append(g.Events, event)
	}
}
