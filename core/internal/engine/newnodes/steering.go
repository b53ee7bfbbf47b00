package newnodes

import (
	"time"

	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/engine/pools"
	"github.com/tenure-project/tenure/providers"
)

// Steering is what a pool's failed launches mean for each of its offerings.
type Steering struct {
	// Paused are the offerings that may not be launched now.
	Paused []providers.Choice
	// OnTrial are the offerings that wait for a launch under way. Plans for pending pods avoid them, since their launches would not be made.
	OnTrial []providers.Choice
	// Suspect are the offerings to try last. A higher count means later.
	Suspect map[providers.Choice]int
	// allPausedUntil is set if nothing can be launched. ChangesAt is when any of this next changes.
	allPausedUntil, ChangesAt time.Time
}

func steer(h *launchHistory, choices []providers.Choice, now time.Time, waits clock.Waits) *Steering {
	st := &Steering{Suspect: map[providers.Choice]int{}, ChangesAt: h.changesAt}
	ahead := func(t time.Time) bool {
		if t.After(now) {
			st.ChangesAt = clock.Earliest(st.ChangesAt, t)
		}
		return t.After(now)
	}
	for _, choice := range choices {
		at := PlacementOfChoice(choice)
		backOff := h.backOffFor(at, waits)
		if h.purpose == decision.ForPods && h.awaitsTrial(at, waits) {
			st.OnTrial = append(st.OnTrial, choice)
		}
		if ahead(backOff.pausedUntil) {
			st.Paused, st.allPausedUntil = append(st.Paused, choice), clock.Earliest(st.allPausedUntil, backOff.pausedUntil)
		}
		for _, until := range []time.Time{backOff.zoneLastUntil, backOff.typeLastUntil} {
			if ahead(until) {
				st.Suspect[choice]++
			}
		}
	}
	if len(st.Paused) < len(choices) {
		st.allPausedUntil = time.Time{}
	}
	return st
}

// SteeringOf says which of a pool's offerings to avoid for a purpose.
func (nn *Tracker) SteeringOf(p *pools.Pool, purpose decision.Purpose) *Steering {
	t := nn.byPool.Of(p)
	if t.steerings[purpose] == nil {
		t.steerings[purpose] = &Steering{}
		if h := nn.historyOf(p, purpose); len(h.failures) > 0 && p.Catalogue != nil {
			t.steerings[purpose] = steer(h, p.Catalogue.Choices(), nn.clock.Now(), nn.clock.Waits)
			nn.clock.Wake(t.steerings[purpose].ChangesAt)
		}
	}
	return t.steerings[purpose]
}

// noLaunchUntil is the end of a pause that covers every launch that could replace the node.
func (nn *Tracker) noLaunchUntil(m *fleet.Member, purpose decision.Purpose) time.Time {
	if !m.Pool.Copies() {
		return nn.SteeringOf(m.Pool, purpose).allPausedUntil
	}
	return nn.historyOf(m.Pool, purpose).backOffFor(PlacementOf(m.Node), nn.clock.Waits).pausedUntil
}
