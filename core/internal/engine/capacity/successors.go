package capacity

import (
	"slices"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/schedule"
	"github.com/tenure-project/tenure/core/internal/view"
)

// For a moment after an eviction, the old pod no longer needs room and its successor does not exist yet.
// This file keeps the room through that moment, so that no other drain counts on it or takes it.

// successor is a pod that a controller is about to make.
type successor struct {
	// Pod stands for it, under the name of the pod that left.
	*view.Pod
	since time.Time
}

// AwaitSuccessors keeps room for the successors of the pods that have just left the draining nodes. Call it before any Find of the step.
func (rs *Rooms) AwaitSuccessors(retiring []*fleet.Member) {
	for _, pod := range rs.draining {
		if now := rs.view.Pod(pod.Key); now == nil || now.UID != pod.UID || now.Terminating() && pod.Owner.Kind != "StatefulSet" {
			rs.successors = append(rs.successors, successor{rs.view.Successor(pod), rs.clock.Now()})
		}
	}
	rs.draining = nil
	for _, m := range retiring {
		if m.Status.Phase == v1alpha1.Draining {
			rs.draining = append(rs.draining, rs.rules.NeedingRoom(m.Node, &m.Status)...)
		}
	}
	// Successors come in order, so those that are missing are the latest.
	counted := map[view.App]int{}
	slices.Reverse(rs.successors)
	rs.successors = slices.DeleteFunc(rs.successors, func(s successor) bool {
		return !rs.missing(s.Pod, counted) || rs.clock.Now().Before(s.since) || rs.clock.Reached(s.since.Add(rs.clock.Waits.Lag))
	})
	slices.Reverse(rs.successors)
	if pods := rs.awaited(); len(pods) > 0 {
		rs.keep(rs.Schedule().Place(schedule.Request{Pods: pods, Hint: rs.Hint}))
	}
}

// missing reports whether the pod's controller is known to be short of one more pod than have been counted for it, and counts that.
func (rs *Rooms) missing(pod *view.Pod, counted map[view.App]int) bool {
	if pod.Owner.Kind == "StatefulSet" {
		return rs.view.Pod(pod.Key) == nil
	}
	app, d := rs.rules.DeploymentOf(pod)
	counted[app]++
	return d != nil && rs.view.ReplicasOf(app).Count+counted[app] <= int(d.Replicas)
}

func (rs *Rooms) awaited() (pods []*view.Pod) {
	for _, s := range rs.successors {
		pods = append(pods, s.Pod)
	}
	return pods
}

// Coming lists the pending pods, and those that stand for a successor yet to be made, as a StatefulSet's does while it shuts down on the node.
func (rs *Rooms) Coming(node *view.Node) []*view.Pod {
	ending := slices.DeleteFunc(slices.Clone(rs.view.PodsOn(node.Name)), func(pod *view.Pod) bool { return !pod.Terminating() || pod.Owner.Kind != "StatefulSet" })
	return slices.Concat(rs.PendingPods(), rs.awaited(), ending)
}

// unbound lists the pods that the scheduler is about to bind, and those that are about to be made.
func (rs *Rooms) unbound() []*view.Pod {
	pods := rs.awaited()
	for _, pod := range rs.PendingPods() {
		// If the scheduler has long passed a pod over, it does not agree that the pod has room.
		if rs.placed.Has(pod.Key) && !rs.clock.Reached(pod.CreatedAt.Add(rs.clock.Waits.Lag)) {
			pods = append(pods, pod)
		}
	}
	return pods
}

// Contest sets the pods that are next to leave their nodes against each other, and against the successors that are not bound yet.
func (r DrainRoom) Contest(next, leaving []*view.Pod) *schedule.Contest {
	rs := r.rooms
	model := rs.Schedule()
	// A pod that stays until it has room, and has none, takes no room and can be robbed of none.
	next = slices.DeleteFunc(slices.Clone(next), func(pod *view.Pod) bool {
		room := rs.Of(rs.fleet.Node(pod.Node))
		return room.Deferral(pod) != nil || room.HoldsPods() && !rs.placed.Has(pod.Key)
	})
	leaving = slices.Concat(leaving, rs.unbound())
	contest := model.Contest(slices.Concat(next, leaving))
	for _, pod := range leaving {
		contest.Send(pod)
	}
	return contest
}
