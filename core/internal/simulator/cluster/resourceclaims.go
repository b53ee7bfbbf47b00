package cluster

import (
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tenure-project/tenure/core/internal/schedule/devices"
	"github.com/tenure-project/tenure/core/internal/simulator/apiserver"
	"github.com/tenure-project/tenure/core/internal/simulator/scenario"
	"github.com/tenure-project/tenure/core/internal/view"
)

// This file is the life of a ResourceClaim: the claim controller makes and releases it, and the scheduler allocates it.

// addResourceClaim stores the claim or the template that a workload's pods name.
func (c *Cluster) addResourceClaim(w *scenario.Workload, namespace string) {
	meta := metav1.ObjectMeta{Namespace: namespace, Name: w.ClaimName()}
	spec := resourcev1.ResourceClaimSpec{Devices: resourcev1.DeviceClaim{Requests: []resourcev1.DeviceRequest{{
		Name: "devices", Exactly: &resourcev1.ExactDeviceRequest{
			DeviceClassName: w.Claim.Driver, AllocationMode: resourcev1.DeviceAllocationModeExactCount, Count: int64(max(w.Claim.Count, 1)),
		},
	}}}}
	if w.Claim.Name == "" {
		c.API.ResourceClaimTemplates.Put(&resourcev1.ResourceClaimTemplate{ObjectMeta: meta, Spec: resourcev1.ResourceClaimTemplateSpec{Spec: spec}})
	} else if c.API.ResourceClaims.Get(apiserver.KeyOf(&meta)) == nil {
		c.API.ResourceClaims.Put(&resourcev1.ResourceClaim{ObjectMeta: meta, Spec: spec})
	}
}

// makeClaims gives a new pod a claim for each template that it names.
func (p *pod) makeClaims() {
	for _, ref := range p.object.Spec.ResourceClaims {
		if ref.ResourceClaimTemplateName == nil || p.claimName(ref) != "" {
			continue
		}
		if template := p.API.ResourceClaimTemplates.Get(view.Key{Namespace: p.object.Namespace, Name: *ref.ResourceClaimTemplateName}); template != nil {
			made := corev1.PodResourceClaimStatus{Name: ref.Name, ResourceClaimName: new(p.ownClaim(ref.Name, template.Spec.Spec).Name)}
			p.API.Pods.Edit(p.object, func(object *corev1.Pod) {
				object.Status.ResourceClaimStatuses = append(slices.Clip(object.Status.ResourceClaimStatuses), made)
			})
		}
	}
}

// ownClaim stores a claim that ends with the pod.
func (p *pod) ownClaim(suffix string, spec resourcev1.ResourceClaimSpec) *resourcev1.ResourceClaim {
	return p.API.ResourceClaims.Put(&resourcev1.ResourceClaim{Spec: spec, ObjectMeta: metav1.ObjectMeta{
		Namespace: p.object.Namespace, Name: p.object.Name + "-" + suffix + "-" + string(p.object.UID),
	}})
}

// claimName is "" while no claim has been made from the template.
func (p *pod) claimName(ref corev1.PodResourceClaim) string {
	if ref.ResourceClaimName != nil {
		return *ref.ResourceClaimName
	}
	for _, made := range p.object.Status.ResourceClaimStatuses {
		if made.Name == ref.Name && made.ResourceClaimName != nil {
			return *made.ResourceClaimName
		}
	}
	return ""
}

// allocate gives the pod's claims devices on a node, and reserves them for it.
func (p *pod) allocate(node string) {
	if len(p.state.Devices.Classes) == 0 {
		return
	}
	got := p.scheduler.Allocate(p.state.Pod(apiserver.KeyOf(p.object)), node)
	for _, ref := range p.object.Spec.ResourceClaims {
		claim := p.API.ResourceClaims.Get(view.Key{Namespace: p.object.Namespace, Name: p.claimName(ref)})
		switch {
		case claim == nil:
		case claim.Status.Allocation != nil:
			p.reserve(claim, claim.Status.Allocation)
		case len(claim.Spec.Devices.Requests) > 0 && len(got) > 0:
			p.reserve(claim, p.resultOf(node, got[0]))
			got = got[1:]
		}
	}
	if len(got) > 0 {
		// What is left is for the extended resources that a DeviceClass serves.
		claim := p.ownClaim("extended", resourcev1.ResourceClaimSpec{})
		p.reserve(claim, p.resultOf(node, got...))
		p.API.Pods.Edit(p.object, func(object *corev1.Pod) {
			object.Status.ExtendedResourceClaimStatus = &corev1.PodExtendedResourceClaimStatus{ResourceClaimName: claim.Name}
		})
	}
}

func (p *pod) resultOf(node string, allocations ...devices.Allocation) *resourcev1.AllocationResult {
	result := &resourcev1.AllocationResult{NodeSelector: allocations[0].Reach}
	for _, allocation := range allocations {
		for _, device := range allocation.Devices {
			if device.ShareID != nil {
				device.ShareID = new(p.object.UID + types.UID("-"+strconv.Itoa(len(result.Devices.Results))))
			}
			result.Devices.Results = append(result.Devices.Results, device)
		}
		if allocation.Local {
			result.NodeSelector = view.OnlyNode(node)
		}
	}
	return result
}

func (p *pod) reserve(claim *resourcev1.ResourceClaim, allocation *resourcev1.AllocationResult) {
	p.API.ResourceClaims.Edit(claim, func(claim *resourcev1.ResourceClaim) {
		user := resourcev1.ResourceClaimConsumerReference{Resource: "pods", Name: p.object.Name, UID: p.object.UID}
		claim.Status.Allocation, claim.Status.ReservedFor = allocation, append(slices.Clip(claim.Status.ReservedFor), user)
	})
}

// releaseClaims follows the end of a pod. Its own claims go, and one that it named loses its devices with its last user.
func (c *Cluster) releaseClaims(ended *view.Pod) {
	for _, claim := range c.state.Devices.OwnClaims(ended) {
		c.API.ResourceClaims.Remove(claim)
	}
	for _, ref := range ended.Shape.Spec.ResourceClaims {
		if ref.ResourceClaimName == nil {
			continue
		}
		if claim := c.API.ResourceClaims.Get(view.Key{Namespace: ended.Namespace, Name: *ref.ResourceClaimName}); claim != nil {
			c.API.ResourceClaims.Edit(claim, func(claim *resourcev1.ResourceClaim) {
				claim.Status.ReservedFor = slices.DeleteFunc(slices.Clone(claim.Status.ReservedFor), func(user resourcev1.ResourceClaimConsumerReference) bool {
					return user.UID == ended.UID
				})
				if len(claim.Status.ReservedFor) == 0 {
					claim.Status.Allocation = nil
				}
			})
		}
	}
}
