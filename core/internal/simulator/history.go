package simulator

import (
	"time"

	"github.com/tenure-project/tenure/core/internal/call"
	"github.com/tenure-project/tenure/core/internal/engine"
	"github.com/tenure-project/tenure/core/internal/history"
)

// keepHistory has the controller record as the real one does. Its wake-ups cause no step, so that a run is the same with it and without.
func (c *controller) keepHistory() {
	if c.options.History == nil {
		return
	}
	recorder := history.NewRecorder(c.view, c.options.History, c.now())
	alarm := c.agenda.NewAlarm(func() {
		if !c.dead {
			c.record(engine.Output{})
		}
	})
	c.record = func(output engine.Output) {
		if at := recorder.Observe(c.now(), output.Transitions).WakeAt; !at.IsZero() {
			alarm.Within(at.Sub(c.now()))
		}
		for _, action := range output.Calls {
			recorder.Asked(action)
		}
	}
	c.finish = func(result call.Result, now time.Time) {
		c.engine.Finish(result, now)
		recorder.Finished(result)
	}
}
