package newnodes

import (
	"slices"
	"time"

	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/view"
)

// A launch that failed may be the fault of its zone, of its instance type, or of something that every new node
// has. Each stays possible until a later launch that shares it works. This file works out, from the launch records
// on Tenures, what that means for the next launch. It stores nothing, so a restart forgets no back-off.

const (
	failureCountsFor = fleet.FailureCountsFor
	// longestPause is in Waits.FailurePause: six hours by default.
	longestPause = 360
	// manyTypes is how many instance types must fail for the type to be an unlikely cause.
	manyTypes = 3
)

// Placement is where, and as what, an instance runs.
type Placement struct{ Zone, InstanceType string }

// PlacementOf reads a node's labels.
func PlacementOf(node *view.Node) Placement { return Placement{node.Zone(), node.InstanceType()} }

// attempt is one launch. It has failed if failedAt is set, has worked so far if only readyAt is, and is otherwise under way.
type attempt struct {
	Placement
	requestedAt, readyAt, failedAt time.Time
	// endedAt is when its node went, if it has.
	endedAt time.Time
	bornDue bool
	// outdated means that the pool has been edited since.
	outdated bool
}

// proof is how long a later node must be well to show that it lacks this one's fault: half as long again as this one looked well.
func (a attempt) proof() time.Duration {
	if a.readyAt.IsZero() {
		return 0
	}
	return a.failedAt.Sub(a.readyAt) * 3 / 2
}

// openFailure is a failed launch that later ones have not explained away, and the causes that are still possible.
type openFailure struct {
	attempt
	ofZone, ofType, ofAll bool
}

func (f openFailure) concerns(p Placement) bool {
	return f.ofAll || f.ofZone && f.Zone == p.Zone || f.ofType && f.InstanceType == p.InstanceType
}

// launchHistory is a pool's recent launches, as they bear on one purpose.
type launchHistory struct {
	purpose decision.Purpose
	// failures are in the order in which they were asked for.
	failures []openFailure
	// trials are the launches that may yet show whether new nodes work.
	trials []attempt
	// changesAt is when time alone next changes the history.
	changesAt time.Time
	// prospects saves working one out for each offering and each trial.
	prospects map[Placement]prospect
}

func newLaunchHistory(attempts []attempt, purpose decision.Purpose, now time.Time) *launchHistory {
	h := &launchHistory{purpose: purpose, prospects: map[Placement]prospect{}}
	unproven := map[attempt]bool{}
	proves := func(success, failure attempt) bool {
		provenAt := success.readyAt.Add(failure.proof())
		switch {
		case success.readyAt.IsZero() || success.requestedAt.Before(failure.requestedAt) || !success.failedAt.IsZero() && (purpose == decision.ForRoll || !success.bornDue):
			return false
		case !success.endedAt.IsZero():
			return !success.endedAt.Before(provenAt)
		case now.Before(provenAt):
			h.changesAt, unproven[success] = clock.Earliest(h.changesAt, provenAt), true
			return false
		default:
			return true
		}
	}
	for _, a := range attempts {
		if a.failedAt.IsZero() || now.Sub(a.failedAt) >= failureCountsFor || a.bornDue && purpose != decision.ForRoll {
			continue
		}
		f := openFailure{a, true, true, true}
		for _, later := range attempts {
			if proves(later, a) {
				f.ofAll, f.ofZone, f.ofType = false, f.ofZone && later.Zone != a.Zone, f.ofType && later.InstanceType != a.InstanceType
			}
		}
		if f.ofZone || f.ofType {
			h.failures, h.changesAt = append(h.failures, f), clock.Earliest(h.changesAt, a.failedAt.Add(failureCountsFor))
		}
	}
	for _, a := range attempts {
		if a.failedAt.IsZero() && a.readyAt.IsZero() || unproven[a] {
			h.trials = append(h.trials, a)
		}
	}
	slices.SortStableFunc(h.failures, func(a, b openFailure) int { return a.requestedAt.Compare(b.requestedAt) })
	return h
}

// unexplained is the latest failure after which no new node has worked, if there is one.
func (h *launchHistory) unexplained() (openFailure, bool) {
	for _, f := range slices.Backward(h.failures) {
		if f.ofAll {
			return f, true
		}
	}
	return openFailure{}, false
}

// prospect is what the history says of a launch with one placement.
type prospect struct {
	// failingSince is when the first of the failures that concern it came, and zero if none does.
	failingSince time.Time
	failures     int
	// pausedUntil is set, though it may have passed, if launches like it have failed.
	pausedUntil time.Time
	// zoneLastUntil and typeLastUntil are how long other zones, and other types, are tried before it.
	zoneLastUntil, typeLastUntil time.Time
}

// streak counts failures. Those that were under way together are one round.
type streak struct {
	rounds, launches      int
	first, roundEnd, last time.Time
}

func (s *streak) add(f openFailure) {
	if !f.requestedAt.Before(s.roundEnd) {
		s.rounds, s.roundEnd = s.rounds+1, f.failedAt
	}
	s.launches, s.first, s.last = s.launches+1, clock.Earliest(s.first, f.failedAt), clock.Latest(s.last, f.failedAt)
}

// until is the end of a wait that quadruples with each of n failures.
func (s *streak) until(first time.Duration, n int, limit time.Duration) time.Time {
	if n == 0 {
		return time.Time{}
	}
	return s.last.Add(clock.Doubled(first, 2*n-1, limit))
}

func (h *launchHistory) prospectOf(p Placement, waits clock.Waits) prospect {
	if known, found := h.prospects[p]; found {
		return known
	}
	var all, inZone, ofType streak
	types, zoneFailed := view.Set{}, false
	for _, f := range h.failures {
		if f.outdated || !f.concerns(p) {
			continue
		}
		all.add(f)
		types.Insert(f.InstanceType)
		if zoneFailed = zoneFailed || f.Zone == p.Zone; f.ofZone && f.Zone == p.Zone {
			inZone.add(f)
		}
		if f.ofType && f.InstanceType == p.InstanceType {
			ofType.add(f)
		}
	}
	result := prospect{
		failingSince: all.first, failures: all.launches,
		// Another zone costs much the same, but another type may not, so a type gets its next chance sooner.
		zoneLastUntil: inZone.until(failureCountsFor, inZone.rounds, failureCountsFor),
		typeLastUntil: ofType.until(waits.RestraintReset, ofType.rounds, failureCountsFor),
	}
	if zoneFailed && (types.Has(p.InstanceType) || len(types) >= manyTypes) {
		n := all.rounds
		if n > 1 && h.purpose != decision.ForPods {
			// No pod waits for these, so a wide first round can be paid for with a longer pause.
			n = all.launches
		}
		result.pausedUntil = all.until(waits.FailurePause, n, longestPause*waits.FailurePause)
	}
	h.prospects[p] = result
	return result
}

// awaitsTrial reports whether a launch must wait for another that is under way. After a failure launches go one at a time,
// but one that is likely to fail again holds up none that is likely to work.
func (h *launchHistory) awaitsTrial(p Placement, waits clock.Waits) bool {
	own := h.prospectOf(p, waits)
	if own.failures == 0 {
		return false
	}
	waiting := false
	for _, trial := range h.trials {
		other := h.prospectOf(trial.Placement, waits)
		if other.failures == 0 || trial.requestedAt.Before(other.failingSince) || other.pausedUntil.IsZero() != own.pausedUntil.IsZero() {
			continue
		}
		if h.purpose == decision.ForPods && own.failures == 1 && !trial.readyAt.IsZero() {
			// One bad node is no reason to keep pods waiting until the next is proven.
			return false
		}
		waiting = true
	}
	return waiting
}
