package capacity

import (
	"slices"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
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
	if len(md.homeless(like)) > 0 {
		model.Rewind(before)
		return false
	}
	return true
}

// PendingPodNeeds reports whether a pending pod has no place and no launch that can be trusted, but would fit on this node, which is closed to it.
func (md *Model) PendingPodNeeds(node *view.Node) bool {
	return md.firstToFit(node, md.homeless(md.waitingBeside(node))) != nil
}

// PendingPodFor returns a pending pod that would fit on this node and has no other that is Ready, whatever is being launched for it.
func (md *Model) PendingPodFor(node *view.Node) *view.Pod {
	return md.firstToFit(node, md.waitingBeside(node))
}

// waitingBeside lists the pending pods that have no room on any other node that is in service.
func (md *Model) waitingBeside(node *view.Node) []*view.Pod {
	if len(md.PendingPods()) == 0 {
		return nil
	}
	md.Schedule()
	return slices.DeleteFunc(slices.Clone(md.PendingPods()), func(pod *view.Pod) bool {
		room := md.hints[pod.Key]
		return md.placed.Has(pod.Key) && room != node.Name && md.view.Node(room) != nil
	})
}

// homeless lists those of the pods that would get neither a place nor a launch. A launch is no place while its pool's new nodes fail.
func (md *Model) homeless(pods []*view.Pod) (left []*view.Pod) {
	if len(pods) == 0 {
		return nil
	}
	model := md.Schedule()
	defer model.Rewind(model.Checkpoint())
	for _, m := range md.fleet.Members {
		if m.Pool != nil && m.Status.Phase == v1alpha1.Launching && md.newNodes.Failing(m.Pool) {
			model.SetUse(arrivingPrefix+m.Tenure.Name, schedule.NoRoom)
		}
	}
	md.SteerLaunches(decision.ForPods)
	working := md.launchingPools(func(p *pools.Pool) bool { return p.Enforces && !md.newNodes.Failing(p) })
	for _, unplaced := range model.Place(schedule.Request{Pods: pods, AnyRoom: true, Pools: working}).Unplaced {
		left = append(left, unplaced.Pod)
	}
	return left
}

// firstToFit returns the first of the pods that would go to the node if it were open, or nil.
func (md *Model) firstToFit(node *view.Node, pods []*view.Pod) *view.Pod {
	if len(pods) == 0 {
		return nil
	}
	model := md.Schedule()
	defer model.Rewind(model.Checkpoint())
	model.SetUse(node.Name, schedule.Room)
	placed := model.Place(schedule.Request{Pods: pods}).Placed
	for _, pod := range pods {
		if placed[pod.Key].Room == node.Name {
			return pod
		}
	}
	return nil
}
