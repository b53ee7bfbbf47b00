package schedule

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/internal/view"
)

// Model is the cluster's free capacity, less what has been reserved for pods. The view must not change while it is in use.
type Model struct {
	cluster *view.Cluster
	roomList
	capacity capacityIndex
	movers   map[*view.Pod]*mover
	used     map[*Pool]usage
	// reserved counts its launches in each capacity reservation, and each group.
	reserved map[string]int
	// journal holds the inverse of each change.
	journal []entry
	// changes counts them, the undone too, so that a failure need not be repeated while nothing has changed.
	changes int
	// launches counts the launches named so far.
	launches int
	// searches is raised whenever the classes' cached searches go out of date.
	searches int
	// nextStart is the position at which the next call of feasible starts.
	nextStart int
	work      int
	// ignoresSystems is set for a Scheduler. Like kube-scheduler, it puts a pod on any operating system that the pod's selector allows.
	ignoresSystems bool

	// The rest is worked out on first use.
	predicates *predicateCache
	topologies topologies
	binder     volumeBinder
	daemonSets daemonSets
	devices    deviceBook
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
	registered := view.Set{}
	for _, a := range arriving {
		if a.Node != nil {
			registered.Insert(a.Node.Name)
		}
	}
	rooms, most := make([]room, len(c.Nodes())), len(c.Nodes())+len(arriving)
	m.rooms, m.capacity.order = make([]*room, 0, most), make([]*room, 0, most)
	for i, node := range c.Nodes() {
		if !registered.Has(node.Name) {
			r := &rooms[i]
			m.describe(r, node)
			r.use, r.closed = use[node.Name], !node.Ready() || node.Cordoned || node.RemovedByOther()
			m.open(r)
		}
	}
	for _, a := range arriving {
		m.arrive(a).permanent = true
	}
	m.journal = nil
	return m
}

func newModel(c *view.Cluster) *Model {
	ps := &predicateCache{byID: map[string]*predicate{}, nodeRules: map[*view.Rules]*nodeRules{}, declaredFeatures: c.DeclaresFeatures()}
	m := &Model{
		cluster: c, roomList: roomList{byName: make(map[string]*room, len(c.Nodes()))}, predicates: ps,
		binder: volumeBinder{cluster: c, predicates: ps}, daemonSets: daemonSets{cluster: c, predicates: ps, byMembers: map[string]*daemonPods{}},
		movers: map[*view.Pod]*mover{}, used: map[*Pool]usage{}, reserved: map[string]int{}, classes: map[classKey]*class{},
	}
	m.topologies, m.devices = newTopologies(c, ps, &m.roomList), newDeviceBook(c, ps)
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
		m.capacity.update(r)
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
		return podsOf(r.placed)
	}
	return nil
}

// describe fills in an empty room as the node's.
func (m *Model) describe(r *room, node *view.Node) {
	r.name, r.node, r.permanent, r.daemonPods = node.Name, node, true, noDaemonPods
	r.traits = traits{nodeName: node.Name, labels: node.Labels, taints: node.Taints, features: node.Features, initialized: true}
	r.allocatable, r.free = node.Allocatable, node.Allocatable.Minus(m.cluster.Requested(node.Name))
}

func (m *Model) arrive(a Arriving) *room {
	r := &room{
		name: a.Name, node: a.Node, traits: traits{labels: a.Labels, taints: a.Taints, varies: a.Varies, unconfirmed: a.Unconfirmed, features: a.Features},
		allocatable: a.Allocatable, free: a.Allocatable, volumeLimits: a.VolumeLimits, origin: a.Origin,
	}
	if a.Node != nil {
		r.nodeName, r.free = a.Node.Name, r.free.Minus(m.cluster.Requested(a.Node.Name))
		if len(a.Node.Features.Names()) > 0 {
			r.features = a.Node.Features
		}
		if known := m.byName[a.Node.Name]; known != nil {
			return known
		}
	} else {
		// The labels may be those of the node that it replaces.
		r.labels = withHostname(a.Labels, unnamed)
	}
	r.daemonPods = m.daemonSets.expectedOn(r)
	r.free = r.free.Minus(r.daemonPods.requests)
	m.open(r)
	return r
}

// open adds a room.
func (m *Model) open(r *room) {
	r.id, r.position = len(m.rooms), len(m.rooms)
	m.rooms = append(m.rooms, r)
	m.byName[r.name] = r
	if r.nodeName != "" && r.nodeName != r.name {
		m.byName[r.nodeName] = r
	}
	m.capacity.add(r)
	m.topologies.countDaemonPods(r, onePod)
	m.topologies.enter(m, r, 1)
	if r.permanent {
		return
	}
	m.record(func() {
		m.topologies.enter(m, r, -1)
		m.topologies.countDaemonPods(r, onePod.Times(-1))
		m.capacity.removeLast()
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
	m.topologies.countDaemonPods(r, onePod.Times(-1))
	change()
	m.topologies.countDaemonPods(r, onePod)
	m.topologies.enter(m, r, 1)
	r.hostUsage = nil
	m.capacity.update(r)
}

// realTaints are the room's taints as the scheduler sees them, or will when its pods are evicted.
func (r *room) realTaints() []corev1.Taint {
	if r.node == nil || !r.initialized {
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

// Checkpoint is a state of the model.
type Checkpoint int

// entry undoes one change. A change to a pod uses the fields below and no closure, since a plan moves pods a million times.
type entry struct {
	undo func(*Model, *entry)
	// other is the inverse of a change that is about no pod.
	other func()
	mover *mover
	// room is where the pod had been placed, and at is its index in that room's placed.
	room *room
	at   int
}

// Checkpoint names the present state.
func (m *Model) Checkpoint() Checkpoint { return Checkpoint(len(m.journal)) }

// Rewind undoes every change since the checkpoint, including those of outcomes that the caller accepted.
func (m *Model) Rewind(to Checkpoint) {
	for i := len(m.journal) - 1; i >= int(to); i-- {
		m.journal[i].undo(m, &m.journal[i])
	}
	m.journal = m.journal[:to]
	m.changes++
}

func (m *Model) note(e entry) {
	if len(m.journal) == cap(m.journal) {
		// append would grow a long one by a quarter, and so copy it five times over.
		m.journal = slices.Grow(m.journal, len(m.journal))
	}
	m.journal = append(m.journal, e)
	m.changes++
}

func (m *Model) record(undo func()) {
	m.note(entry{undo: func(_ *Model, e *entry) { e.other() }, other: undo})
}
