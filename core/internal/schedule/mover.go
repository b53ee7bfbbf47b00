package schedule

import (
	"maps"
	"slices"

	"github.com/tenure-project/tenure/core/internal/view"
)

// mover is a pod that the model has been asked to place. It repeats what moving it
// needs of the Pod, since the pods of a large cluster are too far apart to be cached.
type mover struct {
	*view.Pod
	class *class
	kin   *kin
	// upheld is the class with the preferences that its node met made into requirements, once TryMove needs it.
	upheld *class
	// home is its own node, and room is where it has been placed.
	home, room *room
	presence   view.Presence
	// rank is its place by name among the pods of its home, once TryMove needs it.
	rank int32
	// lateness is 1 for a StatefulSet's pod. It comes back only once it has gone, and by then the others have taken their pick.
	lateness int8
	// lifted is set once it has left its home, and holds if it takes host ports or volumes.
	lifted, holds bool
	// hinted is the room that a Move's Hint names, once askedHint is set.
	askedHint bool
	hinted    *room
	// volumes are those that count against a node's attach limits.
	volumes []volume
	// sibling is the kin's previous mover.
	sibling *mover
}

// Expect says that about this many more pods will be moved, which is quicker to prepare for at once.
func (m *Model) Expect(pods int) {
	movers := make(map[*view.Pod]*mover, len(m.movers)+pods)
	maps.Copy(movers, m.movers)
	m.movers, m.journal = movers, slices.Grow(m.journal, pods)
}

// moverOf returns the model's record of a pod.
func (m *Model) moverOf(pod *view.Pod) *mover {
	mv := m.movers[pod]
	if mv == nil {
		mv = m.newMover(pod)
		m.movers[pod], mv.home = mv, m.byName[pod.Node]
		mv.sibling, mv.kin.lastMover = mv.kin.lastMover, mv
		if m.binder.claimUsers != nil && pod.Node == "" {
			// Of the pending pods that want a claim to themselves, the first gets it.
			m.binder.countClaims(pod, one)
		}
	}
	return mv
}

func (m *Model) newMover(pod *view.Pod) *mover {
	mv := &mover{Pod: pod, kin: m.topologies.kinOf(pod.Shape), presence: pod.Presence()}
	if pod.Owner.Kind == "StatefulSet" {
		mv.lateness = 1
	}
	if len(pod.Claims) > 0 {
		needs := m.binder.storageOf(pod)
		mv.class, mv.volumes = m.classOf(mv.kin, needs), needs.volumes
	} else {
		if mv.kin.class == nil {
			mv.kin.class = m.classOf(mv.kin, storage{})
		}
		mv.class = mv.kin.class
	}
	mv.holds = len(mv.class.rules.HostPorts)+len(mv.volumes) > 0
	return mv
}

func podsOf(movers []*mover) []*view.Pod {
	pods := make([]*view.Pod, len(movers))
	for i, mv := range movers {
		pods[i] = mv.Pod
	}
	return pods
}

// one is a pod that is not terminating.
var one = view.Presence{All: 1, Live: 1}

// put places a pod in a room.
func (m *Model) put(mv *mover, r *room) {
	m.seat(mv, r)
	m.note(entry{mover: mv, undo: func(m *Model, e *entry) { m.unseat(e.mover) }})
}

// lift takes a pod from where it has been placed, or else from its own node.
func (m *Model) lift(mv *mover) {
	if r := mv.room; r != nil {
		m.note(entry{mover: mv, room: r, at: m.unseat(mv), undo: func(m *Model, e *entry) {
			m.seat(e.mover, e.room)
			e.room.guests = slices.Insert(e.room.guests[:len(e.room.guests)-1], e.at, e.mover)
		}})
		return
	}
	home := mv.home
	if home == nil || mv.lifted {
		return
	}
	if !home.leaving {
		m.markLeaving(home)
	}
	mv.lifted = true
	mv.kin.count(home, mv.presence.Times(-1))
	m.note(entry{mover: mv, undo: func(_ *Model, e *entry) {
		e.mover.lifted = false
		e.mover.kin.count(e.mover.home, e.mover.presence)
	}})
}

func (m *Model) markLeaving(r *room) {
	set := func(leaving bool) {
		if m.topologies.honorTaints {
			// The taints of a drain take it out of those spreads.
			m.recount(r, func() { r.leaving = leaving })
			return
		}
		r.leaving = leaving
		m.shelves.update(r)
	}
	set(true)
	m.record(func() { set(false) })
}

func (m *Model) seat(mv *mover, r *room) {
	mv.room, r.guests, r.free = r, append(r.guests, mv), r.free.Minus(mv.class.need)
	if mv.holds && r.holdings != nil {
		r.holdings.add(mv.Shape.HostPorts, mv.volumes)
	}
	mv.kin.count(r, one)
	m.shelves.update(r)
}

// unseat returns the place that the pod had among the guests.
func (m *Model) unseat(mv *mover) int {
	r := mv.room
	at := len(r.guests) - 1
	for r.guests[at] != mv {
		at--
	}
	mv.room, r.guests, r.free = nil, slices.Delete(r.guests, at, at+1), r.free.Plus(mv.class.need)
	if mv.holds {
		r.holdings = nil
	}
	mv.kin.count(r, one.Times(-1))
	m.shelves.update(r)
	return at
}
