package workloads

import (
	"slices"
	"strings"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/view"
)

// This file finds the pods whose operators act only once a drain has begun.

// HasOperator reports whether something may move the pod when it sees a cordon or an eviction.
func HasOperator(pod *view.Pod) bool {
	wanted, _ := wantedMove(pod)
	return wanted == v1alpha1.Ask || pod.OwnerGroup != "" && wanted != v1alpha1.Evict
}

// needsAsking reports whether waiting would never let the pod go, but its operator may.
func (ru Rules) needsAsking(pod *view.Pod) bool {
	if !HasOperator(pod) {
		return false
	}
	budgets := ru.view.BudgetsOver(pod)
	if len(budgets) == 0 {
		// A webhook may guard it in place of a budget, as KubeVirt's does. Only its owner can tell it from a job that an eviction would end.
		wanted, _ := wantedMove(pod)
		return wanted == v1alpha1.Ask && pod.RunsToCompletion
	}
	return len(budgets) == 1 && budgets[0].Allowed <= 0 && budgets[0].Met() && budgets[0].AllHealthy()
}

// Asked reports whether this drain is asking the pod's operator to move it. A later pod of the same name is another pod.
func Asked(status *v1alpha1.TenureStatus, pod *view.Pod) bool {
	return len(status.Retirement.Asked) > 0 && slices.Contains(status.Retirement.Asked, pod.String()) && !pod.CreatedAt.After(view.TimeOf(status.Retirement.DrainStartedAt))
}

// AwaitingOperators lists the pods that a Graceful drain moves before any other, or would if it began now: those whose operators it asks,
// and those that such an operator waits for. CloudNativePG waits for its other pods on the node, and Longhorn for the users of its volumes.
func (ru Rules) AwaitingOperators(from Source) []*view.Pod {
	onNode := ru.view.PodsOn(from.Node.Name)
	var pods []*view.Pod
	if from.Status.Retirement.DrainStartedAt != nil {
		for _, pod := range onNode {
			if Asked(from.Status, pod) && !pod.Finished() {
				pods = append(pods, pod)
			}
		}
		return pods
	}
	for _, pod := range onNode {
		if pod.Workload() && pod.Serving() && ru.needsAsking(pod) {
			pods = append(pods, pod)
		}
	}
	operators := slices.Clip(pods)
	for _, pod := range onNode {
		if pod.Movable() && !Bare(pod) && !slices.Contains(operators, pod) && slices.ContainsFunc(operators, func(other *view.Pod) bool { return ru.OperatorAwaits(other, pod) }) {
			pods = append(pods, pod)
		}
	}
	return pods
}

// OperatorAwaits reports whether the operator of one pod may keep it on its node until the other has left.
func (ru Rules) OperatorAwaits(kept, other *view.Pod) bool {
	return ControllerOf(other) == ControllerOf(kept) || ru.usesDriverOf(other, kept.OwnerGroup)
}

// usesDriverOf reports whether one of the pod's volumes has a CSI driver in that API group's domain, as driver.longhorn.io is in longhorn.io.
func (ru Rules) usesDriverOf(pod *view.Pod, group string) bool {
	return group != "" && slices.ContainsFunc(pod.Claims, func(name string) bool {
		claim := ru.view.Claims[view.Key{Namespace: pod.Namespace, Name: name}]
		if claim == nil {
			return false
		}
		volume := ru.view.Volumes[claim.Spec.VolumeName]
		return volume != nil && volume.Spec.CSI != nil && strings.HasSuffix("."+volume.Spec.CSI.Driver, "."+group)
	})
}
