package engine

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/providers"
)

// This file puts pools, nodes and launches into a provider's terms.

// ProviderPool is the named pool as its provider sees it, whether or not it still exists.
func ProviderPool(cluster *view.Cluster, name string) providers.Pool {
	if pool := cluster.Pool(name); pool != nil {
		return providerPool(pool.TenurePool)
	}
	return providers.Pool{Name: name}
}

func providerPool(pool *v1alpha1.TenurePool) providers.Pool {
	spec := pool.Spec
	p := providers.Pool{
		Name: pool.Name, Drifts: driftOf(spec) != v1alpha1.DriftNever, Consolidates: whenOf(spec) != v1alpha1.WhenNever,
		Expires: slices.ContainsFunc(spec.Policies.Expiration, func(p v1alpha1.Policy) bool { return p.Enabled == nil || *p.Enabled }),
	}
	if spec.ProviderConfig != nil {
		p.Config = spec.ProviderConfig.Raw
	}
	return p
}

// ProviderNode is a node as its provider sees it.
func ProviderNode(cluster *view.Cluster, node *view.Node) providers.Node {
	return providers.Node{
		Name: node.Name, ProviderID: node.ProviderID, Labels: node.Labels, Taints: node.Taints, Group: cluster.Instance(node.ProviderID).Group,
	}
}

func (e *Engine) forProvider(m *member) providers.Node {
	node := providers.Node{Name: m.status.NodeName, ProviderID: m.status.ProviderID, Group: e.view.Instance(m.status.ProviderID).Group}
	if m.node != nil {
		node = ProviderNode(e.view, m.node)
	}
	node.Group = cmp.Or(node.Group, m.status.Group)
	return node
}

// LaunchRequestOf is the request behind a Tenure that has a launch record. It comes from the Tenure alone, so every try is the same.
func LaunchRequestOf(cluster *view.Cluster, tenure *v1alpha1.Tenure) providers.LaunchRequest {
	record := tenure.Status.Launch
	request := providers.LaunchRequest{
		Pool: ProviderPool(cluster, tenure.Spec.Pool), Token: string(tenure.UID), RequestedAt: record.RequestedAt.UTC(),
		Refill: record.Refill, Labels: record.Labels, Taints: slices.Concat(record.Taints, record.StartupTaints),
	}
	for _, choice := range record.Choices {
		request.Choices = append(request.Choices, providers.Choice(choice))
	}
	if like := record.Like; like != nil {
		request.Like = &providers.Node{
			Name: like.Name, ProviderID: like.ProviderID, Group: like.Group, Labels: like.Labels, Taints: like.Taints, Allocatable: like.Allocatable,
		}
	}
	return request
}

// likenessOf describes the node as it was when it was well.
func (e *Engine) likenessOf(m *member) *v1alpha1.NodeLikeness {
	node := m.node
	// A broken device drops out of allocatable, though the pods that have it still run.
	allocatable := node.Allocatable.List()
	for name, requested := range e.view.Requested(node.Name).List() {
		if requested.Cmp(allocatable[name]) > 0 {
			allocatable[name] = requested
		}
	}
	labels := maps.Clone(node.Labels)
	delete(labels, corev1.LabelHostname)
	// A sick node's pods were there before any taint that keeps them out, so that came with the fault.
	taints := slices.DeleteFunc(slices.Clone(node.Taints), func(taint corev1.Taint) bool {
		return passing(taint) || m.sick() && taint.Effect != corev1.TaintEffectPreferNoSchedule && e.keepsOut(taint, node.Name)
	})
	return &v1alpha1.NodeLikeness{
		Name: node.Name, ProviderID: node.ProviderID, Group: e.forProvider(m).Group,
		Labels: labels, Taints: taints, Allocatable: allocatable,
	}
}

// passing reports whether a taint tells of a node's state, rather than of what the node is for.
func passing(taint corev1.Taint) bool {
	return strings.HasPrefix(taint.Key, "node.kubernetes.io/") || strings.HasPrefix(taint.Key, "node.cloudprovider.kubernetes.io/") ||
		strings.HasPrefix(taint.Key, "readiness.k8s.io/") || strings.HasPrefix(taint.Key, "karpenter.sh/") || strings.HasSuffix(taint.Key, "ClusterAutoscaler")
}
