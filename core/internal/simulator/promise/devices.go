package promise

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/utils/ptr"

	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/providers"
)

func ofDevices(count int64) amounts { return amounts{3: count} }

// needsOf is a pod's requests, and the devices that it claims for itself. A named claim may be shared, so it counts as none.
func (c *observer) needsOf(pod *corev1.Pod) amounts {
	needs := requestsOf(pod)
	for _, ref := range pod.Spec.ResourceClaims {
		if ref.ResourceClaimTemplateName == nil || c.pods.remoteDevices {
			continue
		}
		if template := c.api.ResourceClaimTemplates.Get(view.Key{Namespace: pod.Namespace, Name: *ref.ResourceClaimTemplateName}); template != nil {
			for _, request := range template.Spec.Spec.Devices.Requests {
				if request.Exactly != nil && request.Exactly.Capacity == nil {
					needs.add(ofDevices(request.Exactly.Count), 1)
				}
			}
		}
	}
	return needs
}

// namesClaim reports whether where the pod can go may depend on the other users of a claim.
func namesClaim(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.ResourceClaims, func(ref corev1.PodResourceClaim) bool { return ref.ResourceClaimName != nil })
}

// sharesClaim reports whether another pod has one of this pod's claims reserved.
func (c *observer) sharesClaim(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.ResourceClaims, func(ref corev1.PodResourceClaim) bool {
		claim := c.api.ResourceClaims.Get(view.Key{Namespace: pod.Namespace, Name: ptr.Deref(ref.ResourceClaimName, "")})
		return claim != nil && len(claim.Status.ReservedFor) > 1
	})
}

// noteSlice counts a node's devices as a load below zero, since they are not in its allocatable.
func (l *podLedger) noteSlice(before, after *resourcev1.ResourceSlice, now time.Time) {
	l.remoteDevices = l.remoteDevices || after != nil && after.Spec.NodeName == nil
	if before != nil && before.Spec.NodeName != nil {
		l.on(*before.Spec.NodeName).grow(loadChange{now, ofDevices(int64(len(before.Spec.Devices)))})
	}
	if after != nil && after.Spec.NodeName != nil {
		l.on(*after.Spec.NodeName).requested.add(ofDevices(int64(len(after.Spec.Devices))), -1)
	}
}

// published counts the devices that an offering has beside its allocatable.
func published(offering providers.Offering) (all amounts) {
	for _, devices := range offering.Devices {
		if devices.Resource == "" {
			all.add(ofDevices(int64(devices.Count)), 1)
		}
	}
	return all
}
