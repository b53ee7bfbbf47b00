package admit

import (
	"cmp"
	"slices"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
)

// Contender is a node and one of its due reasons.
type Contender struct {
	*fleet.Member
	Finding *decision.Finding
	// urgency, cost and coarseness order those of one rank.
	urgency, cost, coarseness float64
}

// largePool is the size from which consolidation drains the largest pods first. A large plan leaves
// so little room to spare that by its end the scheduler has cut that into slivers, which fit only small pods.
const largePool = 50

// Contender weighs one of the node's due findings.
func (ad *Admission) Contender(m *fleet.Member, f *decision.Finding) Contender {
	c := Contender{Member: m, Finding: f}
	switch f.Reason {
	case v1alpha1.Unhealthy:
		c.urgency = float64(f.Priority) + ad.clock.Now().Sub(f.At).Minutes()
	case v1alpha1.Expired:
		c.urgency = -float64(f.At.Unix())
	case v1alpha1.Drifted:
		c.urgency = -float64(ad.view.CreatedAt(m.Node).Unix())
	case v1alpha1.Underutilized:
		if len(ad.fleet.In(m.Pool)) >= largePool {
			c.coarseness = f.Coarseness
		}
	}
	if f.AsksCandidateHook() {
		c.cost = ad.assessor.CandidacyOf(m, f.Reason).Cost
	}
	return c
}

// StartingOrder compares two contenders: the lesser starts first.
func StartingOrder(a, b Contender) int {
	return cmp.Or(a.Finding.Rank()-b.Finding.Rank(), cmp.Compare(b.urgency, a.urgency), cmp.Compare(a.cost, b.cost),
		cmp.Compare(b.coarseness, a.coarseness), cmp.Compare(a.Node.Name, b.Node.Name))
}

// Contenders lists, in starting order, the due reasons that are wanted.
func (ad *Admission) Contenders(wanted func(*fleet.Member, *decision.Finding) bool) []Contender {
	var all []Contender
	for _, m := range ad.fleet.Members {
		for i := range m.Due {
			if wanted(m, &m.Due[i]) {
				all = append(all, ad.Contender(m, &m.Due[i]))
			}
		}
	}
	slices.SortFunc(all, StartingOrder)
	return all
}
