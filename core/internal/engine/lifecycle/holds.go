package lifecycle

import (
	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/drain"
)

// This file applies the policies' holds to a retirement that has begun.

// holdsBeforeDrain returns the holds that call off an Eventual retirement in Replacing, where it has no deadline yet.
func (m retiring) holdsBeforeDrain(current *decision.Finding) []decision.Blocker {
	switch {
	case m.Status.Retirement.RebootFailed:
		// The node has been drained already, and is still broken.
		return nil
	case current.AsksCandidateHook():
		return m.Assessor.Stops(m.Member, current)
	default:
		return m.Assessor.Holds(m.Member, current)
	}
}

// stop says what the policies, or a zonal shift, have against moving more pods. They have no say in a drain with a deadline.
func (m retiring) stop() drain.Stop {
	current := m.Current()
	if current.Mode != v1alpha1.Graceful {
		return drain.Stop{}
	}
	possible, outdated := m.MayBeStopped(&current)
	return drain.Stop{By: append(m.Assessor.CarriesShiftedLoad(m.Member, &current), m.Assessor.Stops(m.Member, &current)...), Possible: possible, Outdated: outdated}
}

// callOffHeld puts a node back in service once its drain has been stopped for long, so that it keeps no slot and its capacity is of use.
func (m retiring) callOffHeld(hold decision.Blocker) {
	next := nextBackOff(m.Status.BackOff, m.clock.Waits.StuckDrain, maxBackOff*m.clock.Waits.StuckDrain, m.clock.Now())
	if next.Why = "its drain was stopped by " + hold.String(); next.Tries == 1 {
		// The node goes as soon as the hold lifts. Only a second stop suggests that the drain itself raises the hold.
		next.Until = *m.clock.Stamp()
	}
	m.Status.BackOff = next
	m.callOff(next.Why)
}
