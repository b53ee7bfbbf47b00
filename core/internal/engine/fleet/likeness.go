package fleet

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/internal/karpenterapi"
	"github.com/tenure-project/tenure/internal/nodelabels"
)

// This file says what a copy of a node will have, and what is particular to the node itself.

// LikenessOf describes the node as it was when healthy, so that a copy of it can be launched.
func (fl *Fleet) LikenessOf(m *Member) *v1alpha1.NodeLikeness {
	node := m.Node
	// A broken device drops out of allocatable, though the pods that have it still run.
	allocatable := node.Allocatable.List()
	for name, requested := range fl.View.Allotted(node.Name).List() {
		if requested.Cmp(allocatable[name]) > 0 {
			allocatable[name] = requested
		}
	}
	labels := maps.Clone(node.Labels)
	for key, value := range node.Labels {
		switch {
		case key != corev1.LabelHostname && !fl.particular(m, key):
		case key != corev1.LabelHostname && !view.MarksWork(key, value) && !fl.peerLacks(m, key):
			labels[key] = view.OwnValue
		default:
			delete(labels, key)
		}
	}
	taints := slices.DeleteFunc(slices.Clone(node.Taints), func(taint corev1.Taint) bool { return TransientTaint(taint) || fl.acquired(m, taint) })
	return &v1alpha1.NodeLikeness{
		Name: node.Name, ProviderID: node.ProviderID, Group: fl.ForProvider(m).Group,
		Labels: labels, Taints: taints, Allocatable: allocatable,
	}
}

// acquired reports whether the node got the taint after it had started: with its fault, or where its peers did not.
// In doubt a copy is expected to have a taint, since no pod is then evicted toward room that would refuse it.
func (fl *Fleet) acquired(m *Member, taint corev1.Taint) bool {
	if taint.Effect == corev1.TaintEffectPreferNoSchedule || !fl.Deliberate(m, taint) {
		return m.Listed(taint)
	}
	for range fl.peersOf(m) {
		return m.Faulted() || !fl.peersHave(m, taint)
	}
	return m.Faulted()
}

// particular reports whether a label is this node's alone: no other node has its value, and either the label or a peer shows that this is no accident.
func (fl *Fleet) particular(m *Member, key string) bool {
	node := m.Node
	if node.Repeats(key) != "" || strings.HasPrefix(key, "tenure.sh/") || slices.Contains(nodelabels.CapacityTypeKeys, key) || slices.Contains(kindLabels(m), key) {
		return false
	}
	for _, other := range fl.In(m.Pool) {
		if value, found := other.Node.Labels[key]; found && value == node.Labels[key] && other.Node.Name != node.Name {
			return false
		}
	}
	if fl.View.Identifies(node, key) {
		return true
	}
	for peer := range fl.peersOf(m) {
		if _, found := peer.Labels[key]; peer.CapacityType() == node.CapacityType() && (!found || peer.Zone() == node.Zone()) {
			return true
		}
	}
	return false
}

func (fl *Fleet) peerLacks(m *Member, key string) bool {
	for peer := range fl.peersOf(m) {
		if _, found := peer.Labels[key]; !found {
			return true
		}
	}
	return false
}

// KnownLabels are those of a likeness whose values a provider can be told.
func KnownLabels(like *v1alpha1.NodeLikeness) map[string]string {
	labels := maps.Clone(like.Labels)
	maps.DeleteFunc(labels, func(_, value string) bool { return value == view.OwnValue })
	return labels
}

// kindLabels are those whose values sort a pool's nodes into kinds, which may differ in anything.
func kindLabels(m *Member) []string {
	keys := []string{corev1.LabelInstanceTypeStable, nodelabels.EKSGroup, nodelabels.EksctlGroup, nodelabels.SandboxGroup, karpenterapi.LabelNodePool}
	if source := m.Pool.Source; source != nil && source.Spec.NodeSelector != nil {
		keys = slices.AppendSeq(keys, maps.Keys(source.Spec.NodeSelector.MatchLabels))
		for _, requirement := range source.Spec.NodeSelector.MatchExpressions {
			keys = append(keys, requirement.Key)
		}
	}
	return keys
}

// peersOf yields, in no order, the pool's other nodes of the same type and group that are sound and have had their time to start.
func (fl *Fleet) peersOf(m *Member) iter.Seq[*view.Node] {
	groupOf := func(m *Member) string { return cmp.Or(fl.View.Instance(m.Node.ProviderID).Group, m.Status.Group) }
	return func(yield func(*view.Node) bool) {
		keys, group := kindLabels(m), groupOf(m)
		for _, other := range fl.In(m.Pool) {
			differs := func(key string) bool { return other.Node.Labels[key] != m.Node.Labels[key] }
			if other.Node.Name != m.Node.Name && !fl.Young(other.Node) && !slices.ContainsFunc(keys, differs) && groupOf(other) == group && fl.Sound(other) && !yield(other.Node) {
				return
			}
		}
	}
}

// Sound reports whether the node is as it was meant to be: Ready, not sick, and not being worked on or taken away.
func (fl *Fleet) Sound(m *Member) bool {
	node, launch := m.Node, m.Status.Launch
	return (m.InService() || m.Status.Phase == v1alpha1.Launching) && node.Ready() && !node.Cordoned && !node.Deleting && m.Verdicts != nil && !m.Faulted() &&
		(launch == nil || launch.FailedAt == nil || launch.BornDue) && m.UnderMaintenance() == nil && !slices.ContainsFunc(node.Taints, func(taint corev1.Taint) bool {
		return taint.Effect != corev1.TaintEffectPreferNoSchedule && (TransientTaint(taint) || m.Listed(taint))
	})
}
