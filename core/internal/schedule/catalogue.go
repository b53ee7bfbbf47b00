package schedule

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/internal/view"
)

var unlimited = math.Inf(1)

// catalogue is all that some pools could launch.
type catalogue struct {
	pools  []*Pool
	prefer *Pool
	// options are by rank, then price.
	options []*option
	sets    map[string]*optionSet
	// These are set if some option is of that kind.
	hasLastResort, hasReserved, hasScarce, hasCounted bool
}

// option is an offer, with the pods that would come with its node.
type option struct {
	*offer
	// at indexes catalogue.options. Pools of one weight share two ranks, the first for their reservations. The lowest is tried first.
	at, rank   int
	daemonPods *daemonPods
	free       view.Resources
	// probe is a stand-in for a node of this option, used to look up its zone and other topology domains.
	probe *room
}

// optionSet is some of a catalogue's options.
type optionSet struct {
	has     []bool
	options []*option
	// parts holds the set split by the values of some labels.
	parts map[string][]*optionSet
}

func (p *placing) canLaunch() bool {
	if p.catalogue == nil {
		p.catalogue = p.findCatalogue()
	}
	return len(p.catalogue.options) > 0
}

func (p *placing) findCatalogue() *catalogue {
	if p.like != nil {
		return p.newCatalogue([]*Pool{likeNode(p.cluster, p.like)}, nil)
	}
	pools := slices.Clone(p.pools)
	if p.prefer != nil && !slices.Contains(pools, p.prefer) {
		pools = append(pools, p.prefer)
	}
	slices.SortStableFunc(pools, func(a, b *Pool) int { return cmp.Or(comparePools(a, b, p.prefer), cmp.Compare(a.Name, b.Name)) })
	at := slices.IndexFunc(p.catalogues, func(c *catalogue) bool { return c.prefer == p.prefer && slices.Equal(c.pools, pools) })
	if at < 0 {
		at, p.catalogues = len(p.catalogues), append(p.catalogues, p.newCatalogue(pools, p.prefer))
	}
	return p.catalogues[at]
}

func comparePools(a, b, prefer *Pool) int {
	switch {
	case a == b:
		return 0
	case a == prefer:
		return -1
	case b == prefer:
		return 1
	default:
		return cmp.Compare(b.launch.Weight, a.launch.Weight)
	}
}

func (m *Model) newCatalogue(pools []*Pool, prefer *Pool) *catalogue {
	c, rank := &catalogue{pools: pools, prefer: prefer, sets: map[string]*optionSet{}}, 0
	for i, pool := range pools {
		if i > 0 && comparePools(pools[i-1], pool, prefer) != 0 {
			rank += 2
		}
		for _, o := range pool.offers {
			next := &option{offer: o, rank: rank}
			if !o.isReserved() {
				next.rank++
			}
			if pool.original != nil {
				next.daemonPods = m.daemonSets.runningOn(pool.original)
			} else {
				next.daemonPods = m.daemonSets.expectedOn(&room{option: next})
			}
			next.free = o.allocatable.Minus(next.daemonPods.requests)
			c.options = append(c.options, next)
		}
	}
	slices.SortStableFunc(c.options, func(a, b *option) int { return cmp.Or(a.rank-b.rank, cmp.Compare(a.Price, b.Price)) })
	for at, o := range c.options {
		o.at, c.hasLastResort = at, c.hasLastResort || o.lastResort
		c.hasReserved, c.hasScarce = c.hasReserved || o.isReserved(), c.hasScarce || o.scarce
		c.hasCounted = c.hasCounted || stockOf(o.Offering) != ""
	}
	m.work += len(c.options)
	return c
}

func (o *option) asRoom() *room {
	if o.probe == nil {
		o.probe = &room{traits: o.traits, option: o}
	}
	return o.probe
}

// setOf returns the options that pass the predicates, and whose DaemonSet pods leave the ports free.
func (c *catalogue) setOf(predicates []*predicate, ports []view.HostPort) *optionSet {
	var id []byte
	for _, t := range predicates {
		id = append(strconv.AppendInt(id, int64(t.number), 10), ' ')
	}
	for _, port := range ports {
		id = append(strconv.AppendInt(append(id, ':'), int64(port.Port), 10), string(port.Protocol)+port.IP...)
	}
	if c.sets[string(id)] == nil {
		set := &optionSet{has: make([]bool, len(c.options))}
		for _, o := range c.options {
			if (&room{option: o}).passes(predicates) && !clash(ports, o.daemonPods.ports) {
				set.add(o)
			}
		}
		c.sets[string(id)] = set
	}
	return c.sets[string(id)]
}

func (s *optionSet) add(o *option) { s.has[o.at], s.options = true, append(s.options, o) }

// splitBy divides the set into parts whose nodes are in the same domain of each topology.
func (s *optionSet) splitBy(topologies []*topology) []*optionSet {
	id := ""
	for _, t := range topologies {
		id += t.key + " "
	}
	if parts, known := s.parts[id]; known {
		return parts
	}
	var parts []*optionSet
	for _, o := range s.options {
		at := slices.IndexFunc(parts, func(part *optionSet) bool { return sameDomains(part.options[0], o, topologies) })
		if at < 0 {
			at, parts = len(parts), append(parts, &optionSet{has: make([]bool, len(s.has))})
		}
		parts[at].add(o)
	}
	if s.parts == nil {
		s.parts = map[string][]*optionSet{}
	}
	s.parts[id] = parts
	return parts
}

func sameDomains(a, b *option, topologies []*topology) bool {
	return !slices.ContainsFunc(topologies, func(t *topology) bool { return a.labels[t.key] != b.labels[t.key] })
}

// holds reports whether an empty node of the option has the resources for a pod.
func (o *option) holds(c *class) bool {
	return o.attaches(c.attach) && c.within(o.free) && (c.claims == nil || c.claims.placesOn(o).count > 0)
}

// attaches reports whether a node of the option can take so many volumes of each driver.
func (o *option) attaches(counts map[string]int) bool {
	for driver, count := range counts {
		if limit, known := o.VolumeLimits[driver]; known && count > limit {
			return false
		}
	}
	return true
}

func (o *option) avoided() bool {
	pool := o.pool
	return len(pool.Avoid) > 0 && pool.Avoid[o.Choice()] || len(pool.Suspect) > 0 && pool.Suspect[o.Choice()] > pool.tolerated
}

// available reports whether one more of the option could be launched now.
func (p *placing) available(o *option) bool {
	return o.Price <= p.maxPrice && !o.avoided() && p.hasPlace(o) && !p.restsOnMiss(o.offer) &&
		(len(o.pool.limits) == 0 || o.pool.exceeded(o.offer, p.used[o.pool]) == "")
}

// firstIn returns the option of the set that a lone pod would be launched on, or nil.
func (p *placing) firstIn(set *optionSet, c *class) *option {
	for i, o := range set.options {
		if o.holds(c) && p.available(o) {
			p.work += i / 8
			return o
		}
	}
	p.work += len(set.options) / 8
	return nil
}

// optionsFor returns the options that suit a class, and as many of its preferences for nodes as can be met, weightiest first.
func (p *placing) optionsFor(c *class) *optionSet {
	predicates := p.launchPredicates(c)
	set := p.catalogue.setOf(predicates, c.rules.HostPorts)
	narrow := func(t *predicate) {
		more := append(slices.Clone(predicates), t)
		if narrower := p.catalogue.setOf(more, c.rules.HostPorts); p.firstIn(narrower, c) != nil {
			predicates, set = more, narrower
		}
	}
	// A pod with a zonal rule is first given its own choice, since its spread may want a new domain.
	if !c.zonal() || len(p.inTurn) > 0 {
		for _, known := range p.knownDomains {
			narrow(known)
		}
	}
	for _, l := range c.nodePreferences {
		narrow(l.predicate)
	}
	if slices.ContainsFunc(p.catalogue.pools, func(pool *Pool) bool {
		return len(pool.byGroup) > 0 || softTaints(c.rules.Spec.Tolerations, pool.launch.Taints) > 0
	}) {
		narrow(p.predicates.forSoftTaints(c.rules))
	}
	if ordinary := p.ordinaryOf(predicates, c); ordinary != nil && (p.voluntary || p.firstIn(ordinary, c) != nil) {
		return ordinary
	}
	return set
}

func (ps *predicateCache) forSoftTaints(rules *view.Rules) *predicate {
	return ps.get(string(corev1.TaintEffectPreferNoSchedule)+ps.nodeRulesOf(rules).taints.id, "its tolerations", func() func(traits) bool {
		return func(t traits) bool { return softTaints(rules.Spec.Tolerations, t.taints) == 0 }
	})
}
