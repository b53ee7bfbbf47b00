package karpentertest

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/tenure-project/tenure/internal/karpenterapi"
)

const finalizer = "karpenter.sh/termination"

// unregistered keeps pods off a node until its claim's annotations are on it.
var unregistered = corev1.Taint{Key: "karpenter.sh/unregistered", Effect: corev1.TaintEffectNoExecute}

// The instance types, cheapest first.
var catalogue = []struct{ name, cpu, memory string }{{"small", "2", "8Gi"}, {"large", "8", "32Gi"}}

func (s *StandIn) advance(ctx context.Context, claim *api.NodeClaim, pool *api.NodePool) error {
	switch {
	case claim.DeletionTimestamp != nil:
		return s.terminate(ctx, claim)
	case claim.Status.ProviderID == "":
		return s.launch(ctx, claim)
	case !claim.Is(api.Registered):
		return s.register(ctx, claim)
	case pool != nil && !claim.Is(api.Drifted) && claim.Annotations[api.AnnotationHash] != pool.Annotations[api.AnnotationHash]:
		return s.report(ctx, claim, metav1.Condition{Type: api.Drifted, Status: metav1.ConditionTrue, Reason: "NodePoolDrifted"})
	}
	return nil
}

func (s *StandIn) launch(ctx context.Context, claim *api.NodeClaim) error {
	if s.launchFault != "" {
		return s.report(ctx, claim, metav1.Condition{Type: api.Launched, Status: metav1.ConditionUnknown, Reason: "LaunchFailed", Message: s.launchFault})
	}
	node := cheapest(claim)
	if node == nil || s.soldOut {
		return s.cluster.Resource(api.NodeClaims).Delete(ctx, claim.Name, metav1.DeleteOptions{})
	}
	err := patch(ctx, s.cluster.Resource(api.NodeClaims), claim.Name, fields{"metadata": fields{
		"resourceVersion": claim.ResourceVersion, "finalizers": []string{finalizer}, "labels": node.Labels,
	}})
	if err != nil {
		return err
	}
	node.Labels[corev1.LabelHostname] = node.Name
	node.Spec.ProviderID = fmt.Sprintf("aws:///%s/i-%s", node.Labels[corev1.LabelTopologyZone], claim.UID)
	claim.Status = api.NodeClaimStatus{ProviderID: node.Spec.ProviderID, Capacity: node.Status.Capacity, Allocatable: node.Status.Allocatable}
	if err := s.report(ctx, claim, met(api.Launched)); err != nil {
		return err
	}
	return s.machines.Boot(ctx, node)
}

// cheapest is the node of the first offering that meets the claim, if any does.
func cheapest(claim *api.NodeClaim) *corev1.Node {
	for _, offering := range catalogue {
		size := corev1.ResourceList{
			corev1.ResourceCPU: resource.MustParse(offering.cpu), corev1.ResourceMemory: resource.MustParse(offering.memory),
			corev1.ResourcePods: resource.MustParse("30"),
		}
		for _, zone := range []string{"a", "b"} {
			labels := map[string]string{
				corev1.LabelInstanceTypeStable: offering.name, corev1.LabelTopologyZone: zone, api.LabelCapacityType: "on-demand",
				corev1.LabelArchStable: "amd64", corev1.LabelOSStable: "linux",
			}
			maps.Copy(labels, claim.Labels)
			if size.Cpu().Cmp(*claim.Spec.Resources.Requests.Cpu()) >= 0 &&
				!slices.ContainsFunc(claim.Spec.Requirements, func(r api.Requirement) bool { return !r.Met(labels) }) {
				return &corev1.Node{
					ObjectMeta: metav1.ObjectMeta{Name: nodeName(claim), Labels: labels},
					Spec:       corev1.NodeSpec{Taints: append(slices.Clone(claim.Spec.Taints), unregistered)},
					Status:     corev1.NodeStatus{Capacity: size, Allocatable: size},
				}
			}
		}
	}
	return nil
}

func nodeName(claim *api.NodeClaim) string { return "node-" + claim.Name }

// register copies the claim's annotations to the Node, this once.
func (s *StandIn) register(ctx context.Context, claim *api.NodeClaim) error {
	node, err := s.nodes.Get(ctx, nodeName(claim), metav1.GetOptions{})
	if err != nil {
		return err
	}
	for key, value := range claim.Annotations {
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, key, value)
	}
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&unregistered) })
	if !slices.Contains(node.Finalizers, finalizer) {
		node.Finalizers = append(node.Finalizers, finalizer)
	}
	if _, err := s.nodes.Update(ctx, node, metav1.UpdateOptions{}); err != nil {
		return err
	}
	claim.Status.NodeName = node.Name
	return s.report(ctx, claim, met(api.Registered), met(api.Initialized))
}

// terminate deletes the Node, ends the machine, lets go of the Node, and lets go
// of the claim only once the Node has gone: each at a step of its own.
func (s *StandIn) terminate(ctx context.Context, claim *api.NodeClaim) error {
	node, err := s.nodes.Get(ctx, nodeName(claim), metav1.GetOptions{})
	gone := apierrors.IsNotFound(err)
	if err != nil && !gone {
		return err
	}
	if !gone && node.DeletionTimestamp == nil {
		return s.nodes.Delete(ctx, node.Name, metav1.DeleteOptions{})
	}
	if err := s.machines.Halt(ctx, nodeName(claim)); err != nil {
		return err
	}
	if gone {
		return patch(ctx, s.cluster.Resource(api.NodeClaims), claim.Name, fields{"metadata": fields{"finalizers": nil}})
	}
	node.Finalizers = slices.DeleteFunc(node.Finalizers, func(name string) bool { return name == finalizer })
	_, err = s.nodes.Update(ctx, node, metav1.UpdateOptions{})
	return err
}

func met(condition string) metav1.Condition {
	return metav1.Condition{Type: condition, Status: metav1.ConditionTrue, Reason: condition}
}

func (s *StandIn) report(ctx context.Context, claim *api.NodeClaim, conditions ...metav1.Condition) error {
	for _, condition := range conditions {
		meta.SetStatusCondition(&claim.Status.Conditions, condition)
	}
	return patch(ctx, s.cluster.Resource(api.NodeClaims), claim.Name, fields{"status": claim.Status}, "status")
}
