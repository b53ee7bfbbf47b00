package schedule

import "slices"

// retry changes how the pods are placed, after a first run left some with no room beside the pods that they require affinity to.
type retry struct {
	// mustLaunch pods take no room that exists, so that the pods which need them can join them on a launch.
	mustLaunch map[*mover]bool
	// needPartner pods are launched for before the rest, each with a partner.
	needPartner []*mover
	// inTurn pods are placed before the rest, one at a time, as a drain would move them.
	inTurn tangle
}

// rerun places the pods again, from the checkpoint at which none was placed.
func (p *placing) rerun(unassigned Checkpoint, r retry) []*mover {
	p.Rewind(unassigned)
	p.launched, p.growth, p.retry = nil, 0, r
	return p.run()
}

// runWithRetries places the pods in the way that leaves fewest, and returns those.
func (p *placing) runWithRetries() []*mover {
	unassigned := p.Checkpoint()
	left := p.run()
	retries := p.retriesFor(left)
	if len(retries) == 0 {
		return left
	}
	var best retry
	for i, r := range retries {
		fewer := p.rerun(unassigned, r)
		// Both lists are sorted by priority. A retry must not use up a pool's limit at the cost of a more urgent pod.
		if len(fewer) >= len(left) || len(fewer) > 0 && fewer[0].Priority > left[0].Priority {
			continue
		}
		if best, left = r, fewer; len(left) == 0 || i == len(retries)-1 {
			return left
		}
	}
	return p.rerun(unassigned, best)
}

func (p *placing) retriesFor(left []*mover) []retry {
	var retries []retry
	mustLaunch := p.partnersOf(left)
	needPartner := p.needingPartners(left, mustLaunch)
	if len(mustLaunch) > 0 {
		retries = append(retries, retry{mustLaunch: mustLaunch})
	}
	if len(needPartner) > 0 {
		retries = append(retries, retry{mustLaunch: mustLaunch, needPartner: needPartner})
	}
	return retries
}

// partnersOf lists the moved pods that went to Ready room, where those that are left could not follow them.
func (p *placing) partnersOf(left []*mover) map[*mover]bool {
	wanted := map[*tally]bool{}
	for _, mv := range left {
		for _, r := range mv.class.required {
			if r.kind == podAffinity && mv.Node != "" {
				wanted[r.tally] = true
			}
		}
	}
	if len(wanted) == 0 || !p.canLaunch() {
		return nil
	}
	partners := map[*mover]bool{}
	for _, mv := range p.movers {
		if mv.room != nil && mv.room.initialized && slices.ContainsFunc(mv.shapeState.tallies, func(t *tally) bool { return wanted[t] }) {
			partners[mv] = true
		}
	}
	for _, mv := range left {
		if len(partners) > 0 && slices.ContainsFunc(mv.shapeState.tallies, func(t *tally) bool { return wanted[t] }) {
			partners[mv] = true
		}
	}
	return partners
}

// needingPartners lists the pods that require affinity to one that was given a launch, or that must have one.
func (p *placing) needingPartners(left []*mover, mustLaunch map[*mover]bool) []*mover {
	if len(left) == 0 {
		return nil
	}
	launched := map[*tally]bool{}
	for _, mv := range p.movers {
		if mv.room != nil && mv.room.option != nil || mustLaunch[mv] {
			for _, t := range mv.shapeState.tallies {
				launched[t] = true
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(left), func(mv *mover) bool {
		return mv.class.unschedulable != nil || !mv.class.hasAffinityTo(func(t *tally) bool { return launched[t] })
	})
}

// hasAffinityTo reports whether the class requires affinity to the pods of such a tally.
func (c *class) hasAffinityTo(such func(*tally) bool) bool {
	return slices.ContainsFunc(c.required, func(r rule) bool { return r.kind == podAffinity && such(r.tally) })
}

// launchForAffinity launches for the pods in needPartner, and returns the pods that still wait.
func (p *placing) launchForAffinity(waiting []*mover) []*mover {
	done := map[*class]bool{}
	for _, mv := range p.needPartner {
		if mv.room != nil || done[mv.class] {
			continue
		}
		placed := p.launchSingly(mv) || p.launchWithPartner(mv, waiting)
		// One pod settles the zone for its class, and the others are cheaper packed.
		done[mv.class] = !placed || !mv.class.needsHostAffinity()
	}
	return slices.DeleteFunc(waiting, func(mv *mover) bool { return mv.room != nil })
}

// maxPartnerClasses bounds the kinds of partner that are tried for one pod.
const maxPartnerClasses = 4

// launchWithPartner launches for a waiting pod that this one needs, where this one can follow.
func (p *placing) launchWithPartner(mv *mover, waiting []*mover) bool {
	var tried []*class
	for _, partner := range waiting {
		if partner.room != nil || partner == mv || slices.Contains(tried, partner.class) ||
			!mv.class.hasAffinityTo(func(t *tally) bool { return slices.Contains(partner.shapeState.tallies, t) }) {
			continue
		}
		if p.launchPair(mv, partner) {
			return true
		}
		if tried = append(tried, partner.class); len(tried) == maxPartnerClasses {
			break
		}
	}
	return false
}

func (p *placing) launchPair(mv, partner *mover) bool {
	predicates, acceptable := partner.class.predicates, p.available
	if mv.class.needsHostAffinity() {
		predicates = slices.Concat(predicates, mv.class.predicates)
		acceptable = func(o *option) bool { return p.available(o) && mv.class.within(o.free.Minus(partner.class.need)) }
	}
	for _, set := range p.catalogue.setOf(predicates, partner.class.rules.HostPorts).splitBy(mv.wideTopologies(nil)) {
		before, launched := p.Checkpoint(), p.launched
		r := p.launchAlone(partner, set, acceptable)
		if r == nil {
			continue
		}
		if p.launched = append(p.launched, r); p.launchSingly(mv) {
			return true
		}
		p.Rewind(before)
		p.launched = launched
		p.searches++
	}
	return false
}
