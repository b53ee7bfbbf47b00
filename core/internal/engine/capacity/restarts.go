package capacity

import (
	"fmt"
	"slices"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/schedule"
	"github.com/tenure-project/tenure/core/internal/view"
)

// A restart runs two pods for a while, so it needs room for the second even where an eviction would wait for none.

// restarted returns a test of whether a pod of the node is moved by a restart.
func (rs *Rooms) restarted(m *fleet.Member) func(*view.Pod) bool {
	return func(pod *view.Pod) bool { return rs.rules.MoveOf(m.Source(), pod).How == v1alpha1.Restart }
}

// DrainRoom is a node's room as its drain needs it.
type DrainRoom struct {
	*Room
	rooms  *Rooms
	member *fleet.Member
}

// ForDrain returns the room of a node that is draining.
func (rs *Rooms) ForDrain(m *fleet.Member) DrainRoom { return DrainRoom{rs.Of(m), rs, m} }

// FitsBeside reports whether a second pod has Ready room. If the node has kept no room, it takes some for this step.
func (r DrainRoom) FitsBeside(pod *view.Pod) bool {
	if r.Room != nil && r.outcome != nil {
		return r.outcome.Placed[pod.Key].Ready
	}
	return r.rooms.placeBeside(r.member, pod)
}

func (rs *Rooms) placeBeside(m *fleet.Member, pod *view.Pod) bool {
	return rs.place(ifNothingElse, schedule.Request{Pods: []*view.Pod{pod}, Staying: rs.restarted(m)}).Placed[pod.Key].Ready
}

// cannotRestart says why a Graceful drain that waits for no room would stall on a pod that only a restart may move, if it would.
func (rs *Rooms) cannotRestart(m *fleet.Member) string {
	pods := slices.DeleteFunc(rs.rules.NeedingRoom(m.Node, &m.Status), func(pod *view.Pod) bool {
		return len(rs.rules.Refusals(pod)) == 0 || !rs.restarted(m)(pod)
	})
	if len(pods) == 0 {
		return ""
	}
	model := rs.Schedule()
	defer model.Rewind(model.Checkpoint())
	model.SetUse(m.Node.Name, schedule.NoRoom)
	for _, pod := range pods {
		if !rs.placeBeside(m, pod) {
			return fmt.Sprintf("pod %s may go only once a second pod is Ready, and that has no room until this node has gone", pod)
		}
	}
	return ""
}

// Moves says how the node's pods would leave, for a report.
func (rs *Rooms) Moves(m *fleet.Member, mode v1alpha1.Mode) []decision.Move {
	room := rs.Of(m)
	awaitsRoom := room.HoldsPods() || room == nil && m.Pool.Replacement != v1alpha1.TerminateFirst && m.Status.Action != v1alpha1.Reboot && !m.Status.Retirement.ReplacementOwed
	return rs.rules.Moves(m.Source(), mode, func(pod *view.Pod) bool {
		return awaitsRoom || rs.wouldFitBeside(m, pod)
	})
}

func (rs *Rooms) wouldFitBeside(m *fleet.Member, pod *view.Pod) bool {
	model := rs.Schedule()
	defer model.Rewind(model.Checkpoint())
	model.SetUse(m.Node.Name, schedule.NoRoom)
	return rs.ForDrain(m).FitsBeside(pod)
}
