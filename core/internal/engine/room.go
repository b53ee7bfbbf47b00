package engine

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/schedule"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/providers"
)

// room is where a retiring node's pods would go. A nil room waits for nothing.
type room struct {
	// order is the pool's replacement as it applies to this retirement, and empty for a Forceful one, which launches beside its drain.
	order   v1alpha1.Replacement
	outcome *schedule.Outcome
	// launches are still to be made.
	launches []launch
	group    *group
	// arriving means that a replacement is on its way; wanted, that TerminateFirst will need one.
	arriving, wanted bool
	// refusal says why a launch that is needed cannot be had now; lacking, why a pod has no place at all.
	refusal, lacking string
	// unsure means that the provider has yet to say what it offers.
	unsure bool
	// patient is a Forceful retirement whose pods wait for their room while time allows.
	patient bool
	// hopeless says why a drain that goes ahead of its replacement could not finish.
	hopeless string
}

// orderFor is the order of a node's end and its replacement's start.
func (s *step) orderFor(m *member, f *Finding) v1alpha1.Replacement {
	switch {
	case f.Mode == v1alpha1.Forceful:
		return ""
	case m.node.Name == s.options.OwnNode, f.Action == v1alpha1.Remove && f.Reason.Consolidates():
		return v1alpha1.LaunchFirst
	case m.pool.replacement == v1alpha1.TerminateFirst:
		return v1alpha1.TerminateFirst
	case s.doubted(m, f):
		return v1alpha1.LaunchFirst
	case s.down(m.node):
		return v1alpha1.PreferLaunchFirst
	case s.tallyOf(m.pool).shortOfNodes():
		// It may have the slot of a node that went ahead and was never replaced.
		return v1alpha1.LaunchFirst
	default:
		return m.pool.replacement
	}
}

// obstacle says why the retirement cannot go ahead for want of room, if that is so.
func (r *room) obstacle() string {
	switch {
	case r == nil:
		return ""
	case r.waits():
		return cmp.Or(r.refusal, r.lacking)
	default:
		return r.hopeless
	}
}

// holdsPods reports whether a pod stays until its own room is Ready, or a deadline forces it.
func (r *room) holdsPods() bool { return r.waits() || r != nil && r.patient }

// waits reports whether evictions wait for Ready room.
func (r *room) waits() bool {
	return r != nil && (r.order == v1alpha1.LaunchFirst || r.order == v1alpha1.PreferLaunchFirst && r.refusal == "")
}

// goesAhead reports whether the node goes before a replacement that it needs is Ready.
func (r *room) goesAhead() bool {
	return r != nil && !r.waits() && (r.wanted || r.arriving || len(r.launches) > 0 || r.refusal != "")
}

func (r *room) replaced() bool {
	return !r.arriving && !r.unsure && r.refusal == "" && len(r.launches) == 0
}

// ready reports whether all the room that can be had is Ready.
func (r *room) ready() bool {
	if r.outcome != nil {
		for _, placement := range r.outcome.Placed {
			if !placement.Ready {
				return false
			}
		}
	}
	return r.replaced()
}

func (r *room) readyFor(pod *view.Pod) bool {
	if r.outcome == nil {
		return r.replaced()
	}
	return bare(pod) || r.outcome.Placed[pod.Key].Ready
}

func (r *room) undo() {
	if r != nil && r.outcome != nil {
		r.outcome.Undo()
	}
}

// reserveRoom renews the promises to the retirements under way, and launches what they still lack.
// They take their turns in the order in which they started, so that each finds the room that it started with.
func (s *step) reserveRoom() {
	var leaving []*member
	for _, m := range s.members {
		if phase := m.status.Phase; m.held() && m.enforced() && (phase == v1alpha1.Replacing || phase == v1alpha1.Draining) {
			leaving = append(leaving, m)
		}
	}
	slices.SortStableFunc(leaving, func(a, b *member) int {
		return view.TimeOf(a.status.Retirement.StartedAt).Compare(view.TimeOf(b.status.Retirement.StartedAt))
	})
	for _, m := range leaving {
		current := m.current()
		if m.status.Retirement.ReplacementOwed && current.Mode != v1alpha1.Forceful {
			// A node that went ahead because it was dead may have come back.
			if s.down(m.node) || m.node.Name != s.options.OwnNode && m.pool.replacement != v1alpha1.LaunchFirst {
				continue
			}
			m.status.Retirement.ReplacementOwed = false
		}
		s.keepRoom(m, s.findRoom(m, &current))
	}
}

// provide launches what the room lacks. It is for a retirement that is stored, and still wanted.
func (s *step) provide(m *member) {
	r := m.room
	if r == nil || len(r.launches) == 0 || r.obstacle() != "" && m.status.Phase == v1alpha1.Replacing {
		return
	}
	if r.group != nil {
		s.launchGroup(r.group, m)
		return
	}
	for _, l := range r.launches {
		s.launch(l, m, purposeOf(m.status.Reason))
		if m.status.Reason.Consolidates() {
			// No plan had this launch, so consolidation is to blame for it, though these pods have not been evicted yet.
			for _, pod := range l.pods {
				s.consolidation.moved[pod.Shape.Key] = s.now
			}
			s.spurn(l.pods)
		}
	}
}

// findRoom works out where the node's pods would go. keepRoom or undo must follow.
func (s *step) findRoom(m *member, f *Finding) *room {
	if f.Action == v1alpha1.Reboot {
		return nil
	}
	p, r := m.pool, s.seekRoom(m, f, true)
	if len(r.launches) > 0 && f.Mode != v1alpha1.Forceful && !mayGrow(*s.growthOf(p), len(r.launches), s.allowanceFor(m, f.Reason).nodes) {
		r.undo()
		r = s.seekRoom(m, f, false)
	}
	if f.Mode == v1alpha1.Forceful {
		r.patient = p.replacement == v1alpha1.LaunchFirst || m.node.Name == s.options.OwnNode || r.refusal == "" && (r.arriving || len(r.launches) > 0)
	}
	if f.Mode == v1alpha1.Graceful && r.waits() && m.status.Phase != v1alpha1.Draining {
		r.lacking = cmp.Or(r.lacking, s.inseparable(m))
	}
	if f.Mode == v1alpha1.Graceful && !r.waits() && m.status.Phase != v1alpha1.Draining {
		r.undo()
		r.outcome, r.launches, r.hopeless = nil, nil, cmp.Or(s.inseparable(m), s.cannotFinish(m))
	}
	return r
}

// seekRoom is findRoom, with launches only if the pool may grow.
func (s *step) seekRoom(m *member, f *Finding, grow bool) *room {
	p, r := m.pool, &room{order: s.orderFor(m, f)}
	request := schedule.Request{Pods: s.needingRoom(m), Hint: s.hint}
	if r.order == v1alpha1.TerminateFirst {
		r.wanted = f.Action == v1alpha1.Replace && p.launch == nil && p.capabilities.LaunchLike || p.launch != nil && len(request.Pods) > 0
		return r
	}
	have := s.countReplacements(r, m, f)
	switch g := s.consolidation.groupOf[m.node.Name]; {
	case !grow:
	case f.Reason.Consolidates() && m.status.Phase != v1alpha1.Draining:
		// It saves what it does only with the launches that were planned.
		s.requestGroup(r, &request, g)
	case p.launch == nil:
		s.requestLike(r, &request, m, f, have)
	case p.unpriced():
		return r
	default:
		s.steerLaunches(purposeOf(f.Reason))
		request.Pools, request.Prefer = s.launchingPools(func(other *pool) bool { return other.enforces || other == p }), p.catalogue
		if !slices.Contains(request.Pools, p.catalogue) {
			request.Prefer = nil
		}
	}
	if len(request.Pods)+len(request.Arriving) > 0 {
		r.outcome = s.model().Place(request)
		s.readOutcome(r, m, f)
	}
	unproven := have == 0 && r.replaced() && !f.Reason.Consolidates() && f.Mode != v1alpha1.Forceful && s.doubted(m, f)
	switch {
	case !grow && (unproven || r.lacking != ""):
		r.lacking = whyNoGrowth
	case unproven && p.launch != nil:
		s.requestProbe(r, m)
	}
	return r
}

var whyNoGrowth = fmt.Sprintf("retirements have already grown the pool by %d nodes for each slot of its budget", launchesPerSlot)

// countReplacements counts those that the node can count on, and notes in its room the ones that it must wait for.
func (s *step) countReplacements(r *room, m *member, f *Finding) (count int) {
	for _, tenure := range s.replacementsOf(m) {
		fresh := s.memberFor(tenure)
		switch {
		case s.stalled(tenure):
			r.refusal = "the provider took the request for its replacement, but has no instance for it"
		case tenure.Status.Phase == v1alpha1.Launching:
			r.arriving = true
		case fresh == nil:
		case !s.failsAt(fresh).IsZero():
			// It will soon be either well or a failed launch.
			r.arriving = true
		case fresh.sick() || fresh.unfit() && purposeOf(f.Reason) == forRoll && f.Mode != v1alpha1.Forceful:
			continue
		case s.doubted(m, f) && !s.down(m.node):
			failure, _ := s.doubtFor(m, f)
			r.arriving = r.arriving || !s.reached(view.TimeOf(tenure.Status.Launch.ReadyAt).Add(failure.proof()))
		}
		count++
	}
	return count
}

// needingRoom lists the pods that will want a place elsewhere. A StatefulSet makes a pod's successor only once it is gone.
func (s *step) needingRoom(m *member) []*view.Pod {
	var pods []*view.Pod
	for _, pod := range s.view.PodsOn(m.node.Name) {
		successorToCome := pod.Workload() && pod.Terminating() && pod.Owner.Kind == "StatefulSet"
		if successorToCome || pod.Movable() && !bare(pod) && !cameBack(m, pod) {
			pods = append(pods, pod)
		}
	}
	return pods
}

// requestLike asks for one node like the old, whatever its pods need, and for more if they lose their room.
func (s *step) requestLike(r *room, request *schedule.Request, m *member, f *Finding, have int) {
	p, like := m.pool, cmp.Or(m.status.Retirement.Like, s.likenessOf(m))
	// A group makes up for a dead instance by itself.
	if p.capabilities.Refills && s.instanceEnded(m.node.ProviderID) {
		return
	}
	needsOne := have == 0 && f.Action == v1alpha1.Replace && (p.capabilities.LaunchLike || p.replacement != v1alpha1.TerminateFirst)
	if refusal := s.likeRefusal(m, f, like); refusal != "" {
		if needsOne {
			r.refusal = refusal
		}
		return
	}
	if needsOne {
		l := launch{pool: p, like: like, room: "like/" + m.node.Name}
		r.launches, request.Arriving = []launch{l}, []schedule.Arriving{arrivingOf(l.room, p, l.record(s.now), nil)}
	}
	if have+len(r.launches) < launchesPerSlot {
		request.Like = &view.Node{Name: like.Name, Labels: like.Labels, Taints: like.Taints, Allocatable: view.ResourcesOf(like.Allocatable)}
	}
}

// likeRefusal says why the node's pool can launch nothing for it now, if that is so.
func (s *step) likeRefusal(m *member, f *Finding, like *v1alpha1.NodeLikeness) string {
	p := m.pool
	switch refusal := s.refusal(p, like); {
	case refusal != "":
		return refusal
	case p.launch == nil:
		return s.launchPause(p, placementOf(m.node), purposeOf(f.Reason))
	case p.catalogue != nil && p.catalogue.Empty():
		return "no offering meets the pool's requirements"
	default:
		return ""
	}
}

// requestProbe asks for a node that no pod may need. After a failed launch, only a new node that works shows that old ones can be spared.
func (s *step) requestProbe(r *room, m *member) {
	s.model()
	p := m.pool
	if r.refusal = s.refusal(p, nil); r.refusal != "" {
		return
	}
	// A launch of this step is not in the pool's usage yet.
	if r.unsure = p.catalogue == nil || slices.ContainsFunc(s.launches, func(l PlannedLaunch) bool { return l.Pool == p.name }); r.unsure {
		return
	}
	if offering, found := p.catalogue.Like(m.node); found {
		r.launches = []launch{{pool: p, offerings: []providers.Offering{offering}}}
	} else {
		r.refusal = "a launch failed, and no other can be made yet to show that new nodes work"
	}
}

func (s *step) readOutcome(r *room, m *member, f *Finding) {
	p := m.pool
	for i := range r.launches {
		if l := &r.launches[i]; l.like != nil {
			l.pods = slices.DeleteFunc(s.needingRoom(m), func(pod *view.Pod) bool { return r.outcome.Placed[pod.Key].Room != l.room })
		}
	}
	for _, planned := range r.outcome.Launches {
		l := s.launchOf(planned)
		if len(planned.Offerings) == 0 {
			l.pool, l.like = p, cmp.Or(m.status.Retirement.Like, s.likenessOf(m))
		}
		r.launches = append(r.launches, l)
	}
	mayLaunch := !f.Reason.Consolidates() || m.status.Phase == v1alpha1.Draining
	for _, unplaced := range r.outcome.Unplaced {
		why := fmt.Sprintf("pod %s: %s", unplaced.Pod, unplaced.Why)
		refusal := s.likeRefusal(m, f, m.status.Retirement.Like)
		switch {
		case unplaced.Cause == schedule.Unmodelled:
			// Under a deadline it goes when its time is up, which is no guess.
			if f.Mode == v1alpha1.Graceful {
				r.lacking = cmp.Or(r.lacking, why)
			}
		case unplaced.Cause == schedule.Refused:
			r.refusal = cmp.Or(r.refusal, why)
		case mayLaunch && refusal != "":
			r.refusal = cmp.Or(r.refusal, refusal)
		case mayLaunch && p.launch != nil && p.catalogue == nil:
			if r.unsure = true; p.describeErr != nil {
				r.lacking = "the provider cannot say what it offers: " + p.describeErr.Error()
			}
		case f.Mode == v1alpha1.Graceful && (!mayLaunch || !s.down(m.node)):
			// Under a deadline, a pod that can run nowhere else goes when its time is up.
			r.lacking = cmp.Or(r.lacking, why)
		}
	}
}

// keepRoom makes the room's promises. Those of a pool that only observes would never be kept, so they must not mislead one that enforces.
func (s *step) keepRoom(m *member, r *room) {
	if m.room = r; r == nil {
		return
	}
	for _, l := range r.launches {
		s.announce(l, m.node.Name)
		*s.growthOf(m.pool)++
	}
	if !m.enforced() && s.anyPool(enforcing) {
		r.undo()
		return
	}
	if r.outcome != nil {
		s.keep(r.outcome)
	}
	if r.group != nil {
		r.group.arrivedIn = s.built
	}
	if r.group != nil || r.outcome == nil {
		// The model counts only the launches that it chose itself.
		for _, l := range r.launches {
			if c := l.pool.catalogue; len(l.offerings) > 0 {
				c.Used, c.Nodes = c.Used.Plus(view.ResourcesOf(l.offerings[0].Allocatable)), c.Nodes+1
			}
		}
	}
}

// lackedRoom deals with a node that would have started, but for room.
func (s *step) lackedRoom(m *member, f *Finding, why string) {
	f.BlockedBy = append(f.BlockedBy, Blocker{Kind: NoRoom, Name: m.pool.name, Why: why})
	if f.surplus {
		// Pods have come to need it, so it is an ordinary node now.
		record := *m.status.Launch
		record.Kept = true
		m.status.Launch = &record
	} else if f.Reason.Consolidates() && !s.consolidation.plannedAt.Equal(s.now) {
		s.replan()
	}
}
