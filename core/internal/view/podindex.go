package view

import (
	"maps"
	"slices"
	"strings"
	"time"
)

// podIndex keeps the pods, and the sums over them, up to date one pod at a time.
type podIndex struct {
	byKey      map[Key]*Pod
	byNode     map[string]*podGroup
	unbound    podSet
	shapes     shapeIndex
	lastChange map[string]time.Time
	// missedUntil is the end of the last stretch in which pods may have come and gone unseen.
	missedUntil time.Time
}

func newPodIndex() podIndex {
	return podIndex{
		byKey: map[Key]*Pod{}, byNode: map[string]*podGroup{}, unbound: podSet{byKey: map[Key]*Pod{}},
		shapes: newShapeIndex(), lastChange: map[string]time.Time{},
	}
}

// CompareKeys orders by namespace, then name.
func CompareKeys(a, b Key) int {
	if a.Namespace != b.Namespace {
		return strings.Compare(a.Namespace, b.Namespace)
	}
	return strings.Compare(a.Name, b.Name)
}

// replace swaps old, which may be nil, for a pod of the same name.
func (x *podIndex) replace(old, pod *Pod) {
	switch {
	case old == nil:
		x.add(pod)
	case old.Node == "" || old.Node != pod.Node:
		x.remove(old)
		x.add(pod)
	default:
		group := x.byNode[pod.Node].unshare()
		x.byKey[pod.Key], group.pods[slices.Index(group.pods, old)] = pod, pod
		group.requested = group.requested.Minus(old.requests()).Plus(pod.requests())
	}
}

func (x *podIndex) add(pod *Pod) {
	x.byKey[pod.Key] = pod
	if pod.Node == "" {
		x.unbound.byKey[pod.Key], x.unbound.sorted = pod, nil
		return
	}
	group := x.byNode[pod.Node]
	if group == nil {
		group = &podGroup{}
		x.byNode[pod.Node] = group
	}
	at, _ := slices.BinarySearchFunc(group.unshare().pods, pod.Key, func(pod *Pod, key Key) int { return CompareKeys(pod.Key, key) })
	group.pods, group.requested = slices.Insert(group.pods, at, pod), group.requested.Plus(pod.requests())
}

func (x *podIndex) remove(pod *Pod) {
	delete(x.byKey, pod.Key)
	if pod.Node == "" {
		delete(x.unbound.byKey, pod.Key)
		x.unbound.sorted = nil
		return
	}
	group := x.byNode[pod.Node].unshare()
	at := slices.Index(group.pods, pod)
	group.pods, group.requested = slices.Delete(group.pods, at, at+1), group.requested.Minus(pod.requests())
	if len(group.pods) == 0 {
		delete(x.byNode, pod.Node)
	}
}

func (p *Pod) requests() Resources {
	if p.Finished() {
		return Resources{}
	}
	return p.Shape.Requests
}

// podGroup is the pods of one node, which are few enough to be kept in order.
type podGroup struct {
	pods      []*Pod
	requested Resources
	// shared is set while a reader may hold pods.
	shared bool
}

// unshare copies the list before a change, if a reader may still hold it.
func (g *podGroup) unshare() *podGroup {
	if g.shared {
		g.pods, g.shared = append(make([]*Pod, 0, len(g.pods)+1), g.pods...), false
	}
	return g
}

func (g *podGroup) all() []*Pod {
	if g == nil {
		return nil
	}
	g.shared = true
	return slices.Clip(g.pods)
}

// podSet is any number of pods, which are sorted only when asked for.
type podSet struct {
	byKey  map[Key]*Pod
	sorted []*Pod
}

func (s *podSet) all() []*Pod {
	if s.sorted == nil && len(s.byKey) > 0 {
		s.sorted = slices.SortedFunc(maps.Values(s.byKey), func(a, b *Pod) int { return CompareKeys(a.Key, b.Key) })
	}
	return s.sorted
}
