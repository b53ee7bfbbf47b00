package promise

import (
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenure-project/tenure/core/internal/simulator/apiserver"
)

// Workload names the pods of one controller. A Deployment's ReplicaSets are one, and a bare pod is its own.
type Workload struct{ Namespace, Kind, Name string }

// WorkloadOf returns the workload that a pod is part of.
func WorkloadOf(pod *corev1.Pod) Workload {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil {
		return Workload{pod.Namespace, "Pod", pod.Name}
	}
	name := owner.Name
	if hash := pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]; hash != "" && owner.Kind == "ReplicaSet" {
		name = strings.TrimSuffix(name, "-"+hash)
	}
	return Workload{pod.Namespace, owner.Kind, name}
}

// Serving reports whether a pod takes traffic. A terminating pod does not, whatever its Ready condition says.
func Serving(pod *corev1.Pod) bool { return active(pod) && apiserver.PodReady(pod) }

// active reports whether a pod counts towards its workload's size.
func active(pod *corev1.Pod) bool {
	return pod != nil && pod.DeletionTimestamp == nil && !apiserver.Finished(pod)
}
