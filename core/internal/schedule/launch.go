package schedule

import (
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/providers"
)

const (
	// maxOfferings bounds the alternatives of one launch.
	maxOfferings = 20
	// maxPremium is how much dearer an alternative may be. Replacing one with the
	// best then saves less than 10%, so consolidation has no reason to undo the launch.
	maxPremium = 1.1
	// maxGrowth bounds the offerings that one request looks at to make launches larger.
	maxGrowth = 2_000_000
)

// openLaunch adds an empty node of the option.
func (p *placing) openLaunch(o *option) *room {
	p.launches++
	r := &room{name: "launch/" + strconv.Itoa(p.launches)}
	r.become(o)
	p.open(r)
	p.charge(o, 1)
	return r
}

func (r *room) become(o *option) {
	r.option, r.traits, r.crew, r.allocatable, r.volumeLimits = o, o.traits, o.crew, o.allocatable, o.VolumeLimits
	r.free = o.free
	for _, guest := range r.guests {
		r.free = r.free.Minus(guest.class.need)
	}
}

// charge counts a launch against its pool's limits, or with a sign of -1, takes it off.
func (m *Model) charge(o *option, sign int64) {
	if len(o.pool.limits) == 0 {
		return
	}
	before := m.used[o.pool]
	after := usage{before.Plus(o.allocatable), before.nodes + sign}
	if sign < 0 {
		after.Resources = before.Minus(o.allocatable)
	}
	m.used[o.pool] = after
	m.record(func() { m.used[o.pool] = before })
}

func (p *placing) refit(r *room, o *option) {
	if old := r.option; old != o {
		p.charge(old, -1)
		p.charge(o, 1)
		p.alter(r, func() { r.become(o) }, func() { r.become(old) })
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
	for _, set := range []*optionSet{p.optionsFor(c), p.catalogue.setOf(c.tests, c.rules.HostPorts)} {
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
		if !o.holds(c) || !acceptable(o) || slices.ContainsFunc(tried, func(t *option) bool { return t.crew == o.crew && sameDomains(t, o, topologies) }) {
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
	if len(c.required)+len(c.preferred) == 0 {
		return false
	}
	for _, r := range slices.Backward(p.launched) {
		if p.growth++; p.growth > maxGrowth {
			return false
		}
		if p.obstacleBeyondSize(c, mv, r) != none {
			continue
		}
		cargo, without := p.cargoOf(r, mv), p.used[r.option.pool]
		without = usage{without.Minus(r.allocatable), without.nodes - 1}
		p.growth += len(p.catalogue.options)
		for _, o := range p.catalogue.options {
			if cargo.suits(o) && !o.avoided() && o.pool.exceeded(o.offer, without) == "" {
				p.refit(r, o)
				p.put(mv, r)
				// A room has gained space, which searches assume that none does.
				p.searches++
				return true
			}
		}
	}
	return false
}

// cargo is what the pods of a launch ask of any option that is to stand in for its own.
type cargo struct {
	*option
	need       view.Resources
	attach     map[string]int
	sets       []*optionSet
	topologies []*topology
	// scopes are the spreads that the node must not join or leave.
	scopes []*scope
	// social is set if a pod has a rule on other pods, which a DaemonSet's might meet or break.
	social bool
}

func (p *placing) cargoOf(r *room, more ...*mover) *cargo {
	c := &cargo{option: r.option, attach: map[string]int{}, topologies: slices.Clone(p.pivotal)}
	c.scopes = slices.Collect(maps.Values(p.topologies.scopes))
	var last *class
	for _, mv := range slices.Concat(r.guests, more) {
		class := p.classOf(mv)
		c.need, c.topologies = c.need.Plus(class.need), mv.wideTopologies(c.topologies)
		for driver, count := range class.attach {
			c.attach[driver] += count
		}
		if class == last {
			continue
		}
		last, c.social = class, c.social || len(class.required) > 0
		set := p.optionsFor(class)
		if !set.has[r.option.at] {
			set = p.catalogue.setOf(class.tests, class.rules.HostPorts)
		}
		if !slices.Contains(c.sets, set) {
			c.sets = append(c.sets, set)
		}
	}
	return c
}

func (c *cargo) suits(o *option) bool {
	if o.pool != c.pool || c.need.MilliCPU > max(o.free.MilliCPU, 0) || c.need.Memory > max(o.free.Memory, 0) || c.need.Pods > o.free.Pods {
		return false
	}
	for name, quantity := range c.need.Others {
		if quantity > o.free.Others[name] {
			return false
		}
	}
	for driver, count := range c.attach {
		if limit, known := o.VolumeLimits[driver]; known && count > limit {
			return false
		}
	}
	return (!c.social || o.crew == c.crew) && sameDomains(o, c.option, c.topologies) &&
		!slices.ContainsFunc(c.sets, func(set *optionSet) bool { return !set.has[o.at] }) &&
		!slices.ContainsFunc(c.scopes, func(s *scope) bool { return s.admits(o.asRoom()) != s.admits(c.asRoom()) })
}

// standIns lists the options up to that price that could be launched in place of a launch's own, cheapest first.
func (p *placing) standIns(r *room, maxPrice float64) []*option {
	cargo, own := p.cargoOf(r), r.option
	var options []*option
	for _, o := range p.catalogue.options {
		if o.rank > own.rank || o.rank == own.rank && o.Price > maxPrice {
			break
		}
		if o == own || cargo.suits(o) && !o.avoided() && !slices.ContainsFunc(o.pool.limits, func(limit amount) bool {
			return o.usage().of(limit.name) > own.usage().of(limit.name)
		}) {
			options = append(options, o)
		}
	}
	p.work += own.at / 8
	return options
}

// settleLaunches gives each launch its cheapest option, and among equals, that of the zone with the fewest nodes.
func (p *placing) settleLaunches() {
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
		options := p.standIns(r, r.option.Price)
		best := options[0]
		for _, o := range options[1:] {
			if o.Price == best.Price && p.zoneSizes[zoneOf(o.asRoom())] < p.zoneSizes[zoneOf(best.asRoom())] {
				best = o
			}
		}
		p.refit(r, best)
		zone := zoneOf(r)
		p.zoneSizes[zone]++
		p.record(func() { p.zoneSizes[zone]-- })
	}
}

func (p *placing) describeLaunches() (launches []*Launch) {
	premium := maxPremium
	if price := p.price(); price > 0 {
		premium = min(premium, p.maxPrice/price)
	}
	for _, r := range p.launched {
		launches = append(launches, p.describe(r, premium))
	}
	return launches
}

// describe lists a launch's alternatives. premium is how much dearer they may be.
func (p *placing) describe(r *room, premium float64) *Launch {
	launch := &Launch{Name: r.name, Pool: r.option.pool.Name, Pods: podsOf(r.guests)}
	slices.SortFunc(launch.Pods, func(a, b *view.Pod) int { return view.CompareKeys(a.Key, b.Key) })
	if p.like != nil {
		return launch
	}
	others := slices.DeleteFunc(p.standIns(r, premium*r.option.Price), func(o *option) bool {
		// A cheaper one would lack the headroom.
		return o == r.option || o.Price < r.option.Price
	})
	launch.Offerings = append(make([]providers.Offering, 0, min(len(others)+1, maxOfferings)), *r.option.Offering)
	for _, o := range others[:min(len(others), maxOfferings-1)] {
		launch.Offerings = append(launch.Offerings, *o.Offering)
	}
	return launch
}

func zoneOf(r *room) string { return r.labels[corev1.LabelTopologyZone] }
