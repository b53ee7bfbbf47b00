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

// maxStuckBackOff is the longest wait, in stuck drains, before one is tried again.
const maxStuckBackOff = 16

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

	var evictable []*view.Pod
	shuttingDown, unhindered := 0, len(holds) == 0
	for _, pod := range pods {
		if pod.Terminating() || m.progress.wasEvicted(pod) {
			shuttingDown++
			continue
		}
		hold := s.holdOn(m, pod)
		unhindered = unhindered && hold == nil && len(s.view.BudgetsOver(pod)) == 0
		switch {
		case s.deleteIfOutOfTime(m, pod):
		case hold != nil:
			holds = append(holds, *hold)
		case waveOf(pod) == waveOf(pods[0]):
			evictable = append(evictable, pod)
			holds = append(holds, s.refusals(pod)...)
		}
	}
	m.unbalance = unhindered
	m.decision.Next, m.decision.BlockedBy = fmt.Sprintf("waiting for %d of its pods to go", len(pods)), holds
	if shuttingDown > 0 {
		m.progress.movedAt = s.now
	}
	if !s.giveUpIfStuck(m, len(holds) > 0) && s.reached(view.TimeOf(retirement.LastWaveAt)) {
		s.evictAll(m, evictable)
	}
}

// holdOn is what keeps the engine from even asking to evict the pod.
func (s *step) holdOn(m *member, pod *view.Pod) *Blocker {
	if mark := s.protection(pod); mark != nil {
		return mark
	}
	if m.current().Mode == v1alpha1.Graceful && orphan(pod) {
		return &Blocker{Kind: NoController, Name: pod.String(), Why: whyOrphan}
	}
	if budget := s.spentWithoutEviction(pod); budget != nil {
		return &Blocker{Kind: PodDisruptionBudget, Name: budget.String(), Why: "one of its pods is ending with another node"}
	}
	if m.room.waits() && s.live(m.node) && !m.room.readyFor(pod) {
		return &Blocker{Kind: NoRoom, Name: pod.String(), Why: cmp.Or(m.room.obstacle(), "its room is not Ready yet")}
	}
	return nil
}

// deleteIfOutOfTime deletes a pod at the deadline less its own grace period, so that it still gets its time to shut down.
func (s *step) deleteIfOutOfTime(m *member, pod *view.Pod) bool {
	deadline := view.TimeOf(m.status.Deadline)
	if deadline.IsZero() || !s.reached(deadline.Add(-pod.Grace)) {
		return false
	}
	s.stopPod(m, pod, min(pod.Grace, deadline.Sub(s.now).Round(time.Second)))
	return true
}

// giveUpIfStuck calls off a Graceful drain that has stopped moving, so that it does not hold the budget for ever.
func (s *step) giveUpIfStuck(m *member, held bool) bool {
	if m.current().Mode != v1alpha1.Graceful || !held && !m.progress.refused {
		return false
	}
	since := latest(view.TimeOf(m.status.Retirement.DrainStartedAt), m.progress.movedAt)
	if !s.reached(since.Add(s.waits.StuckDrain)) {
		return false
	}
	backOff := v1alpha1.BackOff{Tries: 1}
	if m.status.BackOff != nil {
		backOff.Tries += m.status.BackOff.Tries
	}
	backOff.Until = *stamp(s.now.Add(doubled(s.waits.StuckDrain, int(backOff.Tries), maxStuckBackOff*s.waits.StuckDrain)))
	m.status.BackOff = &backOff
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
		s.evict(m, pod)
	}
}
