package view

import (
	"reflect"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tenure-project/tenure/internal/nodelabels"
)

// Node is a Node without its heartbeats, and with Tenure's own marks kept apart.
type Node struct {
	Name       string
	UID        types.UID
	Version    Version
	ProviderID string
	CreatedAt  time.Time
	Deleting   bool
	// OtherFinalizer means that it has a finalizer that is not Tenure's.
	OtherFinalizer bool
	// Labels, Annotations, Taints and Cordoned are what others set.
	Labels      map[string]string
	Annotations map[string]string
	Taints      []corev1.Taint
	Cordoned    bool
	Marks       Marks
	Allocatable Resources
	Capacity    Resources
	Features    Features
	// Conditions are the node's own, by type. Cluster.Conditions has the whole picture.
	Conditions  []Condition
	interrupted []interrupted

	BootID, KubeletVersion, OSImage, KernelVersion string
}

// NewNode makes the compact form. It reads nothing else, so it may run on any goroutine.
func NewNode(node *corev1.Node) *Node {
	bare := &corev1.Node{ObjectMeta: node.ObjectMeta, Spec: node.Spec}
	Marks{}.ApplyTo(bare)
	info := node.Status.NodeInfo
	n := &Node{
		Name: node.Name, UID: node.UID, Version: versionOf(node.ResourceVersion),
		ProviderID: node.Spec.ProviderID, CreatedAt: node.CreationTimestamp.UTC(), Deleting: node.DeletionTimestamp != nil,
		Labels: bare.Labels, Annotations: bare.Annotations, Taints: bare.Spec.Taints, Cordoned: bare.Spec.Unschedulable,
		Marks: MarksOf(node), Allocatable: ResourcesOf(node.Status.Allocatable), Capacity: ResourcesOf(node.Status.Capacity),
		Features: FeaturesOf(node.Status.DeclaredFeatures), OtherFinalizer: len(bare.Finalizers) > 0,
		BootID: info.BootID, KubeletVersion: info.KubeletVersion, OSImage: info.OSImage, KernelVersion: info.KernelVersion,
	}
	for _, c := range node.Status.Conditions {
		n.Conditions = append(n.Conditions, Condition{
			Type: string(c.Type), Status: c.Status, Reason: c.Reason, Message: c.Message, Reported: c.LastTransitionTime.UTC(),
		})
	}
	slices.SortStableFunc(n.Conditions, func(a, b Condition) int { return strings.Compare(a.Type, b.Type) })
	return n
}

// ReadyCondition returns the node's Ready condition; one with no Status if it has none.
func (n *Node) ReadyCondition() Condition {
	for _, condition := range n.Conditions {
		if condition.Type == string(corev1.NodeReady) {
			return condition
		}
	}
	return Condition{}
}

// Ready reports whether the kubelet says that it is.
func (n *Node) Ready() bool { return n.ReadyCondition().Status == corev1.ConditionTrue }

// Zone is the node's zone label.
func (n *Node) Zone() string { return n.Labels[corev1.LabelTopologyZone] }

// InstanceType is the node's instance type label.
func (n *Node) InstanceType() string { return nodelabels.InstanceType(n.Labels) }

// CapacityType is on-demand, spot or reserved, and "" if no label says.
func (n *Node) CapacityType() string { return nodelabels.CapacityType(n.Labels) }

// HasTaint reports whether someone else's taint with this key is on the node.
func (n *Node) HasTaint(key string) bool {
	return slices.ContainsFunc(n.Taints, func(taint corev1.Taint) bool { return taint.Key == key })
}

// RemovedByOther reports whether another controller is taking the node away.
func (n *Node) RemovedByOther() bool {
	return n.Deleting && !n.Marks.Finalizer ||
		n.HasTaint("karpenter.sh/disrupted") || n.HasTaint("karpenter.sh/disruption") || n.HasTaint("ToBeDeletedByClusterAutoscaler")
}

// SetNode adds or updates a node. now starts the clock of a condition that has no time.
func (c *Cluster) SetNode(node *Node, now time.Time) {
	old := c.Node(node.Name)
	if c.hasTombstone(node.UID) || old != nil && node.Version.Before(old.Version) {
		return
	}
	var before Node
	if old != nil && old.UID == node.UID {
		before = *old
	}
	next := *node
	next.Conditions, next.interrupted = continueEpisodes(before.Conditions, node.Conditions, before.interrupted, now)
	if old != nil {
		old.Version = next.Version
		if reflect.DeepEqual(old, &next) {
			return
		}
		c.unindexNode(old)
	}
	c.nodes.set(next.Name, &next)
	c.countDeclaring(&next, 1)
	c.systems.add(&next)
	if next.ProviderID != "" {
		c.nodesByID.add(next.ProviderID, next.Name)
	}
	c.nodeChanged(next.ProviderID, next.Name)
}

// DeleteNode removes a node, unless a newer one has its name.
func (c *Cluster) DeleteNode(name string, uid types.UID) {
	if old := c.Node(name); old != nil && old.UID == uid {
		c.unindexNode(old)
		c.nodes.remove(name)
		delete(c.pods.lastChange, name)
	}
}

func (c *Cluster) unindexNode(old *Node) {
	c.countDeclaring(old, -1)
	c.systems.remove(old)
	c.nodesByID.remove(old.ProviderID, old.Name)
	c.nodeChanged(old.ProviderID, old.Name)
	c.changed(func(changes *Changes) {
		for _, name := range c.tenures.byID[old.ProviderID] {
			changes.Tenures.Insert(name)
		}
	})
}

// Node returns the node of that name, or nil.
func (c *Cluster) Node(name string) *Node { return c.nodes.byName[name] }

// Nodes lists every node by name.
func (c *Cluster) Nodes() []*Node { return c.nodes.all() }

// NodeOf returns the first node with that providerID, or nil.
func (c *Cluster) NodeOf(providerID string) *Node {
	if names := c.nodesByID[providerID]; len(names) > 0 {
		return c.Node(names[0])
	}
	return nil
}

// TimeOf returns a stored time in UTC, and the zero time for none.
func TimeOf(t *metav1.Time) time.Time {
	if t == nil {
		return time.Time{}
	}
	return t.UTC()
}
