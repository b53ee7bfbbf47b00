package engine

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/view"
)

// detaching lets the volumes go while the storage daemons still run, then stops the daemons.
func (s *step) detaching(m *member) {
	if pods, holds := s.leftToDrain(m); len(pods)+len(holds) > 0 {
		s.enter(m, v1alpha1.Draining)
		return
	}
	m.unbalance = true
	balancersLeft := s.leftLoadBalancers(m)
	if attached := s.stillAttached(m); attached > 0 && s.live(m.node) && !s.inPhaseFor(m, s.waits.Detach) {
		m.decision.Next = fmt.Sprintf("waiting for %d of its volumes to detach", attached)
		return
	}
	// A DaemonSet may be the ingress, so it serves until the load balancers have let go.
	if !balancersLeft {
		m.decision.Next = "waiting for load balancers to let it go"
		return
	}
	daemons := s.daemonsToStop(m)
	if len(daemons) > 0 {
		m.decision.Next = fmt.Sprintf("waiting for %d of its DaemonSet pods to stop", len(daemons))
	}
	running := slices.DeleteFunc(slices.Clone(daemons), func(pod *view.Pod) bool { return pod.Terminating() || m.progress.wasEvicted(pod) })
	if len(daemons) > 0 && len(running) == 0 || !s.podsConfirmed(m) {
		return
	}
	for _, pod := range running {
		s.stopPod(m, pod, pod.Grace)
	}
	if len(daemons) == 0 {
		s.endDrain(m)
	}
}

// stillAttached counts the node's volumes, but for those of the pods that stay to the end.
func (s *step) stillAttached(m *member) int {
	attachments := s.view.AttachmentsOn(m.node.Name)
	if len(attachments) == 0 {
		return 0
	}
	staying := view.Set{}
	for _, pod := range s.view.PodsOn(m.node.Name) {
		if pod.Finished() || pod.Terminating() && pod.Workload() {
			continue
		}
		for _, name := range pod.Claims {
			if claim := s.view.Claims[view.Key{Namespace: pod.Namespace, Name: name}]; claim != nil {
				staying.Add(claim.Spec.VolumeName)
			}
		}
	}
	return len(slices.DeleteFunc(attachments, func(a view.Attachment) bool { return a.Volume != "" && staying.Has(a.Volume) }))
}

func (s *step) daemonsToStop(m *member) []*view.Pod {
	if m.status.Action == v1alpha1.Reboot || !s.live(m.node) {
		return nil
	}
	var daemons []*view.Pod
	for _, pod := range s.view.PodsOn(m.node.Name) {
		if pod.Daemon() && waveOf(pod) != waveTolerant && s.awaited(m, pod) {
			daemons = append(daemons, pod)
		}
	}
	return daemons
}

func (s *step) leftLoadBalancers(m *member) bool {
	_, excludedByOther := m.node.Labels[corev1.LabelNodeExcludeBalancers]
	if excludedByOther || m.pool.loadBalancerDelay == 0 {
		return true
	}
	return m.node.Marks.Unbalanced && s.reached(m.progress.unbalancedAt.Add(m.pool.loadBalancerDelay))
}

// endDrain goes on to the reboot or the termination, whatever is left.
func (s *step) endDrain(m *member) {
	if m.status.Action == v1alpha1.Reboot {
		s.beginReboot(m)
	} else {
		s.beginTermination(m)
	}
}
