package schedule

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// This file rehearses the drain of the pods that are tied to each other, and places them anew if that would strand one.

// stranding is a pod whose successor would have no room, and the pods that it is tied to.
type stranding struct {
	*mover
	tangle tangle
}

// runInTurn places the pods. It returns those that have no place, and those whose successors would not get to theirs.
func (p *placing) runInTurn() (left []*mover, stranded []stranding) {
	if p.together == nil {
		return p.runWithRetries(), nil
	}
	unassigned, tangles := p.Checkpoint(), tanglesOf(p.movers)
	p.noteKnownDomains()
	left = p.runWithRetries()
	// Only a launch that was made after it can get in the way of a pod that is alone.
	tangles = slices.DeleteFunc(tangles, func(t tangle) bool { return len(t) == 1 && (len(p.launched) == 0 || !t.placed()) })
	plain := p.retry
	careful := retry{mustLaunch: map[*mover]bool{}, needPartner: slices.Clone(plain.needPartner)}
	maps.Copy(careful.mustLaunch, plain.mustLaunch)
	troubled := false
	for _, t := range tangles {
		if !t.placed() || p.strandedOf(t, t.sharesHost()) != nil {
			troubled = true
			careful.takeCareOf(t)
		}
	}
	if !troubled {
		return left, nil
	}
	// As a last resort, pods that share a zone all stop at once. They are then pending until the last has shut down, which no saving is worth.
	judge := func(r retry) (left []*mover, stranded []stranding) {
		left = p.rerun(unassigned, r)
		for _, t := range tangles {
			if !t.placed() {
				continue
			}
			if mv := p.strandedOf(t, t.sharesHost() || !p.patient); mv != nil {
				stranded = append(stranded, stranding{mv, t})
			}
		}
		return left, stranded
	}
	if left, stranded = judge(careful); len(left)+len(stranded) == 0 {
		return nil, nil
	}
	faults := len(left) + len(stranded)
	if left, stranded = judge(plain); len(left)+len(stranded) <= faults {
		return left, stranded
	}
	return judge(careful)
}

// noteKnownDomains sets knownDomains. A node in a new zone has no replica, so a spread then lets no successor into the zones that have more.
func (p *placing) noteKnownDomains() {
	var seen []*scope
	for _, mv := range p.movers {
		for _, r := range mv.class.required {
			if r.kind != spread || r.byHost || slices.Contains(seen, r.scope) {
				continue
			}
			var values []string
			for value, d := range r.domains {
				if r.scope.rooms[d] > 0 {
					values = append(values, value)
				}
			}
			slices.Sort(values)
			term := corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: r.key, Operator: corev1.NodeSelectorOpIn, Values: values}}}
			known := p.predicates.forSelector("the domains of a spread", nil, &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}})
			seen, p.knownDomains = append(seen, r.scope), append(p.knownDomains, known)
		}
	}
}

func (t tangle) placed() bool {
	return !slices.ContainsFunc(t, func(mv *mover) bool { return mv.room == nil })
}

// takeCareOf has the retry find room that the tangle's pods can get to.
func (r *retry) takeCareOf(t tangle) {
	sharesHost := t.sharesHost()
	for _, mv := range t {
		// A new node has room for them all, and as it is empty, the scheduler is likely to pick it.
		if r.mustLaunch[mv] = sharesHost; !sharesHost {
			r.inTurn = append(r.inTurn, mv)
		} else if mv.class.needsHostAffinity() {
			r.needPartner = append(r.needPartner, mv)
		}
	}
}

// placeInTurn places each pod while the later ones are still on their node. That keeps pods which must share a domain in the one that they have.
func (p *placing) placeInTurn(all tangle) {
	s := &sequence{Model: p.Model, stopping: p.stopping}
	waiting := slices.DeleteFunc(slices.Clone(all), func(mv *mover) bool { return mv.room != nil || mv.class.unschedulable != nil })
	for _, mv := range waiting {
		p.keepOnSource(mv)
	}
	try := func(mv *mover, mayLaunch bool) bool {
		before, own := p.Checkpoint(), mv.class
		defer func() { mv.class = own }()
		mv.class = p.besideFollowers(mv, all)
		s.stop(mv)
		// The counts have fallen, so a room that was passed over may do now.
		p.searches++
		if p.hint != nil && p.placeHinted(mv) || p.placeInRoom(mv) || mayLaunch && p.canLaunch() && p.launchSingly(mv) {
			return true
		}
		p.Rewind(before)
		return false
	}
	for {
		next := slices.DeleteFunc(slices.Clone(waiting), func(mv *mover) bool {
			return slices.ContainsFunc(waiting, func(other *mover) bool { return other.follows(mv) && !mv.follows(other) })
		})
		at := slices.IndexFunc(next, func(mv *mover) bool { return try(mv, false) })
		if at < 0 {
			at = slices.IndexFunc(next, func(mv *mover) bool { return try(mv, true) })
		}
		if at < 0 {
			break
		}
		waiting = waiting.without(next[at])
	}
	for _, mv := range waiting {
		s.stop(mv)
	}
	p.searches++
}

// besideFollowers returns the pod's class, held to the domains of the placed pods that require affinity to it.
func (p *placing) besideFollowers(mv *mover, others tangle) *class {
	labels := map[string]string{}
	for _, other := range others {
		for _, r := range other.class.required {
			if other.room != nil && r.kind == podAffinity && !r.byHost && slices.Contains(mv.shapeState.tallies, r.tally) {
				labels[r.key] = cmp.Or(labels[r.key], other.room.labels[r.key])
			}
		}
	}
	if len(labels) == 0 {
		return mv.class
	}
	held := *mv.class
	held.variants, held.search = nil, search{}
	held.predicates = append(slices.Clone(held.predicates), p.predicates.forSelector("where the pods that follow it are", labels, nil))
	return &held
}

// rehearsal is a sequence in which a pod that others follow lands where the scheduler likes.
type rehearsal struct {
	sequence
	mayStopAll bool
}

// strandedOf rehearses the drain of pods that are all placed. It returns one whose successor would have no room, or nil.
func (p *placing) strandedOf(pods tangle, mayStopAll bool) *mover {
	defer p.Rewind(p.Checkpoint())
	r := &rehearsal{sequence{p.Model, p.stopping, map[*mover]*room{}, []tier{readyTier, arrivingTier}}, mayStopAll}
	// A StatefulSet's pod that is shutting down has had its turn.
	waiting := slices.DeleteFunc(slices.Clone(pods), func(mv *mover) bool { return mv.Terminating() })
	for _, mv := range slices.Backward(waiting) {
		r.putBack(mv)
	}
	return r.stranded(waiting, true)
}

// stranded tries every landing of the first pod that has several, if mayBranch is set, and the likeliest of each later pod.
func (r *rehearsal) stranded(waiting tangle, mayBranch bool) *mover {
	if len(waiting) == 0 {
		return nil
	}
	for _, mv := range waiting {
		in, _ := r.alone(mv, waiting)
		if in == nil {
			continue
		}
		rest, landings := waiting.without(mv), []*room{in}
		if slices.ContainsFunc(rest, func(other *mover) bool { return other.follows(mv) }) {
			r.stop(mv)
			landings = r.landings(mv, rest)
		}
		if !mayBranch {
			landings = landings[:1]
		}
		r.takeOffSource(mv)
		return r.afterEach(mv, landings, func() *mover { return r.stranded(rest, mayBranch && len(landings) == 1) })
	}
	if !r.mayStopAll || !r.stopAll(waiting) {
		return waiting[0]
	}
	// Any of them may be the first that the scheduler takes.
	for i, mv := range waiting {
		if i > 0 && mv.class == waiting[i-1].class {
			continue
		}
		rest := waiting.without(mv)
		if stranded := r.afterEach(mv, r.landings(mv, rest), func() *mover { return r.placeAll(rest) }); stranded != nil {
			return stranded
		}
	}
	if slices.ContainsFunc(waiting, func(mv *mover) bool { return r.roomFor(mv) != nil }) {
		return nil
	}
	return waiting[0]
}

func (r *rehearsal) afterEach(mv *mover, landings []*room, stranded func() *mover) *mover {
	for _, in := range landings {
		before := r.Checkpoint()
		r.put(mv, in)
		found := stranded()
		if r.Rewind(before); found != nil {
			return found
		}
	}
	return nil
}

// landings lists where the scheduler may put a pod, the likeliest first: a room in each domain that its followers care about.
// If they need its very node, that is only the one which scores best, since almost every cluster has some node that is too full for them.
func (r *rehearsal) landings(mv *mover, others tangle) []*room {
	var topologies []*topology
	for _, other := range others {
		for _, rule := range other.class.required {
			if rule.kind == podAffinity && slices.Contains(mv.shapeState.tallies, rule.tally) && !slices.Contains(topologies, rule.topology) {
				topologies = append(topologies, rule.topology)
			}
		}
	}
	better := func(a, b *room) int {
		return cmp.Compare(r.resourceScore(mv.class.need, b), r.resourceScore(mv.class.need, a))
	}
	rooms := slices.SortedStableFunc(r.rooms(mv), better)
	if slices.ContainsFunc(topologies, func(t *topology) bool { return t.byHost }) {
		return rooms[:min(1, len(rooms))]
	}
	var landings []*room
	for _, in := range rooms {
		at := slices.IndexFunc(landings, func(known *room) bool {
			return !slices.ContainsFunc(topologies, func(t *topology) bool { return t.domainOf(known) != t.domainOf(in) })
		})
		if at < 0 {
			landings = append(landings, in)
		} else if in == r.promised[mv] {
			// Within a domain, a Contest keeps it off the room that the others need.
			landings[at] = in
		}
	}
	return landings
}

func (s stranding) why() string {
	var rules []string
	for i := range s.class.required {
		if r := &s.class.required[i]; r.ordered() {
			rules = append(rules, fmt.Sprintf("%s over %s", r.kind, r.key))
		}
	}
	if len(rules) == 0 {
		return "other pods of the node must stay near it, and the scheduler would not bring them all to one place"
	}
	return fmt.Sprintf("its %s ties it to other pods of the node, and in no order of moving them is its successor sure of room", strings.Join(slices.Compact(rules), " and "))
}
