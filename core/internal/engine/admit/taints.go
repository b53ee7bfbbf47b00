package admit

import (
	"slices"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/engine/pools"
)

// NoSchedule takes a Candidate's capacity away, so as many may carry it as the budgets would let go at once.

// taintLead is how long before a window a node may be closed, so as to be empty by then.
const taintLead = 24 * time.Hour

// MayTaint reports whether the budgets allow one more NoSchedule taint in this step, on that node.
// With ahead, a window that opens within taintLead counts as open.
func (ad *Admission) MayTaint(m *fleet.Member, reason v1alpha1.Reason, ahead bool) bool {
	a := ad.allowanceOf(m.Pool, reason)
	limits := a.limits
	if ahead && !a.opensAt.IsZero() && ad.clock.Reached(a.opensAt.Add(-taintLead)) {
		limits, _ = m.Pool.Budgets.InForce(a.opensAt, reason)
	}
	return !slices.ContainsFunc(limits, func(l pools.Limit) bool {
		tainted, domain := ad.tallyOf(m.Pool).topologies[l.TopologyKey].tainted, m.Node.Labels[l.TopologyKey]
		return tainted[domain] >= l.In(domain, ad.sizes(m.Pool, l.TopologyKey)[domain]) ||
			l.MaxDomains > 0 && tainted[domain] == 0 && len(tainted) >= l.MaxDomains
	})
}

// Taint counts a NoSchedule taint.
func (ad *Admission) Taint(m *fleet.Member) {
	for key, top := range ad.tallyOf(m.Pool).topologies {
		top.tainted[m.Node.Labels[key]]++
	}
}
