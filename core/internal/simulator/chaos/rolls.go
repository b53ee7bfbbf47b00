package chaos

import (
	"time"

	api "github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/simulator/scenario"
	"github.com/tenure-project/tenure/internal/duration"
)

// addRoll sometimes asks for a whole pool to be replaced or rebooted, with a date that may be too near, and sometimes cancels that.
func (g generator) addRoll() {
	if !g.sometimesHas(roll, 16) {
		return
	}
	nodes := scenario.Nodes{Pool: g.pool()}
	retire := &scenario.Retire{Nodes: nodes, Mode: pick(g, api.Graceful, api.Graceful, api.Graceful, api.Eventual), Reboot: g.sometimesHas(plannedReboots, 50)}
	event := scenario.Event{At: g.between(0, faultWindow/2), Retire: retire}
	if g.sometimesHas(datedRoll, 65) {
		ahead := g.between(5*time.Minute, pick(g, time.Hour, 8*time.Hour))
		retire.By = ahead.String()
		g.runUntil(event.At + ahead + duration.Value(time.Minute))
	}
	g.Events = append(g.Events, event)
	if g.chance(15) {
		g.Events = append(g.Events, scenario.Event{At: event.At + g.between(time.Second, 10*time.Minute), Cancel: &scenario.Cancel{Nodes: nodes}})
	}
}
