package drain

import (
	"slices"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/engine/workloads"
	"github.com/tenure-project/tenure/core/internal/view"
)

// A repair by reboot waits for no room. So an application whose only pod fits nowhere else is down from that pod's
// eviction until the node is back. This file keeps such a lone pod until the others, which may take until the deadline, are as good as gone.

// keepUntilReboot returns the pods that may have their turn, and what holds the rest.
func (dr *Drainer) keepUntilReboot(m *fleet.Member, room Room, pods []*view.Pod) (inLine []*view.Pod, holds []decision.Blocker) {
	if m.Status.Action != v1alpha1.Reboot || m.RebootsAsPlanned() {
		return pods, nil
	}
	lone := dr.lonePods(m, room, pods)
	for _, pod := range pods {
		outlasts := func(other *view.Pod) bool {
			switch {
			case other.Terminating():
				return !dr.clock.Reached(other.GoneBy.Add(-pod.Grace))
			case slices.Contains(lone, other):
				return other.Grace > pod.Grace && workloads.WaveOf(other) <= workloads.WaveOf(pod)
			default:
				return true
			}
		}
		if slices.Contains(lone, pod) && slices.ContainsFunc(pods, outlasts) {
			holds = append(holds, decision.Blocker{Kind: decision.NoRoom, Name: pod.String(), Cause: decision.Turn, Why: "it fits on no other node, so it goes last before the reboot"})
		} else {
			inLine = append(inLine, pod)
		}
	}
	return inLine, holds
}

// lonePods leaves out a pod that something holds, one whose time is up, and one that another must follow or that an operator waits for.
func (dr *Drainer) lonePods(m *fleet.Member, room Room, pods []*view.Pod) (lone []*view.Pod) {
	for _, pod := range pods {
		awaited := func(other *view.Pod) bool {
			return other != pod && (dr.rules.Follows(other, pod) || other.OwnerGroup != "" && len(dr.rules.Refusals(other)) > 0 && dr.rules.OperatorAwaits(other, pod))
		}
		switch gone := pod.Terminating() || dr.of(m).wasEvicted(pod); {
		case !gone && (dr.markOn(m, pod) != nil || len(dr.rules.Refusals(pod)) > 0):
		case gone || dr.rules.StaysUpWithout(pod) || dr.outOfTime(m, pod.Grace) || workloads.Asked(&m.Status, pod) || slices.ContainsFunc(pods, awaited):
			// Its successor takes room too, and may reach the scheduler first.
			room.FitsBeside(pod)
		default:
			lone = append(lone, pod)
		}
	}
	return slices.DeleteFunc(lone, room.FitsBeside)
}
