package apiserver

import (
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenure-project/tenure/core/internal/view"
)

// TemplateOf returns the spec from which the pod's controller would make its successor, or nil if that is not stored. Only a dump has any.
func (s *Server) TemplateOf(pod *corev1.Pod) *corev1.PodSpec {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil {
		return nil
	}
	key := view.Key{Namespace: pod.Namespace, Name: owner.Name}
	if set := s.ReplicaSets.Get(key); set != nil && owner.Kind == "ReplicaSet" {
		return &set.Spec.Template.Spec
	}
	set := s.StatefulSets.Get(key)
	if set == nil || owner.Kind != "StatefulSet" {
		return nil
	}
	ordinal, _ := strconv.Atoi(strings.TrimPrefix(pod.Name, set.Name+"-"))
	if update := set.Spec.UpdateStrategy.RollingUpdate; update != nil && update.Partition != nil && ordinal < int(*update.Partition) {
		return nil
	}
	return &set.Spec.Template.Spec
}
