package engine

import (
	"slices"
	"time"

	"github.com/tenure-project/tenure/providers"
)

// steering is what a pool's failed launches mean for each of its offerings.
type steering struct {
	paused []providers.Choice
	// onTrial wait for a launch that is under way. A plan for pending pods that counted on them would launch elsewhere in vain.
	onTrial []providers.Choice
	suspect map[providers.Choice]int
	// allPausedUntil is set if nothing can be launched; changesAt is when any of this next changes.
	allPausedUntil, changesAt time.Time
}

func steer(h *launchHistory, choices []providers.Choice, now time.Time, waits Waits) *steering {
	st := &steering{suspect: map[providers.Choice]int{}, changesAt: h.changesAt}
	ahead := func(t time.Time) bool {
		if t.After(now) {
			st.changesAt = Earliest(st.changesAt, t)
		}
		return t.After(now)
	}
	for _, choice := range choices {
		at := placement{choice.Zone, choice.InstanceType}
		prospect := h.prospectOf(at, waits)
		if h.purpose == forPods && h.awaitsTrial(at, waits) {
			st.onTrial = append(st.onTrial, choice)
		}
		if ahead(prospect.pausedUntil) {
			st.paused, st.allPausedUntil = append(st.paused, choice), Earliest(st.allPausedUntil, prospect.pausedUntil)
		}
		for _, until := range []time.Time{prospect.zoneLastUntil, prospect.typeLastUntil} {
			if ahead(until) {
				st.suspect[choice]++
			}
		}
	}
	if len(st.paused) < len(choices) {
		st.allPausedUntil = time.Time{}
	}
	return st
}

func (s *step) steeringOf(p *pool, purpose purpose) *steering {
	t := s.tallyOf(p)
	if t.steerings[purpose] == nil {
		t.steerings[purpose] = &steering{}
		if h := s.historyOf(p, purpose); len(h.failures) > 0 && p.catalogue != nil {
			t.steerings[purpose] = steer(h, p.catalogue.Choices(), s.now, s.waits)
			s.wake(t.steerings[purpose].changesAt)
		}
	}
	return t.steerings[purpose]
}

// steerLaunches tells the model which offerings to leave alone, and which to try last. It returns when that next changes.
func (s *step) steerLaunches(purpose purpose) (changesAt time.Time) {
	for _, p := range s.pools {
		if p.catalogue == nil || p.launch == nil {
			continue
		}
		st := s.steeringOf(p, purpose)
		p.catalogue.Avoid, p.catalogue.Suspect, changesAt = p.setbacks.avoided(s.Engine), st.suspect, Earliest(changesAt, st.changesAt)
		for _, choice := range slices.Concat(st.paused, st.onTrial) {
			p.catalogue.Avoid[choice] = true
		}
	}
	return changesAt
}

// noLaunchUntil is the end of a pause that covers every launch that could replace the node.
func (s *step) noLaunchUntil(m *member, purpose purpose) time.Time {
	if m.pool.launch != nil {
		return s.steeringOf(m.pool, purpose).allPausedUntil
	}
	return s.historyOf(m.pool, purpose).prospectOf(placementOf(m.node), s.waits).pausedUntil
}
