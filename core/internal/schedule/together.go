package schedule

import (
	"cmp"
	"slices"
	"sort"
)

// Launching for many pods has three stages. Each pod with a rule on zones, or
// any other topology wider than a host, is first given its domain, in turn. What
// is left to decide is then a packing problem. Last, the pods are placed for real
// under the model's own rules, so a flaw in the first two can only cost money.

// assignment is a pod with the options that it may be launched on, or with an existing room that turned out to fit it.
type assignment struct {
	*mover
	options *optionSet
	// pinned is set if the options are those of one domain.
	pinned bool
	room   *room
	// bin is the launch that the packing gave it.
	bin *bin
}

type bin struct {
	option *option
	room   *room
}

// launchTogether launches for as many pods as it can, and returns the others.
func (p *placing) launchTogether(waiting []*mover) []*mover {
	assignments := p.assignDomains(waiting)
	if !p.pack(assignments) && !p.voluntary {
		// Each assignment assumes those before it, so when limits are short, drop pods from the end and never from the middle.
		assignments = assignments[:sort.Search(len(assignments), func(n int) bool { return !p.pack(assignments[:n+1]) })]
		p.pack(assignments)
	}
	for before := p.Checkpoint(); !p.launchBins(assignments); {
		p.Rewind(before)
	}
	// The searches that issueTickets made were of a state that has been undone.
	p.searches++
	return slices.DeleteFunc(waiting, func(mv *mover) bool { return mv.room != nil })
}

func (p *placing) assignDomains(waiting []*mover) []*assignment {
	defer p.Rewind(p.Checkpoint())
	type place struct {
		*class
		*optionSet
	}
	suitable, firsts := map[*class]*optionSet{}, map[place]*option{}
	var assignments []*assignment
	p.inPasses(slices.Clone(waiting), func(mv *mover) bool {
		c := p.classOf(mv)
		if c.needsHostAffinity() {
			return false
		}
		firstIn := func(set *optionSet) *option {
			first, known := firsts[place{c, set}]
			if !known {
				first = p.firstIn(set, c)
				firsts[place{c, set}] = first
			}
			return first
		}
		if suitable[c] == nil {
			suitable[c] = p.optionsFor(c)
			p.addLaunchableDomains(mv, suitable[c], firstIn)
		}
		t := &assignment{mover: mv, options: suitable[c], pinned: c.zonal()}
		switch {
		case !t.pinned && firstIn(t.options) == nil:
			return false
		case !t.pinned:
		case c.dependsOnOthers() && p.placeInRoom(mv):
			t.room = mv.room
		default:
			if t.options = p.pin(mv, t.options, firstIn); t.options == nil && len(c.nodePreferences) > 0 {
				t.options = p.pin(mv, p.allFor(c), firstIn)
			}
			if t.options == nil {
				return false
			}
		}
		assignments = append(assignments, t)
		return true
	})
	return assignments
}

// addLaunchableDomains adds to the pod's spreads the domains that it could be launched in, since other launches may create them.
func (p *placing) addLaunchableDomains(mv *mover, options *optionSet, firstIn func(*optionSet) *option) {
	for _, r := range slices.Concat(mv.class.required, mv.class.preferred) {
		if r.kind != spread || r.byHost {
			continue
		}
		for _, part := range options.splitBy([]*topology{r.topology}) {
			if first := firstIn(part); first != nil {
				r.scope.enter(first.asRoom(), 1)
				p.record(func() { r.scope.enter(first.asRoom(), -1) })
			}
		}
	}
}

// wideTopologies lists those, wider than a host, in which the pod's place matters to it or to another.
func (mv *mover) wideTopologies(known []*topology) []*topology {
	add := func(t *topology) {
		if !t.byHost && !slices.Contains(known, t) {
			known = append(known, t)
		}
	}
	for _, rules := range [...][]rule{mv.class.required, mv.class.preferred} {
		for _, r := range rules {
			add(r.topology)
		}
	}
	for _, t := range mv.shapeState.tallies {
		add(t.topology)
	}
	return known
}

// domainCost ranks the domains that a pod could be launched in. Less is better.
type domainCost struct {
	penalty, matchingPods int32
	rank                  int
	price                 float64
}

func (a domainCost) compare(b domainCost) int {
	return cmp.Or(cmp.Compare(a.penalty, b.penalty), cmp.Compare(a.matchingPods, b.matchingPods), a.rank-b.rank, cmp.Compare(a.price, b.price))
}

// pin chooses the pod's domains, counts it there, and returns the options in them, or nil. A spread takes the
// emptiest domain that could be launched in, even one with no node yet, which the scheduler would not insist on.
func (p *placing) pin(mv *mover, options *optionSet, firstIn func(*optionSet) *option) *optionSet {
	var best *optionSet
	var bestCost domainCost
	for _, part := range options.splitBy(mv.wideTopologies(nil)) {
		if first := firstIn(part); first != nil {
			if m, allowed := costOf(p.classOf(mv), first); allowed && (best == nil || m.compare(bestCost) < 0) {
				best, bestCost = part, m
			}
		}
		p.work++
	}
	if best == nil {
		return nil
	}
	probe := firstIn(best).asRoom()
	count := func(sign int32) {
		for _, t := range mv.shapeState.tallies {
			if t.byHost {
				continue
			}
			if t.add(probe, onePod.Times(sign)); t.scope != nil {
				t.scope.enter(probe, sign)
			}
		}
	}
	count(1)
	p.record(func() { count(-1) })
	return best
}

func costOf(c *class, o *option) (domainCost, bool) {
	m, probe := domainCost{rank: o.rank, price: o.Price}, o.asRoom()
	for _, rules := range [...][]rule{c.required, c.preferred} {
		for i := range rules {
			r := &rules[i]
			if r.byHost {
				continue
			}
			excess := max(r.excess(probe, r.self), 0)
			if excess > 0 && i < len(c.required) && r == &c.required[i] {
				return domainCost{}, false
			}
			if m.penalty += excess * r.weight; r.kind == spread && r.self == 1 {
				m.matchingPods += r.counts.of(r.domainOf(probe))
			}
		}
	}
	return m, true
}

// launchBins launches the bins and places their pods. If a launch would stay empty, it clears that bin's assignments and reports false.
func (p *placing) launchBins(assignments []*assignment) bool {
	var opened []*room
	for _, t := range assignments {
		if t.bin != nil {
			t.bin.room = nil
		}
	}
	for _, t := range assignments {
		if t.bin != nil && t.bin.room == nil {
			t.bin.room = p.openLaunch(t.bin.option)
			opened = append(opened, t.bin.room)
		}
	}
	// Pinned pods go first, since their domains were chosen without knowing where the other pods would land.
	rooms := make(map[*mover]*room, len(assignments))
	var pinned, others []*mover
	for _, t := range assignments {
		if rooms[t.mover] = t.room; t.bin != nil {
			rooms[t.mover] = t.bin.room
		}
		if t.pinned {
			pinned = append(pinned, t.mover)
		} else {
			others = append(others, t.mover)
		}
	}
	p.inPasses(append(pinned, others...), func(mv *mover) bool {
		if r := rooms[mv]; r != nil && p.obstacleTo(p.classOf(mv), mv, r) == none {
			p.put(mv, r)
		}
		return mv.room != nil
	})
	valid := true
	for _, t := range assignments {
		if t.bin != nil && len(t.bin.room.placed) == 0 {
			t.bin, valid = nil, false
		}
	}
	if valid {
		p.launched = append(p.launched, opened...)
	}
	return valid
}
