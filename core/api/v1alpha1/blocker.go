package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Blocker is one thing that holds a node back.
type Blocker struct {
	// Kind is what sort of thing it is, such as PodDisruptionBudget, Budget or WriteRefused.
	Kind string `json:"kind"`
	// Name is the node, namespace/name, the plugin or the pool.
	Name string `json:"name,omitempty"`
	// Cause tells apart the blockers of one kind that need different remedies.
	Cause string `json:"cause,omitempty"`
	// Until is when it ends by itself, if that is known.
	Until *metav1.Time `json:"until,omitempty"`
	// Why is one sentence for a person.
	Why string `json:"why,omitempty"`
}

// MaxBlockers is the most blockers that a Tenure lists.
const MaxBlockers = 8
