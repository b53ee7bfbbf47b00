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
	// beside has this step's answers of FitsBeside, so that no pod takes room twice.
	beside map[view.Key]bool
}

// ForDrain returns the room of a node that is draining.
func (rs *Rooms) ForDrain(m *fleet.Member) DrainRoom {
	return DrainRoom{rs.Of(m), rs, m, map[view.Key]bool{}}
}

// FitsBeside reports whether a second pod has Ready room. If the node has kept none for it, it takes some for this step.
func (r DrainRoom) FitsBeside(pod *view.Pod) bool {
	if r.Room != nil && r.outcome != nil && (!r.forRestarts || slices.Contains(r.demand.pods, pod)) {
		return r.outcome.Placed[pod.Key].Ready
	}
	if _, asked := r.beside[pod.Key]; !asked {
		r.beside[pod.Key] = r.rooms.placeBeside(r.member, pod)
	}
	return r.beside[pod.Key]
}

// movedOnlyByRestart lists the node's pods whose budgets refuse an eviction, and that a restart can move.
func (rs *Rooms) movedOnlyByRestart(m *fleet.Member) []*view.Pod {
	return slices.DeleteFunc(rs.rules.NeedingRoom(m.Node, &m.Status), func(pod *view.Pod) bool {
		return len(rs.rules.Refusals(pod)) == 0 || !rs.restarted(m)(pod)
	})
}

// roomBesideReboot is all the room that a repair by reboot seeks. Without it, such a pod would hold the drain until its deadline, and then be deleted.
func (rs *Rooms) roomBesideReboot(m *fleet.Member, f *decision.Finding) *Room {
	// In a pool without launch, the copy would stay for good, so the node is replaced instead.
	if m.Status.Phase != v1alpha1.Draining || f.Mode != v1alpha1.Eventual || m.Pool.Launch == nil {
		return nil
	}
	pods := rs.movedOnlyByRestart(m)
	if len(pods) == 0 {
		return nil
	}
	r := rs.roomFor(m, f, demand{pods: pods})
	r.order, r.forRestarts = "", true
	return r
}

func (rs *Rooms) placeBeside(m *fleet.Member, pod *view.Pod) bool {
	return rs.place(ifNothingElse, schedule.Request{Pods: []*view.Pod{pod}, Staying: rs.restarted(m)}).Placed[pod.Key].Ready
}

// CannotRestart says why a drain that waits for no room would stall on a pod that only a restart may move, if it would.
func (rs *Rooms) CannotRestart(m *fleet.Member) string {
	pods := rs.movedOnlyByRestart(m)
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
