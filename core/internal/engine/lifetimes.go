package engine

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/sdk"
)

// lifetimes are a pool's Forceful expiries, and the head start of each.
type lifetimes struct {
	byNode map[string]*plannedLifetime
	// outdated means that a node or the pool has changed since plannedAt.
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
func (s *step) lifetimeOf(m *member) (l lifetime, found bool) {
	verdicts := s.policies.Verdicts(m.node.Name)
	if verdicts == nil {
		return l, false
	}
	for _, answer := range verdicts.Expiration.Answers {
		for _, v := range answer.Verdicts {
			next := lifetime{m.node.Name, s.view.CreatedAt(m.node), unix(v.At), m.pool.graceWith(graceOf(v.GracePeriodSeconds))}
			if v.Mode == sdk.Forceful && (!found || next.forceAt.Before(l.forceAt) || next.forceAt.Equal(l.forceAt) && next.grace < l.grace) {
				l, found = next, true
			}
		}
	}
	return l, found
}

// planLifetimes brings the head starts up to date, and returns the nodes whose own has changed.
func (s *step) planLifetimes() (changed []string) {
	for _, m := range s.members {
		if m.held() && m.pool.source != nil {
			s.noteLifetime(m)
		}
	}
	for _, p := range s.pools {
		l := &p.lifetimes
		if len(l.byNode) > 0 && (s.now.Sub(l.plannedAt).Abs() >= replanLifetimesEvery || l.outdated && (s.options.Preview || s.reached(l.plannedAt.Add(s.waits.Batch)))) {
			changed = append(changed, s.planRounds(p)...)
		}
	}
	slices.Sort(changed)
	return changed
}

func (s *step) noteLifetime(m *member) {
	all, name := &m.pool.lifetimes, m.node.Name
	l, found := s.lifetimeOf(m)
	known, leaving := all.byNode[name], m.underway() && m.status.Action != v1alpha1.Reboot
	switch {
	case !found:
		all.drop(name)
	case known == nil || known.lifetime != l:
		next := &plannedLifetime{l, headStart{l.forceAt, l.forceAt, l.forceAt}, leaving}
		if dueAt := view.TimeOf(m.status.DueAt); known == nil && leaving && m.status.Reason == v1alpha1.Expired {
			// It started early before a restart, which is no reason to call it off.
			next.gentleAt, next.anyTimeAt = Earliest(dueAt, l.forceAt), Earliest(dueAt, l.forceAt)
			if m.status.Mode == v1alpha1.Forceful {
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

func (s *step) planRounds(p *pool) (changed []string) {
	all := &p.lifetimes
	all.outdated, all.plannedAt = false, s.now
	maps.DeleteFunc(all.byNode, func(node string, _ *plannedLifetime) bool { return p.members[node] == nil })
	var ahead []lifetime
	for _, l := range all.byNode {
		if !l.leaving && l.lifetime.forceAt.After(s.now) {
			ahead = append(ahead, l.lifetime)
		}
	}
	if len(ahead) == 0 {
		return nil
	}
	slices.SortFunc(ahead, compareLifetimes)
	windows := p.budgets.windows(s.now, ahead[len(ahead)-1].forceAt, v1alpha1.Expired)
	for i, next := range headStarts(ahead, p.budgets.count(v1alpha1.Expired, len(p.members)), s.workloadQueues(ahead), windows) {
		l := all.byNode[ahead[i].node]
		// As a batch shrinks it could wait again, but its nodes are Candidates by now.
		if !l.gentleAt.After(s.now) {
			next.gentleAt = l.gentleAt
		}
		if !l.anyTimeAt.After(s.now) {
			next.anyTimeAt = l.anyTimeAt
		}
		if next != l.headStart {
			l.headStart, changed = next, append(changed, l.node)
		}
	}
	return changed
}

// workloadQueues has the nodes that hold the pods of each PodDisruptionBudget, and of each workload of several replicas that has none.
func (s *step) workloadQueues(lifetimes []lifetime) []queue {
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
		for _, budget := range s.budgetsAtStake(s.view.Node(l.node)) {
			join(workload{budget: budget}, int(budget.Expected-budget.Desired), place)
		}
		for _, pod := range s.view.PodsOn(l.node) {
			if app, several := s.replicated(pod); several {
				// A majority stays, in case it is a quorum.
				join(workload{app: app}, (s.view.ReplicasOf(app).Count-1)/2, place)
			}
		}
	}
	return queues
}

// jobsThatMayFinish keep a node from its early round, which would throw their work away. Rounds are
// for the sake of replicas, so a node that has one of those takes its turn all the same.
func (e *Engine) jobsThatMayFinish(node *view.Node) []Blocker {
	if len(e.budgetsAtStake(node)) > 0 {
		return nil
	}
	var blockers []Blocker
	for _, pod := range e.view.PodsOn(node.Name) {
		if _, several := e.replicated(pod); several {
			return nil
		}
		if hold := cmp.Or(e.protection(pod), e.irreplaceable(pod)); hold != nil && pod.Movable() && pod.AtWork {
			blockers = append(blockers, *hold)
		}
	}
	return blockers
}

// pressed reports whether the node's Forceful expiry is too near to wait for a window.
func (s *step) pressed(m *member) bool {
	l := m.pool.lifetimes.byNode[m.node.Name]
	return l != nil && l.anyTimeAt.Before(l.lifetime.forceAt) && s.reached(l.anyTimeAt)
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
		v.At, v.latestAt, v.Why = start.forceAt, v.At, v.Why+"; its round has come, among nodes that must go together"
		early = []verdict{v}
	}
	return gentle, early
}
