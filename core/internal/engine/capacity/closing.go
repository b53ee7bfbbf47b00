package capacity

import (
	"slices"

	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/pools"
	"github.com/tenure-project/tenure/core/internal/schedule"
	"github.com/tenure-project/tenure/core/internal/view"
)

// These say whether the cluster can do without a node that is still in service, as a place for new pods.

// Close takes the node out of this step's room, if more pods like those would have a place or a launch elsewhere. It reports whether it did.
func (md *Model) Close(node *view.Node, like []*view.Pod) bool {
	model := md.Schedule()
	before := model.Checkpoint()
	if len(model.Promised(node.Name)) > 0 {
		return false
	}
	model.SetUse(node.Name, schedule.NoRoom)
	outcome := md.placeOrLaunch(like)
	if outcome.Undo(); len(outcome.Unplaced) > 0 {
		model.Rewind(before)
	}
	return len(outcome.Unplaced) == 0
}

// PendingPodNeeds reports whether a pending pod has no place and no launch, but would fit on this node, which is closed to it.
func (md *Model) PendingPodNeeds(node *view.Node) bool {
	if len(md.PendingPods()) == 0 {
		return false
	}
	model := md.Schedule()
	homeless := slices.DeleteFunc(slices.Clone(md.PendingPods()), func(pod *view.Pod) bool { return md.placed.Has(pod.Key) })
	if len(homeless) == 0 {
		return false
	}
	defer model.Rewind(model.Checkpoint())
	var left []*view.Pod
	for _, unplaced := range md.placeOrLaunch(homeless).Unplaced {
		left = append(left, unplaced.Pod)
	}
	model.SetUse(node.Name, schedule.PendingOnly)
	return len(left) > 0 && len(model.Place(schedule.Request{Pods: left}).Placed) > 0
}

func (md *Model) placeOrLaunch(pods []*view.Pod) *schedule.Outcome {
	md.SteerLaunches(decision.ForPods)
	return md.Schedule().Place(schedule.Request{Pods: pods, AnyRoom: true, Pools: md.launchingPools(pools.Enforcing)})
}
