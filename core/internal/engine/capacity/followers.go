package capacity

import (
	"slices"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/schedule"
	"github.com/tenure-project/tenure/core/internal/view"
)

// A follower is a pending pod that must share a node with a pod of a retiring node. It can get no launch
// of its own, so the room that is found for that pod must hold it too.

// followersOf lists the pending pods that have no room, and must share a node with one of pods.
func (md *Model) followersOf(pods []*view.Pod) (followers []*view.Pod) {
	for _, pod := range md.PendingPods() {
		if model := md.Schedule(); !md.placed.Has(pod.Key) && model.FollowsToHost(pod, pods) {
			followers = append(followers, pod)
		}
	}
	return followers
}

// placeWithFollowers finds room for the node's pods, and for as many of their followers as can join them at no cost to those.
func (rs *Rooms) placeWithFollowers(m *fleet.Member, f *decision.Finding, request schedule.Request) *schedule.Outcome {
	when := rs.resortFor(m, f)
	// A Graceful drain of a node that works stops no follower before its partner has moved.
	if f.Mode == v1alpha1.Graceful && !rs.fleet.Down(m.Node) {
		return rs.place(when, request)
	}
	followers := rs.followersOf(request.Pods)
	alone := rs.place(when, request)
	if len(followers) == 0 {
		return alone
	}
	alone.Undo()
	for before := len(followers) + 1; len(followers) > 0 && len(followers) < before; {
		before = len(followers)
		all := request
		all.Pods = slices.Concat(request.Pods, followers)
		outcome := rs.place(when, all)
		followers = slices.DeleteFunc(followers, func(pod *view.Pod) bool { return outcome.Placed[pod.Key].Room == "" })
		if len(followers) == before && len(outcome.Unplaced) <= len(alone.Unplaced) && len(outcome.Stranded) <= len(alone.Stranded) {
			return outcome
		}
		outcome.Undo()
	}
	return rs.place(when, request)
}

// HeldBy reports whether a coming pod's affinity leaves it no room while the node's pods stay where they are.
func (pp *Pending) HeldBy(pod *view.Pod, node *view.Node) bool {
	model, staying := pp.Schedule(), slices.DeleteFunc(slices.Clone(pp.view.PodsOn(node.Name)), func(other *view.Pod) bool { return !other.Movable() })
	if pp.placed.Has(pod.Key) {
		// Beside one of those, it has only the room that their moves will make.
		beside := func(other *view.Pod) bool { return pp.Hint(other) == pp.Hint(pod) }
		return model.FollowsToHost(pod, staying) && slices.ContainsFunc(staying, beside)
	}
	// A launch that is only refused may yet be made.
	return model.Follows(pod, staying) && pp.unplaced[pod.Key].Cause != schedule.Refused
}
