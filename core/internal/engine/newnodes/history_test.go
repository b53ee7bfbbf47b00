package newnodes

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/decision"
)

var midnight = time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC)

func minute(n int) time.Time { return midnight.Add(time.Duration(n) * time.Minute) }

func neverJoined(zone, instanceType string, at int) attempt {
	return attempt{Placement: Placement{zone, instanceType}, requestedAt: minute(at), failedAt: minute(at + 15)}
}

func worked(zone, instanceType string, at int) attempt {
	return attempt{Placement: Placement{zone, instanceType}, requestedAt: minute(at), readyAt: minute(at + 1)}
}

func changed(a attempt, change func(*attempt)) attempt {
	change(&a)
	return a
}

func TestFailedLaunchesPauseThoseLikeThem(t *testing.T) {
	first, none := neverJoined("a", "small", 0), time.Time{}
	twice := []attempt{first, neverJoined("a", "small", 16)}
	wide := []attempt{first, first, first, neverJoined("a", "small", 16)}
	bornDue := changed(first, func(a *attempt) { a.readyAt, a.bornDue = a.failedAt, true })
	for name, test := range map[string]struct {
		attempts []attempt
		purpose  decision.Purpose
		at       Placement
		want     time.Time
	}{
		"one failure":                        {[]attempt{first}, decision.ForPods, Placement{"a", "small"}, minute(16)},
		"the pause quadruples":               {twice, decision.ForPods, Placement{"a", "small"}, minute(35)},
		"a zone that has not failed":         {twice, decision.ForPods, Placement{"b", "small"}, none},
		"a type that has not failed":         {twice, decision.ForPods, Placement{"a", "large"}, none},
		"three types condemn the zone":       {[]attempt{first, neverJoined("a", "medium", 15), neverJoined("a", "huge", 30)}, decision.ForPods, Placement{"a", "large"}, minute(61)},
		"pods wait by rounds":                {wide, decision.ForPods, Placement{"a", "small"}, minute(35)},
		"retirements wait by launches":       {wide, decision.ForRoll, Placement{"a", "small"}, minute(95)},
		"the first retry is always prompt":   {wide[:3], decision.ForRoll, Placement{"a", "small"}, minute(16)},
		"success elsewhere clears nothing":   {append(twice[:2:2], worked("b", "large", 32)), decision.ForPods, Placement{"a", "small"}, minute(35)},
		"success of the same clears it":      {append(twice[:2:2], worked("a", "small", 32)), decision.ForPods, Placement{"a", "small"}, none},
		"an earlier success proves nothing":  {[]attempt{first, worked("a", "small", -5)}, decision.ForPods, Placement{"a", "small"}, minute(16)},
		"an edit of the pool ends the pause": {[]attempt{changed(first, func(a *attempt) { a.outdated = true })}, decision.ForPods, Placement{"a", "small"}, none},
		"yesterday's failure":                {[]attempt{neverJoined("a", "small", -24*60)}, decision.ForPods, Placement{"a", "small"}, none},
		"born due stops a roll":              {[]attempt{bornDue}, decision.ForRoll, Placement{"a", "small"}, minute(16)},
		"born due stops no repair":           {[]attempt{bornDue}, decision.ForRepair, Placement{"a", "small"}, none},
	} {
		h := newLaunchHistory(test.attempts, test.purpose, minute(50))
		assert.Equal(t, test.want, h.backOffFor(test.at, clock.DefaultWaits()).pausedUntil, name)
	}
}

func TestAFaultOfEveryNewNodeCostsTenLaunchesADay(t *testing.T) {
	for _, purpose := range []decision.Purpose{decision.ForPods, decision.ForRoll} {
		// A node that is found bad at once is the worst case.
		var attempts []attempt
		for at := 0; at < 4*24*60; at++ {
			here := Placement{"a", "small"}
			if !newLaunchHistory(attempts, purpose, minute(at)).backOffFor(here, clock.DefaultWaits()).pausedUntil.After(minute(at)) {
				attempts = append(attempts, attempt{Placement: here, requestedAt: minute(at), failedAt: minute(at + 1)})
			}
		}
		assert.Greater(t, len(attempts), 16, "it keeps trying")
		for i := 10; i < len(attempts); i++ {
			assert.GreaterOrEqual(t, attempts[i].requestedAt.Sub(attempts[i-10].requestedAt), 24*time.Hour)
		}
	}
}

func TestASuccessMustOutlastALateFailure(t *testing.T) {
	late := attempt{Placement: Placement{"a", "small"}, requestedAt: minute(0), readyAt: minute(1), failedAt: minute(21)}
	attempts := []attempt{late, worked("a", "small", 30)}
	for _, test := range []struct {
		purpose decision.Purpose
		now     int
		doubted bool
	}{{decision.ForRoll, 60, true}, {decision.ForRoll, 61, false}, {decision.ForPods, 32, true}} {
		_, doubted := newLaunchHistory(attempts, test.purpose, minute(test.now)).unexplained()
		assert.Equal(t, test.doubted, doubted, "%+v", test)
	}
	assert.True(t, newLaunchHistory(attempts, decision.ForRoll, minute(32)).awaitsTrial(late.Placement, clock.DefaultWaits()))
	assert.False(t, newLaunchHistory(attempts, decision.ForPods, minute(32)).awaitsTrial(late.Placement, clock.DefaultWaits()))
}

func TestAfterAFailureLaunchesGoOneAtATime(t *testing.T) {
	failed := neverJoined("a", "small", 0)
	booting := func(zone string, at int) attempt {
		return attempt{Placement: Placement{zone, "small"}, requestedAt: minute(at)}
	}
	for name, test := range map[string]struct {
		attempts []attempt
		zone     string
		want     bool
	}{
		"nothing has failed":                    {[]attempt{booting("a", 16)}, "a", false},
		"nothing is under way":                  {[]attempt{failed}, "a", false},
		"a retry is under way":                  {[]attempt{failed, booting("a", 16)}, "a", true},
		"an older launch has failed since":      {[]attempt{failed, neverJoined("a", "small", 3), booting("a", 16)}, "a", true},
		"a doomed retry holds up no other zone": {[]attempt{failed, booting("a", 16)}, "b", false},
		"another zone is being tried":           {[]attempt{failed, booting("b", 16)}, "c", true},
		"that zone has worked":                  {[]attempt{failed, worked("b", "small", 16), booting("b", 18)}, "c", false},
	} {
		assert.Equal(t, test.want, newLaunchHistory(test.attempts, decision.ForPods, minute(20)).awaitsTrial(Placement{test.zone, "small"}, clock.DefaultWaits()), name)
	}
}
