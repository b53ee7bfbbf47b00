package schedule

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tenure-project/tenure/core/internal/view"
)

// placing is the work on one request.
type placing struct {
	*Model
	// mayEnlarge means that the launches are settled, and may name larger types.
	mayEnlarge bool
	start      Checkpoint
	hint       func(*view.Pod) string
	anyRoom    bool
	patient    bool
	stopping
	// unmovable is nil if every pod can be moved.
	unmovable func(*view.Pod) bool
	// measuredIdleShare is 0 until idleShare has worked it out.
	measuredIdleShare float64
	// catalogue is made when the first pod finds no room.
	pools     []*Pool
	prefer    *Pool
	like      *view.Node
	catalogue *catalogue
	// maxPrice caps what the launches may cost together.
	maxPrice float64
	// voluntary is set if the request is a Move, which move then holds.
	voluntary bool
	move      Move
	// idle is set if the request is an Idle.
	idle bool
	// headroom is the share of each launch's CPU and memory that packing leaves free.
	headroom float64
	// failed is set once a pod of a move has no room, and none may be launched.
	failed bool

	movers   []*mover
	launched []*room
	retry
	// fixedTopologies are those in which a launch must keep its domain, whichever pods it has: a new domain would change a spread.
	fixedTopologies []*topology
	// knownDomains keep a drain's launches to the domains that its pods' spreads have, where they can be.
	knownDomains []*predicate
	// growth counts the offerings looked at to make launches larger.
	growth int
}

// Place finds room for the pods, and launches for those that fit none.
func (m *Model) Place(request Request) *Outcome {
	out, worst := m.place(request), 0
	if len(out.Unplaced) == 0 {
		return out
	}
	for _, pool := range request.Pools {
		for _, rank := range pool.Suspect {
			worst = max(worst, rank)
		}
	}
	tolerate := func(rank int) {
		for _, pool := range request.Pools {
			pool.tolerated = rank
		}
	}
	defer tolerate(0)
	for rank := 1; rank <= worst && len(out.Unplaced) > 0; rank++ {
		tolerate(rank)
		request.Pods, request.Arriving = nil, nil
		for _, u := range out.Unplaced {
			request.Pods = append(request.Pods, u.Pod)
		}
		more := m.place(request)
		maps.Copy(out.Placed, more.Placed)
		out.Launches, out.Unplaced = append(out.Launches, more.Launches...), more.Unplaced
	}
	return out
}

func (m *Model) place(request Request) *Outcome {
	p := &placing{
		Model: m, start: m.Checkpoint(), hint: request.Hint, anyRoom: request.AnyRoom, patient: request.Patient, unmovable: request.Unmovable,
		pools: request.Pools, prefer: request.Prefer, like: request.Like, maxPrice: unlimited, stopping: stopping{request.Staying, request.Together},
	}
	for _, a := range request.Arriving {
		m.arrive(a)
	}
	for _, name := range request.Also {
		defer m.SetUse(name, m.UseOf(name))
		m.SetUse(name, Room)
	}
	movers := make([]*mover, len(request.Pods))
	for i, pod := range request.Pods {
		movers[i] = m.moverOf(pod)
	}
	var staying []*mover
	if request.Staying != nil {
		staying = slices.DeleteFunc(slices.Clone(movers), func(mv *mover) bool { return mv.source == nil || mv.leftSource || !request.Staying(mv.Pod) })
	}
	p.takePods(movers)
	for _, mv := range staying {
		m.keepOnSource(mv)
	}
	return p.outcome(p.runInTurn())
}

// takePods takes the pods from where they are, and orders them: the hardest to place first.
func (p *placing) takePods(movers []*mover) {
	slices.SortFunc(movers, func(a, b *mover) int {
		if !p.voluntary && a.Priority != b.Priority {
			return cmp.Compare(b.Priority, a.Priority)
		}
		if p.voluntary && a.startsLate != b.startsLate {
			return cmp.Compare(a.startsLate, b.startsLate)
		}
		if x, y := a.class, b.class; x != y {
			if by := p.compareClasses(x, y); by != 0 {
				return by
			}
		}
		if p.voluntary && a.source == b.source && a.rank != b.rank {
			return cmp.Compare(a.rank, b.rank)
		}
		return view.CompareKeys(a.Key, b.Key)
	})
	p.movers = slices.Compact(movers)
	for _, mv := range p.movers {
		p.unassign(mv)
	}
}

func (p *placing) compareClasses(a, b *class) int {
	// A drain evicts the largest pods first, whatever their constraints.
	if !p.voluntary && a.strictness != b.strictness {
		return b.strictness - a.strictness
	}
	return cmp.Or(cmp.Compare(b.size(), a.size()), a.number-b.number)
}

// classOf returns the class that the pod is held to.
func (p *placing) classOf(mv *mover) *class {
	if p.voluntary && mv.upheld != nil {
		return mv.upheld
	}
	return mv.class
}

// run places the pods, and returns those that it could not.
func (p *placing) run() []*mover {
	p.searches++
	if len(p.inTurn) > 0 {
		p.placeInTurn(p.inTurn)
	}
	waiting := slices.DeleteFunc(slices.Clone(p.movers), func(mv *mover) bool { return mv.room != nil || mv.class.unschedulable != nil })
	if !p.voluntary {
		waiting = slices.DeleteFunc(waiting, p.placeNominated)
	}
	var hinted []*mover
	if p.hint != nil {
		waiting = p.inPasses(waiting, func(mv *mover) bool {
			found := p.placeHinted(mv)
			if found {
				hinted = append(hinted, mv)
			}
			return found
		})
	}
	waiting = p.inPasses(waiting, p.placeInRoom)
	if p.mustFail(waiting) {
		return waiting
	}
	for _, mv := range hinted {
		p.promote(mv)
	}
	if len(p.needPartner) > 0 && p.canLaunch() {
		waiting = p.inPasses(p.launchForAffinity(waiting), p.placeInRoom)
	}
	waiting = p.launchLastResorts(p.launchReservedOnly(waiting))
	for before := len(waiting) + 1; len(waiting) > 0 && len(waiting) < before && p.canLaunch(); {
		before = len(waiting)
		if waiting = p.launchTogether(waiting); len(waiting) == before {
			waiting = slices.DeleteFunc(waiting, p.launchSingly)
		}
		waiting = p.inPasses(waiting, p.placeInRoom)
	}
	p.chooseCheapest()
	return slices.DeleteFunc(slices.Clone(p.movers), func(mv *mover) bool { return mv.room != nil })
}

// inPasses offers each pod to place, again and again while that makes room for others, and returns those that are left.
func (p *placing) inPasses(movers []*mover, place func(*mover) bool) []*mover {
	before := len(movers)
	movers = slices.DeleteFunc(movers, place)
	for len(movers) < before {
		before = len(movers)
		movers = slices.DeleteFunc(movers, func(mv *mover) bool { return p.classOf(mv).dependsOnOthers() && place(mv) })
	}
	return movers
}

// placeNominated gives a pod the node on which the scheduler is preempting for it.
func (p *placing) placeNominated(mv *mover) bool {
	r := p.byName[mv.Nominated]
	if mv.Node != "" || r == nil || r.node == nil || r.tier() == tiers || !r.passes(mv.class.predicates) {
		return false
	}
	free := r.free
	for pod := range p.boundPods(r) {
		if pod.Terminating() || pod.Priority < mv.Priority {
			free = free.Plus(pod.Shape.Requests)
		}
	}
	if mv.class.within(free) {
		p.put(mv, r)
	}
	return mv.room != nil
}

func (p *placing) placeHinted(mv *mover) bool {
	if !mv.askedHint || !p.voluntary {
		mv.hinted, mv.askedHint = p.byName[p.hint(mv.Pod)], p.voluntary
	}
	if r := mv.hinted; r != nil && p.mayUse(r.tier(), mv) && p.obstacleTo(p.classOf(mv), mv, r) == none {
		p.put(mv, r)
	}
	return mv.room != nil
}

// mayUse reports whether the pod may use rooms of that tier.
func (p *placing) mayUse(t tier, mv *mover) bool {
	return t != tiers && (t != pendingOnlyTier || !p.voluntary && (mv.Node == "" || p.anyRoom)) && (t == arrivingTier || !p.mustLaunch[mv])
}

// promote moves a pod that waits for arriving room to Ready room, if some is left, so that it can be evicted now.
func (p *placing) promote(mv *mover) {
	if mv.Node == "" || mv.room.initialized || p.voluntary || p.patient || mv.isAffinityTarget() {
		return
	}
	before := p.Checkpoint()
	p.unassign(mv)
	if r := p.firstFit(mv, readyTier, true); r != nil {
		p.put(mv, r)
	} else {
		p.Rewind(before)
	}
}

// isAffinityTarget reports whether some pod requires affinity to this one.
func (mv *mover) isAffinityTarget() bool {
	return slices.ContainsFunc(mv.shapeState.tallies, func(t *tally) bool { return t.affinityTarget })
}

func (p *placing) outcome(left []*mover, stranded []stranding) *Outcome {
	out := &Outcome{Placed: make(map[view.Key]Placement, len(p.movers)), Launches: p.describeLaunches(), model: p.Model, before: p.start}
	for _, mv := range p.movers {
		if mv.room != nil {
			out.Placed[mv.Key] = Placement{Room: mv.room.name, Ready: mv.room.initialized}
		}
	}
	for _, s := range stranded {
		out.Stranded = append(out.Stranded, Stranded{Pod: s.Pod, Why: s.why(), Tied: podsOf(s.tangle)})
	}
	reasons := map[*class]*Unplaced{}
	for _, mv := range left {
		if reasons[mv.class] == nil {
			reasons[mv.class] = p.explain(mv)
		}
		unplaced := *reasons[mv.class]
		unplaced.Pod = mv.Pod
		out.Unplaced = append(out.Unplaced, unplaced)
	}
	slices.SortFunc(out.Unplaced, func(a, b Unplaced) int { return view.CompareKeys(a.Pod.Key, b.Pod.Key) })
	return out
}
