package schedule

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/internal/view"
)

// topologies holds the counts of pods by domain that somebody has asked for. Each
// starts from the view's counts by shape, and follows the model from then on.
type topologies struct {
	cluster    *view.Cluster
	predicates *predicates
	*roomList

	byKey  map[string]*topology
	scopes map[string]*scope
	kins   map[*view.Shape]*kin
	// strangers are the kins whose shapes the view does not index.
	strangers  []*kin
	tallies    map[tallyKey]*tally
	bySelector view.SelectorIndex[*tally]
	// honorTaints is set if some scope does.
	honorTaints bool
}

func newTopologies(c *view.Cluster, ps *predicates, rooms *roomList) topologies {
	return topologies{
		cluster: c, predicates: ps, roomList: rooms,
		byKey: map[string]*topology{}, scopes: map[string]*scope{}, kins: map[*view.Shape]*kin{},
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

func (ts *topologies) topology(key string) *topology {
	if ts.byKey[key] == nil {
		ts.byKey[key] = &topology{key: key, byHost: key == corev1.LabelHostname, domains: map[string]domain{}}
	}
	return ts.byKey[key]
}

func (t *topology) domainOf(r *room) domain {
	if !r.lasting {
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
	selector     *test
	honorsTaints bool
	tolerations  []corev1.Toleration
	// rooms counts them by domain.
	rooms map[domain]int32
}

func (s *scope) admits(r *room) bool {
	return !r.gone && !slices.ContainsFunc(s.labelled, func(t *topology) bool { return t.domainOf(r) == nowhere }) &&
		(s.selector == nil || s.selector.onRoom(r)) && (!s.honorsTaints || barring(s.tolerations, r.realTaints()) == nil)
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
	tests := ts.predicates.nodeRulesOf(rules)
	s, id := &scope{topology: ts.topology(spread.TopologyKey)}, spread.TopologyKey
	for _, other := range rules.Terms().Spread {
		if (other.Weight == 0) == (spread.Weight == 0) && other.TopologyKey != spread.TopologyKey {
			s.labelled, id = append(s.labelled, ts.topology(other.TopologyKey)), id+" "+other.TopologyKey
		}
	}
	if spread.HonorsAffinity && tests.selector != nil {
		s.selector, id = tests.selector, fmt.Sprint(id, " affinity ", tests.selector.number)
	}
	if spread.HonorsTaints {
		ts.honorTaints = true
		s.honorsTaints, s.tolerations, id = true, rules.Spec.Tolerations, fmt.Sprint(id, " taints ", tests.taints.number)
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

// enter adds a room with its pods, but for its crew, to every count; or with a sign of -1, takes it out.
func (ts *topologies) enter(m *Model, r *room, sign int32) {
	if len(ts.tallies) == 0 {
		return
	}
	for _, s := range ts.scopes {
		s.enter(r, sign)
	}
	for pod := range m.natives(r) {
		m.topologies.kinOf(pod.Shape).count(r, pod.Presence().Times(sign))
	}
	for _, guest := range r.guests {
		guest.kin.count(r, one.Times(sign))
	}
}

func (ts *topologies) shiftCrew(r *room, change view.Presence) {
	for _, shape := range r.crew.shapes {
		ts.kinOf(shape).shiftCrew(r, change)
	}
}

// kin is what the model knows of one shape.
type kin struct {
	shape *view.Shape
	// tallies count its pods.
	tallies []*tally
	// lastMover leads to all its movers, and crews counts its pods that are still to come. The shape's Bound lacks both.
	lastMover *mover
	crews     map[*room]view.Presence
	// class is that of its pods that have no claims.
	class *class
}

func (ts *topologies) kinOf(shape *view.Shape) *kin {
	if known := ts.kins[shape]; known != nil {
		return known
	}
	k := &kin{shape: shape}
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
	if ts.kins[shape] = k; !shape.InView() {
		ts.strangers = append(ts.strangers, k)
	}
	return k
}

func (k *kin) count(r *room, change view.Presence) {
	for _, t := range k.tallies {
		t.add(r, change)
	}
}

// shiftCrew counts a change that the view does not have, for the tallies to come as well.
func (k *kin) shiftCrew(r *room, change view.Presence) {
	k.count(r, change)
	if k.crews == nil {
		k.crews = map[*room]view.Presence{}
	}
	if k.crews[r] = k.crews[r].Plus(change); k.crews[r] == (view.Presence{}) {
		delete(k.crews, r)
	}
}

// join has a new tally count the kin, and tells it how the model differs from the view.
func (k *kin) join(t *tally) {
	k.tallies = append(k.tallies, t)
	for r, presence := range k.crews {
		t.add(r, presence)
	}
	for mv := k.lastMover; mv != nil; mv = mv.sibling {
		if mv.room != nil {
			t.add(mv.room, one)
		}
		if mv.lifted {
			t.add(mv.home, mv.presence.Times(-1))
		}
	}
}
