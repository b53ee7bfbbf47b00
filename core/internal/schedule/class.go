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

	tests               []*test
	likes               []like
	required, preferred []rule
	// fussiness is higher for a class that fewer rooms suit, or whose rules are easier to meet early.
	fussiness int
	// hindrance is set if no node would do.
	hindrance *hindrance

	// variants are the class with some preferences made requirements, and the others dropped.
	variants map[string]*class
	search   search
}

type classKey struct {
	rules *view.Rules
	rest  string
}

type hindrance struct {
	cause Cause
	why   string
}

func (m *Model) classOf(k *kin, needs storage) *class {
	shape := k.shape
	rules := m.topologies.rulesOf(k)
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
		tests: append(nodes.required(), needs.tests...), likes: nodes.likes, hindrance: needs.hindrance,
	}
	if shape.Unmodelled != "" {
		c.hindrance = &hindrance{Unmodelled, fmt.Sprintf("it uses %s, which Tenure does not model", shape.Unmodelled)}
	}
	if len(c.need.Others) > 0 {
		for _, name := range dimensionsOf(c.need.Others)[3:] {
			c.others = append(c.others, amount{name, c.need.Others[name]})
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
		c.fussiness = 3
	case len(c.required)+len(c.others)+len(shape.HostPorts) > 0:
		c.fussiness = 2
	case len(c.tests) > 1:
		c.fussiness = 1
	}
	m.classes[key] = c
	return c
}

// rulesOf lists a shape's own constraints, and the anti-affinity of other pods to it.
func (ts *topologies) rulesOf(k *kin) []rule {
	terms := k.shape.Terms()
	var rules []rule
	for _, term := range terms.AntiAffinity {
		rules = append(rules, rule{kind: apart, tally: ts.tallyOf(term.TopologyKey, nil, term.Selector), weight: term.Weight})
	}
	for _, repulsion := range ts.cluster.RepulsionsOf(k.shape) {
		rules = append(rules, rule{kind: apart, tally: ts.tallyOfOwners(repulsion), weight: repulsion.Weight})
	}
	rules = append(rules, ts.affinityRules(terms.Affinity)...)
	for _, s := range terms.Spread {
		counted := ts.tallyOf(s.TopologyKey, ts.scopeOf(s, k.shape.Rules), s.Selector)
		rules = append(rules, rule{kind: spread, tally: counted, maxSkew: s.MaxSkew, minDomains: s.MinDomains, weight: s.Weight})
	}
	for i := range rules {
		if slices.Contains(k.tallies, rules[i].tally) {
			rules[i].self = 1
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
			siblings[i].attracts = true
			rules = append(rules, rule{kind: together, tally: siblings[i], siblings: siblings})
		} else {
			counted := ts.tallyOf(term.TopologyKey, nil, term.Selector)
			rules = append(rules, rule{kind: together, tally: counted, siblings: []*tally{counted}, weight: term.Weight})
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

// bulk orders classes by size.
func (c *class) bulk() int64 { return c.need.MilliCPU + c.need.Memory/memoryPerMilliCPU }

// waits reports whether placing other pods could make room for this one.
func (c *class) waits() bool {
	return slices.ContainsFunc(c.required, func(r rule) bool { return r.kind != apart })
}

// zonal reports whether the class has a rule on anything wider than a node.
func (c *class) zonal() bool {
	wide := func(r rule) bool { return !r.byHost }
	return slices.ContainsFunc(c.required, wide) || slices.ContainsFunc(c.preferred, wide)
}

// clings reports whether the pod must share a node with some other.
func (c *class) clings() bool {
	return slices.ContainsFunc(c.required, func(r rule) bool { return r.byHost && r.kind == together })
}

// upheldIn returns the class with its preferences made into requirements, as far as a pod meets them in its room.
// Preferred pod affinity is let go: pods that want to be together would pin each other for ever.
func (c *class) upheldIn(r *room) *class {
	if len(c.likes)+len(c.preferred) == 0 || r == nil {
		return c
	}
	upheld := *c
	upheld.likes, upheld.preferred, upheld.variants, upheld.search = nil, nil, nil, search{}
	upheld.tests, upheld.required = slices.Clone(c.tests), slices.Clone(c.required)
	var met []byte
	for i, l := range c.likes {
		if l.onRoom(r) {
			upheld.tests, met = append(upheld.tests, l.test), binary.AppendVarint(met, int64(-1-i))
		}
	}
	for i, preferred := range c.preferred {
		if preferred.kind == together || preferred.kind == spread && preferred.domainOf(r) == nowhere {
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
