package schedule

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/internal/view"
)

// mover is a pod that the model has been asked to place. It repeats what moving it
// needs of the Pod, since the pods of a large cluster are too far apart to be cached.
type mover struct {
	*view.Pod
	class      *class
	shapeState *shapeState
	// upheld is the class with the preferences that its node met made into requirements, once TryMove needs it.
	upheld *class
	// source is the node that it is bound to, and room is where it has been placed.
	source, room *room
	podCount     view.PodCount
	// rank is its place by name among the pods of its source node, once TryMove needs it.
	rank int32
	// startsLate is 1 for a StatefulSet's pod. It is recreated only once the old one has gone, after the other pods have been scheduled.
	startsLate int8
	// leftSource is set once it has been taken off its source node. usesHost is set if it takes host ports or volumes.
	leftSource, usesHost bool
	// keptOn is set while it is counted on its source node all the same.
	keptOn bool
	// staysOn is set, for a Move, if it runs until its successor is Ready and a rule between pods counts it.
	staysOn bool
	// hinted is the room that a Move's Hint names, once askedHint is set.
	askedHint bool
	hinted    *room
	// volumes are those that count against a node's attach limits.
	volumes []volume
	// wanted are its claims that must each get an available volume. held has those volumes while it is placed.
	wanted []wantedVolume
	held   []*corev1.PersistentVolume
	// sibling is the previous mover of the same shape.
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
		m.movers[pod], mv.source = mv, m.byName[pod.Node]
		mv.sibling, mv.shapeState.lastMover = mv.shapeState.lastMover, mv
		if m.binder.claimUsers != nil && pod.Node == "" {
			// Of the pending pods that want a claim to themselves, the first gets it.
			m.binder.countClaims(pod, onePod)
		}
	}
	return mv
}

func (m *Model) newMover(pod *view.Pod) *mover {
	mv := &mover{Pod: pod, shapeState: m.topologies.stateOf(pod.Shape), podCount: pod.Count()}
	if pod.Owner.Kind == "StatefulSet" {
		mv.startsLate = 1
	}
	next := m.cluster.SuccessorShape(pod)
	system := m.systemFor(pod, next)
	if claiming := m.devices.mayClaim(pod, next); claiming || len(pod.Claims) > 0 || next != pod.Shape {
		needs := m.binder.storageOf(pod, next.Ephemeral)
		if needs.require(system); claiming {
			needs.claims = m.devices.claimsOf(pod, next, &needs)
		}
		mv.class, mv.volumes, mv.wanted = m.classOf(mv.shapeState, next, needs), needs.volumes, needs.wanted
	} else {
		if k := mv.shapeState; k.class == nil || k.system != system {
			var needs storage
			needs.require(system)
			k.class, k.system = m.classOf(k, next, needs), system
		}
		mv.class = mv.shapeState.class
	}
	mv.usesHost = len(mv.class.rules.HostPorts)+len(mv.volumes)+len(mv.wanted) > 0
	return mv
}

func podsOf(movers []*mover) []*view.Pod {
	pods := make([]*view.Pod, len(movers))
	for i, mv := range movers {
		pods[i] = mv.Pod
	}
	return pods
}

// onePod is a pod that is not terminating.
var onePod = view.PodCount{All: 1, Live: 1}

// put places a pod in a room.
func (m *Model) put(mv *mover, r *room) {
	if mv.class.claims != nil {
		m.promiseDevices(mv, r)
	}
	if mv.wanted != nil {
		m.holdVolumes(mv, m.binder.match(mv.wanted, r))
	}
	m.assume(mv, r)
	m.note(entry{mover: mv, undo: func(m *Model, e *entry) { m.forget(e.mover) }})
}

// unassign takes a pod from where it has been placed, or else from its own node.
func (m *Model) unassign(mv *mover) {
	if r := mv.room; r != nil {
		if mv.class.claims != nil {
			m.withdrawDevices(mv, r)
		}
		if mv.wanted != nil {
			m.holdVolumes(mv, nil)
		}
		m.note(entry{mover: mv, room: r, at: m.forget(mv), undo: func(m *Model, e *entry) {
			m.assume(e.mover, e.room)
			e.room.placed = slices.Insert(e.room.placed[:len(e.room.placed)-1], e.at, e.mover)
		}})
		return
	}
	source := mv.source
	if source == nil || mv.leftSource {
		return
	}
	if !source.leaving {
		m.markLeaving(source)
	}
	mv.leftSource = true
	mv.shapeState.count(source, mv.podCount.Times(-1))
	m.note(entry{mover: mv, undo: func(_ *Model, e *entry) {
		e.mover.leftSource = false
		e.mover.shapeState.count(e.mover.source, e.mover.podCount)
	}})
}

// keepOnSource counts a pod on its own node again, as well as wherever it is placed.
func (m *Model) keepOnSource(mv *mover) {
	if mv.leftSource && !mv.keptOn {
		m.flipKept(mv)
	}
}

// takeOffSource ends what keepOnSource began.
func (m *Model) takeOffSource(mv *mover) {
	if mv.keptOn {
		m.flipKept(mv)
	}
}

func (m *Model) flipKept(mv *mover) {
	mv.flipKept()
	m.note(entry{mover: mv, undo: func(_ *Model, e *entry) { e.mover.flipKept() }})
}

func (mv *mover) flipKept() {
	if mv.keptOn = !mv.keptOn; mv.keptOn {
		mv.shapeState.count(mv.source, mv.podCount)
	} else {
		mv.shapeState.count(mv.source, mv.podCount.Times(-1))
	}
}

// offSource reports whether the rules between pods no longer count it on its own node.
func (mv *mover) offSource() bool { return mv.leftSource && !mv.keptOn }

func (m *Model) markLeaving(r *room) {
	set := func(leaving bool) {
		if m.topologies.honorTaints {
			// A drain taints the node, which takes it out of the spreads that honor taints.
			m.recount(r, func() { r.leaving = leaving })
			return
		}
		r.leaving = leaving
		m.capacity.update(r)
	}
	set(true)
	m.record(func() { set(false) })
}

func (m *Model) assume(mv *mover, r *room) {
	mv.room, r.placed, r.free = r, append(r.placed, mv), r.free.Minus(mv.class.need)
	if mv.usesHost && r.hostUsage != nil {
		r.hostUsage.add(mv.class.rules.HostPorts, mv.volumes)
	}
	mv.shapeState.count(r, onePod)
	m.capacity.update(r)
}

// forget returns the place that the pod had among the placed pods.
func (m *Model) forget(mv *mover) int {
	r := mv.room
	at := len(r.placed) - 1
	for r.placed[at] != mv {
		at--
	}
	mv.room, r.placed, r.free = nil, slices.Delete(r.placed, at, at+1), r.free.Plus(mv.class.need)
	if mv.usesHost {
		r.hostUsage = nil
	}
	mv.shapeState.count(r, onePod.Times(-1))
	m.capacity.update(r)
	return at
}
