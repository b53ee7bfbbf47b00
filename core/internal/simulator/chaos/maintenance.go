package chaos

import (
	"math/rand/v2"
	"time"

	api "github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/simulator/scenario"
	"github.com/tenure-project/tenure/internal/duration"
)

// addScheduledEvents sometimes has the cloud schedule maintenance, and then move or withdraw it, often while the controller is in trouble.
func (g generator) addScheduledEvents(seed uint64) {
	if g.Rand = rand.New(rand.NewPCG(seed, 'm')); !g.sometimesHas(scheduledEvent, 14) {
		return
	}
	nodes := scenario.Nodes{Pool: g.pool(), Zone: pick(g, "", pick(g, zones[:2]...))}
	reboot := g.sometimesHas(scheduledReboot, 25)
	schedule := func(event scenario.Event, least, most time.Duration) scenario.Event {
		event.Maintenance = &scenario.Maintenance{Nodes: nodes, In: g.between(least, most), Reboot: reboot}
		g.runUntil(event.At + event.Maintenance.In + duration.Value(time.Minute))
		return event
	}
	first := schedule(scenario.Event{At: g.between(0, faultWindow/2)}, 5*time.Minute, pick(g, time.Hour, 5*time.Hour))
	notice := time.Duration(first.Maintenance.In)
	after := g.between(time.Second, pick(g, 4*time.Minute, min(notice, faultWindow/2)))
	change := scenario.Event{At: first.At + after}
	switch g.IntN(4) {
	case 0:
		g.Events = append(g.Events, first)
		return
	case 1:
		g.has(withdrawnEvent)
		first.For = after
		g.Events = append(g.Events, first)
	case 2:
		g.has(postponedEvent)
		g.Events = append(g.Events, first, schedule(change, notice, notice+pick(g, 5*time.Minute, 4*time.Hour)))
	default:
		// The new time may be sooner or later, and comes in the middle of a retirement.
		g.has(movedEvent)
		change = scenario.Event{At: first.At, When: pick(g, api.Replacing, api.Draining), Until: first.At + duration.Value(faultWindow/2)}
		g.Events = append(g.Events, first, schedule(change, 2*time.Minute, 3*time.Hour))
		g.runUntil(change.Until + duration.Value(3*time.Hour))
	}
	if g.chance(50) {
		trouble := scenario.Event{At: max(0, change.At-g.between(0, time.Minute))}
		g.controllerFault(&trouble)
		g.Events = append(g.Events, trouble)
	}
}
