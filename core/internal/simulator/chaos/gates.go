package chaos

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	api "github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/call"
	"github.com/tenure-project/tenure/core/internal/simulator/scenario"
	"github.com/tenure-project/tenure/internal/duration"
)

// addGates gives some seeds gates, and faults that strike at them. It draws from a stream of its own, so the rest of a seed is the same without.
func (g generator) addGates(seed uint64) {
	if g.Rand = rand.New(rand.NewPCG(seed, 'g')); !g.chance(25) {
		return
	}
	pool := &g.Pools[g.IntN(len(g.Pools))]
	for i := range 1 + g.IntN(3) {
		gate := api.Gate{
			Name: fmt.Sprint("gate", i), Before: pick(g, api.BeforeDrain, api.BeforeTermination), CronJob: pick(g, "", "hook", "hook"),
			Timeout: pick[api.Duration](g, "40s", "3m", "3m", "12m"), OnTimeout: pick(g, api.Proceed, api.CallOff),
			Reasons: pick(g, nil, nil, nil, []api.Reason{api.Unhealthy, api.Requested}, []api.Reason{api.Expired, api.Empty}),
		}
		answer := scenario.Gate{Name: gate.Name, Takes: new(g.between(0, pick(g, 30*time.Second, 5*time.Minute)))}
		if g.chance(40) {
			answer.Outcome = pick(g, scenario.GateOutcomes()...)
		}
		pool.Gates, g.Gates = append(pool.Gates, gate), append(g.Gates, answer)
	}
	for range g.IntN(5) {
		g.Events = append(g.Events, g.gateFault(pool))
	}
	// A gate that never opens would call retirements off for ever, and a slow one would outlast the run in a large pool.
	g.Events = append(g.Events, scenario.Event{At: duration.Value(2 * faultWindow), EditPool: patch(pool.Name, `"gates":null`)})
	slices.SortStableFunc(g.Events, func(a, b scenario.Event) int { return cmp.Compare(a.At, b.At) })
}

func (g generator) gateFault(pool *scenario.Pool) scenario.Event {
	gate := pick(g, pool.Gates...)
	event := scenario.Event{At: g.between(0, faultWindow/3), When: api.Replacing, Delay: g.between(0, 2*time.Minute), Until: duration.Value(faultWindow)}
	if gate.Before == api.BeforeTermination {
		event.When = api.Detaching
	}
	switch g.IntN(8) {
	case 0:
		// It may come before, during or after the wait.
		event.When = pick(g, event.When, api.Candidate, api.Active)
		event.EditNode = &scenario.EditNode{Annotations: map[string]*string{api.AnnotationGatePrefix + gate.Name: new(pick(g, api.GateOpen, api.GateOpen, "no"))}}
	case 1:
		gate.Timeout, gate.OnTimeout, gate.CronJob = pick[api.Duration](g, "1m", "6m"), pick(g, api.Proceed, api.CallOff), pick(g, "", "hook")
		event.Until, event.EditPool = duration.Value(faultWindow/2), patch(pool.Name, `"gates":`+string(raw([]api.Gate{gate}).Raw))
	case 2:
		g.interference(&event)
	case 3:
		g.controllerFault(&event)
	default:
		event.When, event.Delay, event.Until, event.For = "", 0, 0, duration.Value(40*time.Minute)
		event.CallFault = &scenario.CallFault{
			Fate: pick(g, scenario.Fates()...), Call: pick(g, call.CreateJob, call.StartJob, call.ReadJob, call.StopJob), Skip: g.IntN(2), Times: 1 + g.IntN(2),
		}
	}
	return event
}
