package view

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/nodedeclaredfeatures"
	"k8s.io/component-helpers/nodedeclaredfeatures/features"
)

// Features are those that a kubelet declares in its Node's status. The zero value is for a node to come of which nothing is known.
type Features struct {
	known bool
	names []string
}

// FeaturesOf returns the features of a node that declares these and no others.
func FeaturesOf(names []string) Features {
	return Features{known: true, names: slices.Sorted(slices.Values(names))}
}

// Names lists the features in order.
func (f Features) Names() []string { return f.names }

// Common returns the features that both have. If one is not known, that is the other's.
func (f Features) Common(other Features) Features {
	if !f.known {
		return other
	}
	return FeaturesOf(slices.DeleteFunc(slices.Clone(f.names), other.lacks))
}

// Include reports whether none of the required features is known to be missing.
func (f Features) Include(required []string) bool { return !slices.ContainsFunc(required, f.lacks) }

func (f Features) lacks(name string) bool { return f.known && !slices.Contains(f.names, name) }

// requiredFeatures lists those that the scheduler requires a node to declare for this pod.
func requiredFeatures(spec *corev1.PodSpec) (names []string) {
	pod := &nodedeclaredfeatures.PodInfo{Spec: spec}
	for _, feature := range features.AllFeatures {
		if feature.InferForScheduling(pod) {
			names = append(names, feature.Name())
		}
	}
	return names
}

// DeclaresFeatures reports whether any node does. If none does, the cluster's gate is taken to be off, and the scheduler to ask for none.
func (c *Cluster) DeclaresFeatures() bool { return c.declaring > 0 }

// countDeclaring adds a node to the count of those that declare features, or with a sign of -1 takes it out.
func (c *Cluster) countDeclaring(node *Node, sign int) {
	if len(node.Features.names) > 0 {
		c.declaring += sign
	}
}
