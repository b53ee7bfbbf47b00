package fleet

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/providers"
)

// ForProvider is the member as its provider sees it.
func (fl *Fleet) ForProvider(m *Member) providers.Node {
	node := providers.Node{Name: m.Status.NodeName, ProviderID: m.Status.ProviderID, Group: fl.View.Instance(m.Status.ProviderID).Group}
	if m.Node != nil {
		node = ProviderNode(fl.View, m.Node)
	}
	node.Group = cmp.Or(node.Group, m.Status.Group)
	return node
}

// ProviderNode is a node as its provider sees it.
func ProviderNode(cluster *view.Cluster, node *view.Node) providers.Node {
	return providers.Node{
		Name: node.Name, ProviderID: node.ProviderID, Labels: node.Labels, Taints: node.Taints, Group: cluster.Instance(node.ProviderID).Group,
	}
}

// LikenessOf describes the node as it was when healthy, so that a copy of it can be launched.
func (fl *Fleet) LikenessOf(m *Member) *v1alpha1.NodeLikeness {
	node := m.Node
	// A broken device drops out of allocatable, though the pods that have it still run.
	allocatable := node.Allocatable.List()
	for name, requested := range fl.View.Requested(node.Name).List() {
		if requested.Cmp(allocatable[name]) > 0 {
			allocatable[name] = requested
		}
	}
	labels := maps.Clone(node.Labels)
	delete(labels, corev1.LabelHostname)
	// A taint that would keep out a sick node's own pods must have come with the fault, so the copy does not get it.
	taints := slices.DeleteFunc(slices.Clone(node.Taints), func(taint corev1.Taint) bool {
		return TransientTaint(taint) || m.Faulted() && taint.Effect != corev1.TaintEffectPreferNoSchedule && fl.Rules.KeepsOut(taint, node.Name)
	})
	return &v1alpha1.NodeLikeness{
		Name: node.Name, ProviderID: node.ProviderID, Group: fl.ForProvider(m).Group,
		Labels: labels, Taints: taints, Allocatable: allocatable,
	}
}
