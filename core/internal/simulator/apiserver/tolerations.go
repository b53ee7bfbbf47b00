package apiserver

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/call"
	"github.com/tenure-project/tenure/core/internal/view"
)

// SteerPod implements call.Cluster, with the chart's admission policy in force.
func (s *Server) SteerPod(_ context.Context, key view.Key, uid types.UID, tolerations []corev1.Toleration) (*corev1.Pod, error) {
	stored := s.Pods.Get(key)
	if stored == nil {
		return nil, apierrors.NewNotFound(pods, key.Name)
	}
	added, dropped := without(tolerations, stored.Spec.Tolerations), without(stored.Spec.Tolerations, tolerations)
	switch {
	case stored.UID != uid:
		return nil, apierrors.NewConflict(pods, key.Name, errOtherUID)
	case len(dropped) > 0:
		return nil, apierrors.NewBadRequest("an existing toleration cannot be removed")
	case slices.ContainsFunc(added, func(t corev1.Toleration) bool { return t.Key != v1alpha1.TaintReserved }):
		return nil, apierrors.NewForbidden(pods, key.Name, errors.New("the admission policy denies it"))
	case s.RefusesTolerations != nil && s.RefusesTolerations(key):
		return nil, apierrors.NewForbidden(pods, key.Name, errors.New("an admission webhook denies it"))
	case len(added) == 0:
		return stored, nil
	default:
		return s.Pods.Edit(stored, func(pod *corev1.Pod) { pod.Spec.Tolerations = tolerations }), nil
	}
}

func without(all, others []corev1.Toleration) []corev1.Toleration {
	return slices.DeleteFunc(slices.Clone(all), func(t corev1.Toleration) bool {
		return slices.ContainsFunc(others, func(other corev1.Toleration) bool {
			return t == other || t.Key == other.Key && equality.Semantic.DeepEqual(t, other)
		})
	})
}

// Remover is the caller of a change to a pod, unless it only added a toleration. Tenure's other calls on a pod remove it.
func (c Change) Remover() *Caller {
	if c.By != nil && c.By.Call == string(call.SteerPod) {
		return nil
	}
	return c.By
}
