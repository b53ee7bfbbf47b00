package karpenter

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	api "github.com/tenure-project/tenure/internal/karpenterapi"
)

// resourceNodes is the limit on a NodePool's count of nodes.
const resourceNodes corev1.ResourceName = "nodes"

// overLimitNow is overLimit for the named claim, on a fresh list of the others.
// Karpenter holds only its own claims to a NodePool's limits.
func (p *provider) overLimitNow(ctx context.Context, pool *api.NodePool, name string, size corev1.ResourceList) (string, error) {
	if len(pool.Spec.Limits) == 0 {
		return "", nil
	}
	claims, err := p.claims.list(ctx, pool.Name)
	if err != nil {
		return "", err
	}
	return overLimit(pool, slices.DeleteFunc(claims, func(c *api.NodeClaim) bool { return c.Name == name }), size), nil
}

// overLimit says which of the pool's limits one more node of that size would
// break, if any. It adds up the claims, since the NodePool's status lags by seconds.
func overLimit(pool *api.NodePool, claims []*api.NodeClaim, size corev1.ResourceList) string {
	capacityOfType := map[string]corev1.ResourceList{}
	for _, claim := range claims {
		if instanceType := claim.Labels[corev1.LabelInstanceTypeStable]; instanceType != "" && claim.Status.Capacity != nil {
			capacityOfType[instanceType] = claim.Status.Capacity
		}
	}
	sizes := []corev1.ResourceList{size}
	for _, claim := range claims {
		if claim.DeletionTimestamp != nil || claim.Labels[api.LabelNodePool] != pool.Name {
			continue
		}
		if claim.Status.Capacity != nil {
			sizes = append(sizes, claim.Status.Capacity)
		} else if capacity, known := capacityOfType[pinnedType(claim)]; known {
			sizes = append(sizes, capacity)
		} else {
			sizes = append(sizes, claim.Spec.Resources.Requests)
		}
	}

	for _, name := range slices.Sorted(maps.Keys(pool.Spec.Limits)) {
		var total resource.Quantity
		for _, size := range sizes {
			total.Add(size[name])
		}
		if name == resourceNodes {
			total.Set(int64(len(sizes)))
		}
		if limit := pool.Spec.Limits[name]; total.Cmp(limit) > 0 {
			return fmt.Sprintf("a replacement would take NodePool %s to %s %s, and its spec.limits.%s is %s: raise that, or give the pool replacement: PreferLaunchFirst",
				pool.Name, &total, name, name, &limit)
		}
	}
	return ""
}

// pinnedType is the one instance type that the claim allows, if there is only one.
func pinnedType(claim *api.NodeClaim) string {
	for _, r := range claim.Spec.Requirements {
		if r.Key == corev1.LabelInstanceTypeStable && r.Operator == corev1.NodeSelectorOpIn && len(r.Values) == 1 {
			return r.Values[0]
		}
	}
	return ""
}
