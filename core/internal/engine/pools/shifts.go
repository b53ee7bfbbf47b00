package pools

import (
	"slices"

	"github.com/tenure-project/tenure/core/internal/call"
	"github.com/tenure-project/tenure/providers"
)

// NoteShifts takes the zonal shifts from a poll. If it read none, the last ones stand until their end.
func (ps *Pools) NoteShifts(p *Pool, read *call.Shifts) {
	shifts := slices.DeleteFunc(slices.Clone(p.Shifts), func(s providers.ZonalShift) bool { return !s.Until.IsZero() && ps.clock.Reached(s.Until) })
	if read != nil {
		if p.shiftsErr = read.Err; read.Err == nil {
			shifts = read.InEffect
		}
	}
	if !slices.Equal(shifts, p.Shifts) {
		p.Shifts, ps.news.Described, ps.news.Refused, ps.news.Shifted = shifts, true, true, true
	}
}

// ShiftFrom returns the shift away from that zone, if there is one.
func (p *Pool) ShiftFrom(zone string) (providers.ZonalShift, bool) {
	for _, shift := range p.Shifts {
		if shift.Zone == zone && zone != "" {
			return shift, true
		}
	}
	return providers.ZonalShift{}, false
}

// PausedIn reports whether a node in that zone is to be left alone. A zonal shift is a pause of one zone.
// An interrupted node is not, since the cloud takes it anyway. But the pool's pause saves an instance that is only stopped.
func (p *Pool) PausedIn(zone string, interrupted, stopped bool) bool {
	if interrupted {
		return p.Paused && stopped
	}
	return p.Paused || p.ShiftedFrom(zone)
}

// ShiftedFrom reports whether traffic is shifted away from that zone.
func (p *Pool) ShiftedFrom(zone string) bool {
	_, shifted := p.ShiftFrom(zone)
	return shifted
}

// WhyPausedIn says what PausedIn rests on.
func (p *Pool) WhyPausedIn(zone string) string {
	if p.Paused {
		return describePause(p.Pause)
	}
	return ShiftedAway(zone)
}

// ShiftedAway is how every message tells of a zonal shift.
func ShiftedAway(zone string) string { return "traffic is shifted away from zone " + zone }

// shiftedChoices lists the pool's offerings in the zones that are shifted away from.
func (p *Pool) shiftedChoices() []providers.Choice {
	var refusals []providers.Refusal
	for _, shift := range p.Shifts {
		if shift.Zone != "" {
			refusals = append(refusals, providers.Refusal{Zone: shift.Zone})
		}
	}
	return p.coveredBy(refusals)
}

func (p *Pool) shiftWarnings() (warnings []problem) {
	for _, shift := range p.Shifts {
		warnings = append(warnings, problem{"ZonalShift", ShiftedAway(shift.Zone) + ", so nothing is launched or retired there until the shift ends"})
	}
	if p.shiftsErr != nil && p.InstancesErr == nil {
		warnings = append(warnings, problem{"ProviderError", "a zonal shift would go unnoticed: " + p.shiftsErr.Error()})
	}
	return warnings
}
