package view

import (
	"encoding/binary"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// part is one of the amounts from which a pod's requests are worked out. A pod and its template are compared part
// by part: a sidecar that admission adds must be counted on top of the template's containers, and not in their place.
type part struct {
	kind partKind
	// name is the container's.
	name     string
	requests Resources
}

type partKind byte

const (
	container partKind = iota
	initContainer
	sidecar
	podLevel
	overhead
)

// partsOf reads a pod or a template. A limit with no request becomes the request when a pod is made.
func partsOf(spec *corev1.PodSpec) []part {
	parts := make([]part, 0, len(spec.InitContainers)+len(spec.Containers))
	for i := range spec.InitContainers {
		c, kind := &spec.InitContainers[i], initContainer
		if ptr.Deref(c.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways {
			kind = sidecar
		}
		parts = append(parts, part{kind, c.Name, ResourcesOf(requestsOrLimits(&c.Resources))})
	}
	for i := range spec.Containers {
		c := &spec.Containers[i]
		parts = append(parts, part{container, c.Name, ResourcesOf(requestsOrLimits(&c.Resources))})
	}
	if spec.Resources != nil {
		parts = append(parts, part{kind: podLevel, requests: ResourcesOf(podLevelRequests(spec))})
	}
	if spec.Overhead != nil {
		parts = append(parts, part{kind: overhead, requests: ResourcesOf(spec.Overhead)})
	}
	return parts
}

// podLevelRequests has a limit in place of a missing request, unless a container requests that resource: their sum then counts.
func podLevelRequests(spec *corev1.PodSpec) corev1.ResourceList {
	requests := maps.Clone(requestsOrLimits(spec.Resources))
	for _, c := range slices.Concat(pointersTo(spec.InitContainers), pointersTo(spec.Containers)) {
		for name := range requestsOrLimits(&c.Resources) {
			if _, stated := spec.Resources.Requests[name]; !stated {
				delete(requests, name)
			}
		}
	}
	return requests
}

func requestsOrLimits(resources *corev1.ResourceRequirements) corev1.ResourceList {
	if len(resources.Limits) == 0 {
		return resources.Requests
	}
	requests := maps.Clone(resources.Limits)
	maps.Copy(requests, resources.Requests)
	return requests
}

func appendParts(encoded []byte, parts []part) []byte {
	encoded = binary.AppendUvarint(encoded, uint64(len(parts)))
	for _, p := range parts {
		encoded = p.requests.AppendTo(appendText(append(encoded, byte(p.kind)), p.name))
	}
	return encoded
}

// largerParts returns the parts that either has, each with the larger of its amounts.
func largerParts(pod, template []part) []part {
	larger := slices.Clone(pod)
	for _, p := range template {
		if at := slices.IndexFunc(larger, func(own part) bool { return own.kind == p.kind && own.name == p.name }); at >= 0 {
			larger[at].requests = larger[at].requests.AtLeast(p.requests)
		} else {
			larger = append(larger, p)
		}
	}
	return larger
}

// sumOf adds parts up as the scheduler does.
func sumOf(parts []part) Resources {
	var spec corev1.PodSpec
	var whole Resources
	for _, p := range parts {
		c := corev1.Container{Resources: corev1.ResourceRequirements{Requests: p.requests.List()}}
		switch p.kind {
		case container:
			spec.Containers = append(spec.Containers, c)
		case sidecar:
			c.RestartPolicy = ptr.To(corev1.ContainerRestartPolicyAlways)
			fallthrough
		case initContainer:
			spec.InitContainers = append(spec.InitContainers, c)
		case podLevel:
			whole = p.requests
		case overhead:
			spec.Overhead = c.Resources.Requests
		}
	}
	// The API server refuses pod-level requests that are less than the containers' sum.
	return requestsOf(&corev1.Pod{Spec: spec}, false).AtLeast(whole.Plus(ResourcesOf(spec.Overhead)))
}
