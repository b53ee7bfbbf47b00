package engine

import (
	"slices"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/view"
)

// A launch that failed may be the fault of its zone, of its instance type, or of something that every new node
// has. Each stays possible until a later launch that shares it works. This file works out, from the launch records
// on Tenures, what that means for the next launch. It stores nothing, so a restart forgets no back-off.

const (
	// failureCountsFor is how long a failed launch is held against others.
	failureCountsFor = 24 * time.Hour
	// longestPause is in Waits.FailurePause: six hours by default.
	longestPause = 360
	// manyTypes is how many instance types must fail for the type to be an unlikely cause.
	manyTypes = 3
)

// purpose is what a launch is for, which decides how much a failure holds it back.
type purpose int

const (
	// forPods is for pods that have no node, and so cannot wait long.
	forPods purpose = iota
	// forRepair needs a node that works.
	forRepair
	// forRoll replaces a node that works, so it also needs one that is not due itself.
	forRoll
)

func purposeOf(reason v1alpha1.Reason) purpose {
	switch reason {
	case v1alpha1.Interrupted:
		return forPods
	case v1alpha1.Expired, v1alpha1.Drifted, v1alpha1.Empty, v1alpha1.Underutilized:
		return forRoll
	default:
		return forRepair
	}
}

// placement is where, and as what, an instance runs.
type placement struct{ zone, instanceType string }

// attempt is one launch. It has failed if failedAt is set, has worked so far if only readyAt is, and is otherwise under way.
type attempt struct {
	placement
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

func (f openFailure) concerns(p placement) bool {
	return f.ofAll || f.ofZone && f.zone == p.zone || f.ofType && f.instanceType == p.instanceType
}

// launchHistory is a pool's recent launches, as they bear on one purpose.
type launchHistory struct {
	purpose purpose
	// failures are in the order in which they were asked for.
	failures []openFailure
	// trials are the launches that may yet show whether new nodes work.
	trials []attempt
	// changesAt is when time alone next changes the history.
	changesAt time.Time
	// prospects saves working one out for each offering and each trial.
	prospects map[placement]prospect
}

func newLaunchHistory(attempts []attempt, purpose purpose, now time.Time) *launchHistory {
	h := &launchHistory{purpose: purpose, prospects: map[placement]prospect{}}
	unproven := map[attempt]bool{}
	proves := func(success, failure attempt) bool {
		provenAt := success.readyAt.Add(failure.proof())
		switch {
		case success.readyAt.IsZero() || success.requestedAt.Before(failure.requestedAt) || !success.failedAt.IsZero() && (purpose == forRoll || !success.bornDue):
			return false
		case !success.endedAt.IsZero():
			return !success.endedAt.Before(provenAt)
		case now.Before(provenAt):
			h.changesAt, unproven[success] = Earliest(h.changesAt, provenAt), true
			return false
		default:
			return true
		}
	}
	for _, a := range attempts {
		if a.failedAt.IsZero() || now.Sub(a.failedAt) >= failureCountsFor || a.bornDue && purpose != forRoll {
			continue
		}
		f := openFailure{a, true, true, true}
		for _, later := range attempts {
			if proves(later, a) {
				f.ofAll, f.ofZone, f.ofType = false, f.ofZone && later.zone != a.zone, f.ofType && later.instanceType != a.instanceType
			}
		}
		if f.ofZone || f.ofType {
			h.failures, h.changesAt = append(h.failures, f), Earliest(h.changesAt, a.failedAt.Add(failureCountsFor))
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

// doubt is the latest failure that no new node has worked since, if there is one.
func (h *launchHistory) doubt() (openFailure, bool) {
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
	s.launches, s.first, s.last = s.launches+1, Earliest(s.first, f.failedAt), latest(s.last, f.failedAt)
}

// until is the end of a wait that quadruples with each of n failures.
func (s *streak) until(first time.Duration, n int, limit time.Duration) time.Time {
	if n == 0 {
		return time.Time{}
	}
	return s.last.Add(doubled(first, 2*n-1, limit))
}

func (h *launchHistory) prospectOf(p placement, waits Waits) prospect {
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
		types.Add(f.instanceType)
		if zoneFailed = zoneFailed || f.zone == p.zone; f.ofZone && f.zone == p.zone {
			inZone.add(f)
		}
		if f.ofType && f.instanceType == p.instanceType {
			ofType.add(f)
		}
	}
	result := prospect{
		failingSince: all.first, failures: all.launches,
		// Another zone costs much the same, but another type may not, so a type gets its next chance sooner.
		zoneLastUntil: inZone.until(failureCountsFor, inZone.rounds, failureCountsFor),
		typeLastUntil: ofType.until(waits.RestraintReset, ofType.rounds, failureCountsFor),
	}
	if zoneFailed && (types.Has(p.instanceType) || len(types) >= manyTypes) {
		n := all.rounds
		if n > 1 && h.purpose != forPods {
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
func (h *launchHistory) awaitsTrial(p placement, waits Waits) bool {
	own := h.prospectOf(p, waits)
	if own.failures == 0 {
		return false
	}
	waiting := false
	for _, trial := range h.trials {
		other := h.prospectOf(trial.placement, waits)
		if other.failures == 0 || trial.requestedAt.Before(other.failingSince) || other.pausedUntil.IsZero() != own.pausedUntil.IsZero() {
			continue
		}
		if h.purpose == forPods && own.failures == 1 && !trial.readyAt.IsZero() {
			// One bad node is no reason to keep pods waiting until the next is proven.
			return false
		}
		waiting = true
	}
	return waiting
}
