package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Learned is what a pool's nodes have had once they were ready, beyond what the provider and the pool said of them.
type Learned struct {
	// Settings is a digest of the launch settings that those nodes had. When it changes, the rest is in doubt.
	Settings string `json:"settings"`
	// Types are in order of name.
	Types []LearnedType `json:"types,omitempty"`
}

// LearnedType is what a new node of one instance type is expected to gain.
type LearnedType struct {
	InstanceType string `json:"instanceType"`
	// NewestNodeAt is when the newest node that was seen to finish starting was created.
	// +optional
	NewestNodeAt metav1.Time `json:"newestNodeAt,omitzero"`
	// Labels have the value of its newest nodes.
	Labels map[string]string `json:"labels,omitempty"`
	// Aliases are labels that repeat the value of another, such as the zone's. Each is given with that other label.
	Aliases map[string]string `json:"aliases,omitempty"`
	// Dependent are labels whose value depends on the zone or the capacity type.
	Dependent []DependentLabel `json:"dependent,omitempty"`
	// Unconfirmed are the keys of Labels that a person may have added, since no node that joined after UnconfirmedSince has had them.
	Unconfirmed []string `json:"unconfirmed,omitempty"`
	// +optional
	UnconfirmedSince metav1.Time `json:"unconfirmedSince,omitzero"`
	// Resources take the place of the provider's amounts.
	Resources corev1.ResourceList `json:"resources,omitempty"`
	// Slices are what its drivers publish, less what differs from node to node.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:pruning:PreserveUnknownFields
	Slices []resourcev1.ResourceSliceSpec `json:"slices,omitempty"`
	// Unlisted are the provider's resources that its nodes publish as devices, and do not list.
	Unlisted []corev1.ResourceName `json:"unlisted,omitempty"`
	// DeclaredFeatures are those that its kubelets declare. FeaturesKnown is set if the cluster's nodes declare any, so that the list is complete.
	DeclaredFeatures []string `json:"declaredFeatures,omitempty"`
	FeaturesKnown    bool     `json:"featuresKnown,omitempty"`
	// Misses are what a new node was expected to gain, and did not.
	Misses []Miss `json:"misses,omitempty"`
}

// DependentLabel is a label whose value is known only where a node has shown it.
type DependentLabel struct {
	Key string `json:"key"`
	// On is the label that it depends on.
	On string `json:"on"`
	// Values has its value for each value of On.
	Values map[string]string `json:"values"`
}

// MissKind is the kind of thing that a new node lacked.
type MissKind string

// The kinds of miss.
const (
	MissedLabel    MissKind = "Label"
	MissedResource MissKind = "Resource"
	MissedFeature  MissKind = "Feature"
)

// Miss keeps a pool from counting on something for a while.
type Miss struct {
	Kind MissKind `json:"kind"`
	Name string   `json:"name"`
	// Got is how much of a resource the node did have.
	Got *resource.Quantity `json:"got,omitempty"`
	// NodeAt is when the node was created. A node that is no older ends the miss by having the thing.
	NodeAt metav1.Time `json:"nodeAt"`
	// Tries counts the misses in a row, and Until is when the next try may be made.
	Tries int32       `json:"tries"`
	Until metav1.Time `json:"until"`
	// PoolGeneration is the pool's at the time. An edit may be the remedy, so it ends the wait.
	PoolGeneration int64 `json:"poolGeneration,omitempty"`
}
