package schedule

import (
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/providers"
)

const (
	// maxOfferings bounds the alternatives of one launch.
	maxOfferings = 20
	// maxSpotTypes bounds those of a spot launch instead, each in any number of zones. The cloud picks among them the one least likely to be taken back.
	maxSpotTypes = 20
	// maxPremium is how much more than the cheapest offering an alternative may cost. Replacing
	// such a node would save less than 10%, so consolidation leaves it alone.
	maxPremium = 1.1
	// maxGrowth bounds the offerings that one request looks at to make launches larger.
	maxGrowth = 2_000_000
)

// openLaunch adds an empty node of the option.
func (p *placing) openLaunch(o *option) *room {
	p.launches++
	r := &room{name: "launch/" + strconv.Itoa(p.launches)}
	r.setOption(o)
	p.open(r)
	p.charge(o, 1)
	return r
}

func (r *room) setOption(o *option) {
	r.option, r.traits, r.daemonPods, r.allocatable, r.volumeLimits = o, o.traits, o.daemonPods, o.allocatable, o.VolumeLimits
	r.free = o.free
	for _, mv := range r.placed {
		r.free = r.free.Minus(mv.class.need)
	}
}

// charge counts a launch against its pool's limits and its reservation, or with a sign of -1, takes it off.
func (m *Model) charge(o *option, sign int64) {
	m.takePlace(o, int(sign))
	if len(o.pool.limits) == 0 {
		return
	}
	before := m.used[o.pool]
	after := usage{before.Plus(o.usage().Resources), before.nodes + sign}
	if sign < 0 {
		after.Resources = before.Minus(o.usage().Resources)
	}
	m.used[o.pool] = after
	m.record(func() { m.used[o.pool] = before })
}

func (p *placing) changeOption(r *room, o *option) {
	if old := r.option; old != o {
		p.charge(old, -1)
		p.charge(o, 1)
		p.alter(r, func() { r.setOption(o) }, func() { r.setOption(old) })
		p.promiseAnew(r)
	}
}

func (p *placing) price() float64 {
	sum := 0.0
	for _, r := range p.launched {
		sum += r.option.Price
	}
	return sum
}

// launchSingly serves a pod that packing could not, such as one that must share a node with another.
func (p *placing) launchSingly(mv *mover) bool {
	c := p.classOf(mv)
	if p.searchOf(c).noLaunchAt == p.changes {
		return false
	}
	if p.placeInRoom(mv) || p.grow(mv) {
		return true
	}
	for _, set := range append([]*optionSet{p.optionsFor(c)}, p.fallbacksFor(c)...) {
		if r := p.launchAlone(mv, set, p.available); r != nil {
			p.launched = append(p.launched, r)
			return true
		}
	}
	p.searchOf(c).noLaunchAt = p.changes
	return false
}

// launchAlone places the pod on a node of its own: the first of the set that is acceptable and would take it.
func (p *placing) launchAlone(mv *mover, set *optionSet, acceptable func(*option) bool) *room {
	c, topologies := p.classOf(mv), mv.wideTopologies(nil)
	var tried []*option
	p.work += len(set.options) / 8
	for _, o := range set.options {
		if !o.holds(c) || !acceptable(o) || slices.ContainsFunc(tried, func(t *option) bool { return t.daemonPods == o.daemonPods && sameDomains(t, o, topologies) }) {
			continue
		}
		before, changes := p.Checkpoint(), p.changes
		r := p.openLaunch(o)
		if p.obstacleTo(c, mv, r) == none {
			p.put(mv, r)
			return r
		}
		p.Rewind(before)
		tried, p.changes = append(tried, o), changes
	}
	return nil
}

// grow makes one of the request's launches large enough for the pod as well.
func (p *placing) grow(mv *mover) bool {
	c := p.classOf(mv)
	if len(c.required)+len(c.preferred) == 0 && !mv.isAffinityTarget() || c.claims.isShared() {
		return false
	}
	for _, r := range slices.Backward(p.launched) {
		if p.growth++; p.growth > maxGrowth {
			return false
		}
		if p.obstacleBeyondSize(c, mv, r) != none {
			continue
		}
		needs, without := p.needsOf(r, mv), p.used[r.option.pool]
		without = usage{without.Minus(r.option.usage().Resources), without.nodes - 1}
		p.growth += len(p.catalogue.options)
		for _, o := range p.catalogue.options {
			if needs.suits(o) && !o.avoided() && (o == r.option || p.hasPlace(o)) && o.pool.exceeded(o.offer, without) == "" {
				p.changeOption(r, o)
				p.put(mv, r)
				// Cached searches assume that rooms only fill up, and this one has just grown.
				p.searches++
				return true
			}
		}
	}
	return false
}

// launchNeeds is what another option must offer to hold the pods of a launch.
type launchNeeds struct {
	*option
	need       view.Resources
	attach     map[string]int
	claims     []*claims
	sets       []*optionSet
	topologies []*topology
	// scopes are the spreads that the node must not join or leave.
	scopes []*scope
	// hasPodRules is set if a pod has required affinity or spread. An option with other DaemonSet pods could break that.
	hasPodRules bool
}

func (p *placing) needsOf(r *room, more ...*mover) *launchNeeds {
	c := &launchNeeds{option: r.option, attach: map[string]int{}, topologies: slices.Clone(p.fixedTopologies)}
	c.scopes = slices.Collect(maps.Values(p.topologies.scopes))
	var last *class
	for _, mv := range slices.Concat(r.placed, more) {
		class := p.classOf(mv)
		c.need, c.topologies = c.need.Plus(class.need), mv.wideTopologies(c.topologies)
		for driver, count := range class.attach {
			c.attach[driver] += count
		}
		if class.claims != nil {
			c.claims = append(c.claims, class.claims)
		}
		if class == last {
			continue
		}
		last, c.hasPodRules = class, c.hasPodRules || len(class.required) > 0
		set := p.optionsFor(class)
		if !set.has[r.option.at] {
			set = p.allFor(class)
		}
		if !slices.Contains(c.sets, set) {
			c.sets = append(c.sets, set)
		}
	}
	return c
}

func (c *launchNeeds) suits(o *option) bool {
	if o.pool != c.pool || c.need.MilliCPU > max(o.free.MilliCPU, 0) || c.need.Memory > max(o.free.Memory, 0) || c.need.Pods > o.free.Pods {
		return false
	}
	for name, quantity := range c.need.Others {
		if quantity > o.free.Others[name] && !slices.ContainsFunc(c.claims, func(each *claims) bool { return each.serves(name) }) {
			return false
		}
	}
	return o.attaches(c.attach) && (!c.hasPodRules || o.daemonPods == c.daemonPods) && sameDomains(o, c.option, c.topologies) &&
		!slices.ContainsFunc(c.sets, func(set *optionSet) bool { return !set.has[o.at] }) &&
		!slices.ContainsFunc(c.scopes, func(s *scope) bool { return s.admits(o.asRoom()) != s.admits(c.asRoom()) }) && o.hasDevicesFor(c.claims)
}

// alternatives lists the options up to that price that could be launched in place of a launch's own, cheapest first.
func (p *placing) alternatives(r *room, maxPrice float64) []*option {
	needs, own := p.needsOf(r), r.option
	var options []*option
	for _, o := range p.catalogue.options {
		if o.rank > own.rank || o.rank == own.rank && o.Price > maxPrice {
			break
		}
		if o == own || needs.suits(o) && !o.avoided() && p.hasPlace(o) && p.mayStandIn(o, own) {
			options = append(options, o)
		}
	}
	p.work += own.at / 8
	return options
}

// chooseCheapest gives each launch its cheapest option, and among equals, that of the zone with the fewest nodes.
func (p *placing) chooseCheapest() {
	if len(p.launched) == 0 || p.like != nil || p.headroom > 0 || p.price() > p.maxPrice {
		return
	}
	if p.zoneSizes == nil {
		p.zoneSizes = map[string]int{}
		for _, r := range p.rooms {
			if r.option == nil {
				p.zoneSizes[zoneOf(r)]++
			}
		}
	}
	for _, r := range p.launched {
		options := p.alternatives(r, r.option.Price)
		best := options[0]
		for _, o := range options[1:] {
			if o.Price == best.Price && p.zoneSizes[zoneOf(o.asRoom())] < p.zoneSizes[zoneOf(best.asRoom())] {
				best = o
			}
		}
		p.changeOption(r, best)
		zone := zoneOf(r)
		p.zoneSizes[zone]++
		p.record(func() { p.zoneSizes[zone]-- })
	}
}

func (p *placing) describeLaunches() (launches []*Launch) {
	premium := unlimited
	if price := p.price(); price > 0 {
		premium = p.maxPrice / price
	}
	// A Move's launches are made later, when what is left of the limits may have changed.
	p.mayEnlarge = !p.voluntary
	for _, r := range p.launched {
		launch := p.describe(r, premium)
		p.meetMinValues(launch, r, premium)
		p.chargeLargest(launch, r.option)
		launches = append(launches, launch)
	}
	return launches
}

// describe lists a launch's alternatives. premium is the most that the request lets them be dearer.
func (p *placing) describe(r *room, premium float64) *Launch {
	launch := &Launch{Name: r.name, Pool: r.option.pool.Name, Pods: podsOf(r.placed)}
	slices.SortFunc(launch.Pods, func(a, b *view.Pod) int { return view.CompareKeys(a.Key, b.Key) })
	if p.like != nil {
		return launch
	}
	own, maxPrice := r.option, min(premium, maxPremium)*r.option.Price
	if onDemand := own.pool.anyZone[providers.Choice{InstanceType: own.InstanceType, CapacityType: providers.OnDemand}]; onDemand != nil && own.isSpot() && own.Price > 0 {
		maxPrice = max(maxPrice, min(premium*own.Price, onDemand.Price))
	}
	launch.Offerings = []providers.Offering{*own.Offering}
	if own.isReserved() {
		// It has no alternative, or it could not be counted. If it is refused, its pods are placed again.
		return launch
	}
	types := sets.New(own.InstanceType)
	for _, o := range p.alternatives(r, maxPrice) {
		switch {
		case o == own || o.Price < own.Price:
			// A cheaper one would lack the headroom.
		case !own.isSpot() && len(launch.Offerings) == maxOfferings, !o.isSpot() && o.Price > maxPremium*own.Price:
			// Past an on-demand node that would do, spot saves nothing.
			return launch
		case types.Has(o.InstanceType) || len(types) < maxSpotTypes:
			types.Insert(o.InstanceType)
			launch.Offerings = append(launch.Offerings, *o.Offering)
		}
	}
	return launch
}

func (o *offer) isSpot() bool { return o.CapacityType == providers.Spot }

func zoneOf(r *room) string { return r.labels[corev1.LabelTopologyZone] }
