package drain

import (
	"slices"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/engine/workloads"
	"github.com/tenure-project/tenure/core/internal/schedule"
	"github.com/tenure-project/tenure/core/internal/view"
)

// Affinity, anti-affinity and spreads tie a pod's room to where other pods are. This file
// keeps a pod on its node while its room depends on a move that has not happened yet.

// turnsOf says which of the pods wait for others. Each waits for as long as it would for room.
func (dr *Drainer) turnsOf(m *fleet.Member, room Room, pods []*view.Pod) map[*view.Pod]schedule.Turn {
	if !room.HoldsPods() {
		return nil
	}
	d := schedule.Drain{InFlight: dr.inFlight, Goes: func(pod *view.Pod) bool {
		if dr.markOn(m, pod) != nil {
			return false
		}
		if move := dr.rules.MoveOf(m.Source(), pod); move.How == v1alpha1.Restart {
			return move.Wait == nil && dr.noRoom(m, room, pod) == nil
		}
		return len(dr.rules.Refusals(pod)) == 0 && dr.evictionBlocker(m, room, pod) == nil
	}}
	for _, pod := range pods {
		if dr.leaving(m, pod) {
			d.Ending = append(d.Ending, pod)
		} else if !workloads.Asked(&m.Status, pod) {
			d.Waiting = append(d.Waiting, pod)
		}
	}
	turns := room.Turns(d)
	// The last wave cannot be brought forward, since its pods may come back to the node. So no other pod waits for it.
	last := func(pod *view.Pod) bool { return workloads.WaveOf(pod) == workloads.WaveTolerant }
	for pod, turn := range turns {
		if turn.For != nil && last(turn.For) && !last(pod) || turn.Wait != "" && !dr.awaitsRoom(m, room, pod) {
			turn.Wait = ""
		}
		turn.Awaited = turn.Awaited && !last(pod)
		turns[pod] = turn
	}
	return turns
}

// outOfTurn returns a blocker if the pod has its room, and waits only for other pods.
func outOfTurn(room Room, pod *view.Pod, turn schedule.Turn) *decision.Blocker {
	if turn.Wait == "" || !room.ReadyFor(pod) {
		return nil
	}
	return &decision.Blocker{Kind: decision.NoRoom, Name: pod.String(), Cause: decision.Turn, Why: turn.Wait}
}

// inFlight lists the pods of all drains whose successors are on their way, or may be.
func (dr *Drainer) inFlight() []*view.Pod {
	if dr.flying != nil {
		return dr.flying
	}
	dr.flying = []*view.Pod{}
	for _, m := range dr.fleet.Members {
		if m.InPool() && m.Enforced() && m.Status.Phase == v1alpha1.Draining {
			dr.flying = append(dr.flying, slices.DeleteFunc(dr.rules.NeedingRoom(m.Node, &m.Status), func(pod *view.Pod) bool { return !dr.leaving(m, pod) })...)
		}
	}
	return dr.flying
}

// noteSent tells the later drains of this step of the pods that this one moves.
func (dr *Drainer) noteSent(t turn) {
	if dr.flying == nil {
		return
	}
	for _, r := range t.restarts {
		dr.flying = append(dr.flying, r.pod)
	}
	for _, pod := range t.evictions {
		if len(dr.rules.Refusals(pod)) == 0 {
			dr.flying = append(dr.flying, pod)
		}
	}
}
