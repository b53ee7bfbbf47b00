package capacity

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/pools"
	"github.com/tenure-project/tenure/core/internal/engine/workloads"
	"github.com/tenure-project/tenure/core/internal/schedule"
	"github.com/tenure-project/tenure/core/internal/view"
)

// MaxBatch is the longest that a batch stays open, as a multiple of Waits.Batch.
const MaxBatch = 10

// Pending paces the launches for pending pods. Pods that arrive together pack better than one by one.
type Pending struct {
	*Model
	batch
	// recalled means that the promises of an earlier leader have been read from the pods.
	recalled bool
}

type batch struct {
	// openedAt and lastAt are when the first and the latest pod of the open batch came.
	openedAt, lastAt time.Time
	// outdated means that something has changed since plannedAt.
	outdated  bool
	plannedAt time.Time
	unplaced  map[view.Key]schedule.Unplaced
	// limitedIn names the pools whose limits keep one of those pods from a launch.
	limitedIn view.Set
	backlog   backlog
}

// NewPending returns a Pending that places pods in the model.
func NewPending(model *Model) *Pending { return &Pending{Model: model} }

// Note opens or extends the batch for a step's changes.
func (pp *Pending) Note(changes view.Changes) {
	if !pp.recalled {
		pp.recalled = true
		pp.recallPromises()
	}
	if now := pp.clock.Now(); changes.Pending {
		pp.openedAt, pp.lastAt = clock.Earliest(pp.openedAt, now), now
	}
	pp.outdated = pp.outdated || changes.Any()
}

// Replan makes the next batch place the pods again, even if the view has not changed.
func (pp *Pending) Replan() { pp.outdated = true }

// SetBack resets the batch's times when the clock is set back, so that launches do not wait for it to catch up.
func (pp *Pending) SetBack() {
	pp.batch, pp.retryAt = batch{outdated: true, unplaced: pp.unplaced}, time.Time{}
}

// Hopeless reports whether no launch could ever serve the pod.
func (pp *Pending) Hopeless(pod view.Key) bool {
	unplaced, found := pp.unplaced[pod]
	return found && unplaced.Cause != schedule.Refused
}

// Unschedulable lists the pods that no room or launch serves.
func (pp *Pending) Unschedulable() []decision.Unschedulable {
	var all []decision.Unschedulable
	for _, pod := range slices.SortedFunc(maps.Keys(pp.unplaced), view.CompareKeys) {
		all = append(all, decision.Unschedulable{Pod: pod.String(), Why: pp.unplaced[pod].Why})
	}
	return all
}

func launching(p *pools.Pool) bool { return p.Launch != nil && p.Fault == nil }

// CloseBatch ends the batch of pending pods if it is time to, and reports whether Plan should follow.
func (pp *Pending) CloseBatch() bool {
	if !pp.pools.Any(launching) || len(pp.PendingPods()) == 0 {
		pp.batch, pp.retryAt = batch{}, time.Time{}
		return false
	}
	if wait := pp.clock.Waits.Batch; !pp.fleet.Preview {
		if !pp.openedAt.IsZero() && !pp.clock.Reached(clock.Earliest(pp.lastAt.Add(wait), pp.openedAt.Add(MaxBatch*wait))) {
			return false
		}
		pp.openedAt = time.Time{}
		if !pp.outdated && (pp.retryAt.IsZero() || !pp.clock.Reached(pp.retryAt)) || !pp.clock.Reached(pp.plannedAt.Add(wait)) {
			return false
		}
	}
	// Wait until every pool is described, or a pool of lower weight would take the pods only because it answered first.
	// A group may be bringing up members already, which only the first listing shows.
	return !pp.pools.Any(func(p *pools.Pool) bool {
		return launching(p) && (p.Catalogue == nil && p.DescribeErr == nil || p.Grows() && p.AwaitsFirstPoll())
	})
}

// Plan returns the launches for the pending pods that fit no room, and an Event for each pod that newly gets neither.
// waiting counts, by controller, the pods that get no launch because they wait for their old node.
func (pp *Pending) Plan(waiting map[string]int32) (launches []Launch, events []decision.Event) {
	pp.outdated, pp.plannedAt, pp.retryAt = false, pp.clock.Now(), time.Time{}
	pods, heldBack := holdBack(pp.PendingPods(), waiting)
	pp.pendingPlaced = true
	pods = pp.awaitScheduler(pods)
	changesAt := pp.SteerLaunches(decision.ForPods)
	pp.retryAt = clock.Earliest(pp.retryAt, changesAt)
	request := schedule.Request{Pods: pods, Hint: pp.Hint, Unmovable: pp.rules.Unmovable, Pools: pp.launchingPools(pp.servesPending)}
	outcome := pp.bareModel().PlaceWhole(request)
	if pp.reopenFor(outcome) {
		outcome = pp.built.PlaceWhole(request)
	}
	pp.keep(outcome)
	pp.noteLimits(outcome)
	steer := len(outcome.Launches) > 0 && pp.steeringPays()
	for _, planned := range outcome.Launches {
		l := pp.LaunchOf(planned)
		l.Reserved = steer && !l.Pool.Paused && !l.Pool.Grows()
		pp.announce(l, "")
		// Plan again, since the Tenure's write may be backing off and launch nothing. A launch that awaits a trial need not: the trial's end is a change.
		pp.outdated = pp.outdated || l.Pool.Enforces && !pp.newNodes.AwaitsTrial(l.Pool, l.Placement())
		launches = append(launches, l)
	}
	if len(heldBack) > 0 {
		pp.keep(pp.built.Place(schedule.Request{Pods: heldBack, Hint: pp.Hint}))
	}
	return launches, pp.noteUnplaced(pp.observeLaunches(outcome.Unplaced))
}

// SchedulerBackOff is the longest that kube-scheduler leaves a pod which fits. If it binds none for this long, it is not merely behind.
const SchedulerBackOff = 10 * time.Second

// backlog is the pending pods that have room on Ready nodes, while other pods wait for them to be bound.
type backlog struct {
	pods           int
	since, movedAt time.Time
}

// awaitScheduler returns the pods to launch for now. On nodes that are open the scheduler ignores the engine's packing, so while it works
// through a backlog some pods seem to have lost their room. They wait, for Waits.Lag at most, since most launches for them would stand empty.
func (pp *Pending) awaitScheduler(pods []*view.Pod) []*view.Pod {
	now, before := pp.clock.Now(), pp.backlog
	pp.backlog = backlog{}
	if pp.fleet.Preview || !slices.ContainsFunc(pods, func(pod *view.Pod) bool { return pp.view.Node(pp.Hint(pod)) != nil }) {
		return pods
	}
	model := pp.bareModel()
	var promised, fresh []*view.Pod
	for _, pod := range pods {
		if model.UseOf(pp.Hint(pod)) == schedule.NoRoom {
			fresh = append(fresh, pod)
		} else {
			promised = append(promised, pod)
		}
	}
	outcome, next := model.Place(schedule.Request{Pods: promised, Hint: pp.Hint}), backlog{since: clock.Earliest(before.since, now), movedAt: now}
	for _, placement := range outcome.Placed {
		if placement.Ready {
			next.pods++
		}
	}
	if next.pods == before.pods {
		next.movedAt = before.movedAt
	}
	until := clock.Earliest(next.since.Add(pp.clock.Waits.Lag), next.movedAt.Add(SchedulerBackOff))
	if len(outcome.Unplaced) == 0 || next.pods == 0 || outranks(outcome.Unplaced, fresh) || pp.clock.Reached(until) {
		outcome.Undo()
		return pods
	}
	pp.keep(outcome)
	pp.backlog, pp.retryAt = next, clock.Earliest(pp.retryAt, until)
	return fresh
}

// outranks reports whether an unplaced pod has a higher priority than one of pods, and so the better claim to what a pool's limits still allow.
func outranks(unplaced []schedule.Unplaced, pods []*view.Pod) bool {
	lowest := int32(math.MaxInt32)
	for _, pod := range pods {
		lowest = min(lowest, pod.Priority)
	}
	return slices.ContainsFunc(unplaced, func(u schedule.Unplaced) bool { return u.Pod.Priority > lowest })
}

func holdBack(pods []*view.Pod, waiting map[string]int32) (free, held []*view.Pod) {
	if len(waiting) == 0 {
		return pods, nil
	}
	for _, pod := range pods {
		if controller := workloads.ControllerOf(pod); waiting[controller] > 0 {
			waiting[controller]--
			held = append(held, pod)
		} else {
			free = append(free, pod)
		}
	}
	return free, held
}

// observeLaunches reports what the pools that only observe would launch beside those that enforce, and returns the pods that are still left.
func (pp *Pending) observeLaunches(unplaced []schedule.Unplaced) []schedule.Unplaced {
	observing := pp.launchingPools(func(p *pools.Pool) bool { return !p.Enforces && pp.pools.Any(pools.Enforcing) })
	if len(observing) == 0 || len(unplaced) == 0 {
		return unplaced
	}
	request := schedule.Request{Pools: observing, Unmovable: pp.rules.Unmovable}
	for _, u := range unplaced {
		request.Pods = append(request.Pods, u.Pod)
	}
	outcome := pp.built.PlaceWhole(request)
	outcome.Undo()
	for _, planned := range outcome.Launches {
		pp.announce(pp.LaunchOf(planned), "")
	}
	return outcome.Unplaced
}

func (pp *Pending) noteUnplaced(unplaced []schedule.Unplaced) (events []decision.Event) {
	before := pp.unplaced
	pp.unplaced, pp.limitedIn = map[view.Key]schedule.Unplaced{}, view.Set{}
	if pp.pools.Any(func(p *pools.Pool) bool { return p.Launch != nil && p.Unpriced() }) {
		return nil
	}
	for _, u := range unplaced {
		// The model was not shown the pools that are backing off, so its "no fit" may really be their refusal.
		for _, p := range pp.pools.All() {
			if why := pp.whyNoLaunch(p); why != "" && u.Cause == schedule.NoFit {
				u.Cause, u.Why = schedule.Refused, "pool "+p.Name+": "+why
			}
		}
		pp.unplaced[u.Pod.Key] = u
		pp.limitedIn.Insert(u.LimitedBy...)
		if _, told := before[u.Pod.Key]; !told && pp.pools.Any(func(p *pools.Pool) bool { return p.Launch != nil && p.Enforces }) {
			events = append(events, decision.Event{Pod: u.Pod, Warning: true, Reason: "NoLaunch", Message: u.Why})
		}
	}
	return events
}

// whyNoLaunch says why a pool that launches is not doing so now.
func (md *Model) whyNoLaunch(p *pools.Pool) string {
	switch {
	case p.Launch == nil || p.Fault != nil:
		return ""
	case p.Catalogue == nil && p.DescribeErr != nil:
		return p.DescribeErr.Error()
	default:
		return md.Refusal(p, nil)
	}
}
