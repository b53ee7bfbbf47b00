package schedule

import (
	"fmt"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/internal/view"
)

// topologies holds the counts of pods by domain that somebody has asked for. Each
// starts from the view's counts by shape, and follows the model from then on.
type topologies struct {
	cluster    *view.Cluster
	predicates *predicateCache
	*roomList

	byKey   map[string]*topology
	scopes  map[string]*scope
	byShape map[*view.Shape]*shapeState
	// unindexed are the shapes that no pod of the view has, such as a DaemonSet's template.
	unindexed  []*shapeState
	tallies    map[tallyKey]*tally
	bySelector view.SelectorIndex[*tally]
	// honorTaints is set if some scope does.
	honorTaints bool
}

func newTopologies(c *view.Cluster, ps *predicateCache, rooms *roomList) topologies {
	return topologies{
		cluster: c, predicates: ps, roomList: rooms,
		byKey: map[string]*topology{}, scopes: map[string]*scope{}, byShape: map[*view.Shape]*shapeState{},
		tallies: map[tallyKey]*tally{}, bySelector: view.SelectorIndex[*tally]{},
	}
}

// topology numbers the values of one node label.
type topology struct {
	key string
	// byHost is set for the hostname, where each new node is a new domain.
	byHost  bool
	domains map[string]domain
	ofRoom  []domain
}

// domain is a value of a topology's label. It is never 0.
type domain int32

// nowhere is the domain of a room that lacks the label.
const nowhere domain = -1

// untaken is the domain of a node that is only being considered, and would have a value of its own.
const untaken domain = math.MinInt32

func (ts *topologies) topology(key string) *topology {
	if ts.byKey[key] == nil {
		ts.byKey[key] = &topology{key: key, byHost: key == corev1.LabelHostname, domains: map[string]domain{}}
	}
	return ts.byKey[key]
}

func (t *topology) domainOf(r *room) domain {
	if !r.permanent {
		return t.lookUp(r)
	}
	if r.id >= len(t.ofRoom) {
		t.ofRoom = append(t.ofRoom, make([]domain, r.id+1-len(t.ofRoom))...)
	}
	if t.ofRoom[r.id] == 0 {
		t.ofRoom[r.id] = t.lookUp(r)
	}
	return t.ofRoom[r.id]
}

func (t *topology) lookUp(r *room) domain {
	value, found := r.labels[t.key]
	switch {
	case t.byHost && (!found || r.node == nil):
		return nowhere - 1 - domain(r.id)
	case !found:
		return nowhere
	case value == view.OwnValue && r.option != nil && r.option.probe == r:
		return untaken
	case value == view.OwnValue:
		return nowhere - 1 - domain(r.id)
	}
	known := t.domains[value]
	if known == 0 {
		known = domain(len(t.domains) + 1)
		t.domains[value] = known
	}
	return known
}

// scope is the rooms that take part in a spread, and so the domains among which it is judged.
type scope struct {
	*topology
	// labelled are the other topologies that a room must be in.
	labelled []*topology
	// selector is nil unless the spread honors node affinity.
	selector     *predicate
	honorsTaints bool
	tolerations  []corev1.Toleration
	// rooms counts them by domain.
	rooms map[domain]int32
}

func (s *scope) admits(r *room) bool {
	return !r.gone && !slices.ContainsFunc(s.labelled, func(t *topology) bool { return t.domainOf(r) == nowhere }) &&
		(s.selector == nil || s.selector.onRoom(r)) && (!s.honorsTaints || untoleratedTaint(s.tolerations, r.realTaints()) == nil)
}

func (s *scope) enter(r *room, count int32) {
	if d := s.domainOf(r); d != nowhere && s.admits(r) {
		if s.rooms[d] += count; s.rooms[d] == 0 {
			delete(s.rooms, d)
		}
	}
}

// scopeOf returns the scope of one of the constraints in rules.
func (ts *topologies) scopeOf(spread view.Spread, rules *view.Rules) *scope {
	predicates := ts.predicates.nodeRulesOf(rules)
	s, id := &scope{topology: ts.topology(spread.TopologyKey)}, spread.TopologyKey
	for _, other := range rules.Terms().Spread {
		if (other.Weight == 0) == (spread.Weight == 0) && other.TopologyKey != spread.TopologyKey {
			s.labelled, id = append(s.labelled, ts.topology(other.TopologyKey)), id+" "+other.TopologyKey
		}
	}
	if spread.HonorsAffinity && predicates.selector != nil {
		s.selector, id = predicates.selector, fmt.Sprint(id, " affinity ", predicates.selector.number)
	}
	if spread.HonorsTaints {
		ts.honorTaints = true
		s.honorsTaints, s.tolerations, id = true, rules.Spec.Tolerations, fmt.Sprint(id, " taints ", predicates.taints.number)
	}
	return ts.internScope(id, s)
}

func (ts *topologies) internScope(id string, s *scope) *scope {
	if ts.scopes[id] == nil {
		s.rooms = map[domain]int32{}
		for _, r := range ts.rooms {
			s.enter(r, 1)
		}
		ts.scopes[id] = s
	}
	return ts.scopes[id]
}

// enter adds a room and its pods to every count, or with a sign of -1 removes them. Expected DaemonSet pods are counted separately.
func (ts *topologies) enter(m *Model, r *room, sign int32) {
	if len(ts.tallies) == 0 {
		return
	}
	for _, s := range ts.scopes {
		s.enter(r, sign)
	}
	for pod := range m.boundPods(r) {
		m.topologies.stateOf(pod.Shape).count(r, pod.Count().Times(sign))
	}
	for _, mv := range r.placed {
		mv.shapeState.count(r, onePod.Times(sign))
	}
}

func (ts *topologies) countDaemonPods(r *room, change view.PodCount) {
	for _, shape := range r.daemonPods.shapes {
		ts.stateOf(shape).countDaemonPods(r, change)
	}
}

// shapeState is what the model knows of one shape.
type shapeState struct {
	shape *view.Shape
	// tallies count its pods.
	tallies []*tally
	// system is the predicate on the operating system that class was made with.
	system *predicate
	// lastMover heads the list of its movers, and expectedDaemons counts its DaemonSet pods to come. The shape's Bound includes neither.
	lastMover       *mover
	expectedDaemons map[*room]view.PodCount
	// class is that of its pods that have no claims.
	class *class
}

func (ts *topologies) stateOf(shape *view.Shape) *shapeState {
	if known := ts.byShape[shape]; known != nil {
		return known
	}
	k := &shapeState{shape: shape}
	for t := range ts.bySelector.Candidates(shape) {
		if ts.selects(t, shape) {
			k.tallies = append(k.tallies, t)
		}
	}
	for _, term := range shape.Terms().AntiAffinity {
		if t := ts.tallies[ownersKey(term)]; t != nil && !slices.Contains(k.tallies, t) {
			k.tallies = append(k.tallies, t)
		}
	}
	slices.SortFunc(k.tallies, func(a, b *tally) int { return a.number - b.number })
	if ts.byShape[shape] = k; !shape.InView() {
		ts.unindexed = append(ts.unindexed, k)
	}
	return k
}

func (k *shapeState) count(r *room, change view.PodCount) {
	for _, t := range k.tallies {
		t.add(r, change)
	}
}

// countDaemonPods counts expected DaemonSet pods, and remembers them for tallies that are made later.
func (k *shapeState) countDaemonPods(r *room, change view.PodCount) {
	k.count(r, change)
	if k.expectedDaemons == nil {
		k.expectedDaemons = map[*room]view.PodCount{}
	}
	if k.expectedDaemons[r] = k.expectedDaemons[r].Plus(change); k.expectedDaemons[r] == (view.PodCount{}) {
		delete(k.expectedDaemons, r)
	}
}

// join adds the shape to a new tally, and corrects that for the pods that the model has moved or expects.
func (k *shapeState) join(t *tally) {
	k.tallies = append(k.tallies, t)
	for r, pods := range k.expectedDaemons {
		t.add(r, pods)
	}
	for mv := k.lastMover; mv != nil; mv = mv.sibling {
		if mv.room != nil {
			t.add(mv.room, onePod)
		}
		if mv.offSource() {
			t.add(mv.source, mv.podCount.Times(-1))
		}
	}
}
