package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Pause is the emergency stop that holds a pool. If several do, it is the one that ends last.
type Pause struct {
	// Since is when the pause began. For an annotation that was set by hand, it is when the controller first saw that.
	Since metav1.Time `json:"since"`
	// Until is when the pause ends by itself. Without it, the pause lasts until `tenure resume`.
	Until *metav1.Time `json:"until,omitempty"`
	// By is the user who ran `tenure pause`. An annotation that was set by hand names nobody.
	By string `json:"by,omitempty"`
	// Reason is what that user gave as --reason.
	Reason string `json:"reason,omitempty"`
	// ClusterWide means that the pause is from `tenure pause --all`.
	ClusterWide bool `json:"clusterWide,omitempty"`
}
