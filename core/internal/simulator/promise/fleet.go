package promise

import (
	"cmp"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/simulator/agenda"
)

const day = 24 * time.Hour

// poolRecord is what was seen of one pool as a whole, kept up as it changes so that no check need count its nodes.
type poolRecord struct {
	name     string
	editedAt time.Time
	// size counts its Tenures that are not Retired. Percentages are taken of the peak, which errs on Tenure's side.
	size, peak int
	// underway holds its retirements, startedAt is when the latest began, and idleSince when the last ended.
	underway             map[*tenureRecord]bool
	startedAt, idleSince time.Time
	// owing holds the nodes that went ahead of a replacement that is not Ready yet.
	owing map[*tenureRecord]bool
	// past holds the retirements that have ended.
	past map[*tenureRecord]pastRetirement
	// replacements are the launches for retirements that may still count towards its growth.
	replacements []*tenureRecord
	growthAlarm  *agenda.Alarm
	launches     launchLedger
	burst        expiryBurst
}

func (c *observer) poolRecord(pool string) *poolRecord {
	f := c.poolRecords[pool]
	if f == nil {
		f = &poolRecord{name: pool, underway: map[*tenureRecord]bool{}, owing: map[*tenureRecord]bool{}, past: map[*tenureRecord]pastRetirement{}, launches: newLaunchLedger()}
		c.poolRecords[pool] = f
	}
	return f
}

func owes(tenure *v1alpha1.Tenure) bool {
	return tenure != nil && tenure.Status.Retirement.ReplacementOwed
}

// updatePoolRecord must be told of each change to a Tenure.
func (c *observer) updatePoolRecord(p *tenureRecord, before, after *v1alpha1.Tenure) {
	retiring := false
	if before != nil {
		f := c.poolRecord(before.Spec.Pool)
		if !in(before, v1alpha1.Retired) {
			f.size--
		}
		if retiring = f.underway[p]; retiring {
			f.idleSince = c.now()
		}
		delete(f.underway, p)
		delete(f.owing, p)
	}
	f := c.poolRecord(cmp.Or(after, before).Spec.Pool)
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
func (c *observer) undisturbed(f *poolRecord, since time.Time) bool {
	return working(c.pools[f.name].latest()) && !f.editedAt.After(since) && c.unhindered(since) && !c.mayBeShifted("", since)
}
