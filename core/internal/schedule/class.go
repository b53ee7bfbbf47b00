package schedule

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/tenure-project/tenure/core/internal/view"
)

// class is pods that the same rooms would take. A StatefulSet's are one class, although each has a shape of its own.
type class struct {
	number int
	rules  *view.Rules
	need   view.Resources
	space  space
	others []amount
	// attach counts its volumes by CSI driver.
	attach map[string]int
	// claims is nil unless it needs devices. others leaves out the resources that they serve.
	claims *claims

	predicates          []*predicate
	nodePreferences     []nodePreference
	required, preferred []rule
	// strictness orders placement: classes with tighter constraints go first, while there is still a choice of nodes.
	strictness int
	// unschedulable is set if the pod cannot run on any node, and says why.
	unschedulable *unschedulable

	// variants are the class with some preferences made requirements, and the others dropped.
	variants map[string]*class
	search   search
}

type classKey struct {
	rules *view.Rules
	rest  string
}

type unschedulable struct {
	cause Cause
	why   string
}

// classOf returns the class of a pod that needs room for this shape, and that the rules between pods count as k.
func (m *Model) classOf(k *shapeState, shape *view.Shape, needs storage) *class {
	rules := m.topologies.rulesOf(k, shape)
	rest := shape.Fresh.AppendTo(nil)
	for _, r := range rules {
		rest = binary.AppendVarint(rest, int64(2*r.number)+int64(r.self))
	}
	key := classKey{shape.Rules, string(needs.appendTo(append(rest, "/"...)))}
	if known := m.classes[key]; known != nil {
		return known
	}
	nodes := m.predicates.nodeRulesOf(shape.Rules)
	c := &class{
		number: len(m.classes), rules: shape.Rules, need: shape.Fresh, space: spaceOf(shape.Fresh),
		predicates: append(nodes.required(), needs.predicates...), nodePreferences: nodes.nodePreferences, unschedulable: needs.unschedulable, claims: needs.claims,
	}
	if shape.Unmodelled != "" {
		c.unschedulable = &unschedulable{Unmodelled, fmt.Sprintf("it uses %s, which Tenure does not model", shape.Unmodelled)}
	}
	if len(c.need.Others) > 0 {
		for _, name := range dimensionsOf(c.need.Others)[3:] {
			if !c.claims.serves(name) {
				c.others = append(c.others, amount{name, c.need.Others[name]})
			}
		}
	}
	for _, v := range needs.volumes {
		if c.attach == nil {
			c.attach = map[string]int{}
		}
		c.attach[v.driver]++
	}
	for _, r := range rules {
		if r.weight == 0 {
			c.required = append(c.required, r)
		} else {
			c.preferred = append(c.preferred, r)
		}
	}
	switch {
	case c.zonal():
		c.strictness = 3
	case len(c.required)+len(c.others)+len(shape.HostPorts) > 0 || c.claims != nil:
		c.strictness = 2
	case len(c.predicates) > 1:
		c.strictness = 1
	}
	m.classes[key] = c
	return c
}

// rulesOf lists a shape's own constraints, and the anti-affinity of other pods to it.
func (ts *topologies) rulesOf(k *shapeState, shape *view.Shape) []rule {
	terms := shape.Terms()
	var rules []rule
	for _, term := range terms.AntiAffinity {
		rules = append(rules, rule{kind: podAntiAffinity, tally: ts.tallyOf(term.TopologyKey, nil, term.Selector), weight: term.Weight})
	}
	for _, term := range ts.cluster.AntiAffinityTo(k.shape) {
		rules = append(rules, rule{kind: podAntiAffinity, tally: ts.tallyOfOwners(term), weight: term.Weight})
	}
	rules = append(rules, ts.affinityRules(terms.Affinity)...)
	for _, s := range terms.Spread {
		counted := ts.tallyOf(s.TopologyKey, ts.scopeOf(s, shape.Rules), s.Selector)
		rules = append(rules, rule{kind: spread, tally: counted, maxSkew: s.MaxSkew, minDomains: s.MinDomains, weight: s.Weight})
	}
	for i := range rules {
		if slices.Contains(k.tallies, rules[i].tally) {
			rules[i].self = 1
		}
		if rules[i].ordered() {
			rules[i].orders = true
		}
	}
	return rules
}

func (ts *topologies) affinityRules(terms []view.Term) []rule {
	// For the scheduler, a pod counts towards a required term only if it matches them all.
	var required []*view.Selector
	for _, term := range terms {
		if term.Weight == 0 {
			required = append(required, term.Selector)
		}
	}
	var rules []rule
	siblings := make([]*tally, len(required))
	for i, term := range terms {
		if term.Weight == 0 {
			siblings[i] = ts.tallyOf(term.TopologyKey, nil, required...)
			siblings[i].affinityTarget = true
			rules = append(rules, rule{kind: podAffinity, tally: siblings[i], siblings: siblings})
		} else {
			counted := ts.tallyOf(term.TopologyKey, nil, term.Selector)
			rules = append(rules, rule{kind: podAffinity, tally: counted, siblings: []*tally{counted}, weight: term.Weight})
		}
	}
	return rules
}

// within reports whether the pod's requests are free. As for the scheduler, a resource that it does not ask for may be overdrawn.
func (c *class) within(free view.Resources) bool {
	if c.need.MilliCPU > max(free.MilliCPU, 0) || c.need.Memory > max(free.Memory, 0) || free.Pods < 1 {
		return false
	}
	for _, other := range c.others {
		if other.quantity > free.Others[other.name] {
			return false
		}
	}
	return true
}

// size orders classes by size.
func (c *class) size() int64 { return c.need.MilliCPU + c.need.Memory/memoryPerMilliCPU }

// dependsOnOthers reports whether the class has a required affinity or spread, which placing other pods may satisfy.
func (c *class) dependsOnOthers() bool {
	return slices.ContainsFunc(c.required, func(r rule) bool { return r.kind != podAntiAffinity })
}

// zonal reports whether the class has a rule on anything wider than a node.
func (c *class) zonal() bool {
	wide := func(r rule) bool { return !r.byHost }
	return slices.ContainsFunc(c.required, wide) || slices.ContainsFunc(c.preferred, wide)
}

// needsHostAffinity reports whether the pod must share a node with some other.
func (c *class) needsHostAffinity() bool {
	return c.claims.isShared() || slices.ContainsFunc(c.required, func(r rule) bool { return r.byHost && r.kind == podAffinity })
}

// upheldIn returns a stricter class, which requires each preference that the pod meets in this room. Preferred
// pod affinity is left out: pods that prefer each other could otherwise never be moved.
func (c *class) upheldIn(r *room) *class {
	if len(c.nodePreferences)+len(c.preferred) == 0 || r == nil {
		return c
	}
	upheld := *c
	upheld.nodePreferences, upheld.preferred, upheld.variants, upheld.search = nil, nil, nil, search{}
	upheld.predicates, upheld.required = slices.Clone(c.predicates), slices.Clone(c.required)
	var met []byte
	for i, l := range c.nodePreferences {
		if l.onRoom(r) {
			upheld.predicates, met = append(upheld.predicates, l.predicate), binary.AppendVarint(met, int64(-1-i))
		}
	}
	for i, preferred := range c.preferred {
		if preferred.kind == podAffinity || preferred.kind == spread && preferred.domainOf(r) == nowhere {
			continue
		}
		excess := max(preferred.excess(r, 0), 0)
		if preferred.kind == spread {
			preferred.maxSkew += excess
		} else {
			preferred.tolerated = excess
		}
		upheld.required = append(upheld.required, preferred)
		met = binary.AppendVarint(binary.AppendVarint(met, int64(i)), int64(excess))
	}
	if c.variants == nil {
		c.variants = map[string]*class{}
	}
	if c.variants[string(met)] == nil {
		c.variants[string(met)] = &upheld
	}
	return c.variants[string(met)]
}
