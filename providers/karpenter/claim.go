package karpenter

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/tenure-project/tenure/internal/karpenterapi"
	"github.com/tenure-project/tenure/providers"
)

// newClaim is a claim from the pool's present template, as like the old one as
// the pool still allows. It is no copy of the old one, whose labels would
// override those of the instance that is really launched.
func newClaim(name string, pool *api.NodePool, old *api.NodeClaim, request providers.LaunchRequest, soldOut bool) *api.NodeClaim {
	template := pool.Spec.Template
	class := template.Spec.NodeClassRef
	claim := &api.NodeClaim{TypeMeta: metav1.TypeMeta{APIVersion: api.APIVersion, Kind: "NodeClaim"}, Spec: template.Spec}
	claim.Name = name
	claim.OwnerReferences = []metav1.OwnerReference{{APIVersion: api.APIVersion, Kind: "NodePool", Name: pool.Name, UID: pool.UID}}
	claim.Labels = merged(request.Labels, template.Spec.CustomLabels(old.Labels), template.Metadata.Labels, map[string]string{
		api.LabelNodePool: pool.Name,
		class.Group + "/" + strings.ToLower(class.Kind): class.Name,
	})
	claim.Annotations = merged(template.Metadata.Annotations, map[string]string{
		api.AnnotationHash:        pool.Annotations[api.AnnotationHash],
		api.AnnotationHashVersion: pool.Annotations[api.AnnotationHashVersion],
	})
	if !shieldsAll(pool) { // Otherwise the annotation is the user's, and must not pass for borrowed.
		maps.Copy(claim.Annotations, request.Annotations)
	}
	for _, taint := range request.Taints {
		if !slices.ContainsFunc(claim.Spec.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&taint) }) {
			claim.Spec.Taints = append(slices.Clip(claim.Spec.Taints), taint)
		}
	}
	claim.Spec.Requirements = narrowed(template, old.Labels, soldOut)
	claim.Spec.Resources.Requests = requests(old, pinnedType(claim) == old.Labels[corev1.LabelInstanceTypeStable])
	return claim
}

// narrowed pins the template's requirements to the old node's zone, type and
// the like, leaving open whichever of them the pool has since ruled out, and a type that is sold out.
func narrowed(template api.Template, old map[string]string, soldOut bool) api.Requirements {
	var allowed api.Requirements
	for _, r := range template.Spec.Requirements {
		r.MinValues = nil // A demand for variety, which a pinned claim cannot meet.
		allowed = append(allowed, r)
	}
	// Karpenter reads a template's label as a requirement too.
	for _, key := range slices.Sorted(maps.Keys(template.Metadata.Labels)) {
		allowed = append(allowed, in(key, template.Metadata.Labels[key]))
	}

	keepZone, keepType := true, !soldOut
	for _, r := range allowed {
		switch {
		case r.Met(old), !template.Spec.WellKnown(r.Key), r.Key == api.LabelCapacityType:
		case api.IsTopology(r.Key):
			keepZone = false
		default:
			keepType = false
		}
	}
	pinned := api.Requirements{} // The field is required, even when empty.
	pin := func(key string, values ...string) {
		values = slices.DeleteFunc(values, func(value string) bool { return value == "" || !allowed.Allow(key, value) })
		if len(values) > 0 {
			allowed = slices.DeleteFunc(allowed, func(r api.Requirement) bool { return api.CanonicalLabel(r.Key) == key })
			pinned = append(pinned, in(key, values...))
		}
	}
	if keepZone {
		pin(corev1.LabelTopologyZone, old[corev1.LabelTopologyZone])
	}
	if keepType {
		pin(corev1.LabelInstanceTypeStable, old[corev1.LabelInstanceTypeStable])
	}
	pin(corev1.LabelArchStable, old[corev1.LabelArchStable])
	pin(corev1.LabelOSStable, old[corev1.LabelOSStable])
	// One type in one zone is often sold out as spot, and the old node may hold
	// the last place in a reservation. Karpenter takes on-demand only if it must.
	if was := old[api.LabelCapacityType]; was != "" && allowed.Allow(api.LabelCapacityType, was) {
		pin(api.LabelCapacityType, slices.Compact([]string{was, providers.OnDemand})...)
	}
	return append(pinned, allowed...)
}

func in(key string, values ...string) api.Requirement {
	return api.Requirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: values}
}

// requests are what the old claim was made for, DaemonSets included. Where
// Karpenter picks another type, they also keep it from picking a smaller one.
func requests(old *api.NodeClaim, sameType bool) corev1.ResourceList {
	wanted := merged(old.Spec.Resources.Requests)
	if sameType {
		return wanted
	}
	for name, quantity := range old.Status.Allocatable {
		// The cloud's networking resources differ from type to type, and no pod moves for them.
		device := strings.Contains(string(name), "/") && !strings.HasPrefix(string(name), "vpc.amazonaws.com/")
		if (name == corev1.ResourceCPU || name == corev1.ResourceMemory || device) && !quantity.IsZero() {
			wanted[name] = quantity
		}
	}
	return wanted
}

// merged lets the later maps win.
func merged[M ~map[K]V, K comparable, V any](layers ...M) M {
	all := M{}
	for _, layer := range layers {
		maps.Copy(all, layer)
	}
	return all
}
