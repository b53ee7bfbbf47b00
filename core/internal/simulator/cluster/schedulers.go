package cluster

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/internal/schedule"
	"github.com/tenure-project/tenure/core/internal/simulator/scenario"
	"github.com/tenure-project/tenure/core/internal/view"
)

// gangsWithoutRoom names the gangs of which too few waiting members fit, each gang taken by itself.
func (c *Cluster) gangsWithoutRoom() map[view.Key]bool {
	gangs, held := map[view.Key][]*view.Pod{}, map[view.Key]bool{}
	if !c.state.HasGangs() {
		return held
	}
	for _, pod := range c.state.UnboundPods() {
		if pod.Gang != nil && pod.Pending() {
			gangs[pod.Gang.Key] = append(gangs[pod.Gang.Key], pod)
		}
	}
	for gang, members := range gangs {
		held[gang] = len(schedule.New(c.state, nil, nil).PlaceWhole(schedule.Request{Pods: members}).Unplaced) == len(members)
	}
	return held
}

// countsForGang reports whether the pod has succeeded, and counts towards its gang's size. It is kept, as a Job's pod is, until its node goes.
func countsForGang(pod *corev1.Pod) bool {
	if pod.Status.Phase != corev1.PodSucceeded || pod.Spec.NodeName == "" || pod.DeletionTimestamp != nil {
		return false
	}
	gang := view.NewPod(pod).Gang
	return gang != nil && gang.Least > 0
}

// pick names the pod's node, or returns "". Only a pod with nodes that it is refused on is told so in its status, which spares all others a write.
func (p *pod) pick(pending *view.Pod) string {
	if len(p.owner.refusedOn) == 0 {
		return p.scheduler.Pick(pending)
	}
	node := p.scheduler.PickBut(pending, func(node string) bool {
		return slices.ContainsFunc(p.owner.refusedOn, func(pattern string) bool { return scenario.Matches(pattern, node) })
	})
	if node == "" && len(p.object.Status.Conditions) == 0 {
		p.API.Pods.Edit(p.object, func(object *corev1.Pod) {
			object.Status.Conditions = []corev1.PodCondition{{
				Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable,
				Message: "no node is available: the scenario refuses those with room", LastTransitionTime: p.API.Timestamp(),
			}}
		})
	}
	return node
}
