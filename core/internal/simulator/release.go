package simulator

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/engine"
	"github.com/tenure-project/tenure/core/internal/simulator/report"
	"github.com/tenure-project/tenure/core/internal/simulator/scenario"
	"github.com/tenure-project/tenure/providers"
)

// releaseTimeout is the command's default.
const releaseTimeout = 10 * time.Minute

// leave follows the manual's steps for leaving. From then on, the only process that starts is `tenure release`, until one runs to its end.
func (s *simulation) leave() {
	s.leaving = true
	s.checker.Hindered(scenario.MaxDuration)
	for _, pool := range slices.Clone(s.api.Pools.List()) {
		s.api.Pools.Remove(pool)
	}
	for _, c := range s.controllers {
		c.kill()
	}
	// The command is run once the calls that the controller had sent have landed.
	s.agenda.After(callTimeout, s.fillVacancy)
}

// startRelease makes the process `tenure release`. Like the real one, it has no watches.
func (c *controller) startRelease(known map[string]providers.Provider) {
	c.checker.Releasing()
	release, err := engine.NewRelease(c.view, clock.DefaultWaits(), known)
	if err != nil {
		c.endRelease(err.Error())
		return
	}
	endsAt := c.agenda.Now().Add(releaseTimeout)
	c.finish = release.Finish
	c.stepping = c.agenda.NewAlarm(func() {
		if c.dead || c.spins() {
			return
		}
		output, done, left := release.Step(c.now())
		switch {
		case len(left) == 0 && len(output.Calls) == 0:
			c.checker.Released()
			c.endRelease(fmt.Sprintf("tenure release has cleaned %d nodes and terminated %d", len(done.Cleaned), len(done.Terminated)))
		case len(left) > 0 && !c.agenda.Now().Before(endsAt):
			c.endRelease(fmt.Sprintf("tenure release did not finish: %s: %s", cmp.Or(left[0].Node, left[0].ProviderID, left[0].Pool), left[0].Why))
		default:
			c.carryOut(output)
			c.stepping.Within(max(endsAt.Sub(c.agenda.Now()), time.Second))
		}
	})
	c.stepping.Within(0)
}

func (c *controller) endRelease(why string) {
	c.kill()
	c.left = true
	c.recorder.Add(report.Entry{What: report.Event, Why: why})
}
