package view

import (
	"cmp"
	"iter"
	"maps"
	"slices"
)

// shapeIndex shares shapes between pods, and finds them by what selectors ask.
type shapeIndex struct {
	byKey       map[ShapeKey]*Shape
	rules       map[ShapeKey]*Rules
	byNamespace map[string]*namespaceShapes
	// daemons counts the shapes of each DaemonSet's live pods.
	daemons map[Key]map[*Shape]int

	antiAffinity         map[antiAffinityKey]*AntiAffinityTerm
	antiAffinityByTarget SelectorIndex[*AntiAffinityTerm]
	antiAffinityRevision int

	observers []func(pod *Pod, change PodCount)
}

type shapeSet map[*Shape]struct{}

type namespaceShapes struct {
	all shapeSet
	// byLabel has only the keys that a selector has asked for, so labels that differ in each pod cost nothing.
	byLabel map[string]map[string]shapeSet
}

// AntiAffinityTerm is a term that some pods have. It constrains the pods that it selects as well as those that have it.
type AntiAffinityTerm struct {
	Term
	owners shapeSet
}

type antiAffinityKey struct {
	selector, topologyKey string
	weight                int32
}

// Owners yields the shapes that have the term, in no order.
func (r *AntiAffinityTerm) Owners() iter.Seq[*Shape] { return maps.Keys(r.owners) }

func newShapeIndex() shapeIndex {
	return shapeIndex{
		byKey: map[ShapeKey]*Shape{}, rules: map[ShapeKey]*Rules{}, byNamespace: map[string]*namespaceShapes{},
		daemons: map[Key]map[*Shape]int{}, antiAffinity: map[antiAffinityKey]*AntiAffinityTerm{}, antiAffinityByTarget: SelectorIndex[*AntiAffinityTerm]{},
	}
}

func (x *shapeIndex) acquire(pod *Pod) {
	shared := x.byKey[pod.Shape.Key]
	if shared == nil {
		own := *pod.Shape
		own.Bound, own.users, own.budgets = map[string]PodCount{}, 0, budgetMatches{}
		own.successor = cachedSuccessor{}
		own.annotations, own.owner = pod.Annotations, pod.Owner
		shared = &own
		x.add(shared)
	}
	shared.adopt(pod)
	shared.users++
	x.count(pod, pod.Count())
}

// adopt has the pod use the shape's own copy of all that they have in common.
func (s *Shape) adopt(pod *Pod) {
	if pod.Shape = s; pod.Namespace == s.Namespace {
		pod.Namespace = s.Namespace
	}
	if pod.Owner == s.owner {
		pod.Owner = s.owner
	}
	if len(pod.Annotations) > 0 && maps.Equal(pod.Annotations, s.annotations) {
		pod.Annotations = s.annotations
	}
}

func (x *shapeIndex) release(pod *Pod) {
	x.count(pod, pod.Count().Times(-1))
	if pod.Shape.users--; pod.Shape.users == 0 {
		x.remove(pod.Shape)
	}
}

func (x *shapeIndex) count(pod *Pod, change PodCount) {
	if change.All == 0 {
		return
	}
	shape := pod.Shape
	sum := shape.Bound[pod.Node].Plus(change)
	setOrDelete(shape.Bound, pod.Node, sum, sum.All > 0)
	if pod.Daemon() && change.Live != 0 {
		owner := pod.DaemonKey()
		shapes := x.daemons[owner]
		if shapes == nil {
			shapes = map[*Shape]int{}
		}
		count := shapes[shape] + int(change.Live)
		setOrDelete(shapes, shape, count, count > 0)
		setOrDelete(x.daemons, owner, shapes, len(shapes) > 0)
	}
	for _, observe := range x.observers {
		observe(pod, change)
	}
}

func (x *shapeIndex) add(shape *Shape) {
	x.byKey[shape.Key] = shape
	if x.rules[shape.identity] == nil {
		own := *shape.Rules
		own.shapes = 0
		x.rules[shape.identity] = &own
	}
	shape.Rules = x.rules[shape.identity]
	shape.shapes++

	namespace := x.byNamespace[shape.Namespace]
	if namespace == nil {
		namespace = &namespaceShapes{all: shapeSet{}, byLabel: map[string]map[string]shapeSet{}}
		x.byNamespace[shape.Namespace] = namespace
	}
	namespace.all[shape] = struct{}{}
	for key := range namespace.byLabel {
		namespace.addByLabel(key, shape)
	}

	for _, term := range shape.Terms().AntiAffinity {
		key := antiAffinityKey{term.ID, term.TopologyKey, term.Weight}
		if x.antiAffinity[key] == nil {
			x.antiAffinity[key] = &AntiAffinityTerm{Term: term, owners: shapeSet{}}
			x.antiAffinityByTarget.Add(term.Selector, x.antiAffinity[key])
			x.antiAffinityRevision++
		}
		x.antiAffinity[key].owners[shape] = struct{}{}
	}
}

func (x *shapeIndex) remove(shape *Shape) {
	delete(x.byKey, shape.Key)
	if shape.shapes--; shape.shapes == 0 {
		delete(x.rules, shape.identity)
	}

	namespace := x.byNamespace[shape.Namespace]
	delete(namespace.all, shape)
	for key, byValue := range namespace.byLabel {
		value := shape.Labels[key]
		delete(byValue[value], shape)
		setOrDelete(byValue, value, byValue[value], len(byValue[value]) > 0)
	}
	setOrDelete(x.byNamespace, shape.Namespace, namespace, len(namespace.all) > 0)

	for _, term := range shape.Terms().AntiAffinity {
		key := antiAffinityKey{term.ID, term.TopologyKey, term.Weight}
		if anti := x.antiAffinity[key]; anti != nil {
			if delete(anti.owners, shape); len(anti.owners) == 0 {
				delete(x.antiAffinity, key)
				x.antiAffinityByTarget.remove(anti.Selector, anti)
			}
		}
	}
}

func (n *namespaceShapes) addByLabel(key string, shape *Shape) {
	if value, found := shape.Labels[key]; found {
		if n.byLabel[key][value] == nil {
			n.byLabel[key][value] = shapeSet{}
		}
		n.byLabel[key][value][shape] = struct{}{}
	}
}

// narrowest returns the smallest sets that between them hold every shape that the selector finds.
func (n *namespaceShapes) narrowest(s *Selector) []shapeSet {
	best, fewest := []shapeSet{n.all}, len(n.all)
	for _, a := range s.anchors {
		if n.byLabel[a.key] == nil {
			n.byLabel[a.key] = map[string]shapeSet{}
			for shape := range n.all {
				n.addByLabel(a.key, shape)
			}
		}
		var sets []shapeSet
		size := 0
		for _, value := range a.values {
			sets, size = append(sets, n.byLabel[a.key][value]), size+len(n.byLabel[a.key][value])
		}
		if size < fewest {
			best, fewest = sets, size
		}
	}
	return best
}

// ShapesOf lists the shapes that a selector finds, in no order.
func (c *Cluster) ShapesOf(s *Selector) []*Shape {
	x, namespaces := &c.pods.shapes, s.namespaces
	if s.namespaceLabels != nil {
		namespaces = slices.Collect(maps.Keys(x.byNamespace))
	}
	var shapes []*Shape
	for _, name := range namespaces {
		if x.byNamespace[name] == nil || !c.selectsNamespace(s, name) {
			continue
		}
		for _, set := range x.byNamespace[name].narrowest(s) {
			for shape := range set {
				if c.Selects(s, shape) {
					shapes = append(shapes, shape)
				}
			}
		}
	}
	return shapes
}

// ShapeCount is how many shapes the view's pods have.
func (c *Cluster) ShapeCount() int { return len(c.pods.shapes.byKey) }

// AntiAffinityTo lists the anti-affinity terms of the view's pods that find the shape.
func (c *Cluster) AntiAffinityTo(shape *Shape) []*AntiAffinityTerm {
	var found []*AntiAffinityTerm
	for anti := range c.pods.shapes.antiAffinityByTarget.Candidates(shape) {
		if c.Selects(anti.Selector, shape) {
			found = append(found, anti)
		}
	}
	slices.SortFunc(found, func(a, b *AntiAffinityTerm) int {
		return cmp.Or(cmp.Compare(a.ID, b.ID), cmp.Compare(a.TopologyKey, b.TopologyKey), cmp.Compare(a.Weight, b.Weight))
	})
	return found
}

// AntiAffinityRevision grows whenever a term is added, so that a reader knows when to call AntiAffinityTo again.
func (c *Cluster) AntiAffinityRevision() int { return c.pods.shapes.antiAffinityRevision }

// ObserveBound has the view report each change to a Shape's Bound as it makes it. observe must not read the view's pods.
func (c *Cluster) ObserveBound(observe func(pod *Pod, change PodCount)) {
	c.pods.shapes.observers = append(c.pods.shapes.observers, observe)
}
