package capacity

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/engine/newnodes"
	"github.com/tenure-project/tenure/core/internal/engine/pools"
	"github.com/tenure-project/tenure/core/internal/schedule"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/providers"
)

// Budgets is what Rooms needs to know of a pool's budgets, and of PodDisruptionBudgets.
type Budgets interface {
	Allowed(m *fleet.Member, reason v1alpha1.Reason) int
	ShortOfNodes(p *pools.Pool) bool
	UsedUp(budget *view.DisruptionBudget) bool
}

// Rooms holds, for one step, the room of each node that is retiring or starts to.
type Rooms struct {
	*Model
	budgets Budgets
	// ownNode is the node that this controller runs on, if any.
	ownNode string

	// draining are the pods that the last step's drains had yet to move. They and successors outlast a step.
	draining   []*view.Pod
	successors []successor

	kept map[*fleet.Member]*Room
	// growth caches growthOf.
	growth map[*pools.Pool]int
	// checks counts this step's searches by ObstacleIfUnblocked.
	checks int
}

// NewRooms returns Rooms that place pods in the model.
func NewRooms(model *Model, budgets Budgets, ownNode string) *Rooms {
	return &Rooms{Model: model, budgets: budgets, ownNode: ownNode}
}

// EndStep forgets the rooms. Their promises stay in the model.
func (rs *Rooms) EndStep() { rs.kept, rs.growth, rs.checks = nil, nil, 0 }

// Of returns the room that was kept for the node, or nil.
func (rs *Rooms) Of(m *fleet.Member) *Room { return rs.kept[m] }

// Kept yields the room of each pod of the nodes that are retiring, in no order.
func (rs *Rooms) Kept(yield func(room string) bool) {
	for _, r := range rs.kept {
		if r.outcome == nil {
			continue
		}
		for _, placement := range r.outcome.Placed {
			if !yield(placement.Room) {
				return
			}
		}
	}
}

// MayGoAhead reports whether a node that began to go before its replacement may continue. A node that was down may have recovered since.
func (rs *Rooms) MayGoAhead(m *fleet.Member) bool {
	return rs.fleet.Down(m.Node) || m.Node.Name != rs.ownNode && m.Pool.Replacement != v1alpha1.LaunchFirst
}

// orderFor says which comes first for this retirement: the replacement's launch or the node's end. It is empty for Forceful.
func (rs *Rooms) orderFor(m *fleet.Member, f *decision.Finding) v1alpha1.Replacement {
	switch {
	case f.Mode == v1alpha1.Forceful:
		return ""
	case m.Node.Name == rs.ownNode, f.Action == v1alpha1.Remove && f.Purpose() == decision.ForRoll:
		return v1alpha1.LaunchFirst
	case m.Pool.Replacement != v1alpha1.LaunchFirst && slices.ContainsFunc(rs.view.PodsOn(m.Node.Name), func(pod *view.Pod) bool {
		return pod.Movable() && rs.rollMayStrand(m, f, pod)
	}):
		return v1alpha1.LaunchFirst
	case m.Pool.Replacement == v1alpha1.TerminateFirst:
		return v1alpha1.TerminateFirst
	case rs.newNodes.NeedsProof(m, f):
		return v1alpha1.LaunchFirst
	case rs.fleet.Down(m.Node):
		return v1alpha1.PreferLaunchFirst
	case rs.budgets.ShortOfNodes(m.Pool):
		// This node may be using the slot of a node that was never replaced, and the pool must not shrink further.
		return v1alpha1.LaunchFirst
	default:
		return m.Pool.Replacement
	}
}

// Find works out where the node's pods would go. Keep or Undo must follow.
func (rs *Rooms) Find(m *fleet.Member, f *decision.Finding) *Room {
	if f.Action == v1alpha1.Reboot && !f.PlannedReboot() {
		return rs.roomBesideReboot(m, f)
	}
	// They are found first, since that may place the pending pods, which no Undo must take back.
	rs.doubts()
	d := rs.demandOf(m, f)
	if d.partial() && f.Mode != v1alpha1.Forceful && m.Status.Phase != v1alpha1.Draining {
		// No deadline is set, and no operator is asked, for pods that are already known to have no room coming.
		whole := rs.roomFor(m, f, rs.wholeDemand(m))
		if whole.Obstacle() != "" || whole.Unsure() {
			return whole
		}
		whole.Undo()
	}
	r := rs.roomFor(m, f, d)
	if f.PlannedReboot() {
		rs.awaitReturn(r, m)
	}
	return r
}

// roomFor is Find, for that demand.
func (rs *Rooms) roomFor(m *fleet.Member, f *decision.Finding, d demand) *Room {
	// A failed launch was never part of a floor.
	guarded := f.Reason.Consolidates() && m.Status.Phase != v1alpha1.Draining && !m.SurplusLaunch()
	var spare spareRoom
	if guarded {
		spare = rs.spareWith(m, true)
	}
	p, r := m.Pool, rs.seek(m, f, d, true)
	if len(r.launches) > 0 && f.Mode != v1alpha1.Forceful && !mayGrow(rs.growthOf(p), len(r.launches), rs.budgets.Allowed(m, f.Reason)) {
		r.Undo()
		r = rs.seek(m, f, d, false)
	}
	if guarded {
		rs.guardMinimum(r, m)
		rs.guardSpare(r, m, spare)
	} else {
		rs.awaitSpare(r, m, f)
	}
	if f.Mode == v1alpha1.Graceful {
		rs.heedDoubts(r, m)
	}
	if f.Mode == v1alpha1.Forceful {
		r.holdsUntilDeadline = p.Replacement == v1alpha1.LaunchFirst || m.Node.Name == rs.ownNode || r.refusal == "" && (r.arriving || len(r.launches) > 0)
	}
	if f.Mode == v1alpha1.Graceful && r.Waits() && m.Status.Phase != v1alpha1.Draining {
		r.lacking = cmp.Or(r.lacking, rs.rules.Inseparable(m.Node))
	}
	if f.Mode == v1alpha1.Graceful && !r.Waits() && m.Status.Phase != v1alpha1.Draining {
		r.Undo()
		r.outcome, r.launches, r.stalls = nil, nil, cmp.Or(rs.rules.Inseparable(m.Node), rs.cannotFinish(m), rs.CannotRestart(m))
	}
	return r
}

// seek is roomFor, with launches only if the pool may grow.
func (rs *Rooms) seek(m *fleet.Member, f *decision.Finding, d demand, grow bool) *Room {
	p, r := m.Pool, &Room{order: rs.orderFor(m, f), demand: d, reboots: f.Action == v1alpha1.Reboot}
	if p.Launch == nil && !p.Capabilities.LaunchLike {
		r.refusedFor = decision.CannotLaunch
	}
	// A consolidation is in no hurry. If it went ahead of its launches, they would be paid for and stay empty.
	patient := f.Reason.Consolidates() && m.Status.Phase != v1alpha1.Draining
	request := schedule.Request{Pods: slices.Clone(d.pods), Hint: rs.Hint, Staying: rs.restarted(m), Together: rs.mayStopTogether, Patient: patient}
	if r.order == v1alpha1.TerminateFirst {
		r.wanted = f.Action == v1alpha1.Replace && p.Copies() && p.Capabilities.LaunchLike ||
			!p.Copies() && (len(request.Pods) > 0 || f.Action == v1alpha1.Replace && rs.leavesTooFew(m, nil))
		return r
	}
	have := rs.countReplacements(r, m, f)
	switch g := rs.plan.groupOf[m.Node.Name]; {
	case !grow:
	case patient:
		// A consolidation saves money only with the launches that were planned, so it may make no others.
		rs.requestGroup(r, &request, g)
	case rs.fleet.GetsCopy(m):
		rs.requestLike(r, &request, m, f, have)
	case p.Unpriced():
		return r
	default:
		rs.SteerLaunches(f.Purpose())
		request.Pools, request.Prefer = rs.launchingPools(func(other *pools.Pool) bool { return other.Enforces || other == p }), p.Catalogue
		if !slices.Contains(request.Pools, p.Catalogue) {
			request.Prefer = nil
		}
	}
	if len(request.Pods)+len(request.Arriving) > 0 {
		r.outcome = rs.placeWithFollowers(m, f, request)
		rs.readOutcome(r, m, f)
	}
	if have == 0 {
		rs.requestMinimum(r, m, f, grow)
	}
	unproven := have == 0 && r.replaced() && !f.Reason.Consolidates() && f.Mode != v1alpha1.Forceful && rs.newNodes.NeedsProof(m, f)
	switch {
	case !grow && (unproven || r.lacking != ""):
		r.lacking = whyNoGrowth
	case unproven && !p.Copies():
		rs.requestProbe(r, m)
	}
	return r
}

// place finds room for pods that are to move. A node that is back in service is not Ready room until Tenure's own marks are off it.
func (rs *Rooms) place(when resort, request schedule.Request) *schedule.Outcome {
	outcome := rs.placeWith(when, request)
	for pod, placement := range outcome.Placed {
		if node := rs.view.Node(placement.Room); node != nil && (node.Marks.Retiring || node.Marks.Cordon) {
			outcome.Placed[pod] = schedule.Placement{Room: placement.Room}
		}
	}
	return outcome
}

// countReplacements counts the node's usable replacements, and notes in the room whether any must still be waited for.
func (rs *Rooms) countReplacements(r *Room, m *fleet.Member, f *decision.Finding) (count int) {
	for _, tenure := range rs.fleet.ReplacementsOf(m) {
		fresh := rs.fleet.OfTenure(tenure)
		switch {
		case rs.fleet.Stalled(tenure):
			r.refusal = "the provider took the request for its replacement, but has no instance for it"
		case tenure.Status.Phase == v1alpha1.Launching:
			r.arriving = true
		case fresh == nil:
		case rs.reconnecting(fresh):
			r.arriving = true
		case !rs.newNodes.FailsAt(fresh).IsZero():
			// The replacement has fallen sick, and will soon either recover or count as a failed launch.
			r.arriving = true
		case fresh.Sick() || fresh.Unfit() && f.Purpose() == decision.ForRoll && f.Mode != v1alpha1.Forceful:
			continue
		case rs.newNodes.NeedsProof(m, f) && !rs.fleet.Down(m.Node):
			r.arriving = r.arriving || !rs.clock.Reached(view.TimeOf(tenure.Status.Launch.ReadyAt).Add(rs.newNodes.ProofTime(m, f)))
		}
		count++
	}
	return count
}

// requestGroup adds the launches that were planned with the node, unless the model has them already.
func (rs *Rooms) requestGroup(r *Room, request *schedule.Request, g *Group) {
	if g == nil || !g.ToLaunch() {
		return
	}
	if r.arriving = true; g.arrivedIn == rs.Schedule() {
		return
	}
	r.group, r.launches = g, slices.Clone(g.Launches)
	for _, l := range g.Launches {
		request.Arriving = append(request.Arriving, arrivingOf(l.Room, l.Pool, l.Record(rs.clock.Now()), nil))
	}
}

// requestLike asks for one copy of the old node, whatever its pods need, and allows more copies if the pods lose their room.
// While a pod is sure to keep the old node for a while, it asks only for the copies that the other pods need.
func (rs *Rooms) requestLike(r *Room, request *schedule.Request, m *fleet.Member, f *decision.Finding, have int) {
	p, like := m.Pool, cmp.Or(m.Status.Retirement.Like, rs.fleet.LikenessOf(m))
	// A group makes up for a dead instance by itself, and some do for one that has a notice.
	if p.Capabilities.Refills && rs.fleet.InstanceEnded(m.Node.ProviderID) || rs.fleet.GroupReplaces(m, f) {
		return
	}
	// A notice that was queued while no controller ran can come before the first report, which says whether this group does.
	if p.Capabilities.Refills && f.Reason == v1alpha1.Interrupted && p.AwaitsFirstPoll() && !rs.fleet.Preview {
		r.arriving = true
		return
	}
	needsOne := have == 0 && !r.demand.partial() && f.Action == v1alpha1.Replace && (p.Capabilities.LaunchLike || p.Replacement != v1alpha1.TerminateFirst)
	if refusal := rs.likeRefusal(m, f, like); refusal != "" {
		if needsOne {
			r.refusal = refusal
		}
		return
	}
	if needsOne {
		l := Launch{Pool: p, Like: like, Room: "like/" + m.Node.Name}
		r.launches, request.Arriving = []Launch{l}, []schedule.Arriving{arrivingOf(l.Room, p, l.Record(rs.clock.Now()), nil)}
	}
	if have+len(r.launches) < launchesPerSlot {
		request.Like = &view.Node{Name: like.Name, Labels: like.Labels, Taints: like.Taints, Allocatable: view.ResourcesOf(like.Allocatable)}
	}
}

// likeRefusal says why the node's pool can launch nothing for it now, if that is so.
func (rs *Rooms) likeRefusal(m *fleet.Member, f *decision.Finding, like *v1alpha1.NodeLikeness) string {
	p := m.Pool
	switch refusal := rs.Refusal(p, like); {
	case refusal != "":
		return refusal
	case p.Copies():
		return rs.newNodes.LaunchPause(p, newnodes.PlacementOf(m.Node), f.Purpose())
	case p.Catalogue != nil && p.Catalogue.Empty():
		return "no offering meets the pool's requirements"
	default:
		return ""
	}
}

// requestProbe asks for a node that no pod may need. After a failed launch, only a new node that works shows that old ones can be spared.
func (rs *Rooms) requestProbe(r *Room, m *fleet.Member) {
	rs.Schedule()
	p := m.Pool
	if r.refusal = rs.Refusal(p, nil); r.refusal != "" {
		return
	}
	// A launch of this step is not in the pool's usage yet.
	if r.unsure = p.Catalogue == nil || slices.ContainsFunc(rs.launches, func(l decision.PlannedLaunch) bool { return l.Pool == p.Name }); r.unsure {
		return
	}
	if offering, found := p.Catalogue.Like(m.Node); found {
		r.launches = []Launch{{Pool: p, Offerings: []providers.Offering{offering}}}
	} else {
		r.refusal = "a launch failed, and no other can be made yet to show that new nodes work"
	}
}

func (rs *Rooms) readOutcome(r *Room, m *fleet.Member, f *decision.Finding) {
	p := m.Pool
	for i := range r.launches {
		if l := &r.launches[i]; l.Like != nil {
			l.Pods = slices.DeleteFunc(slices.Clone(r.demand.pods), func(pod *view.Pod) bool { return r.outcome.Placed[pod.Key].Room != l.Room })
		}
	}
	for _, planned := range r.outcome.Launches {
		l := rs.LaunchOf(planned)
		if len(planned.Offerings) == 0 {
			l.Pool, l.Like = p, cmp.Or(m.Status.Retirement.Like, rs.fleet.LikenessOf(m))
		}
		r.launches = append(r.launches, l)
	}
	if f.Mode != v1alpha1.Graceful && len(f.BlockedBy) == 0 {
		rs.noteLimits(r.outcome)
	}
	mayLaunch := !f.Reason.Consolidates() || m.Status.Phase == v1alpha1.Draining
	if f.PlannedReboot() {
		r.sittingOut = rs.sittingOut(m, r.outcome.Unplaced)
	}
	if f.Mode == v1alpha1.Graceful && !rs.fleet.Down(m.Node) {
		r.holdStranded()
	}
	for _, unplaced := range r.outcome.Unplaced {
		why := fmt.Sprintf("pod %s: %s", unplaced.Pod, unplaced.Why)
		if rs.restarted(m)(unplaced.Pod) {
			why = fmt.Sprintf("a second pod beside %s: %s; to accept downtime, annotate the pod %s=Evict", unplaced.Pod, unplaced.Why, v1alpha1.AnnotationMove)
		}
		refusal := rs.likeRefusal(m, f, m.Status.Retirement.Like)
		switch {
		case slices.Contains(r.sittingOut, unplaced.Pod):
		case unplaced.Cause == schedule.Unmodelled:
			// The model cannot tell whether the pod fits. That blocks only Graceful: under a deadline the pod goes when its time is up anyway.
			if f.Mode == v1alpha1.Graceful {
				r.lacking = cmp.Or(r.lacking, why)
			}
		case unplaced.Cause == schedule.Refused:
			if r.refusal == "" && unplaced.AtLimit {
				r.refusedFor = decision.AtLimit
			}
			r.refusal = cmp.Or(r.refusal, why)
		case mayLaunch && p.WindingDown():
			r.refusal = cmp.Or(r.refusal, "its pool launches no more, and no other pool serves "+why)
		case mayLaunch && refusal != "":
			r.refusal = cmp.Or(r.refusal, refusal)
		case mayLaunch && !p.Copies() && p.Catalogue == nil:
			if r.unsure = true; p.DescribeErr != nil {
				r.lacking = "the provider cannot say what it offers: " + p.DescribeErr.Error()
			}
		case rs.rollMayStrand(m, f, unplaced.Pod):
			// The fault is in the new nodes. If the roll went on, it would give up every node that the pod can run on.
			r.lacking = cmp.Or(r.lacking, why)
		case f.Mode == v1alpha1.Graceful && (!mayLaunch || !rs.fleet.Down(m.Node)):
			// Under a deadline, a pod that can run nowhere else goes when its time is up.
			r.lacking = cmp.Or(r.lacking, why)
		}
	}
}

// Keep reserves the room for the node's pods. A pool that only observes reserves none while another enforces, since its pods will never move.
func (rs *Rooms) Keep(m *fleet.Member, r *Room) {
	if r == nil {
		return
	}
	if rs.kept == nil {
		rs.kept = map[*fleet.Member]*Room{}
	}
	rs.kept[m] = r
	for _, l := range r.launches {
		rs.announce(l, m.Node.Name)
		grown := rs.growthOf(m.Pool) + 1
		rs.growth[m.Pool] = grown
	}
	if !m.Enforced() && rs.pools.Any(pools.Enforcing) {
		r.Undo()
		return
	}
	if r.outcome != nil {
		rs.keep(r.outcome)
	}
	if r.group != nil {
		r.group.arrivedIn = rs.built
	}
	if r.group != nil || r.outcome == nil {
		// The model has counted only its own launches against the pool's limits, so these are added here.
		for _, l := range r.launches {
			if len(l.Offerings) > 0 {
				l.Pool.Catalogue.Count(l.Offerings[0])
			}
		}
	}
}

// TakeLaunches returns what the node's room still lacks, for the caller to launch. A group's launches are given out once.
func (rs *Rooms) TakeLaunches(m *fleet.Member) []Launch {
	r := rs.kept[m]
	if r == nil || len(r.launches) == 0 || r.Obstacle() != "" && m.Status.Phase == v1alpha1.Replacing {
		return nil
	}
	if r.group == nil {
		return r.launches
	}
	if !r.group.ToLaunch() {
		return nil
	}
	r.group.launched = true
	return r.group.Launches
}
