package fleet

import (
	"cmp"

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
