package schedule

import (
	"cmp"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/internal/view"
)

// Contest says which pods may be handed to the scheduler now, among pods that all need room. The scheduler ignores the room that
// the model found for each, so a pod could take what a harder one needs. No scoring is assumed: a pod may land wherever it fits.
//
// A pod is harder than another if it fits fewer nodes, or as many and is larger. So the hardest never waits. Of a pod that
// is tied to others, the nodes in the domain where it was placed count first.
// A nil Contest lets every pod go.
type Contest struct {
	entrants map[*view.Pod]*entrant
	// claims has the hardest first.
	claims []*claim
}

// entrant is the pods of one class. If a rule between pods decides their domain, it is those that were placed in one domain.
type entrant struct {
	*class
	// confining are the topologies of those rules.
	confining []*topology
	// need is the class's, and the devices and attachments that a pod takes.
	need   view.Resources
	movers []*mover
	// promised has the room that each had been placed in.
	promised []*room
	// rooms are those that would take one of them, up to as many as the contest has pods.
	rooms []*room
	// elsewhere is set if one could also land outside its domain.
	elsewhere bool
	// reaches has the rooms, of those that are claimed, on which one could land.
	reaches map[*room]bool
	// harder caches harderThan.
	harder []*claim
	// yieldsTo is set once its pods must wait. Sending more pods never changes that.
	yieldsTo *claim
}

// newEntrant starts one with its first pod. Only if the class has several can they use up a domain of a spread for each other.
func newEntrant(mv *mover, several bool) *entrant {
	e := &entrant{class: mv.class, need: mv.class.need}
	for driver, count := range e.attach {
		e.need = e.need.Plus(ofAttachments(driver, int64(count)))
	}
	for _, r := range e.required {
		if mv.room != nil && (r.kind == podAffinity || several && !r.byHost && r.self > 0) {
			e.confining = append(e.confining, r.topology)
		}
	}
	return e
}

func attachmentsOf(driver string) corev1.ResourceName {
	return corev1.ResourceName("attachments " + driver)
}

func ofAttachments(driver string, count int64) view.Resources {
	return view.Resources{Others: map[corev1.ResourceName]int64{attachmentsOf(driver): count}}
}

// includes is for a pod of its class.
func (e *entrant) includes(mv *mover) bool {
	return len(e.confining) == 0 || mv.room != nil && e.inDomain(mv.room)
}

func (e *entrant) inDomain(r *room) bool { return len(e.confining) == 0 || e.alike(r, e.promised[0]) }

func (e *entrant) alike(a, b *room) bool {
	return !slices.ContainsFunc(e.confining, func(t *topology) bool { return t.domainOf(a) != t.domainOf(b) })
}

// mayLand is takes for any domain. In the one that a pod is leaving, its neighbours may still be there when its successor comes.
func (m *Model) mayLand(r *room, e *entrant) bool {
	found := m.obstacleTo(e.class, e.movers[0], r)
	return found == none || found == byTopology && len(e.confining) > 0 &&
		(e.inDomain(r) || slices.ContainsFunc(e.movers, func(mv *mover) bool { return mv.source != nil && e.alike(r, mv.source) }))
}

// takes reports whether the room is a place for the entrant. The contest has taken all its
// pods off their rooms, so it goes by where they had been placed for the rules that count them.
func (m *Model) takes(r *room, e *entrant) bool {
	found := m.obstacleTo(e.class, e.movers[0], r)
	return (found == none || found == byTopology && len(e.confining) > 0) && e.inDomain(r)
}

// shutsOut reports whether one of its pods keeps the other's off a node, however much room that has.
func (e *entrant) shutsOut(other *entrant) bool {
	apart := func(r *rule) bool { return r.kind == podAntiAffinity && r.byHost }
	return clash(e.rules.HostPorts, other.rules.HostPorts) || other.movers[0].minds(e.movers[0], apart)
}

func compareEntrants(a, b *entrant) int {
	choices := func(e *entrant) int {
		if e.elsewhere {
			return 1
		}
		return 0
	}
	return cmp.Or(len(a.rooms)-len(b.rooms), choices(a)-choices(b), cmp.Compare(b.need.Others[anyDevice], a.need.Others[anyDevice]), cmp.Compare(b.size(), a.size()))
}

// claim is the places that an entrant has. A place is room for one of its pods.
type claim struct {
	*entrant
	spots []spot
	// spare is how many places it can lose. lost is the most that the pods sent so far can take, each on one node.
	spare, lost int64
}

// spot is one of a claim's rooms.
type spot struct {
	*room
	// available is what is free there, and reserved what harder pods were promised of that. sent sums the pods that could land there.
	available, reserved, sent view.Resources
}

// Contest sets the pods against each other, wherever they have been placed. It leaves the model as it is.
func (m *Model) Contest(pods []*view.Pod) *Contest {
	defer m.Rewind(m.Checkpoint())
	c := &Contest{entrants: make(map[*view.Pod]*entrant, len(pods))}
	var all []*entrant
	byClass, sizes := map[*class][]*entrant{}, map[*class]int{}
	for _, pod := range pods {
		sizes[m.moverOf(pod).class]++
	}
	for _, pod := range pods {
		mv := m.moverOf(pod)
		if mv.class.unschedulable != nil || mv.room != nil && mv.room.option != nil {
			// It competes for nothing: it cannot run, or its launch is yet to be made.
			continue
		}
		at := slices.IndexFunc(byClass[mv.class], func(e *entrant) bool { return e.includes(mv) })
		if at < 0 {
			e := newEntrant(mv, sizes[mv.class] > 1)
			at, byClass[mv.class], all = len(byClass[mv.class]), append(byClass[mv.class], e), append(all, e)
		}
		e := byClass[mv.class][at]
		if c.entrants[pod], e.movers = e, append(e.movers, mv); mv.room != nil {
			e.promised = append(e.promised, mv.room)
		}
		m.unassign(mv)
	}
	if len(byClass) < 2 {
		return nil
	}
	for _, e := range all {
		if e.rooms, e.elsewhere = m.roomsFor(e, len(pods)); e.claims != nil && len(e.rooms) > 0 {
			e.need = e.need.Plus(ofDevices(e.claims.devicesTakenIn(e.rooms[0])))
		}
	}
	slices.SortStableFunc(all, compareEntrants)
	reserved := map[*room]view.Resources{}
	for _, e := range all {
		// With a room for each pod of the contest, one is left for each of these wherever the others land.
		if len(e.rooms) > 0 && len(e.rooms) < len(pods) {
			c.claims = append(c.claims, m.newClaim(e, reserved))
		}
		for _, r := range e.promised {
			reserved[r] = reserved[r].Plus(e.need)
		}
	}
	m.findReaches(all, c.claims)
	return c
}

// roomsFor leaves out the nodes that are leaving, but for those that the pods were placed on for want of others.
func (m *Model) roomsFor(e *entrant, most int) (rooms []*room, elsewhere bool) {
	takes := func(r *room) bool { return r.option == nil && m.takes(r, e) }
	for _, r := range e.promised {
		if r.tier() == pendingOnlyTier && !slices.Contains(rooms, r) && takes(r) {
			rooms = append(rooms, r)
		}
	}
	for _, t := range [...]tier{readyTier, arrivingTier} {
		for r := m.capacity.next(t, 0, e.space); r != nil && len(rooms) < most; r = m.capacity.next(t, r.position+1, e.space) {
			if takes(r) {
				rooms = append(rooms, r)
			} else if len(e.confining) > 0 && !elsewhere && r.option == nil {
				elsewhere = m.mayLand(r, e)
			}
		}
	}
	return rooms, elsewhere
}

func (m *Model) newClaim(e *entrant, reserved map[*room]view.Resources) *claim {
	c := &claim{entrant: e, spare: -int64(len(e.movers))}
	for _, r := range e.rooms {
		s := spot{room: r, available: r.free, reserved: reserved[r]}
		if each := e.need.Others[anyDevice]; each > 0 {
			s.available = s.available.Plus(ofDevices(each * e.claims.placesIn(r, r.free.Pods)))
		}
		for driver, count := range e.attach {
			attached, left := m.hostUsageOf(r).attached[driver], int64(count)*r.free.Pods
			if limit, limited := r.volumeLimits[driver]; limited {
				// One place is known to be there, though the pod's volume may be among those that are attached.
				left = int64(max(limit-attached, count))
			}
			s.available = s.available.Plus(ofAttachments(driver, left))
		}
		c.spots, c.spare = append(c.spots, s), c.spare+c.placesIn(&s, view.Resources{})
	}
	c.spare = max(c.spare, 0)
	return c
}

func (m *Model) findReaches(all []*entrant, claims []*claim) {
	claimed := map[*room]bool{}
	for _, c := range claims {
		for _, r := range c.rooms {
			claimed[r] = true
		}
	}
	for _, e := range all {
		// A pod is bound before a launch has joined, unless it is made late or has nowhere else to go.
		late := e.movers[0].Owner.Kind == "StatefulSet" || !slices.ContainsFunc(e.rooms, func(r *room) bool { return r.node != nil })
		e.reaches = map[*room]bool{}
		for r := range claimed {
			if (late || r.node != nil) && m.mayLand(r, e) {
				e.reaches[r] = true
			}
		}
	}
}

// placesIn counts the claim's places in a spot once that much is taken. The count is
// negative if a harder pod is pushed out, since that pod then takes a place elsewhere.
func (c *claim) placesIn(s *spot, taken view.Resources) int64 {
	places := int64(math.MaxInt64)
	if len(c.rules.HostPorts) > 0 || slices.ContainsFunc(c.required, func(r rule) bool { return r.kind == podAntiAffinity && r.self > 0 }) {
		places = 1
	}
	c.eachNeed(func(need int64, of func(view.Resources) int64) {
		left := max(of(s.available)-of(taken), 0) - of(s.reserved)
		if left < 0 {
			left -= need - 1
		}
		places = min(places, left/need)
	})
	return places
}

// eachNeed calls visit for each resource that the class asks for, with how much it asks for and a way to read that resource.
func (e *entrant) eachNeed(visit func(need int64, of func(view.Resources) int64)) {
	visit(1, func(r view.Resources) int64 { return r.Pods })
	if e.need.MilliCPU > 0 {
		visit(e.need.MilliCPU, func(r view.Resources) int64 { return r.MilliCPU })
	}
	if e.need.Memory > 0 {
		visit(e.need.Memory, func(r view.Resources) int64 { return r.Memory })
	}
	others := append(slices.Clip(e.others), amount{anyDevice, e.need.Others[anyDevice]})
	for driver, count := range e.attach {
		others = append(others, amount{attachmentsOf(driver), int64(count)})
	}
	for _, other := range others {
		if other.quantity > 0 {
			visit(other.quantity, func(r view.Resources) int64 { return r.Others[other.name] })
		}
	}
}

// takenBy is the most places that one of the entrant's pods can take.
func (c *claim) takenBy(e *entrant) (places int64) {
	if !slices.ContainsFunc(c.spots, func(s spot) bool { return e.reaches[s.room] }) {
		return 0
	}
	if e.shutsOut(c.entrant) {
		for i := range c.spots {
			places = max(places, c.placesIn(&c.spots[i], view.Resources{}))
		}
		return places
	}
	c.eachNeed(func(need int64, of func(view.Resources) int64) { places = max(places, (of(e.need)+need-1)/need) })
	return places
}

// takenIn is what one of the entrant's pods takes from the claim if it lands in the spot.
func (c *claim) takenIn(s *spot, e *entrant) view.Resources {
	if e.shutsOut(c.entrant) {
		return s.available
	}
	return e.need
}

// survives reports whether the claim keeps enough places if one more of the entrant's pods is sent. Either of two bounds on the
// loss will do: that each pod takes whole places, which suits many nodes, or that all land on every node, which suits small pods.
func (c *claim) survives(e *entrant) bool {
	if taken := c.takenBy(e); taken == 0 || c.lost+taken <= c.spare {
		return true
	}
	var lost int64
	for i := range c.spots {
		s := &c.spots[i]
		sent := s.sent
		if e.reaches[s.room] {
			sent = sent.Plus(c.takenIn(s, e))
		}
		if lost += c.placesIn(s, view.Resources{}) - c.placesIn(s, sent); lost > c.spare {
			return false
		}
	}
	return true
}

// harderThan lists the claims that the entrant must yield to. It yields to none of its own class, whose place it would
// only fill, nor to pods that follow it, which may be waiting for it.
func (c *Contest) harderThan(e *entrant) []*claim {
	if e.harder == nil {
		at, _ := slices.BinarySearchFunc(c.claims, e, func(cl *claim, e *entrant) int { return compareEntrants(cl.entrant, e) })
		e.harder = slices.DeleteFunc(append([]*claim{}, c.claims[:at]...), func(cl *claim) bool { return cl.class == e.class || cl.movers[0].follows(e.movers[0]) })
	}
	return e.harder
}

// YieldsTo returns a harder pod that could be left with no room if this one were sent now, or nil.
func (c *Contest) YieldsTo(pod *view.Pod) *view.Pod {
	if c == nil || c.entrants[pod] == nil {
		return nil
	}
	e := c.entrants[pod]
	for _, harder := range c.harderThan(e) {
		if e.yieldsTo == nil && !harder.survives(e) {
			e.yieldsTo = harder
		}
	}
	if e.yieldsTo == nil {
		return nil
	}
	return e.yieldsTo.movers[0].Pod
}

// Send counts a pod that is on its way to the scheduler.
func (c *Contest) Send(pod *view.Pod) {
	if c == nil || c.entrants[pod] == nil {
		return
	}
	e := c.entrants[pod]
	for _, harder := range c.harderThan(e) {
		harder.lost += harder.takenBy(e)
		for i := range harder.spots {
			if s := &harder.spots[i]; e.reaches[s.room] {
				s.sent = s.sent.Plus(harder.takenIn(s, e))
			}
		}
	}
}
