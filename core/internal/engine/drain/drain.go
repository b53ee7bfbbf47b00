package drain

import (
	"cmp"
	"slices"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/engine/workloads"
	"github.com/tenure-project/tenure/core/internal/schedule"
	"github.com/tenure-project/tenure/core/internal/view"
)

// Room is what a drain needs to know of where its pods would go.
type Room interface {
	// HoldsPods reports whether each pod must stay until ReadyFor is true of it, or a deadline forces it out.
	HoldsPods() bool
	ReadyFor(pod *view.Pod) bool
	// Deferral returns what holds a pod that cannot move yet, or whose room is in doubt.
	Deferral(pod *view.Pod) *decision.Blocker
	// FitsBeside reports whether a second pod would have Ready room while this one runs.
	FitsBeside(pod *view.Pod) bool
	// SitsOut reports whether the pod has no room but this node, once it has rebooted.
	SitsOut(pod *view.Pod) bool
	// Obstacle says why there is no room, if that is known, and Cause which kind of obstacle that is.
	Obstacle() string
	Cause() decision.Cause
	// GoesAhead reports whether the node goes before a replacement that it needs is Ready.
	GoesAhead() bool
	// Contest says which of the pods that are next to leave any node must wait for others. Those that are leaving have been sent.
	Contest(next, leaving []*view.Pod) *schedule.Contest
	// Turns says which of the node's pods must wait for the moves of others, because of the rules between pods.
	Turns(d schedule.Drain) map[*view.Pod]schedule.Turn
}

// State is how far a drain has got.
type State int

// The states of a drain. In every state but Waiting, the step made no call and the caller must change the Tenure.
const (
	// Waiting means that the drain goes on. Result.Next says what it waits for.
	Waiting State = iota
	// Done means that nothing is left to wait for.
	Done
	// GoesAhead means that the Tenure must first say that a replacement is owed.
	GoesAhead
	// LastWave means that the Tenure must first say when the last wave begins.
	LastWave
	// Restarts means that the Tenure must first record Result.Restarts.
	Restarts
	// Stuck means that a Graceful drain has stopped moving. It is called off, or it would keep its slot for ever.
	Stuck
	// Held means that a policy has stopped the drain for as long as makes one Stuck. The first of Result.Holds is the policy's.
	Held
	// PodsLanded means that a pod has come to a node that was drained.
	PodsLanded
)

// Result is what one step of a drain found.
type Result struct {
	State State
	Next  string
	Holds []decision.Blocker
	// LeaveBalancers means that the node can leave its load balancers, since no pod on it needs traffic any more.
	LeaveBalancers bool
	Restarts       []v1alpha1.RestartRecord
}

// Stop is what keeps a Graceful drain from moving any more pods. The zero value lets it go on.
type Stop struct {
	By []decision.Blocker
	// Possible means that a policy may stop the drain, and Outdated that such a policy has yet to answer.
	Possible, Outdated bool
}

// Drain moves the pods that may go now, and ends those whose time is up.
func (dr *Drainer) Drain(m *fleet.Member, room Room, stop Stop) Result {
	pods, holds := dr.leftToDrain(m)
	retirement, progress := &m.Status.Retirement, dr.of(m)
	inLine, keptBack := dr.keepUntilReboot(m, room, dr.inLine(m, room, pods, stop))
	switch {
	case len(pods)+len(holds) == 0:
		return Result{State: Done, LeaveBalancers: true}
	case !retirement.ReplacementOwed && room.GoesAhead():
		return Result{State: GoesAhead}
	case retirement.LastWaveAt == nil && dr.currentWave(m, inLine) == workloads.WaveTolerant:
		return Result{State: LastWave}
	}

	turn, graceful := dr.takeTurn(m, room, inLine), m.Current().Mode == v1alpha1.Graceful
	if holds = slices.Concat(holds, turn.holds, keptBack); graceful && m.Status.Action != v1alpha1.Reboot {
		holds = append(holds, dr.rules.DataBlockers(m.Node)...)
	}
	progress.lastReplica = slices.ContainsFunc(holds, func(b decision.Blocker) bool { return b.Kind == decision.LastReplica })
	// The node stays in its load balancers while an eviction may yet be refused, since that pod would go on serving.
	result := Result{Next: turn.next, Holds: holds, LeaveBalancers: turn.shuttingDown == len(pods) && len(holds) == 0}
	if turn.shuttingDown > 0 {
		progress.movedAt = dr.clock.Now()
	}
	for _, pod := range turn.outOfTime {
		dr.force(m, pod)
	}
	// Once every pod is on its way a stop would save none, and would leave an empty node running.
	stoppable := turn.shuttingDown < len(pods)
	stalled := func() bool { return dr.clock.Reached(dr.lastMoved(m).Add(dr.clock.Waits.StuckDrain)) }
	switch progress.stopped = stoppable && len(stop.By) > 0; {
	case progress.stopped:
		result.Next, result.Holds = "its drain is stopped by policy "+stop.By[0].Name, slices.Concat(stop.By, holds)
		if dr.clock.Wake(stop.By[0].Until); stalled() && !stop.Outdated {
			result.State = Held
		}
	case graceful && (len(holds) > 0 || progress.refused) && stalled():
		result.State = Stuck
	case stoppable && stop.Outdated:
		result.Next = "waiting for its policies"
	case graceful && slices.ContainsFunc(holds, decision.Blocker.Lasting):
		// The node cannot go, so moving its other pods would gain nothing.
	case dr.clock.Reached(view.TimeOf(retirement.LastWaveAt)):
		result.Next = cmp.Or(dr.holdBack(m, room, &turn), result.Next)
		dr.noteSent(turn)
		if result.Restarts = dr.unrecorded(m, turn.restarts); len(result.Restarts) > 0 && len(turn.outOfTime) == 0 {
			result.State = Restarts
		} else {
			dr.moveAll(m, turn)
		}
	}
	return result
}

// inLine puts the pods that will wait for the node's reboot behind all others, if a policy may stop the drain.
// Their absence could raise a hold, which would keep the others on the node, and so keep the node from coming back.
func (dr *Drainer) inLine(m *fleet.Member, room Room, pods []*view.Pod, stop Stop) []*view.Pod {
	gone := func(pod *view.Pod) bool { return pod.Terminating() || dr.of(m).wasEvicted(pod) }
	if !stop.Possible || !slices.ContainsFunc(pods, func(pod *view.Pod) bool { return !room.SitsOut(pod) && !gone(pod) }) {
		return pods
	}
	return slices.DeleteFunc(slices.Clone(pods), func(pod *view.Pod) bool { return room.SitsOut(pod) && !gone(pod) && !workloads.Asked(&m.Status, pod) })
}

// leftToDrain lists the pods that must go, by wave and then largest first, so that large pods get the pick of the room.
// holds are the blockers of the pods that are not evicted: daemons, and pods that came back.
func (dr *Drainer) leftToDrain(m *fleet.Member) (pods []*view.Pod, holds []decision.Blocker) {
	var returned []*view.Pod
	for _, pod := range dr.view.PodsOn(m.Node.Name) {
		if !dr.awaited(m, pod) {
			continue
		}
		if pod.Workload() && !workloads.CameBack(&m.Status, pod) {
			pods = append(pods, pod)
			continue
		}
		if mark := dr.rules.Protection(pod); mark != nil && !pod.Terminating() {
			holds = append(holds, *mark)
		}
		if pod.Workload() {
			returned = append(returned, pod)
		}
	}
	holds = append(holds, dr.refusalsTogether(returned)...)
	slices.SortStableFunc(pods, func(a, b *view.Pod) int {
		x, y := dr.view.SuccessorShape(a).Fresh, dr.view.SuccessorShape(b).Fresh
		return cmp.Or(workloads.WaveOf(a)-workloads.WaveOf(b), cmp.Compare(y.MilliCPU, x.MilliCPU), cmp.Compare(y.Memory, x.Memory))
	})
	return pods, holds
}

// awaited reports whether the pod still runs, or is shutting down and worth waiting for.
func (dr *Drainer) awaited(m *fleet.Member, pod *view.Pod) bool {
	return !pod.Finished() && (!pod.Terminating() || dr.fleet.Live(m.Node) && !dr.clock.Reached(pod.GoneBy.Add(dr.clock.Waits.PodOverstay)))
}

// force ends a pod whose time is up. It tries an eviction before a deletion, since controllers and webhooks understand evictions.
func (dr *Drainer) force(m *fleet.Member, pod *view.Pod) {
	if !dr.askedToEvict(m, pod) {
		dr.evict(m, pod)
	}
	asked := dr.evictions[pod.Key]
	if progress := dr.of(m); !dr.askedToEvict(m, pod) {
		// Evictions that hang may hold every place. The pod must still get its graceful stop.
		since := progress.forcedAt.Of(pod.UID)
		*since = clock.Earliest(*since, dr.clock.Now())
		asked = eviction{firstAt: *since}
	}
	if !asked.failed && !dr.clock.Reached(asked.firstAt.Add(evictionAnswersWithin)) {
		return
	}
	dr.stopPod(m, pod, min(pod.Grace, m.Status.Deadline.Sub(dr.clock.Now()).Round(time.Second)))
}

func (dr *Drainer) lastMoved(m *fleet.Member) time.Time {
	since := clock.Latest(view.TimeOf(m.Status.Retirement.DrainStartedAt), dr.of(m).movedAt)
	for _, pod := range dr.view.PodsOn(m.Node.Name) {
		// A pod that came back has a new timed do-not-disrupt mark, as it would after every retry. So waiting it out is not being stuck.
		if mark := dr.rules.Protection(pod); mark != nil && workloads.CameBack(&m.Status, pod) {
			since = clock.Latest(since, mark.Until)
		}
	}
	return since
}

func (dr *Drainer) moveAll(m *fleet.Member, t turn) {
	pods := slices.DeleteFunc(t.evictions, func(pod *view.Pod) bool { return !dr.calls.May(dr.evictionOf(m, pod)) })
	restarts := slices.DeleteFunc(t.restarts, func(r restart) bool { return !recorded(m, r) || !dr.calls.May(restartOf(m, r)) })
	if len(pods)+len(restarts) == 0 || !m.Node.Marks.Retiring || !m.Node.Marks.Cordon && !m.Node.Cordoned {
		return
	}
	if m.Current().Mode == v1alpha1.Graceful && !dr.ConfirmPods(m) {
		return
	}
	for _, r := range restarts {
		dr.restart(m, r)
	}
	for _, pod := range pods {
		// Each eviction leaves one replica fewer for the next.
		if dr.lastReplicaBlocker(m, pod) == nil {
			dr.evict(m, pod)
		}
	}
}
