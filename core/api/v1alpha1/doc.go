// Package v1alpha1 holds Tenure's kinds, and the names of the labels,
// annotations and taints that it reads and writes.
//
// +kubebuilder:object:generate=true
// +groupName=tenure.sh
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the API group and version of all the kinds.
var GroupVersion = schema.GroupVersion{Group: "tenure.sh", Version: "v1alpha1"}

// AddToScheme registers the kinds.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &TenurePool{}, &TenurePoolList{}, &Tenure{}, &TenureList{}, &TenureHistory{}, &TenureHistoryList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
