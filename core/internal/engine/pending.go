package engine

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/schedule"
	"github.com/tenure-project/tenure/core/internal/view"
)

// maxBatch is the longest that a batch stays open, in Waits.Batch.
const maxBatch = 10

// pendingPods paces the launches for pending pods. Pods that arrive together pack better than one by one.
type pendingPods struct {
	// openedAt and lastAt are when the first and the latest pod of the open batch came.
	openedAt, lastAt time.Time
	// outdated means that something has changed since plannedAt; retryAt is when a back-off ends.
	outdated           bool
	plannedAt, retryAt time.Time
	unplaced           map[view.Key]schedule.Unplaced
	// backlogSince is when launches began to wait for the scheduler.
	backlogSince time.Time
}

func (p *pendingPods) note(changes view.Changes, now time.Time) {
	if changes.Pending {
		p.openedAt, p.lastAt = Earliest(p.openedAt, now), now
	}
	p.outdated = p.outdated || changes.Any()
}

// hopeless reports whether no launch could ever serve the pod.
func (p *pendingPods) hopeless(pod view.Key) bool {
	unplaced, found := p.unplaced[pod]
	return found && unplaced.Cause != schedule.Refused
}

func (p *pendingPods) unschedulable() []Unschedulable {
	var all []Unschedulable
	for _, pod := range slices.SortedFunc(maps.Keys(p.unplaced), view.CompareKeys) {
		all = append(all, Unschedulable{Pod: pod, Why: p.unplaced[pod].Why})
	}
	return all
}

func (s *step) pendingPods() []*view.Pod {
	if s.waitingPods == nil {
		s.waitingPods = slices.DeleteFunc(slices.Clone(s.view.UnboundPods()), func(pod *view.Pod) bool { return !pod.Pending() })
	}
	return s.waitingPods
}

func (s *step) timeToLaunch() bool {
	p := &s.pending
	if s.options.Preview {
		return true
	}
	if !p.openedAt.IsZero() && !s.reached(Earliest(p.lastAt.Add(s.waits.Batch), p.openedAt.Add(maxBatch*s.waits.Batch))) {
		return false
	}
	p.openedAt = time.Time{}
	return (p.outdated || !p.retryAt.IsZero() && s.reached(p.retryAt)) && s.reached(p.plannedAt.Add(s.waits.Batch))
}

// launchForPending launches for the pending pods that fit no room.
func (s *step) launchForPending() {
	p, launches := &s.pending, func(p *pool) bool { return p.launch != nil && p.fault == nil }
	if !s.anyPool(launches) || len(s.pendingPods()) == 0 {
		*p = pendingPods{}
		return
	}
	// A lighter pool must not take the pods only because a heavier one is slower to be described.
	if !s.timeToLaunch() || s.anyPool(func(p *pool) bool { return launches(p) && p.catalogue == nil && p.describeErr == nil }) {
		return
	}
	p.outdated, p.plannedAt, p.retryAt = false, s.now, time.Time{}
	pods, heldBack := s.holdBack(s.pendingPods())
	s.pendingPlaced = true
	pods = s.awaitScheduler(pods)
	p.retryAt = Earliest(p.retryAt, s.steerLaunches(forPods))
	outcome := s.bareModel().Place(schedule.Request{Pods: pods, Hint: s.hint, Pools: s.launchingPools(func(pool *pool) bool {
		return pool.enforces || !s.anyPool(enforcing)
	})})
	s.keep(outcome)
	for _, planned := range outcome.Launches {
		l := s.launchOf(planned)
		s.announce(l, "")
		// A write that is backing off launches nothing, so the plan is made again once it may. The end of a trial is a change in itself.
		p.outdated = p.outdated || l.pool.enforces && !s.historyOf(l.pool, forPods).awaitsTrial(l.placement(), s.waits)
		s.launch(l, s.owing(l.pool), forPods)
		s.spurn(l.pods)
	}
	if len(heldBack) > 0 {
		s.keep(s.built.Place(schedule.Request{Pods: heldBack, Hint: s.hint}))
	}
	s.noteUnplaced(s.observeLaunches(outcome.Unplaced))
}

// backlog is how many pending pods with room make it too early to tell which pods will be left without.
const backlog = 50

// awaitScheduler returns the pods that may be launched for now. The scheduler follows no plan, so while it works through a
// backlog some pods seem to have lost their room. They wait, for one Poll at most: most of those launches would stand empty.
func (s *step) awaitScheduler(pods []*view.Pod) []*view.Pod {
	p, model := &s.pending, s.bareModel()
	var promised, fresh []*view.Pod
	for _, pod := range pods {
		if model.UseOf(s.hint(pod)) == schedule.NoRoom {
			fresh = append(fresh, pod)
		} else {
			promised = append(promised, pod)
		}
	}
	since := Earliest(p.backlogSince, s.now)
	p.backlogSince = time.Time{}
	if s.options.Preview || len(promised) <= backlog || s.now.Sub(since) >= s.waits.Poll {
		return pods
	}
	outcome := model.Place(schedule.Request{Pods: promised, Hint: s.hint})
	if len(outcome.Placed) < backlog || outranks(outcome.Unplaced, fresh) {
		outcome.Undo()
		return pods
	}
	s.keep(outcome)
	p.backlogSince, p.retryAt = since, Earliest(p.retryAt, since.Add(s.waits.Poll))
	s.wake(p.retryAt)
	return fresh
}

// outranks reports whether one of the unplaced pods has the better claim to what a pool's limits still allow.
func outranks(unplaced []schedule.Unplaced, pods []*view.Pod) bool {
	lowest := int32(math.MaxInt32)
	for _, pod := range pods {
		lowest = min(lowest, pod.Priority)
	}
	return slices.ContainsFunc(unplaced, func(u schedule.Unplaced) bool { return u.Pod.Priority > lowest })
}

func controllerOf(pod *view.Pod) string {
	return pod.Namespace + "/" + pod.Owner.Kind + "/" + pod.Owner.Name
}

// holdBack sets apart the successors of evicted pods that are to wait for their old node: for its reboot, or under TerminateFirst for its end.
func (s *step) holdBack(pods []*view.Pod) (free, held []*view.Pod) {
	waiting := map[string]int32{}
	for _, m := range s.members {
		if m.pool == nil || !m.underway() {
			continue
		}
		// A drain whose budget waits for those very pods would never get to the reboot.
		rebooting := m.status.Action == v1alpha1.Reboot && (m.status.Phase != v1alpha1.Draining || !m.progress.refused)
		if rebooting || m.status.Retirement.ReplacementOwed && m.pool.replacement == v1alpha1.TerminateFirst && m.status.Mode != v1alpha1.Forceful {
			for controller, count := range m.status.Retirement.Displaced {
				waiting[controller] += count
			}
		}
	}
	if len(waiting) == 0 {
		return pods, nil
	}
	for _, pod := range pods {
		if controller := controllerOf(pod); waiting[controller] > 0 {
			waiting[controller]--
			held = append(held, pod)
		} else {
			free = append(free, pod)
		}
	}
	return free, held
}

// observeLaunches reports what the pools that only observe would launch beside those that enforce, and returns the pods that are still left.
func (s *step) observeLaunches(unplaced []schedule.Unplaced) []schedule.Unplaced {
	pools := s.launchingPools(func(p *pool) bool { return !p.enforces && s.anyPool(enforcing) })
	if len(pools) == 0 || len(unplaced) == 0 {
		return unplaced
	}
	request := schedule.Request{Pools: pools}
	for _, u := range unplaced {
		request.Pods = append(request.Pods, u.Pod)
	}
	outcome := s.built.Place(request)
	outcome.Undo()
	for _, planned := range outcome.Launches {
		s.announce(s.launchOf(planned), "")
	}
	return outcome.Unplaced
}

func (s *step) noteUnplaced(unplaced []schedule.Unplaced) {
	before := s.pending.unplaced
	s.pending.unplaced = map[view.Key]schedule.Unplaced{}
	if s.anyPool(func(p *pool) bool { return p.launch != nil && p.unpriced() }) {
		return
	}
	for _, u := range unplaced {
		// The model was not shown the pools that are backing off.
		for _, p := range s.sortedPools() {
			if why := s.setback(p); why != "" && u.Cause == schedule.NoFit {
				u.Cause, u.Why = schedule.Refused, "pool "+p.name+": "+why
			}
		}
		s.pending.unplaced[u.Pod.Key] = u
		if _, told := before[u.Pod.Key]; !told && s.anyPool(func(p *pool) bool { return p.launch != nil && p.enforces }) {
			s.out.Events = append(s.out.Events, Event{Pod: u.Pod, Warning: true, Reason: "NoLaunch", Message: u.Why})
		}
	}
}

// setback says why a pool that launches is not doing so now.
func (s *step) setback(p *pool) string {
	switch {
	case p.launch == nil || p.fault != nil:
		return ""
	case p.catalogue == nil && p.describeErr != nil:
		return p.describeErr.Error()
	default:
		return s.refusal(p, nil)
	}
}
