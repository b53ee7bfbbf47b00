package drain

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/engine/workloads"
	"github.com/tenure-project/tenure/core/internal/view"
)

// LetGo follows Drain. It waits for the volumes and the load balancers to let go of the node, while its daemons still run.
func (dr *Drainer) LetGo(m *fleet.Member) Result {
	if pods, holds := dr.leftToDrain(m); len(pods)+len(holds) > 0 {
		return Result{State: PodsLanded}
	}
	result, balancersLeft := Result{LeaveBalancers: true}, dr.leftLoadBalancers(m)
	if attached := dr.stillAttached(m); attached > 0 && dr.fleet.Live(m.Node) && !dr.clock.Reached(m.Status.PhaseSince.Add(dr.clock.Waits.Detach)) {
		result.Next = fmt.Sprintf("waiting for %d of its volumes to detach", attached)
		return result
	}
	// A DaemonSet pod may be the ingress, so daemons run until the load balancers have dropped the node.
	if !balancersLeft {
		result.Next = "waiting for load balancers to let it go"
		return result
	}
	result.State = Done
	return result
}

// StopDaemons follows LetGo.
func (dr *Drainer) StopDaemons(m *fleet.Member) Result {
	result, daemons := Result{LeaveBalancers: true}, dr.daemonsToStop(m)
	if len(daemons) > 0 {
		result.Next = fmt.Sprintf("waiting for %d of its DaemonSet pods to stop", len(daemons))
	}
	running := slices.DeleteFunc(slices.Clone(daemons), func(pod *view.Pod) bool { return pod.Terminating() || dr.of(m).wasEvicted(pod) })
	if len(daemons) > 0 && len(running) == 0 || !dr.ConfirmPods(m) {
		return result
	}
	for _, pod := range running {
		dr.stopPod(m, pod, pod.Grace)
	}
	if len(daemons) == 0 {
		result.State = Done
	}
	return result
}

// stillAttached counts the node's attached volumes, except those of pods that run until the node ends.
func (dr *Drainer) stillAttached(m *fleet.Member) int {
	attachments := dr.view.AttachmentsOn(m.Node.Name)
	if len(attachments) == 0 {
		return 0
	}
	staying := view.Set{}
	for _, pod := range dr.view.PodsOn(m.Node.Name) {
		if pod.Finished() || pod.Terminating() && pod.Workload() {
			continue
		}
		for _, name := range pod.Claims {
			if claim := dr.view.Claims[view.Key{Namespace: pod.Namespace, Name: name}]; claim != nil {
				staying.Insert(claim.Spec.VolumeName)
			}
		}
	}
	return len(slices.DeleteFunc(attachments, func(a view.Attachment) bool { return a.Volume != "" && staying.Has(a.Volume) }))
}

func (dr *Drainer) daemonsToStop(m *fleet.Member) []*view.Pod {
	if m.Status.Action == v1alpha1.Reboot || !dr.fleet.Live(m.Node) {
		return nil
	}
	var daemons []*view.Pod
	for _, pod := range dr.view.PodsOn(m.Node.Name) {
		if pod.Daemon() && workloads.WaveOf(pod) != workloads.WaveTolerant && dr.awaited(m, pod) {
			daemons = append(daemons, pod)
		}
	}
	return daemons
}

func (dr *Drainer) leftLoadBalancers(m *fleet.Member) bool {
	_, excludedByOther := m.Node.Labels[corev1.LabelNodeExcludeBalancers]
	if excludedByOther || m.Pool.LoadBalancerDelay == 0 {
		return true
	}
	return m.Node.Marks.OutOfBalancers && dr.clock.Reached(dr.of(m).outOfBalancersAt.Add(m.Pool.LoadBalancerDelay))
}
