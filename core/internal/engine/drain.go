package engine

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/schedule"
	"github.com/tenure-project/tenure/core/internal/view"
)

// The waves of a drain. Each begins when the one before it is gone.
const (
	waveOrdinary = iota
	waveCritical
	waveTolerant
)

var retiringTaint = view.Marks{Retiring: true}.Taints()[0]

func waveOf(pod *view.Pod) int {
	switch {
	case schedule.Tolerates(pod, retiringTaint):
		return waveTolerant
	case pod.Critical:
		return waveCritical
	default:
		return waveOrdinary
	}
}

// awaited reports whether the pod still runs, or is shutting down and worth waiting for.
func (s *step) awaited(m *member, pod *view.Pod) bool {
	return !pod.Finished() && (!pod.Terminating() || s.live(m.node) && !s.reached(pod.GoneBy.Add(s.waits.PodOverstay)))
}

// leftToDrain lists the pods that must go, largest first so that they get the pick of the room, and the marks that hold any other.
func (s *step) leftToDrain(m *member) (pods []*view.Pod, holds []Blocker) {
	var returned []*view.Pod
	for _, pod := range s.view.PodsOn(m.node.Name) {
		if !s.awaited(m, pod) {
			continue
		}
		if pod.Workload() && !cameBack(m, pod) {
			pods = append(pods, pod)
			continue
		}
		if mark := s.protection(pod); mark != nil && !pod.Terminating() {
			holds = append(holds, *mark)
		}
		if pod.Workload() {
			returned = append(returned, pod)
		}
	}
	holds = append(holds, s.refusalsOfAll(returned)...)
	slices.SortStableFunc(pods, func(a, b *view.Pod) int {
		return cmp.Or(waveOf(a)-waveOf(b), cmp.Compare(b.Shape.Requests.MilliCPU, a.Shape.Requests.MilliCPU),
			cmp.Compare(b.Shape.Requests.Memory, a.Shape.Requests.Memory))
	})
	return pods, holds
}

func (s *step) draining(m *member) {
	pods, holds := s.leftToDrain(m)
	retirement := &m.status.Retirement
	switch {
	case len(pods)+len(holds) == 0:
		m.unbalance = true
		s.enter(m, v1alpha1.Detaching)
		return
	case !retirement.ReplacementOwed && m.room.goesAhead():
		retirement.ReplacementOwed = true
		return
	case len(pods) > 0 && waveOf(pods[0]) == waveTolerant && retirement.LastWaveAt == nil:
		// Times are stored to the second, so the wave begins on the next one.
		retirement.LastWaveAt = stamp(s.now.Add(time.Second))
		return
	}

	graceful := m.current().Mode == v1alpha1.Graceful
	if graceful {
		holds = append(holds, s.dataBlockers(m.node)...)
	}
	var evictable []*view.Pod
	shuttingDown := 0
	for _, pod := range pods {
		if pod.Terminating() || m.progress.wasEvicted(pod) {
			shuttingDown++
			continue
		}
		switch hold := s.holdOn(m, pod); {
		case s.outOfTime(m, pod.Grace):
			s.force(m, pod)
		case hold != nil:
			holds = append(holds, *hold)
		case waveOf(pod) == waveOf(pods[0]):
			evictable = append(evictable, pod)
			holds = append(holds, s.refusals(pod)...)
		}
	}
	// A pod that may yet be refused must keep its traffic.
	m.unbalance = shuttingDown == len(pods) && len(holds) == 0
	m.decision.Next, m.decision.BlockedBy = fmt.Sprintf("waiting for %d of its pods to go", len(pods)), holds
	if shuttingDown > 0 {
		m.progress.movedAt = s.now
	}
	if graceful && slices.ContainsFunc(holds, Blocker.lasting) {
		// The node cannot go, so moving its other pods would gain nothing.
		evictable = nil
	}
	if !s.giveUpIfStuck(m, len(holds) > 0) && s.reached(view.TimeOf(retirement.LastWaveAt)) {
		s.evictAll(m, evictable)
	}
}

// lasting reports whether the blocker stays, however the rest of the drain goes.
func (b Blocker) lasting() bool {
	return b.Kind == DoNotDisrupt || b.Kind == NoController || b.Kind == RunsToCompletion || b.Kind == LocalVolume
}

// holdOn is what keeps the engine from even asking to evict the pod.
func (s *step) holdOn(m *member, pod *view.Pod) *Blocker {
	if mark := s.protection(pod); mark != nil {
		return mark
	}
	if blocker := s.irreplaceable(pod); blocker != nil && m.current().Mode == v1alpha1.Graceful {
		return blocker
	}
	if budget := s.spentWithoutEviction(pod); budget != nil {
		return &Blocker{Kind: PodDisruptionBudget, Name: budget.String(), Why: "one of its pods is ending with another node"}
	}
	if m.room.holdsPods() && !s.down(m.node) && !m.room.readyFor(pod) &&
		(m.status.Deadline == nil || !s.reached(drainTimeOf(m).lastWaitForRoom(pod.Grace, s.waits.Detach))) {
		return &Blocker{Kind: NoRoom, Name: pod.String(), Why: cmp.Or(m.room.obstacle(), "its room is not Ready yet")}
	}
	return s.keepsAppUp(m, pod)
}

// force ends a pod whose time is up. Even now it is evicted if it can be, since its controller and any webhook understand that.
func (s *step) force(m *member, pod *view.Pod) {
	if !s.askedToEvict(m, pod) {
		s.evict(m, pod)
	}
	if asked := s.evictions[pod.Key]; !s.askedToEvict(m, pod) || !asked.failed && !s.reached(asked.firstAt.Add(evictionAnswersWithin)) {
		return
	}
	s.stopPod(m, pod, min(pod.Grace, m.status.Deadline.Sub(s.now).Round(time.Second)))
}

// giveUpIfStuck calls off a Graceful drain that has stopped moving, so that it does not hold the budget for ever.
func (s *step) giveUpIfStuck(m *member, held bool) bool {
	if m.current().Mode != v1alpha1.Graceful || !held && !m.progress.refused {
		return false
	}
	since := latest(view.TimeOf(m.status.Retirement.DrainStartedAt), m.progress.movedAt)
	for _, pod := range s.view.PodsOn(m.node.Name) {
		// Such a pod's mark began anew with its eviction, as it would after each further try.
		if mark := s.protection(pod); mark != nil && cameBack(m, pod) {
			since = latest(since, mark.Until)
		}
	}
	if !s.reached(since.Add(s.waits.StuckDrain)) {
		return false
	}
	m.status.BackOff = nextBackOff(m.status.BackOff, s.waits.StuckDrain, maxBackOff*s.waits.StuckDrain, s.now)
	s.callOff(m, "its drain was stuck")
	return true
}

func (s *step) evictAll(m *member, pods []*view.Pod) {
	pods = slices.DeleteFunc(pods, func(pod *view.Pod) bool { return !s.mayCall(s.evictionOf(pod).callKey) })
	if len(pods) == 0 || !m.node.Marks.Retiring || !m.node.Marks.Cordon && !m.node.Cordoned {
		return
	}
	if m.current().Mode == v1alpha1.Graceful && !s.podsConfirmed(m) {
		return
	}
	for _, pod := range pods {
		// Each eviction leaves one replica fewer for the next.
		if s.keepsAppUp(m, pod) == nil {
			s.evict(m, pod)
		}
	}
}
