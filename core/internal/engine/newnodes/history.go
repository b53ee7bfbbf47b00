package newnodes

import (
	"slices"
	"time"

	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/providers"
)

// A launch may fail because of its zone, its instance type, or something that every new node has. Each cause stays
// possible until a later launch that shares it works. This file works out what that means for the next launch.
// It reads only the launch records on Tenures, so a restart forgets no back-off.

const (
	failureCountsFor = fleet.FailureCountsFor
	// longestPause is a multiple of Waits.FailurePause: six hours by default.
	longestPause = 360
	// manyTypes is how many instance types must fail for the type to be an unlikely cause.
	manyTypes = 3
)

// Placement is where, and as what, an instance runs.
type Placement struct{ Zone, InstanceType string }

// PlacementOf reads a node's labels.
func PlacementOf(node *view.Node) Placement { return Placement{node.Zone(), node.InstanceType()} }

// PlacementOfChoice is where a launch of that offering is expected to run. A group stands for both
// the zone and the type, since it picks them, and has an image and a network of its own.
func PlacementOfChoice(choice providers.Choice) Placement {
	if choice.Group != "" {
		return Placement{"group " + choice.Group, "group " + choice.Group}
	}
	return Placement{choice.Zone, choice.InstanceType}
}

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

// proofTime is how long a later node must stay healthy to show that it lacks this fault: 1.5 times as long as this node seemed healthy.
func (a attempt) proofTime() time.Duration {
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
	// backOffs caches backOffFor, which is asked for each offering and each trial.
	backOffs map[Placement]backOff
}

func newLaunchHistory(attempts []attempt, purpose decision.Purpose, now time.Time) *launchHistory {
	h := &launchHistory{purpose: purpose, backOffs: map[Placement]backOff{}}
	unproven := map[attempt]bool{}
	proves := func(success, failure attempt) bool {
		provenAt := success.readyAt.Add(failure.proofTime())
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

// backOff is how past failures hold back a launch with one placement.
type backOff struct {
	// failingSince is the time of the first failure that concerns the placement, and zero if none does.
	failingSince time.Time
	failures     int
	// pausedUntil is when such launches may resume. It is set, though perhaps in the past, if launches like this one have failed.
	pausedUntil time.Time
	// zoneLastUntil and typeLastUntil are until when this zone, and this type, are tried last.
	zoneLastUntil, typeLastUntil time.Time
}

// failureCount counts failed launches, and rounds of them. Launches that were under way together are one round.
type failureCount struct {
	rounds, launches      int
	first, roundEnd, last time.Time
}

func (s *failureCount) add(f openFailure) {
	if !f.requestedAt.Before(s.roundEnd) {
		s.rounds, s.roundEnd = s.rounds+1, f.failedAt
	}
	s.launches, s.first, s.last = s.launches+1, clock.Earliest(s.first, f.failedAt), clock.Latest(s.last, f.failedAt)
}

// until is the end of a wait that quadruples with each of n failures.
func (s *failureCount) until(first time.Duration, n int, limit time.Duration) time.Time {
	if n == 0 {
		return time.Time{}
	}
	return s.last.Add(clock.Doubled(first, 2*n-1, limit))
}

func (h *launchHistory) backOffFor(p Placement, waits clock.Waits) backOff {
	if known, found := h.backOffs[p]; found {
		return known
	}
	var all, inZone, ofType failureCount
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
	result := backOff{
		failingSince: all.first, failures: all.launches,
		// Another zone costs much the same, but another type may not, so a type gets its next chance sooner.
		zoneLastUntil: inZone.until(failureCountsFor, inZone.rounds, failureCountsFor),
		typeLastUntil: ofType.until(waits.RestraintReset, ofType.rounds, failureCountsFor),
	}
	if zoneFailed && (types.Has(p.InstanceType) || len(types) >= manyTypes) {
		n := all.rounds
		if n > 1 && h.purpose != decision.ForPods {
			// No pod is pending for these launches, so the pause can grow with each failed launch, and not only with each round.
			n = all.launches
		}
		result.pausedUntil = all.until(waits.FailurePause, n, longestPause*waits.FailurePause)
	}
	h.backOffs[p] = result
	return result
}

// awaitsTrial reports whether a launch must wait for another that is under way. After a failure, launches go one at a time.
// But a launch that is likely to fail again does not hold up one that is likely to work.
func (h *launchHistory) awaitsTrial(p Placement, waits clock.Waits) bool {
	own := h.backOffFor(p, waits)
	if own.failures == 0 {
		return false
	}
	waiting := false
	for _, trial := range h.trials {
		other := h.backOffFor(trial.Placement, waits)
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
