package newnodes

import (
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/engine/pools"
)

// This file foresees a probation, for the estimate of a roll's end.

// UntriedUntil is when the pool's probation ends, and zero if it has none now.
func (nn *Tracker) UntriedUntil(p *pools.Pool) time.Time { return nn.probationOf(p).until }

// TriedAt is when a roll's new nodes will count as tried, if the first is Ready at firstNew.
// What they will be is not known yet, so they are taken to be like the nodes that have not drifted.
func (nn *Tracker) TriedAt(p *pools.Pool, firstNew time.Time) time.Time {
	if until := nn.UntriedUntil(p); !until.IsZero() {
		return until
	}
	at := firstNew.Add(nn.clock.Waits.RestraintReset)
	for _, m := range nn.fleet.In(p) {
		if works(m) && m.DueFor(v1alpha1.Drifted) == nil && nn.view.Instance(m.Node.ProviderID).Drift == "" {
			at = clock.Earliest(at, nn.provenAt(m))
		}
	}
	return at
}

// AwaitsUntried reports whether a probation that ends at until would hold the finding back at that time.
func (nn *Tracker) AwaitsUntried(m *fleet.Member, f *decision.Finding, at, until time.Time) bool {
	return f.ReplacesInRoll() && nn.provenBy(m, f, at) && nn.canWait(m, f, until)
}
