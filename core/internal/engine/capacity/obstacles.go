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

// These find out, without promising any room, why a retirement should not start.

// ObstacleToStronger checks a Graceful start on a node that is also due for an Eventual reason, which would soon take over.
// It says why the Eventual one has no room. Starting anyway would only get the retirement called off and started again, in a loop.
func (rs *Rooms) ObstacleToStronger(m *fleet.Member, f *decision.Finding) (why string, cause decision.Cause) {
	for i := range m.Due {
		stronger := &m.Due[i]
		held := slices.ContainsFunc(stronger.BlockedBy, func(b decision.Blocker) bool { return b.Kind != decision.NoRoom })
		if f.Mode != v1alpha1.Graceful || stronger.Mode != v1alpha1.Eventual || held {
			continue
		}
		r := rs.Find(m, stronger)
		if r.Undo(); r.Obstacle() != "" {
			return r.Obstacle(), r.Cause()
		}
	}
	return "", ""
}

// maxRoomChecks bounds the work of a preview in which thousands of nodes are blocked.
const maxRoomChecks = 100

// ObstacleIfUnblocked says why a blocked finding would also lack room. It is only for reports, to show that lifting the blockers is not enough.
func (rs *Rooms) ObstacleIfUnblocked(m *fleet.Member, f *decision.Finding) (why string, cause decision.Cause) {
	if f.LacksRoom() || f.Reason.Consolidates() || f.Mode == v1alpha1.Forceful || rs.checks == maxRoomChecks {
		return "", ""
	}
	rs.checks++
	rs.Schedule().SetUse(m.Node.Name, schedule.NoRoom)
	r := rs.Find(m, f)
	r.Undo()
	rs.Schedule().SetUse(m.Node.Name, rs.useOf(m))
	return r.Obstacle(), r.Cause()
}

// cannotFinish says why a Graceful drain that goes ahead of its replacement would stall half done, if it would:
// the pods that it evicts would have no room until the node has gone, and the last ones would wait for them.
func (rs *Rooms) cannotFinish(m *fleet.Member) string {
	pods := rs.rules.NeedingRoom(m.Node, &m.Status)
	if !slices.ContainsFunc(pods, func(pod *view.Pod) bool {
		_, several := rs.rules.Replicated(pod)
		return several || pod.Serving() && len(rs.view.BudgetsOver(pod)) > 0
	}) {
		return ""
	}
	model := rs.Schedule()
	defer model.Rewind(model.Checkpoint())
	model.SetUse(m.Node.Name, schedule.NoRoom)
	var roomless []*view.Pod
	for _, unplaced := range model.Place(schedule.Request{Pods: pods, AnyRoom: true}).Unplaced {
		roomless = append(roomless, unplaced.Pod)
	}
	return rs.stalledBy(roomless)
}

// stalledBy says why a node's pods that have no room elsewhere could not all be evicted, if that is so.
func (rs *Rooms) stalledBy(roomless []*view.Pod) string {
	underBudget, ofApp := map[*view.DisruptionBudget]int32{}, map[view.App]int{}
	for _, pod := range roomless {
		if app, several := rs.rules.Replicated(pod); several {
			if ofApp[app]++; ofApp[app] >= rs.view.ReplicasOf(app).Serving {
				return fmt.Sprintf("it has every Ready replica of %s %s, and none has room elsewhere until it has gone", app.Kind, app.Name)
			}
		}
		for _, budget := range rs.view.BudgetsOver(pod) {
			if !pod.Serving() {
				continue
			}
			if underBudget[budget]++; underBudget[budget] > max(budget.Allowed, 1) {
				return fmt.Sprintf("more of its pods have no room elsewhere until it has gone than PodDisruptionBudget %s can spare", budget)
			}
		}
	}
	return ""
}
