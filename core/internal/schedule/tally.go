package schedule

import (
	"iter"
	"slices"

	"github.com/tenure-project/tenure/core/internal/view"
)

// tally counts some pods in each domain of a topology.
type tally struct {
	*topology
	number int
	// selectors must all find a pod. There are none if it counts the owners of an AntiAffinityTerm.
	selectors []*view.Selector
	// scope is set for a spread, which also passes over terminating pods.
	scope *scope
	// affinityTarget is set if some pod requires affinity to those that it counts.
	affinityTarget bool
	// orders is set if some pod has an ordered rule on them.
	orders bool
	counts counts
	// domainsWith says how many domains have each count, and none has fewer than least, unless it has 0. Only a spread keeps them.
	domainsWith []int32
	least       int32
}

type tallyKey struct {
	selectors, topologyKey string
	scope                  *scope
	// ownersAt is one more than the weight of an AntiAffinityTerm whose owners are counted.
	ownersAt int32
}

func ownersKey(term view.Term) tallyKey {
	return tallyKey{selectors: term.ID, topologyKey: term.TopologyKey, ownersAt: term.Weight + 1}
}

// tallyOf counts the pods that all the selectors find.
func (ts *topologies) tallyOf(topologyKey string, s *scope, selectors ...*view.Selector) *tally {
	key := tallyKey{topologyKey: topologyKey, scope: s, selectors: selectors[0].ID}
	for _, selector := range selectors[1:] {
		key.selectors += "\n" + selector.ID
	}
	if known := ts.tallies[key]; known != nil {
		return known
	}
	t := ts.newTally(key)
	t.selectors = selectors
	ts.bySelector.Add(selectors[0], t)
	shapes := ts.cluster.ShapesOf(selectors[0])
	for _, other := range ts.unindexed {
		shapes = append(shapes, other.shape)
	}
	ts.startTally(t, slices.Values(slices.DeleteFunc(shapes, func(shape *view.Shape) bool { return !ts.selects(t, shape) })))
	return t
}

// tallyOfOwners counts the pods that have an anti-affinity term.
func (ts *topologies) tallyOfOwners(term *view.AntiAffinityTerm) *tally {
	key := ownersKey(term.Term)
	if ts.tallies[key] == nil {
		shapes := slices.Collect(term.Owners())
		for _, other := range ts.unindexed {
			if slices.ContainsFunc(other.shape.Terms().AntiAffinity, func(term view.Term) bool { return ownersKey(term) == key }) {
				shapes = append(shapes, other.shape)
			}
		}
		ts.startTally(ts.newTally(key), slices.Values(shapes))
	}
	return ts.tallies[key]
}

func (ts *topologies) newTally(key tallyKey) *tally {
	t := &tally{topology: ts.topology(key.topologyKey), number: len(ts.tallies), scope: key.scope, least: 1}
	ts.tallies[key] = t
	return t
}

func (ts *topologies) startTally(t *tally, shapes iter.Seq[*view.Shape]) {
	for shape := range shapes {
		for node, pods := range shape.Bound {
			if r := ts.byName[node]; r != nil && r.nodeName == node {
				t.add(r, pods)
			}
		}
		if k := ts.byShape[shape]; k != nil {
			k.join(t)
		}
	}
}

func (ts *topologies) selects(t *tally, shape *view.Shape) bool {
	return !slices.ContainsFunc(t.selectors, func(s *view.Selector) bool { return !ts.cluster.Selects(s, shape) })
}

func (t *tally) add(r *room, pods view.PodCount) {
	d, change := t.domainOf(r), pods.All
	if t.scope != nil {
		change = pods.Live
	}
	if d == nowhere || change == 0 || t.scope != nil && !t.scope.admits(r) {
		return
	}
	after := t.counts.add(d, change)
	if t.scope == nil {
		return
	}
	for int(after) >= len(t.domainsWith) {
		t.domainsWith = append(t.domainsWith, 0)
	}
	t.domainsWith[after-change]--
	t.domainsWith[after]++
	if after > 0 {
		t.least = min(t.least, after)
	}
}

// fewest is the lowest count in any domain of the scope.
func (t *tally) fewest() int32 {
	if t.counts.nonzero == 0 || t.counts.nonzero < len(t.scope.rooms) {
		return 0
	}
	for t.domainsWith[t.least] == 0 {
		t.least++
	}
	return t.least
}

// rule is a constraint on a pod that depends on where other pods are.
type rule struct {
	*tally
	kind ruleKind
	// self is 1 if the tally counts the pod itself, and else 0.
	self                int32
	maxSkew, minDomains int32
	// tolerated is how many of the pods that it keeps apart from may share the pod's domain all the same.
	tolerated int32
	// weight is 0 for a requirement.
	weight int32
	// siblings are the tallies of all the terms that are required together with this one, itself too.
	siblings []*tally
}

type ruleKind int

const (
	spread ruleKind = iota
	podAffinity
	podAntiAffinity
)

func (k ruleKind) String() string {
	return [...]string{"topology spread", "pod affinity", "pod anti-affinity"}[k]
}

// allows reports whether the pod may join the room.
func (r *rule) allows(in *room) bool { return r.excess(in, r.self) <= 0 }

// excess is by how many pods the room's domain would break the rule. joining is how many matching pods are about to be added there.
func (r *rule) excess(in *room, joining int32) int32 {
	d := r.domainOf(in)
	switch {
	case d == nowhere && r.kind == podAntiAffinity && in.varies[r.key] == nil:
		return 0
	case d == nowhere:
		return 1
	case r.kind == podAntiAffinity:
		return r.counts.of(d) + joining - r.self - r.tolerated
	case r.kind == podAffinity:
		// The first of a group that wants to be together may go anywhere.
		if r.counts.of(d) > 0 || r.self == 1 && !slices.ContainsFunc(r.siblings, func(t *tally) bool { return t.counts.nonzero > 0 }) {
			return 0
		}
		return 1
	case len(r.scope.rooms) < int(r.minDomains):
		return r.counts.of(d) + joining - r.maxSkew
	default:
		return r.counts.of(d) + joining - r.fewest() - r.maxSkew
	}
}
