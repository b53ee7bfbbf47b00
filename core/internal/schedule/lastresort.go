package schedule

import "slices"

// Some offerings, such as those with GPUs, are a last resort: they are launched only for pods that no ordinary one can hold now.

// ordinaryOf returns the options that pass the predicates and are no last resort. It returns nil if none of them could ever hold a pod
// of the class, or if no option is a last resort.
func (p *placing) ordinaryOf(predicates []*predicate, c *class) *optionSet {
	if !p.catalogue.hasLastResort {
		return nil
	}
	ordinary := p.predicates.get("ordinary", "an ordinary type", func() func(traits) bool { return func(t traits) bool { return !t.lastResort } })
	set := p.catalogue.setOf(append(slices.Clone(predicates), ordinary), c.rules.HostPorts)
	if !slices.ContainsFunc(set.options, func(o *option) bool { return o.holds(c) }) {
		return nil
	}
	return set
}

// fallbacksFor lists the sets to try when the class's preferences cannot be met. A Move takes no last resort just to save money.
func (p *placing) fallbacksFor(c *class) []*optionSet {
	all, ordinary := p.allFor(c), p.ordinaryOf(p.launchPredicates(c), c)
	switch {
	case ordinary == nil:
		return []*optionSet{all}
	case p.voluntary:
		return []*optionSet{ordinary}
	default:
		return []*optionSet{ordinary, all}
	}
}

// launchLastResorts launches first for the pods that need a last resort, so that others can use what those nodes have
// to spare. It returns the pods that still wait.
func (p *placing) launchLastResorts(waiting []*mover) []*mover {
	if len(waiting) == 0 || !p.canLaunch() || !p.catalogue.hasLastResort {
		return waiting
	}
	return p.launchFirst(waiting, func(c *class) bool {
		first := p.firstIn(p.optionsFor(c), c)
		return first != nil && first.lastResort
	})
}

// launchFirst launches for the needy pods, and returns all that still wait. None gets ahead of a pod of a higher priority, since limits may be short.
func (p *placing) launchFirst(waiting []*mover, isNeedy func(*class) bool) []*mover {
	needs := map[*class]bool{}
	var needy []*mover
	var firstOther *mover
	for _, mv := range waiting {
		c := p.classOf(mv)
		if _, known := needs[c]; !known {
			needs[c] = isNeedy(c)
		}
		if !needs[c] && firstOther == nil {
			firstOther = mv
		} else if needs[c] && (firstOther == nil || p.voluntary || mv.Priority >= firstOther.Priority) {
			needy = append(needy, mv)
		}
	}
	if len(needy) == 0 || firstOther == nil {
		return waiting
	}
	p.launchTogether(needy)
	return p.inPasses(slices.DeleteFunc(waiting, func(mv *mover) bool { return mv.room != nil }), p.placeInRoom)
}
