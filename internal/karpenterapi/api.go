// Package karpenterapi is the part of Karpenter's v1 API that Tenure reads and
// writes, declared here so that nothing imports Karpenter.
package karpenterapi

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// APIVersion is that of NodePools and NodeClaims.
const APIVersion = "karpenter.sh/v1"

// The resources, all cluster-scoped.
var (
	NodePools      = schema.GroupVersionResource{Group: "karpenter.sh", Version: "v1", Resource: "nodepools"}
	NodeClaims     = schema.GroupVersionResource{Group: "karpenter.sh", Version: "v1", Resource: "nodeclaims"}
	EC2NodeClasses = schema.GroupVersionResource{Group: "karpenter.k8s.aws", Version: "v1", Resource: "ec2nodeclasses"}
)

// Karpenter's labels and annotations.
const (
	LabelNodePool     = "karpenter.sh/nodepool"
	LabelCapacityType = "karpenter.sh/capacity-type"

	AnnotationDoNotDisrupt = "karpenter.sh/do-not-disrupt"
	AnnotationHash         = "karpenter.sh/nodepool-hash"
	AnnotationHashVersion  = "karpenter.sh/nodepool-hash-version"
	// AnnotationDeadline ends Karpenter's own waits for pods and volumes.
	AnnotationDeadline = "karpenter.sh/nodeclaim-termination-timestamp"
)

// TaintRebooting is on a node from the start of Karpenter's drain for a reboot until the new boot.
const TaintRebooting = "karpenter.sh/rebooting"

// The conditions of a NodeClaim. Drifted is also a budget's reason.
const (
	Launched    = "Launched"
	Registered  = "Registered"
	Initialized = "Initialized"
	Drifted     = "Drifted"
)

// The other reasons of a budget.
const (
	Empty         = "Empty"
	Underutilized = "Underutilized"
	Unhealthy     = "Unhealthy"
)

// AutoModeGroup is the API group of the node classes of EKS Auto Mode.
const AutoModeGroup = "eks.amazonaws.com"

// Never switches off expireAfter or consolidateAfter.
const Never = "Never"

// NodePool is a template for NodeClaims, and the rules for disrupting them.
type NodePool struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              NodePoolSpec `json:"spec"`
	Status            struct {
		Conditions []metav1.Condition `json:"conditions,omitempty"`
	} `json:"status"`
}

// NodePoolSpec is whole, so that the importer can tell a field that it does not know.
type NodePoolSpec struct {
	Template   Template            `json:"template"`
	Disruption Disruption          `json:"disruption"`
	Limits     corev1.ResourceList `json:"limits,omitempty"`
	Weight     int32               `json:"weight,omitempty"`
	// Replicas makes the pool static: Karpenter holds it at that size.
	Replicas *int64 `json:"replicas,omitempty"`
}

// Template is what every NodeClaim of a pool starts from.
type Template struct {
	Metadata struct {
		Labels      map[string]string `json:"labels,omitempty"`
		Annotations map[string]string `json:"annotations,omitempty"`
	} `json:"metadata"`
	Spec NodeClaimSpec `json:"spec"`
}

// Disruption says when Karpenter removes nodes.
type Disruption struct {
	ConsolidationPolicy string   `json:"consolidationPolicy,omitempty"`
	ConsolidateAfter    string   `json:"consolidateAfter,omitempty"`
	Budgets             []Budget `json:"budgets,omitempty"`
}

// Budget limits drift and consolidation. Expiry ignores it.
type Budget struct {
	Nodes    *intstr.IntOrString `json:"nodes,omitempty"`
	Reasons  []string            `json:"reasons,omitempty"`
	Schedule string              `json:"schedule,omitempty"`
	Duration string              `json:"duration,omitempty"`
}

// Zero reports whether the budget allows no node at all.
func (b Budget) Zero() bool {
	return b.Nodes != nil && strings.Trim(b.Nodes.String(), "0%") == ""
}

// Covers reports whether the budget applies to the reason.
func (b Budget) Covers(reason string) bool {
	return len(b.Reasons) == 0 || slices.Contains(b.Reasons, reason)
}

// Disrupts reports whether Karpenter ever removes the pool's nodes for the reason.
func (s NodePoolSpec) Disrupts(reason string) bool {
	if reason != Drifted && (s.Replicas != nil || s.Disruption.ConsolidateAfter == Never) {
		return false
	}
	if reason == Underutilized && s.Disruption.ConsolidationPolicy == "WhenEmpty" {
		return false
	}
	return !slices.ContainsFunc(s.Disruption.Budgets, func(b Budget) bool {
		return b.Zero() && b.Schedule == "" && b.Covers(reason)
	})
}

// NodeClaim is one machine of Karpenter's.
type NodeClaim struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              NodeClaimSpec   `json:"spec"`
	Status            NodeClaimStatus `json:"status,omitzero"`
}

// NodeClaimSpec cannot be changed once the claim exists.
type NodeClaimSpec struct {
	NodeClassRef           NodeClassRef   `json:"nodeClassRef"`
	Requirements           Requirements   `json:"requirements"`
	Taints                 []corev1.Taint `json:"taints,omitempty"`
	StartupTaints          []corev1.Taint `json:"startupTaints,omitempty"`
	ExpireAfter            string         `json:"expireAfter,omitempty"`
	TerminationGracePeriod string         `json:"terminationGracePeriod,omitempty"`
	Resources              struct {
		Requests corev1.ResourceList `json:"requests,omitempty"`
	} `json:"resources,omitzero"`
}

// Expiry is expireAfter with Karpenter's default.
func (s NodeClaimSpec) Expiry() string { return cmp.Or(s.ExpireAfter, "720h") }

// NodeClassRef names the cloud's settings for a claim.
type NodeClassRef struct {
	Group string `json:"group"`
	Kind  string `json:"kind"`
	Name  string `json:"name"`
}

// NodeClaimStatus is what Karpenter has made of a claim.
type NodeClaimStatus struct {
	ProviderID  string              `json:"providerID,omitempty"`
	NodeName    string              `json:"nodeName,omitempty"`
	ImageID     string              `json:"imageID,omitempty"`
	Capacity    corev1.ResourceList `json:"capacity,omitempty"`
	Allocatable corev1.ResourceList `json:"allocatable,omitempty"`
	Conditions  []metav1.Condition  `json:"conditions,omitempty"`
}

// Is reports whether the claim's condition is true.
func (c *NodeClaim) Is(condition string) bool {
	return meta.IsStatusConditionTrue(c.Status.Conditions, condition)
}

// Decode reads an object as one of the types above.
func Decode[T any](object *unstructured.Unstructured) (*T, error) {
	decoded := new(T)
	return decoded, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, decoded)
}

// Encode is the reverse of Decode. object is a pointer.
func Encode(object any) (*unstructured.Unstructured, error) {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
	return &unstructured.Unstructured{Object: fields}, err
}
