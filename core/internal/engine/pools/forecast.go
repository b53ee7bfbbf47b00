package pools

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
)

// This file foresees when a roll will end, by playing its turns against the budgets.

// Slot is a node that counts against the budgets.
type Slot struct {
	Labels map[string]string
	// Reason is empty for a node that is out of service with no retirement of Tenure's.
	Reason     v1alpha1.Reason
	CatchingUp bool
	// End is when it should be free, and zero if that is not in sight.
	End time.Time
}

// Turn is a node that waits for a slot.
type Turn struct {
	Labels     map[string]string
	Reason     v1alpha1.Reason
	CatchingUp bool
	// NotBefore is when its blockers end, and Delay what kind of wait that is.
	NotBefore time.Time
	Delay     v1alpha1.RollDelay
	// Shares means that its pods must take turns with those of other nodes, so it starts a Stride after the node before.
	Shares bool
	// Deadline is when it is gone at the latest, if there is such a time.
	Deadline time.Time
	// AwaitsUntried reports whether it would wait, from then on, for new nodes that count as tried at until.
	AwaitsUntried func(from, until time.Time) bool
}

// Roll is what a forecast starts from.
type Roll struct {
	Now time.Time
	// Sizes counts the nodes of each domain of a topologyKey.
	Sizes func(key string) map[string]int
	Slots []Slot
	Turns []Turn
	// Each is how long a node holds its slot, and Gap how long the slot then stays empty.
	Each, Gap time.Duration
	// Stride is the time from one node to the next, where pods and not budgets set the pace.
	Stride time.Duration
	// FirstNewAt is when the roll has its first new node. Left out, that is when the first turn ends.
	FirstNewAt time.Time
	// TriedAt says when new nodes count as tried, given the time of the first.
	TriedAt func(firstNew time.Time) time.Time
}

// Forecast is how a roll's turns should go.
type Forecast struct {
	// End is that of the last turn that comes, and zero if none does.
	End time.Time
	// Never are the turns that do not come, since the budgets stay closed or full.
	Never  []Turn
	Delays []v1alpha1.RollDelay
}

// Forecast plays the roll forward. It leaves r as it is.
func (b Budgets) Forecast(r Roll) Forecast {
	p := play{Roll: r, budgets: b, at: r.Now, inForce: map[v1alpha1.Reason]limitsUntil{}, delays: sets.New[v1alpha1.RollDelay]()}
	p.Slots = slices.Clone(r.Slots)
	for _, s := range r.Slots {
		p.lastStart = clock.Latest(p.lastStart, clock.Earliest(r.Now, s.End.Add(-r.Each)))
	}
	p.line(r.Turns)
	for idle := 0; len(p.lines) > 0 && idle < 2*windowsSought; {
		p.holdForUntried()
		started, next := p.startAll()
		if next.until.IsZero() {
			break
		}
		if started {
			idle = 0
		} else if next.edge {
			idle++
		}
		p.at = next.until
		p.delays.Insert(next.delay)
		p.Slots = slices.DeleteFunc(p.Slots, func(s Slot) bool { return !s.End.IsZero() && p.at.Sub(s.End) >= max(p.Gap, b.LongestInterval) })
	}
	return Forecast{End: p.end, Never: slices.Concat(p.lines...), Delays: sets.List(p.delays.Delete(""))}
}

// play is a forecast under way.
type play struct {
	Roll
	budgets Budgets
	at, end time.Time
	// lines has together the turns that the budgets cannot tell apart, so that only the first of each need be tried.
	lines     [][]Turn
	lastStart time.Time
	tried     bool
	inForce   map[v1alpha1.Reason]limitsUntil
	delays    sets.Set[v1alpha1.RollDelay]
}

type limitsUntil struct {
	Limits
	until time.Time
}

// wait is when to look at a turn again, and what it waits for. The zero value stands for never.
type wait struct {
	until time.Time
	delay v1alpha1.RollDelay
	// edge means that it is the edge of a window, of which there is no end.
	edge bool
}

func (w wait) orSooner(other wait) wait {
	if w.until.IsZero() || !other.until.IsZero() && other.until.Before(w.until) {
		return other
	}
	return w
}

func (p *play) line(turns []Turn) {
	byKind := map[string][]Turn{}
	for _, t := range turns {
		kind := ""
		for _, key := range p.budgets.TopologyKeys {
			kind += t.Labels[key] + " "
		}
		kind += fmt.Sprint(t.Reason, t.CatchingUp, t.Shares)
		byKind[kind] = append(byKind[kind], t)
	}
	p.lines = nil
	for _, kind := range slices.Sorted(maps.Keys(byKind)) {
		slices.SortStableFunc(byKind[kind], func(a, b Turn) int { return a.NotBefore.Compare(b.NotBefore) })
		p.lines = append(p.lines, byKind[kind])
	}
}

// holdForUntried puts the remaining turns off, once the roll has its first new node.
func (p *play) holdForUntried() {
	if p.tried || p.FirstNewAt.IsZero() || p.at.Before(p.FirstNewAt) {
		return
	}
	until, turns := p.TriedAt(p.FirstNewAt), slices.Concat(p.lines...)
	for i, t := range turns {
		if from := clock.Latest(p.at, t.NotBefore); from.Before(until) && t.AwaitsUntried(from, until) {
			turns[i].NotBefore, turns[i].Delay = until, v1alpha1.DelayUntriedNodes
		}
	}
	p.tried = true
	p.line(turns)
}

// startAll starts every turn that can start now, and returns the shortest wait of the rest.
func (p *play) startAll() (started bool, next wait) {
	for i := range p.lines {
		for ; len(p.lines[i]) > 0; p.lines[i] = p.lines[i][1:] {
			t := &p.lines[i][0]
			if w, held := p.obstacle(t); held {
				next = next.orSooner(w)
				break
			}
			end := p.at.Add(p.Each)
			p.Slots = append(p.Slots, Slot{Labels: t.Labels, Reason: t.Reason, CatchingUp: t.CatchingUp, End: end})
			started, p.lastStart = true, p.at
			p.FirstNewAt, p.end = cmp.Or(p.FirstNewAt, end), clock.Latest(p.end, clock.Earliest(end, t.Deadline))
		}
	}
	p.lines = slices.DeleteFunc(p.lines, func(line []Turn) bool { return len(line) == 0 })
	return started, next
}

func (p *play) obstacle(t *Turn) (wait, bool) {
	if t.NotBefore.After(p.at) {
		return wait{until: t.NotBefore, delay: t.Delay}, true
	}
	if t.CatchingUp {
		return p.full(Limit{Share: p.budgets.CatchUp}, t, func(s *Slot) bool { return s.CatchingUp })
	}
	limits := p.limitsOn(t.Reason)
	if limits.Closed() {
		return wait{limits.until, v1alpha1.DelayWindow, true}, true
	}
	for _, l := range limits.Limits {
		if w, full := p.full(l, t, func(*Slot) bool { return true }); full {
			return w.orSooner(wait{until: limits.until, edge: true}), true
		}
	}
	next := p.lastStart.Add(p.Stride)
	return wait{until: next, delay: v1alpha1.DelayWorkloads}, t.Shares && next.After(p.at)
}

func (p *play) limitsOn(reason v1alpha1.Reason) limitsUntil {
	known, found := p.inForce[reason]
	if !found || !known.until.IsZero() && !p.at.Before(known.until) {
		known.Limits, known.until = p.budgets.InForce(p.at, reason)
		p.inForce[reason] = known
	}
	return known
}

// full reports whether the slots that count leave the turn no place under the limit, and when the first of them is free.
func (p *play) full(l Limit, t *Turn, counts func(*Slot) bool) (first wait, full bool) {
	domain, taken, others := t.Labels[l.TopologyKey], 0, sets.New[string]()
	allowed := l.In(domain, p.Sizes(l.TopologyKey)[domain])
	if len(p.Slots) < allowed && l.MaxDomains == 0 {
		return wait{}, false
	}
	for i := range p.Slots {
		s := &p.Slots[i]
		free := p.freeAt(s, l)
		switch {
		case !counts(s) || !s.End.IsZero() && !free.until.After(p.at):
			continue
		case l.TopologyKey == "" || s.Labels[l.TopologyKey] == domain:
			taken++
		case l.MaxDomains > 0 && s.Reason != "":
			others.Insert(s.Labels[l.TopologyKey])
		default:
			continue
		}
		first = first.orSooner(free)
	}
	return first, taken >= allowed || l.MaxDomains > 0 && len(others) >= l.MaxDomains
}

func (p *play) freeAt(s *Slot, l Limit) wait {
	switch {
	case s.End.IsZero():
		return wait{}
	case l.Interval > 0 && l.Covers(s.Reason):
		return wait{until: s.End.Add(max(l.Interval, p.Gap)), delay: v1alpha1.DelayInterval}
	default:
		return wait{until: s.End.Add(p.Gap)}
	}
}
