package overview

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/admit"
	"github.com/tenure-project/tenure/core/internal/engine/drain"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/engine/pools"
	"github.com/tenure-project/tenure/core/internal/view"
)

// ahead is the nodes that a roll has left, sorted by what they wait for.
type ahead struct {
	*Overview
	pool *pools.Pool
	pools.Roll
	reasons sets.Set[v1alpha1.Reason]
	// inProgress counts the roll's nodes that are under way and not blocked, and lastEnd is when they should all be done.
	inProgress int
	lastEnd    time.Time
	// blocked has the deadline of each node that waits for something with no known end. It is zero for one that has none.
	blocked []time.Time
	// later are the nodes that are not due yet.
	later []pools.Turn
	// moving means that retirements are under way or have just ended, which may be all that other nodes wait for.
	moving bool
	// unsure means that some node may be due, and has not been found so yet.
	unsure bool
}

func (o *Overview) lookAhead(p *pools.Pool, roll *v1alpha1.Roll) *ahead {
	a := &ahead{Overview: o, pool: p, reasons: sets.New(roll.Reasons...), unsure: !p.Polled && p.Fault == nil && !o.fleet.Preview}
	if !p.Enforces {
		a.unsure = false
		return a
	}
	waits := o.fleet.Clock.Waits
	a.Now, a.Sizes = o.fleet.Clock.Now().Truncate(time.Second), func(key string) map[string]int { return o.admission.Sizes(p, key) }
	a.Each, a.Gap = paceOf(roll, waits.StuckDrain)
	a.moving = len(roll.Recent) > 0 && a.Now.Sub(roll.Recent[len(roll.Recent)-1].EndedAt.Time) < waits.StuckDrain
	busy := view.Set{}
	for _, m := range o.fleet.Members {
		if m.Pool != p {
			continue
		}
		if slot, holds := o.admission.SlotOf(m); holds {
			if a.addSlot(m, slot); slot.Reason != "" {
				busy.Insert(m.Name())
			}
		}
	}
	var timed bool
	if a.Stride, timed = strideOf(roll, a.inProgress, waits.StuckDrain); !timed {
		a.Stride = (a.Each + a.Gap) / time.Duration(max(1, a.inProgress))
	}
	members := o.fleet.In(p)
	for _, name := range slices.Sorted(maps.Keys(members)) {
		if m := members[name]; m.InService() && !busy.Has(name) {
			a.unsure = a.unsure || m.Verdicts == nil
			a.addNode(m)
		}
	}
	return a
}

func (a *ahead) empty() bool { return a.inProgress+len(a.Turns)+len(a.blocked) == 0 }

// resumesAt is when the pool's pause ends, and zero if it has no end or there is no pause.
func (a *ahead) resumesAt() time.Time {
	if a.pool.Pause == nil {
		return time.Time{}
	}
	return view.TimeOf(a.pool.Pause.Until)
}

func (a *ahead) addSlot(m *fleet.Member, slot pools.Slot) {
	var deadline time.Time
	if slot.Reason != "" {
		slot.End, deadline = a.endOf(m)
	}
	a.Slots, a.moving = append(a.Slots, slot), a.moving || !slot.End.IsZero()
	if _, known := a.turns[m.TenureName()]; !known && (!admit.Rolls(slot.Reason) || m.Status.Phase == v1alpha1.Terminating) {
		return
	}
	if admit.Rolls(slot.Reason) {
		a.reasons.Insert(slot.Reason)
	}
	if slot.End.IsZero() {
		a.blocked = append(a.blocked, deadline)
		return
	}
	a.inProgress, a.lastEnd, a.FirstNewAt = a.inProgress+1, clock.Latest(a.lastEnd, slot.End), clock.Earliest(a.FirstNewAt, slot.End)
}

// endOf is when a retirement under way should free its slot, and zero if it is held up and has no deadline.
func (a *ahead) endOf(m *fleet.Member) (end, deadline time.Time) {
	if a.pool.Paused {
		return clock.Latest(a.Now, a.resumesAt()).Add(a.Each), time.Time{}
	}
	retirement := &m.Status.Retirement
	if deadline = drain.LikelyDeadline(m); !deadline.After(a.Now) {
		deadline = time.Time{}
	}
	// Nodes of one round get the same few times, which keeps the forecast short.
	end = cmp.Or(a.turns[m.TenureName()].startedAt, view.TimeOf(retirement.StartedAt), a.Now).Add(a.Each).Round(a.Each / 8)
	stuck := a.Now.Sub(clock.Latest(end, view.TimeOf(m.Status.PhaseSince))) > a.fleet.Clock.Waits.StuckDrain
	if gate := retirement.AwaitedGate(); gate != nil && gate.Job == "" {
		// A person opens it.
		stuck = true
	}
	lasts := func(b decision.Blocker) bool { return b.Lasting() || b.Kind == decision.WriteRefused }
	if stuck || m.Shifted() || m.InPool() && slices.ContainsFunc(a.decisions[m.Node.Name].BlockedBy, lasts) {
		return deadline, deadline
	}
	if !end.After(a.Now) {
		end = a.Now.Add(a.Each / 2)
	}
	return clock.Earliest(end, deadline), deadline
}

// addNode files a node that is in service under the reason that lets it go first.
func (a *ahead) addNode(m *fleet.Member) {
	var deadline time.Time
	var next *decision.Finding
	for i, f := range m.Upcoming {
		if admit.Rolls(f.Reason) && f.Mode == v1alpha1.Forceful {
			deadline = clock.Earliest(deadline, f.At.Add(f.Grace))
		}
		if admit.Rolls(f.Reason) && (next == nil || f.At.Before(next.At)) {
			next = &m.Upcoming[i]
		}
	}
	var best *pools.Turn
	due := false
	for i, f := range m.Due {
		if !admit.Rolls(f.Reason) {
			continue
		}
		due = true
		a.reasons.Insert(f.Reason)
		if t, comes := a.turnOf(m, &m.Due[i], deadline); comes && (best == nil || t.NotBefore.Before(best.NotBefore)) {
			best = &t
		}
	}
	switch {
	case best != nil:
		a.Turns = append(a.Turns, *best)
	case due:
		a.blocked = append(a.blocked, deadline)
	case next != nil:
		t, _ := a.turnOf(m, next, deadline)
		a.later = append(a.later, t)
	}
}

// turnOf reports false if the finding has a blocker that neither time nor the roll's own progress will lift.
func (a *ahead) turnOf(m *fleet.Member, f *decision.Finding, deadline time.Time) (pools.Turn, bool) {
	t := pools.Turn{
		Labels: m.Node.Labels, Reason: f.Reason, CatchingUp: m.Late(f, a.Now), NotBefore: f.At, Deadline: deadline,
		AwaitsUntried: func(from, until time.Time) bool { return a.newNodes.AwaitsUntried(m, f, from, until) },
	}
	for _, b := range f.BlockedBy {
		switch {
		case !b.Until.IsZero():
			if b.Until.After(t.NotBefore) {
				t.NotBefore, t.Delay = b.Until, a.delayOf(b, f)
			}
		case b.Kind == decision.Budget || b.Kind == decision.CatchUp || b.Kind == decision.Paused:
		case a.moving && a.passes(m, b):
			t.Shares = true
		default:
			return t, false
		}
	}
	return t, true
}

func (a *ahead) delayOf(b decision.Blocker, f *decision.Finding) v1alpha1.RollDelay {
	switch {
	case b.Kind == decision.Paused:
		return v1alpha1.DelayPause
	case b.Cause == decision.Probation:
		return v1alpha1.DelayUntriedNodes
	case b.Kind != decision.Budget:
		return v1alpha1.DelayHold
	}
	if limits, _ := a.pool.Budgets.InForce(a.Now, f.Reason); limits.Closed() {
		return v1alpha1.DelayWindow
	}
	return v1alpha1.DelayInterval
}

// passes reports whether the blocker is of a kind that other retirements raise, and that ends with them.
func (a *ahead) passes(m *fleet.Member, b decision.Blocker) bool {
	switch {
	case b.Cause == decision.Turn || b.Cause == decision.AtLimit || b.Kind == decision.LastReplica:
		return true
	case b.Kind == decision.PodDisruptionBudget:
		return slices.ContainsFunc(a.fleet.Rules.BudgetsAtStake(m.Node), func(budget *view.DisruptionBudget) bool {
			return budget.String() == b.Name && a.admission.UsedUp(budget)
		})
	default:
		return false
	}
}

// forecast takes in the nodes that fall due before the roll has ended, as in a wave of expiry.
func (a *ahead) forecast() pools.Forecast {
	const mostPasses = 10
	a.TriedAt = func(firstNew time.Time) time.Time { return a.newNodes.TriedAt(a.pool, firstNew) }
	if !a.newNodes.UntriedUntil(a.pool).IsZero() {
		a.FirstNewAt = a.Now
	}
	slices.SortStableFunc(a.later, func(x, y pools.Turn) int { return x.NotBefore.Compare(y.NotBefore) })
	for pass := 1; ; pass++ {
		forecast := a.pool.Budgets.Forecast(a.Roll)
		forecast.End = clock.Latest(forecast.End, a.lastEnd)
		joining, _ := slices.BinarySearchFunc(a.later, forecast.End, func(t pools.Turn, end time.Time) int { return t.NotBefore.Compare(end) })
		if joining == 0 || pass == mostPasses {
			return forecast
		}
		a.Turns, a.later = append(a.Turns, a.later[:joining]...), a.later[joining:]
	}
}

// describe fills in what a roll's record says of the nodes that are left.
func (a *ahead) describe(roll *v1alpha1.Roll) {
	forecast := a.forecast()
	for _, t := range forecast.Never {
		a.blocked = append(a.blocked, t.Deadline)
	}
	roll.Reasons, roll.SecondsPerNode = sets.List(a.reasons), int32(a.Each/time.Second)
	roll.InProgress, roll.Waiting, roll.Blocked = int32(a.inProgress), int32(len(a.Turns)-len(forecast.Never)), int32(len(a.blocked))
	if a.pool.Paused && a.resumesAt().IsZero() {
		return
	}
	if roll.LikelyEnd, roll.Delays = clock.Stamp(forecast.End), forecast.Delays; a.pool.Paused && roll.LikelyEnd != nil {
		roll.Delays = sets.List(sets.New(roll.Delays...).Insert(v1alpha1.DelayPause))
	}
	// A pause moves deadlines back.
	if len(a.blocked) > 0 && !a.pool.Paused && !slices.ContainsFunc(a.blocked, time.Time.IsZero) {
		roll.ForcedBy = clock.Stamp(slices.MaxFunc(a.blocked, time.Time.Compare))
	}
}
