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

// lifetimes are a pool's Forceful expiries and the dates of its requests and its maintenance, and the early start of each.
type lifetimes struct {
	byNode map[string]*plannedLifetime
	// source is the pool as it was at plannedAt. outdated means that a node has changed since.
	source    *view.Pool
	outdated  bool
	plannedAt time.Time
}

type plannedLifetime struct {
	lifetime
	earlyStart
	// leaving means that the node is being retired, so it needs no round and its times stay as they are.
	leaving bool
	// missesWindows is set, in a preview only, if the windows take too few nodes for this one to start in one.
	missesWindows bool
}

// replanLifetimesEvery makes the plan follow the pods as they move, since their PodDisruptionBudgets limit each round.
const replanLifetimesEvery = 10 * time.Minute

// lifetimeOf returns the first of the node's Forceful expiries, its request's date and its scheduled maintenance.
func (as *Assessor) lifetimeOf(m *fleet.Member) (l lifetime, found bool) {
	l, found = as.dateOf(m)
	// An instance that is paid for until its maintenance gets no round, since rounds can begin days ahead.
	if event := as.maintenanceOf(m); event != nil && event.NotBefore.IsZero() && as.worthForce(m, event) {
		if next := as.lifetimeUntil(m, new(maintenanceFinding(event))); !found || next.forceAt.Before(l.forceAt) {
			l, found = next, true
		}
	}
	verdicts := as.policies.Verdicts(m.Node.Name)
	if verdicts == nil {
		return l, found
	}
	for _, answer := range verdicts.Expiration.Answers {
		for _, v := range answer.Verdicts {
			next := lifetime{
				node: m.Node.Name, reason: v1alpha1.Expired, createdAt: as.view.CreatedAt(m.Node),
				forceAt: clock.Unix(v.At), grace: m.Pool.GraceWith(decision.GraceOf(v.GracePeriodSeconds)),
			}
			if v.Mode == sdk.Forceful && (!found || next.forceAt.Before(l.forceAt) || next.forceAt.Equal(l.forceAt) && next.grace < l.grace) {
				next.gates = m.GateTime(&decision.Finding{Reason: v1alpha1.Expired})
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

// Forget drops the planned expiry of a node that was deleted.
func (as *Assessor) Forget(m *fleet.Member) {
	delete(as.fitting, m.Node.Name)
	if all := as.lifetimes[m.Pool]; all != nil {
		all.drop(m.Node.Name)
	}
}

// PlanLifetimes brings the early starts up to date, and returns the nodes whose times have changed.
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
	return slices.Compact(changed)
}

func (as *Assessor) noteLifetime(m *fleet.Member) {
	all, name := as.lifetimes.Of(m.Pool), m.Node.Name
	l, found := as.lifetimeOf(m)
	known, leaving := all.byNode[name], m.Retiring() && (m.Status.Action != v1alpha1.Reboot || l.reason == m.Status.Reason)
	switch {
	case !found:
		all.drop(name)
	case known == nil || known.lifetime != l:
		next := &plannedLifetime{lifetime: l, earlyStart: earlyStart{l.forceAt, l.forceAt, l.forceAt}, leaving: leaving}
		if dueAt := view.TimeOf(m.Status.DueAt); known == nil && leaving && m.Status.Reason == l.reason {
			// The retirement started early, before a restart. Its due time is kept, or it would be called off as not yet due.
			next.gracefulAt, next.anyTimeAt = clock.Earliest(dueAt, l.forceAt), clock.Earliest(dueAt, l.forceAt)
			if m.Status.Mode == v1alpha1.Forceful {
				next.earlyStart.forceAt = next.gracefulAt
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
	ahead, queues := as.budgetQueues(p, ahead)
	for i, next := range earlyStarts(ahead, append(queues, as.workloadQueues(ahead)...), windows) {
		l := all.byNode[ahead[i].node]
		// A time that has passed stays. A batch that has shrunk could start later, but its nodes are already Candidates.
		if !l.gracefulAt.After(as.clock.Now()) {
			next.gracefulAt = l.gracefulAt
		}
		if !l.anyTimeAt.After(as.clock.Now()) {
			next.anyTimeAt = l.anyTimeAt
		}
		if next != l.earlyStart {
			l.earlyStart, changed = next, append(changed, l.node)
		}
	}
	if as.fleet.Preview {
		changed = append(changed, as.countWindows(p, ahead)...)
	}
	return changed
}

// countWindows finds the dated requests that the windows have no place for, and returns the nodes for which that has changed.
func (as *Assessor) countWindows(p *pools.Pool, ordered []lifetime) (changed []string) {
	var requests []*plannedLifetime
	var waitUntil []time.Time
	for _, l := range ordered {
		if planned := as.lifetimes[p].byNode[l.node]; l.reason == v1alpha1.Requested {
			requests, waitUntil = append(requests, planned), append(waitUntil, planned.anyTimeAt)
		}
	}
	for i, inWindow := range p.Budgets.StartInWindows(as.clock.Now(), v1alpha1.Requested, waitUntil, as.labelsIn(p)) {
		if l := requests[i]; l.missesWindows == inWindow {
			l.missesWindows, changed = !inWindow, append(changed, l.node)
		}
	}
	return changed
}

// labelsIn returns the labels of each node that counts towards the pool's size.
func (as *Assessor) labelsIn(p *pools.Pool) (labels []map[string]string) {
	for _, m := range as.fleet.In(p) {
		if !m.Kept() {
			labels = append(labels, m.Node.Labels)
		}
	}
	return labels
}

// budgetQueues puts sorted lifetimes in the order that suits the pool's budgets, and returns the queues that those ask for.
func (as *Assessor) budgetQueues(p *pools.Pool, sorted []lifetime) (ordered []lifetime, queues []pools.Queue) {
	leavers := make([]pools.Leaver, len(sorted))
	for i, l := range sorted {
		leavers[i] = pools.Leaver{Labels: as.fleet.Node(l.node).Node.Labels, Reason: l.reason, By: l.forceAt, Grace: l.grace + l.reboot}
	}
	order, queues := p.Budgets.Rounds(leavers, as.labelsIn(p))
	for _, i := range order {
		ordered = append(ordered, sorted[i])
	}
	return ordered, queues
}

// workloadQueues returns a queue of nodes for each PodDisruptionBudget, and for each workload of several replicas that has no budget.
func (as *Assessor) workloadQueues(lifetimes []lifetime) []pools.Queue {
	type workload struct {
		budget *view.DisruptionBudget
		app    view.App
	}
	var queues []pools.Queue
	of := map[workload]int{}
	join := func(w workload, width, place int) {
		if _, known := of[w]; !known {
			of[w], queues = len(queues), append(queues, pools.Queue{Width: max(1, width)})
		}
		if q := queues[of[w]]; len(q.Places) == 0 || q.Places[len(q.Places)-1] != place {
			queues[of[w]] = pools.Queue{Places: append(q.Places, place), Width: q.Width}
		}
	}
	for place, l := range lifetimes {
		for _, budget := range as.rules.BudgetsAtStake(as.view.Node(l.node)) {
			join(workload{budget: budget}, int(budget.Expected-budget.Desired), place)
		}
		for _, pod := range as.view.PodsOn(l.node) {
			if app, several := as.rules.Replicated(pod); several {
				// A majority of the replicas stays up, in case they form a quorum.
				join(workload{app: app}, (as.view.ReplicasOf(app).Count-1)/2, place)
			}
		}
	}
	return queues
}

// CannotAwaitWindow reports whether the node's Forceful expiry, or its date, is too near for that reason to wait for a window.
func (as *Assessor) CannotAwaitWindow(m *fleet.Member, reason v1alpha1.Reason) bool {
	l := as.lifetimeFor(m)
	return l != nil && l.reason == reason && l.anyTimeAt.Before(l.lifetime.forceAt) && as.clock.Reached(l.anyTimeAt)
}

// earlyVerdicts returns the verdicts that come before a Forceful one if the node starts early: a Graceful one, and a Forceful one for its round.
func earlyVerdicts(forceful verdict, start earlyStart) (graceful, early []verdict) {
	if start.gracefulAt.Before(forceful.At) {
		v := forceful
		v.Mode, v.At, v.Why = v1alpha1.Graceful, start.gracefulAt, v.Why+"; it goes early, to keep within the budget"
		graceful = []verdict{v}
	}
	if start.forceAt.Before(forceful.At) {
		v := forceful
		v.At, v.LatestAt, v.Why = start.forceAt, v.At, v.Why+"; its round has come, among nodes that must go together"
		early = []verdict{v}
	}
	return graceful, early
}
