package drain

import (
	"slices"

	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/engine/workloads"
	"github.com/tenure-project/tenure/core/internal/view"
)

// keepUntilReboot is for a repair by reboot, which waits for no room. An application whose only pod fits nowhere else is
// down from that pod's eviction until the node is back. So that pod goes after the others, which may take until the deadline.
func (dr *Drainer) keepUntilReboot(m *fleet.Member, room Room, t *turn, pods []*view.Pod, wave int) {
	var lone []*view.Pod
	for _, pod := range t.evictions {
		switch {
		case len(dr.rules.Refusals(pod)) > 0:
		case dr.rules.StaysUpWithout(pod) || workloads.Asked(&m.Status, pod):
			// Its successor takes room too, and may reach the scheduler first.
			room.FitsBeside(pod)
		default:
			lone = append(lone, pod)
		}
	}
	lone = slices.DeleteFunc(lone, room.FitsBeside)
	delaysReboot := func(pod *view.Pod) bool {
		// An operator may keep its pod for as long as others use it, as Longhorn does, so neither can wait for the other.
		return workloads.WaveOf(pod) == wave && pod.OwnerGroup == "" && !slices.Contains(lone, pod) && !pod.Terminating() && !dr.of(m).wasEvicted(pod)
	}
	if !slices.ContainsFunc(pods, delaysReboot) {
		return
	}
	t.evictions = slices.DeleteFunc(t.evictions, func(pod *view.Pod) bool { return slices.Contains(lone, pod) })
	for _, pod := range lone {
		t.holds = append(t.holds, decision.Blocker{Kind: decision.NoRoom, Name: pod.String(), Cause: decision.Turn, Why: "it fits on no other node, so it goes last before the reboot"})
	}
}
