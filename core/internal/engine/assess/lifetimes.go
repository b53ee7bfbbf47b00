package assess

import (
	"maps"
	"slices"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/engine/pools"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/sdk"
)

// lifetimes are a pool's Forceful expiries, and the head start of each.
type lifetimes struct {
	byNode map[string]*plannedLifetime
	// source is the pool as it was at plannedAt. outdated means that a node has changed since.
	source    *view.Pool
	outdated  bool
	plannedAt time.Time
}

type plannedLifetime struct {
	lifetime
	headStart
	// leaving means that the node is being retired, so it needs no round and its times stay as they are.
	leaving bool
}

// replanLifetimesEvery follows the pods, whose budgets have a say in the rounds.
const replanLifetimesEvery = 10 * time.Minute

// lifetimeOf is the node's earliest Forceful expiry, if it has one.
func (as *Assessor) lifetimeOf(m *fleet.Member) (l lifetime, found bool) {
	verdicts := as.policies.Verdicts(m.Node.Name)
	if verdicts == nil {
		return l, false
	}
	for _, answer := range verdicts.Expiration.Answers {
		for _, v := range answer.Verdicts {
			next := lifetime{m.Node.Name, as.view.CreatedAt(m.Node), clock.Unix(v.At), m.Pool.GraceWith(decision.GraceOf(v.GracePeriodSeconds))}
			if v.Mode == sdk.Forceful && (!found || next.forceAt.Before(l.forceAt) || next.forceAt.Equal(l.forceAt) && next.grace < l.grace) {
				l, found = next, true
			}
		}
	}
	return l, found
}

// lifetimeFor returns the node's planned Forceful expiry, or nil.
func (as *Assessor) lifetimeFor(m *fleet.Member) *plannedLifetime {
	if all := as.lifetimes[m.Pool]; all != nil {
		return all.byNode[m.Node.Name]
	}
	return nil
}

// Forget follows the deletion of a node.
func (as *Assessor) Forget(m *fleet.Member) {
	if all := as.lifetimes[m.Pool]; all != nil {
		all.drop(m.Node.Name)
	}
}

// PlanLifetimes brings the head starts up to date, and returns the nodes whose own has changed.
func (as *Assessor) PlanLifetimes() (changed []string) {
	for _, m := range as.fleet.Members {
		if m.InPool() && m.Pool.Source != nil {
			as.noteLifetime(m)
		}
	}
	fleet.ForgetDeleted(as.lifetimes, as.pools)
	for p, l := range as.lifetimes {
		l.outdated = l.outdated || l.source != p.Source
		if len(l.byNode) > 0 && (as.clock.Now().Sub(l.plannedAt).Abs() >= replanLifetimesEvery || l.outdated && (as.fleet.Preview || as.clock.Reached(l.plannedAt.Add(as.clock.Waits.Batch)))) {
			changed = append(changed, as.planRounds(p)...)
		}
	}
	slices.Sort(changed)
	return changed
}

func (as *Assessor) noteLifetime(m *fleet.Member) {
	all, name := as.lifetimes.Of(m.Pool), m.Node.Name
	l, found := as.lifetimeOf(m)
	known, leaving := all.byNode[name], m.Retiring() && m.Status.Action != v1alpha1.Reboot
	switch {
	case !found:
		all.drop(name)
	case known == nil || known.lifetime != l:
		next := &plannedLifetime{l, headStart{l.forceAt, l.forceAt, l.forceAt}, leaving}
		if dueAt := view.TimeOf(m.Status.DueAt); known == nil && leaving && m.Status.Reason == v1alpha1.Expired {
			// It started early before a restart, which is no reason to call it off.
			next.gentleAt, next.anyTimeAt = clock.Earliest(dueAt, l.forceAt), clock.Earliest(dueAt, l.forceAt)
			if m.Status.Mode == v1alpha1.Forceful {
				next.headStart.forceAt = next.gentleAt
			}
		}
		if all.byNode == nil {
			all.byNode = map[string]*plannedLifetime{}
		}
		all.byNode[name], all.outdated = next, true
	case known.leaving != leaving:
		known.leaving, all.outdated = leaving, true
	}
}

func (l *lifetimes) drop(node string) {
	if l.byNode[node] != nil {
		delete(l.byNode, node)
		l.outdated = true
	}
}

func (as *Assessor) planRounds(p *pools.Pool) (changed []string) {
	all := as.lifetimes[p]
	all.source, all.outdated, all.plannedAt = p.Source, false, as.clock.Now()
	maps.DeleteFunc(all.byNode, func(node string, _ *plannedLifetime) bool { return as.fleet.In(p)[node] == nil })
	var ahead []lifetime
	for _, l := range all.byNode {
		if !l.leaving && l.lifetime.forceAt.After(as.clock.Now()) {
			ahead = append(ahead, l.lifetime)
		}
	}
	if len(ahead) == 0 {
		return nil
	}
	slices.SortFunc(ahead, compareLifetimes)
	windows := p.Budgets.Windows(as.clock.Now(), ahead[len(ahead)-1].forceAt, v1alpha1.Expired)
	for i, next := range headStarts(ahead, p.Budgets.Count(v1alpha1.Expired, len(as.fleet.In(p))), as.workloadQueues(ahead), windows) {
		l := all.byNode[ahead[i].node]
		// As a batch shrinks it could wait again, but its nodes are Candidates by now.
		if !l.gentleAt.After(as.clock.Now()) {
			next.gentleAt = l.gentleAt
		}
		if !l.anyTimeAt.After(as.clock.Now()) {
			next.anyTimeAt = l.anyTimeAt
		}
		if next != l.headStart {
			l.headStart, changed = next, append(changed, l.node)
		}
	}
	return changed
}

// workloadQueues has the nodes that hold the pods of each PodDisruptionBudget, and of each workload of several replicas that has none.
func (as *Assessor) workloadQueues(lifetimes []lifetime) []queue {
	type workload struct {
		budget *view.DisruptionBudget
		app    view.App
	}
	var queues []queue
	of := map[workload]int{}
	join := func(w workload, width, place int) {
		if _, known := of[w]; !known {
			of[w], queues = len(queues), append(queues, queue{width: max(1, width)})
		}
		if q := &queues[of[w]]; len(q.places) == 0 || q.places[len(q.places)-1] != place {
			q.places = append(q.places, place)
		}
	}
	for place, l := range lifetimes {
		for _, budget := range as.rules.BudgetsAtStake(as.view.Node(l.node)) {
			join(workload{budget: budget}, int(budget.Expected-budget.Desired), place)
		}
		for _, pod := range as.view.PodsOn(l.node) {
			if app, several := as.rules.Replicated(pod); several {
				// A majority stays, in case it is a quorum.
				join(workload{app: app}, (as.view.ReplicasOf(app).Count-1)/2, place)
			}
		}
	}
	return queues
}

// CannotAwaitWindow reports whether the node's Forceful expiry is too near to wait for a window.
func (as *Assessor) CannotAwaitWindow(m *fleet.Member) bool {
	l := as.lifetimeFor(m)
	return l != nil && l.anyTimeAt.Before(l.lifetime.forceAt) && as.clock.Reached(l.anyTimeAt)
}

// aheadOf turns a node's Forceful verdict into the gentle one and the early one that go before it, as far as it has a head start.
func aheadOf(forceful verdict, start headStart) (gentle, early []verdict) {
	if start.gentleAt.Before(forceful.At) {
		v := forceful
		v.Mode, v.At, v.Why = v1alpha1.Graceful, start.gentleAt, v.Why+"; it goes early, to keep within the budget"
		gentle = []verdict{v}
	}
	if start.forceAt.Before(forceful.At) {
		v := forceful
		v.At, v.LatestAt, v.Why = start.forceAt, v.At, v.Why+"; its round has come, among nodes that must go together"
		early = []verdict{v}
	}
	return gentle, early
}
