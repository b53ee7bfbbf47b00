package view

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/internal/nodelabels"
)

// wellKnown are the labels whose values agents and the cloud repeat under keys of their own.
var wellKnown = []string{corev1.LabelTopologyZone, corev1.LabelTopologyRegion, corev1.LabelInstanceTypeStable, corev1.LabelArchStable, corev1.LabelOSStable}

// Repeats returns the well-known label that has the same value as the node's label key, or "". A well-known label repeats itself.
func (n *Node) Repeats(key string) string {
	if slices.Contains(wellKnown, key) {
		return key
	}
	if at := slices.IndexFunc(wellKnown, func(other string) bool { return n.Labels[key] != "" && n.Labels[other] == n.Labels[key] }); at >= 0 {
		return wellKnown[at]
	}
	return ""
}

// Extended reports whether a resource is one that something adds to a node, such as a device plugin.
func Extended(name corev1.ResourceName) bool { return strings.Contains(string(name), "/") }

// NamesZone reports whether a label's key says that its value is a zone's, in whatever spelling.
func NamesZone(key string) bool { return strings.Contains(strings.ToLower(key), "zone") }

// OwnValue stands for the value of a label that a node to come will have to itself, as it does its hostname. No real label can have it.
const OwnValue = "(new)"

// Shows reports whether the node has a label as it was expected to.
func (n *Node) Shows(key, expected string) bool {
	value, found := n.Labels[key]
	return found && (value == expected || expected == OwnValue)
}

// MarksWork reports whether a label is a tool's mark of work under way on a node.
func MarksWork(key, value string) bool {
	return nodelabels.Maintenance(map[string]string{key: value}, nil, nil) != ""
}

// Identifies reports whether a label, which no other node is known to share, shows by itself that it is particular to the node:
// it holds the node's name, it is a tool's mark of work under way, or a volume is tied to it.
func (c *Cluster) Identifies(n *Node, key string) bool {
	value := n.Labels[key]
	if nodelabels.NamesNode(value, n.Name, n.Labels[corev1.LabelHostname], n.ProviderID) || MarksWork(key, value) {
		return true
	}
	if NamesZone(key) {
		return false
	}
	for _, pod := range c.PodsOn(n.Name) {
		if c.VolumesRead(pod, key) {
			return true
		}
	}
	return false
}

// VolumesRead reports whether the label has a say in where one of the pod's volumes can be used.
func (c *Cluster) VolumesRead(pod *Pod, key string) bool {
	return slices.ContainsFunc(pod.Claims, func(name string) bool {
		claim := c.Claims[Key{Namespace: pod.Namespace, Name: name}]
		if claim == nil {
			return false
		}
		if pv := c.Volumes[claim.Spec.VolumeName]; pv != nil {
			return pv.Spec.NodeAffinity != nil && selectorReads(pv.Spec.NodeAffinity.Required, key)
		}
		if claim.Spec.StorageClassName == nil || c.StorageClasses[*claim.Spec.StorageClassName] == nil {
			return false
		}
		return slices.ContainsFunc(c.StorageClasses[*claim.Spec.StorageClassName].AllowedTopologies, func(term corev1.TopologySelectorTerm) bool {
			return slices.ContainsFunc(term.MatchLabelExpressions, func(r corev1.TopologySelectorLabelRequirement) bool { return r.Key == key })
		})
	})
}

// Reads reports whether a node's label has a say in whether a pod with these rules may run there.
func (r *Rules) Reads(key string) bool {
	if _, selects := r.Spec.NodeSelector[key]; selects || slices.ContainsFunc(r.Spec.TopologySpreadConstraints, func(spread corev1.TopologySpreadConstraint) bool {
		return spread.TopologyKey == key && spread.WhenUnsatisfiable == corev1.DoNotSchedule
	}) {
		return true
	}
	affinity := r.Spec.Affinity
	if affinity == nil {
		return false
	}
	over := func(term corev1.PodAffinityTerm) bool { return term.TopologyKey == key }
	return affinity.NodeAffinity != nil && selectorReads(affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution, key) ||
		affinity.PodAffinity != nil && slices.ContainsFunc(affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution, over) ||
		affinity.PodAntiAffinity != nil && slices.ContainsFunc(affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution, over)
}

func selectorReads(selector *corev1.NodeSelector, key string) bool {
	return selector != nil && slices.ContainsFunc(selector.NodeSelectorTerms, func(term corev1.NodeSelectorTerm) bool {
		return slices.ContainsFunc(term.MatchExpressions, func(r corev1.NodeSelectorRequirement) bool { return r.Key == key })
	})
}
