package schedule

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tenure-project/tenure/core/internal/view"
)

// Drain is the state of one node's drain.
type Drain struct {
	// Staying and Together are as in a Request.
	Staying  func(*view.Pod) bool
	Together func([]*view.Pod) bool
	// Waiting are the node's pods that have yet to be moved, in the order in which they would be. Ending are those that will soon be gone.
	Waiting, Ending []*view.Pod
	// Goes reports whether a pod will be moved now, if it is its turn.
	Goes func(*view.Pod) bool
	// InFlight lists the pods of any node whose successors are not bound yet, and those successors.
	InFlight func() []*view.Pod
}

// Turn is what the rules between pods say of moving one now. The zero value leaves it free to go.
type Turn struct {
	// Wait says why it must stay. For is the pod that must move first, if one is to blame.
	Wait string
	For  *view.Pod
	// Awaited means that other pods of the node cannot move, or their successors cannot start, until it has gone.
	Awaited bool
}

// Turns says which of the pods that have been placed must not be moved yet. The scheduler judges a
// successor by where the other pods are now, and not by where they have been placed. It leaves the model as it is.
func (m *Model) Turns(d Drain) map[*view.Pod]Turn {
	var own []*mover
	for _, pod := range d.Waiting {
		if mv := m.movers[pod]; mv != nil && mv.room != nil && len(mv.ties()) > 0 {
			own = append(own, mv)
		}
	}
	if len(own) == 0 {
		return nil
	}
	defer m.Rewind(m.Checkpoint())
	t := &turns{
		sequence: sequence{m, stopping{d.Staying, d.Together}, map[*mover]*room{}, []tier{readyTier}},
		goes:     d.Goes, given: map[*view.Pod]Turn{}, sent: map[*mover]bool{},
	}
	for _, pod := range d.InFlight() {
		if mv := m.movers[pod]; mv != nil && mv.room != nil {
			t.sent[mv] = true
		}
	}
	for _, pod := range d.Ending {
		t.ending = append(t.ending, m.moverOf(pod))
	}
	var others []*mover
	for _, mv := range m.movers {
		if (mv.room != nil || mv.leftSource) && len(mv.ties()) > 0 && !slices.Contains(own, mv) {
			others = append(others, mv)
		}
	}
	slices.SortFunc(others, func(a, b *mover) int { return cmp.Or(view.CompareKeys(a.Key, b.Key), cmp.Compare(a.Node, b.Node)) })
	for _, pods := range tanglesOf(slices.Concat(own, others)) {
		if slices.Contains(own, pods[0]) {
			t.judge(pods, slices.DeleteFunc(slices.Clone(pods), func(mv *mover) bool { return !slices.Contains(own, mv) }))
		}
	}
	for _, mv := range own {
		if first := t.given[mv.Pod].For; first != nil {
			turn := t.given[first]
			turn.Awaited = true
			t.given[first] = turn
		}
	}
	return t.given
}

type turns struct {
	sequence
	goes   func(*view.Pod) bool
	ending []*mover
	// sent has the pods that are in flight.
	sent  map[*mover]bool
	given map[*view.Pod]Turn
}

// judge gives their turns to the node's own pods of a tangle.
func (t *turns) judge(pods, own tangle) {
	var waiting, flying tangle
	for _, mv := range pods {
		if t.sent[mv] {
			flying = append(flying, mv)
			continue
		}
		if t.putBack(mv); mv.Node != "" {
			waiting = append(waiting, mv)
		}
	}
	// A successor that has no room as things are may be waiting for one of these pods to go.
	flying = slices.DeleteFunc(flying, func(mv *mover) bool {
		t.promised[mv] = mv.room
		t.unassign(mv)
		if r := t.roomFor(mv); r != nil {
			t.put(mv, r)
		}
		return mv.room == nil
	})
	// An eviction may be refused, so each pod needs room whether or not those before it in this step have gone.
	free := slices.DeleteFunc(slices.Clone(own), func(mv *mover) bool { return t.roomNow(mv, waiting, flying) == nil })
	for _, mv := range free {
		if r := t.roomNow(mv, waiting, flying); r != nil && t.goes(mv.Pod) {
			t.stop(mv)
			t.put(mv, r)
			flying, waiting = append(flying, mv), waiting.without(mv)
		}
	}
	// Pods that hold each other to their node can only go all at once.
	held := func(mv *mover) bool { return !t.goes(mv.Pod) || t.awaited(mv, flying) != "" }
	if len(free) == 0 && !slices.ContainsFunc(own, held) && t.stopAll(own) && t.placeAll(own) == nil {
		for _, mv := range own {
			t.given[mv.Pod] = Turn{Awaited: true}
		}
	}
}

// roomNow returns the room that the pod's successor would have if it went now. If there is none, it notes why.
func (t *turns) roomNow(mv *mover, waiting, flying tangle) *room {
	if why := t.awaited(mv, flying); why != "" {
		t.given[mv.Pod] = Turn{Wait: why}
		return nil
	}
	r, first := t.alone(mv, waiting)
	if first != nil {
		t.given[mv.Pod] = Turn{Wait: fmt.Sprintf("pod %s must move first, since the two must be together", first.Pod), For: first.Pod}
	} else if r == nil {
		t.given[mv.Pod] = Turn{Wait: "the rules between pods leave its successor no Ready room until other pods have moved"}
	}
	return r
}

// awaited names a pod whose arrival or end will change where this one's successor can go, if there is one.
func (t *turns) awaited(mv *mover, flying tangle) string {
	for _, other := range flying {
		// Replicas that keep apart can take each other's places, so it does not matter which lands where.
		matters := func(r *rule) bool { return r.ordered() && (r.kind == podAffinity || other.class != mv.class) }
		if mv.minds(other, matters) || other.minds(mv, matters) {
			return fmt.Sprintf("the successor of pod %s must have a node first", other.Pod)
		}
	}
	defer t.Rewind(t.Checkpoint())
	for _, other := range t.ending {
		if !mv.follows(other) || other.offSource() {
			continue
		}
		t.unassign(other)
		t.takeOffSource(other)
		// While it lasts, it could draw the successor to a domain that it will then be alone in, or be gone before that is made.
		elsewhere := mv.minds(other, func(r *rule) bool {
			return r.kind == podAffinity && !r.byHost && r.domainOf(other.source) != r.domainOf(t.promised[mv])
		})
		if elsewhere || !mv.hasCompanyIn(t.promised[mv]) {
			return fmt.Sprintf("pod %s must be gone first, since it counts for affinity until then", other.Pod)
		}
	}
	return ""
}
