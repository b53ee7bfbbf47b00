package schedule

import "slices"

// retry is what a run does differently, after the first left pods that could not follow those they require affinity to.
type retry struct {
	// homeless pods take no room that exists, so that the pods which need them can join them on a launch.
	homeless map[*mover]bool
	// stranded pods are launched for before the rest, each with a partner.
	stranded []*mover
}

// runWithRetries places the pods in the way that leaves fewest, and returns those.
func (p *placing) runWithRetries() []*mover {
	lifted := p.Checkpoint()
	rerun := func(r retry) []*mover {
		p.Rewind(lifted)
		p.launched, p.growth, p.retry = nil, 0, r
		return p.run()
	}
	left := p.run()
	retries := p.retriesFor(left)
	if len(retries) == 0 {
		return left
	}
	var best retry
	for i, r := range retries {
		fewer := rerun(r)
		// Both lists are by priority. Going first must not take a limit from a more urgent pod.
		if len(fewer) >= len(left) || len(fewer) > 0 && fewer[0].Priority > left[0].Priority {
			continue
		}
		if best, left = r, fewer; len(left) == 0 || i == len(retries)-1 {
			return left
		}
	}
	return rerun(best)
}

func (p *placing) retriesFor(left []*mover) []retry {
	var retries []retry
	homeless, stranded := p.partnersOf(left), p.strandedAmong(left)
	if len(homeless) > 0 {
		retries = append(retries, retry{homeless: homeless})
	}
	if len(stranded) > 0 {
		retries = append(retries, retry{homeless, stranded})
	}
	return retries
}

// partnersOf lists the moved pods that went to Ready room, where those that are left could not follow them.
func (p *placing) partnersOf(left []*mover) map[*mover]bool {
	wanted := map[*tally]bool{}
	for _, mv := range left {
		for _, r := range mv.class.required {
			if r.kind == together && mv.Node != "" {
				wanted[r.tally] = true
			}
		}
	}
	if len(wanted) == 0 || !p.canLaunch() {
		return nil
	}
	partners := map[*mover]bool{}
	for _, mv := range p.movers {
		if mv.room != nil && mv.room.settled && slices.ContainsFunc(mv.kin.tallies, func(t *tally) bool { return wanted[t] }) {
			partners[mv] = true
		}
	}
	for _, mv := range left {
		if len(partners) > 0 && slices.ContainsFunc(mv.kin.tallies, func(t *tally) bool { return wanted[t] }) {
			partners[mv] = true
		}
	}
	return partners
}

// strandedAmong lists the pods that require affinity to one that was given a launch.
func (p *placing) strandedAmong(left []*mover) []*mover {
	if len(left) == 0 {
		return nil
	}
	launched := map[*tally]bool{}
	for _, r := range p.launched {
		for _, guest := range r.guests {
			for _, t := range guest.kin.tallies {
				launched[t] = true
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(left), func(mv *mover) bool {
		return mv.class.hindrance != nil || !mv.class.seeks(func(t *tally) bool { return launched[t] })
	})
}

// seeks reports whether the class requires affinity to the pods of such a tally.
func (c *class) seeks(such func(*tally) bool) bool {
	return slices.ContainsFunc(c.required, func(r rule) bool { return r.kind == together && such(r.tally) })
}

// launchStranded launches for the stranded pods, and returns the pods that still wait.
func (p *placing) launchStranded(waiting []*mover) []*mover {
	done := map[*class]bool{}
	for _, mv := range p.stranded {
		if mv.room != nil || done[mv.class] {
			continue
		}
		placed := p.launchSingly(mv) || p.launchWithPartner(mv, waiting)
		// One pod settles the zone for its class, and the others are cheaper packed.
		done[mv.class] = !placed || !mv.class.clings()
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
			!mv.class.seeks(func(t *tally) bool { return slices.Contains(partner.kin.tallies, t) }) {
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
	tests, acceptable := partner.class.tests, p.available
	if mv.class.clings() {
		tests = slices.Concat(tests, mv.class.tests)
		acceptable = func(o *option) bool { return p.available(o) && mv.class.within(o.free.Minus(partner.class.need)) }
	}
	for _, set := range p.catalogue.setOf(tests, partner.class.rules.HostPorts).splitBy(mv.wideTopologies(nil)) {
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
