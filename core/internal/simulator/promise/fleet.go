package promise

import (
	"cmp"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/simulator/agenda"
)

const day = 24 * time.Hour

// fleet is what was seen of one pool as a whole, kept up as it changes so that no check need count its nodes.
type fleet struct {
	name     string
	editedAt time.Time
	// size counts its Tenures that are not Retired. Percentages are taken of the peak, which errs on Tenure's side.
	size, peak int
	// underway holds its retirements, startedAt is when the latest began, and idleSince when the last ended.
	underway             map[*progress]bool
	startedAt, idleSince time.Time
	// owing holds the nodes that went ahead of a replacement that is not Ready yet.
	owing map[*progress]bool
	// replacements are the launches for retirements that may still count towards its growth.
	replacements []*progress
	growthAlarm  *agenda.Alarm
	launches     launchLedger
	rush         rush
}

func (c *observer) fleet(pool string) *fleet {
	f := c.fleets[pool]
	if f == nil {
		f = &fleet{name: pool, underway: map[*progress]bool{}, owing: map[*progress]bool{}, launches: newLaunchLedger()}
		c.fleets[pool] = f
	}
	return f
}

func owes(tenure *v1alpha1.Tenure) bool {
	return tenure != nil && tenure.Status.Retirement.ReplacementOwed
}

// enrol must be told of each change to a Tenure.
func (c *observer) enrol(p *progress, before, after *v1alpha1.Tenure) {
	retiring := false
	if before != nil {
		f := c.fleet(before.Spec.Pool)
		if !in(before, v1alpha1.Retired) {
			f.size--
		}
		if retiring = f.underway[p]; retiring {
			f.idleSince = c.now()
		}
		delete(f.underway, p)
		delete(f.owing, p)
	}
	f := c.fleet(cmp.Or(after, before).Spec.Pool)
	if after != nil && !in(after, v1alpha1.Retired) {
		f.size++
		f.peak = max(f.peak, f.size)
	}
	// The end of a launch that never came into service is no retirement.
	if disrupting(after) || in(after, v1alpha1.Terminating) && retiring {
		if f.underway[p] = true; !retiring {
			f.startedAt = c.now()
		}
	}
	if owes(after) {
		if f.owing[p] = true; !owes(before) {
			p.owingSince = c.now()
		}
	}
}

// undisturbed reports whether the controller has been free to act on a pool, as it is now, all the time since then.
func (c *observer) undisturbed(f *fleet, since time.Time) bool {
	return working(c.pools[f.name].latest()) && !f.editedAt.After(since) && c.unhindered(since)
}
