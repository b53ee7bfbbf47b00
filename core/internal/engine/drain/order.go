package drain

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/engine/workloads"
	"github.com/tenure-project/tenure/core/internal/schedule"
	"github.com/tenure-project/tenure/core/internal/view"
)

// The scheduler gives the room to whichever successor comes first. This file keeps a pod back, across all
// drains, while it could take the room that a larger or more constrained pod needs and cannot get elsewhere.

// holdBack takes the pods that must wait for harder ones out of the turn, and says what they wait for.
func (dr *Drainer) holdBack(m *fleet.Member, room Room, t *turn) (next string) {
	waits := func(pod *view.Pod, restart bool) bool {
		if dr.leaving(m, pod) {
			return false
		}
		contest := dr.contestIn(room)
		if harder := contest.YieldsTo(pod); harder != nil && !t.tied[pod].Awaited && dr.mayWait(m, pod) {
			next = cmp.Or(next, fmt.Sprintf("waiting for pod %s to move first, since pod %s could take its room", harder, pod))
			return true
		}
		// An eviction that will be refused takes no room.
		if restart || len(dr.rules.Refusals(pod)) == 0 {
			contest.Send(pod)
		}
		return false
	}
	t.restarts = slices.DeleteFunc(t.restarts, func(r restart) bool { return waits(r.pod, true) })
	t.evictions = slices.DeleteFunc(t.evictions, func(pod *view.Pod) bool { return waits(pod, false) })
	return next
}

// mayWait reports whether waiting does the pod and its drain no harm. The wait saves a launch at best, so it gives way to everything else.
func (dr *Drainer) mayWait(m *fleet.Member, pod *view.Pod) bool {
	if !pod.Ready || !m.Node.Ready() || dr.fleet.Down(m.Node) || workloads.Asked(&m.Status, pod) || dr.rules.SharesClaim(pod) {
		return false
	}
	if m.Status.Deadline != nil {
		t := drainTimeOf(m)
		// Pods that go one after the other under a PodDisruptionBudget may need all of the time.
		inTurns := slices.ContainsFunc(dr.rules.BudgetsOver(pod), func(b *view.DisruptionBudget) bool { return dr.rules.ServingUnder(b, m.Node) > b.Allowed })
		if inTurns || dr.clock.Reached(t.lastWaitForOthers(pod.Grace, dr.clock.Waits.Detach)) {
			return false
		}
	}
	// The wait ends well before the drain would count as stuck, and for good, since the harder pod may never move.
	progress := dr.of(m)
	progress.waitedOut = progress.waitedOut || dr.clock.Reached(dr.lastMoved(m).Add(dr.clock.Waits.StuckDrain*2/3))
	return !progress.waitedOut
}

// leaving reports whether the pod's successor is on its way, or may be.
func (dr *Drainer) leaving(m *fleet.Member, pod *view.Pod) bool {
	return pod.Terminating() || dr.askedToEvict(m, pod) && !dr.evictions[pod.Key].failed ||
		workloads.RestartOf(&m.Status, pod) != nil && dr.rules.MoveOf(m.Source(), pod).How == v1alpha1.Restart
}

func (dr *Drainer) contestIn(room Room) *schedule.Contest {
	if dr.contested {
		return dr.contest
	}
	var next, leaving []*view.Pod
	for _, m := range dr.fleet.Members {
		if phase := m.Status.Phase; !m.InPool() || !m.Enforced() || phase != v1alpha1.Replacing && phase != v1alpha1.Draining {
			continue
		}
		var staying []*view.Pod
		for _, pod := range dr.rules.NeedingRoom(m.Node, &m.Status) {
			if dr.leaving(m, pod) {
				leaving = append(leaving, pod)
			} else if !m.Paused() && !dr.of(m).stopped && dr.markOn(m, pod) == nil {
				staying = append(staying, pod)
			}
		}
		next = append(next, dr.firstInLine(m, staying)...)
	}
	dr.contest, dr.contested = room.Contest(next, leaving), true
	return dr.contest
}

// firstInLine returns those of a node's pods that wait for no other pod of that node, as takeTurn has it.
// If a pod could wait for one of the rest, two pods could wait for each other.
func (dr *Drainer) firstInLine(m *fleet.Member, pods []*view.Pod) []*view.Pod {
	if len(pods) == 0 {
		return nil
	}
	left, _ := dr.leftToDrain(m)
	asked := func(pod *view.Pod) bool { return workloads.Asked(&m.Status, pod) }
	restarted := func(pod *view.Pod) bool {
		return !pod.Terminating() && dr.rules.MoveOf(m.Source(), pod).How == v1alpha1.Restart
	}
	wave := dr.currentWave(m, left)
	first := func(pod *view.Pod) bool { return workloads.WaveOf(pod) == wave || restarted(pod) }
	switch {
	case m.Current().Mode != v1alpha1.Graceful:
	case slices.ContainsFunc(left, asked):
		first = asked
	case slices.ContainsFunc(left, func(pod *view.Pod) bool { return restarted(pod) && !workloads.FollowsOthers(pod) }):
		first = restarted
	}
	return slices.DeleteFunc(pods, func(pod *view.Pod) bool { return !first(pod) })
}
