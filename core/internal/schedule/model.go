package schedule

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/internal/view"
)

// Model is the cluster's room, and what has been promised of it. The view must not change while it is in use.
type Model struct {
	cluster *view.Cluster
	roomList
	shelves shelves
	movers  map[*view.Pod]*mover
	used    map[*Pool]usage
	// journal holds the inverse of each change.
	journal []entry
	// changes counts them, the undone too, so that a failure need not be repeated while nothing has changed.
	changes int
	// launches counts the launches named so far.
	launches int
	// searches counts the times that what classes had learnt of the rooms went out of date.
	searches int
	// turn is the position at which feasible goes on.
	turn int
	work int

	// The rest is worked out on first use.
	predicates *predicates
	topologies topologies
	binder     volumeBinder
	daemonSets daemonSets
	classes    map[classKey]*class
	catalogues []*catalogue
	zoneSizes  map[string]int
}

type roomList struct {
	rooms  []*room
	byName map[string]*room
}

// New makes a model of the view as it is. use lists the nodes that are not plain Room.
func New(c *view.Cluster, use map[string]Use, arriving []Arriving) *Model {
	m := newModel(c)
	standIns := view.Set{}
	for _, a := range arriving {
		if a.Node != nil {
			standIns.Add(a.Node.Name)
		}
	}
	for _, node := range c.Nodes() {
		if !standIns.Has(node.Name) {
			r := m.roomOf(node)
			r.use, r.closed = use[node.Name], !node.Ready() || node.Cordoned || node.RemovedByOther()
			m.open(r)
		}
	}
	for _, a := range arriving {
		m.arrive(a).lasting = true
	}
	m.journal = nil
	return m
}

func newModel(c *view.Cluster) *Model {
	ps := &predicates{tests: map[string]*test{}, nodeRules: map[*view.Rules]*nodeRules{}}
	m := &Model{
		cluster: c, roomList: roomList{byName: make(map[string]*room, len(c.Nodes()))}, predicates: ps,
		binder: volumeBinder{cluster: c, predicates: ps}, daemonSets: daemonSets{cluster: c, predicates: ps, crews: map[string]*crew{}},
		movers: map[*view.Pod]*mover{}, used: map[*Pool]usage{}, classes: map[classKey]*class{},
	}
	m.topologies = newTopologies(c, ps, &m.roomList)
	return m
}

// Cluster is the view that the model is of.
func (m *Model) Cluster() *view.Cluster { return m.cluster }

// Work counts the model's steps so far. It is the same for the same questions, on any machine.
func (m *Model) Work() int { return m.work }

// SetUse changes which pods a node is room for.
func (m *Model) SetUse(node string, use Use) {
	r := m.byName[node]
	if r == nil || r.use == use {
		return
	}
	set := func(use Use) {
		r.use = use
		m.shelves.update(r)
	}
	old := r.use
	set(use)
	m.record(func() { set(old) })
}

// UseOf says which pods a node is room for. One that the model does not have is NoRoom.
func (m *Model) UseOf(node string) Use {
	if r := m.byName[node]; r != nil {
		return r.use
	}
	return NoRoom
}

// Promised lists the pods that have been placed on a node.
func (m *Model) Promised(node string) []*view.Pod {
	if r := m.byName[node]; r != nil {
		return podsOf(r.guests)
	}
	return nil
}

func (m *Model) roomOf(node *view.Node) *room {
	return &room{
		name: node.Name, node: node, lasting: true, crew: noCrew,
		traits:      traits{nodeName: node.Name, labels: node.Labels, taints: node.Taints, settled: true},
		allocatable: node.Allocatable, free: node.Allocatable.Minus(m.cluster.Requested(node.Name)),
	}
}

func (m *Model) arrive(a Arriving) *room {
	r := &room{
		name: a.Name, node: a.Node, traits: traits{labels: a.Labels, taints: a.Taints},
		allocatable: a.Allocatable, free: a.Allocatable, volumeLimits: a.VolumeLimits,
	}
	if a.Node != nil {
		r.nodeName, r.free = a.Node.Name, r.free.Minus(m.cluster.Requested(a.Node.Name))
		if known := m.byName[a.Node.Name]; known != nil {
			return known
		}
	} else {
		// The labels may be those of the node that it replaces.
		r.labels = withHostname(a.Labels, unnamed)
	}
	r.crew = m.daemonSets.crewFor(r)
	r.free = r.free.Minus(r.crew.requests)
	m.open(r)
	return r
}

// open adds a room.
func (m *Model) open(r *room) {
	r.id, r.position = len(m.rooms), len(m.rooms)
	m.rooms = append(m.rooms, r)
	m.byName[r.name] = r
	if r.nodeName != "" {
		m.byName[r.nodeName] = r
	}
	m.shelves.add(r)
	m.topologies.shiftCrew(r, one)
	m.topologies.enter(m, r, 1)
	if r.lasting {
		return
	}
	m.record(func() {
		m.topologies.enter(m, r, -1)
		m.topologies.shiftCrew(r, one.Times(-1))
		m.shelves.removeLast()
		delete(m.byName, r.name)
		delete(m.byName, r.nodeName)
		m.rooms = m.rooms[:r.id]
	})
}

// alter changes what a room is like, and with that which domains it is in.
func (m *Model) alter(r *room, change, changeBack func()) {
	m.recount(r, change)
	m.record(func() { m.recount(r, changeBack) })
}

func (m *Model) recount(r *room, change func()) {
	m.topologies.enter(m, r, -1)
	m.topologies.shiftCrew(r, one.Times(-1))
	change()
	m.topologies.shiftCrew(r, one)
	m.topologies.enter(m, r, 1)
	r.holdings = nil
	m.shelves.update(r)
}

// realTaints are the room's taints as the scheduler sees them, or will when its pods are evicted.
func (r *room) realTaints() []corev1.Taint {
	if r.node == nil || !r.settled {
		return r.taints
	}
	marks := r.node.Marks
	marks.Retiring = marks.Retiring || r.leaving
	own := marks.Taints()
	if r.leaving || r.node.Cordoned || marks.Cordon {
		own = append(own, corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule})
	}
	return append(own, r.node.Taints...)
}
