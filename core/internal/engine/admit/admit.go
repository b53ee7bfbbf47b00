// Package admit says which nodes may start, and in what order. It counts each step's retirements against the pool's
// budgets, against the pace that repairs have earned, and against the PodDisruptionBudgets of their pods.
package admit

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/assess"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/engine/instances"
	"github.com/tenure-project/tenure/core/internal/engine/newnodes"
	"github.com/tenure-project/tenure/core/internal/engine/pools"
	"github.com/tenure-project/tenure/core/internal/engine/workloads"
	"github.com/tenure-project/tenure/core/internal/view"
)

// Admission holds one step's counts.
type Admission struct {
	view      *view.Cluster
	clock     *clock.Clock
	pools     *pools.Pools
	fleet     *fleet.Fleet
	rules     workloads.Rules
	assessor  *assess.Assessor
	newNodes  *newnodes.Tracker
	instances *instances.Tracker

	tallies fleet.Memory[*pools.Pool, tally]
	grants  fleet.Memory[*fleet.Member, grant]
	// pdbUses is filled in when it is first needed in a step.
	pdbUses map[*view.DisruptionBudget]pdbUse
}

// grant is what a node has been allowed in this step.
type grant struct{ forceful, starts *decision.Finding }

// New returns an Admission with nothing counted. It only reads the other parts.
func New(fl *fleet.Fleet, assessor *assess.Assessor, newNodes *newnodes.Tracker, machines *instances.Tracker) *Admission {
	return &Admission{view: fl.View, clock: fl.Clock, pools: fl.Pools, fleet: fl, rules: fl.Rules, assessor: assessor, newNodes: newNodes, instances: machines}
}

// EndStep forgets the counts.
func (ad *Admission) EndStep() { ad.tallies, ad.grants, ad.pdbUses = nil, nil, nil }

// Forceful returns the node's Forceful finding that was admitted in this step, or nil.
func (ad *Admission) Forceful(m *fleet.Member) *decision.Finding {
	if g := ad.grants[m]; g != nil {
		return g.forceful
	}
	return nil
}

// Starting returns the finding that the node starts for in this step, or would if its pool enforced. It is nil for any other node.
func (ad *Admission) Starting(m *fleet.Member) *decision.Finding {
	if g := ad.grants[m]; g != nil {
		return g.starts
	}
	return nil
}

// AdmitForceful gives the Forceful nodes their slots first. They wait for no budget, so other nodes must find those slots taken.
func (ad *Admission) AdmitForceful() {
	for _, c := range ad.Contenders(func(m *fleet.Member, f *decision.Finding) bool {
		return f.Mode == v1alpha1.Forceful && len(f.BlockedBy) == 0 && (m.InService() || m.Retiring() && !m.Kept() && m.Status.Phase != v1alpha1.Terminating)
	}) {
		if ad.Forceful(c.Member) != nil {
			continue
		}
		late := c.Late(c.Finding, ad.clock.Now()) && (!c.Retiring() || c.Status.Mode != v1alpha1.Forceful)
		if !c.Retiring() || c.Status.Mode != v1alpha1.Forceful {
			if c.Finding.Block(ad.forcefulBlockers(c.Member, c.Finding)...); len(c.Finding.BlockedBy) > 0 {
				continue
			}
		}
		ad.grants.Of(c.Member).forceful = c.Finding
		ad.tallyOf(c.Pool).charge(c.Member, slotUse{reason: c.Finding.Reason, catchingUp: late})
	}
}

// forcefulBlockers holds back a Forceful expiry only if no deadline can be missed by it: it is early or already late, or the node joined due.
func (ad *Admission) forcefulBlockers(m *fleet.Member, f *decision.Finding) []decision.Blocker {
	switch {
	case f.Early():
		return slices.Concat(ad.overBudget(m, f), ad.newNodes.Blockers(m, f), ad.rules.JobsThatMayFinish(m.Node))
	case f.Late(ad.clock.Now()), m.Late(f, ad.clock.Now()) && !m.Retiring():
		// A retirement under way forgets a pause as it ends. If it waited, it would lose the time that the pause took from it.
		return append(ad.overCatchUp(m), ad.newNodes.Blockers(m, f)...)
	case m.Status.Launch != nil && m.Status.Launch.BornDue:
		return ad.newNodes.Blockers(m, f)
	default:
		return nil
	}
}

// Blockers returns the finding's blockers that depend on what the pool's other nodes are doing.
func (ad *Admission) Blockers(m *fleet.Member, f *decision.Finding) []decision.Blocker {
	if f.Mode == v1alpha1.Forceful {
		return nil
	}
	blockers := append(ad.overBudget(m, f), ad.newNodes.Blockers(m, f)...)
	if f.Reason == v1alpha1.Unhealthy {
		blockers = append(blockers, ad.restrained(m, f)...)
	}
	if len(blockers)+len(f.BlockedBy) == 0 && !m.Retiring() {
		return ad.budgetsInUse(m)
	}
	return blockers
}

// Start counts a node that starts in this step.
func (ad *Admission) Start(m *fleet.Member, f *decision.Finding) {
	ad.grants.Of(m).starts = f
	ad.Charge(m, f)
	if ad.Forceful(m) == nil {
		ad.claimBudgets(m)
	}
}

// Charge counts the node against its pool's budgets for that finding.
func (ad *Admission) Charge(m *fleet.Member, f *decision.Finding) {
	ad.tallyOf(m.Pool).charge(m, slotUse{reason: f.Reason, unreported: f.Unreported() && m.Node.Ready(), catchingUp: m.Late(f, ad.clock.Now())})
	if f.Reason == v1alpha1.Unhealthy {
		ad.restraintOf(m.Pool).lane(laneKey{m.Node.Zone(), f.Condition}).unproven.Insert(m.TenureName())
	}
}

// Contender is a node and one of its due reasons.
type Contender struct {
	*fleet.Member
	Finding *decision.Finding
	// turn, urgency and cost order the contenders of equal rank.
	turn          time.Time
	urgency, cost float64
}

// Contender returns one of the node's due findings, with the values that StartingOrder compares.
func (ad *Admission) Contender(m *fleet.Member, f *decision.Finding) Contender {
	c := Contender{Member: m, Finding: f, turn: ad.lastTurn(m, f)}
	switch f.Reason {
	case v1alpha1.Unhealthy:
		c.urgency = float64(f.Priority) + ad.clock.Now().Sub(f.At).Minutes()
	case v1alpha1.Expired:
		c.urgency = -float64(f.At.Unix())
	case v1alpha1.Requested, v1alpha1.Scheduled:
		if c.urgency = math.Inf(-1); !f.By.IsZero() {
			c.urgency = -float64(cmp.Or(f.At, f.By).Unix())
		}
	case v1alpha1.Drifted:
		c.urgency = -float64(ad.view.CreatedAt(m.Node).Unix())
	}
	if f.AsksCandidateHook() {
		c.cost = ad.assessor.CandidacyOf(m, f.JudgedAs()).Cost
	}
	return c
}

// StartingOrder compares two contenders: the lesser starts first. Where the policies' costs are equal,
// consolidation keeps the order in which its plan was rehearsed.
func StartingOrder(a, b Contender) int {
	return cmp.Or(a.Finding.Rank()-b.Finding.Rank(), a.refusals()-b.refusals(), b.turn.Compare(a.turn), cmp.Compare(b.urgency, a.urgency), cmp.Compare(a.cost, b.cost),
		a.Finding.Place-b.Finding.Place, cmp.Compare(a.Node.Name, b.Node.Name))
}

// refusals counts the node's tries if an operator refused the last. Such nodes go last, or enough of them would keep the budget full for ever.
func (c Contender) refusals() int {
	if b := c.Status.BackOff; b != nil && b.Refused && c.Finding.Mode == v1alpha1.Graceful {
		return int(b.Tries)
	}
	return 0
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
