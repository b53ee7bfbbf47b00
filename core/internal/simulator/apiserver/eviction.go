package apiserver

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tenure-project/tenure/core/internal/view"
)

type budgetSelector struct {
	name     string
	selector labels.Selector
}

// indexBudget relies on a simulation never changing a budget's selector, nor deleting one.
func (s *Server) indexBudget(before, after *policyv1.PodDisruptionBudget) {
	if before != nil {
		return
	}
	if selector, err := metav1.LabelSelectorAsSelector(after.Spec.Selector); err == nil {
		s.selectors[after.Namespace] = append(s.selectors[after.Namespace], budgetSelector{after.Name, selector})
	}
}

// BudgetsOver lists the PodDisruptionBudgets that cover a pod.
func (s *Server) BudgetsOver(pod *corev1.Pod) []*policyv1.PodDisruptionBudget {
	var covering []*policyv1.PodDisruptionBudget
	for _, budget := range s.selectors[pod.Namespace] {
		if budget.selector.Matches(labels.Set(pod.Labels)) {
			covering = append(covering, s.Budgets.Get(view.Key{Namespace: pod.Namespace, Name: budget.name}))
		}
	}
	return covering
}

// Admit says whether a pod could be evicted now, and which budget that would draw on, if any.
func (s *Server) Admit(pod *corev1.Pod) (*policyv1.PodDisruptionBudget, error) {
	if Finished(pod) || pod.Status.Phase == corev1.PodPending || pod.DeletionTimestamp != nil {
		return nil, nil
	}
	covering := s.BudgetsOver(pod)
	if len(covering) == 0 {
		return nil, nil
	}
	if len(covering) > 1 {
		return nil, apierrors.NewInternalError(errors.New("this pod has more than one PodDisruptionBudget, which the eviction subresource does not support"))
	}
	budget := covering[0]
	status, policy := budget.Status, budget.Spec.UnhealthyPodEvictionPolicy
	switch {
	case !PodReady(pod) && policy != nil && *policy == policyv1.AlwaysAllow:
		return nil, nil
	case !PodReady(pod) && status.CurrentHealthy >= status.DesiredHealthy && status.DesiredHealthy > 0:
		return nil, nil
	case status.DisruptionsAllowed <= 0:
		return nil, apierrors.NewTooManyRequests(fmt.Sprintf("cannot evict the pod: its disruption budget %s needs %d healthy pods and has %d",
			budget.Name, status.DesiredHealthy, status.CurrentHealthy), 0)
	default:
		return budget, nil
	}
}

// EvictPod implements call.Cluster.
func (s *Server) EvictPod(_ context.Context, key view.Key, uid types.UID) error {
	pod, err := s.podWithUID(key, uid)
	if err != nil {
		return err
	}
	if s.NamespaceGone != nil && s.NamespaceGone(key) {
		return apierrors.NewNotFound(corev1.Resource("namespaces"), key.Namespace)
	}
	s.OnEviction(pod)
	budget, err := s.Admit(pod)
	if err != nil {
		return err
	}
	if budget != nil {
		s.Budgets.Edit(budget, func(b *policyv1.PodDisruptionBudget) { b.Status.DisruptionsAllowed-- })
	}
	s.RequestPodDeletion(pod, GraceSeconds(pod))
	return nil
}

// DeletePod implements call.Cluster.
func (s *Server) DeletePod(_ context.Context, key view.Key, uid types.UID, graceSeconds int64) error {
	pod, err := s.podWithUID(key, uid)
	if err == nil {
		s.RequestPodDeletion(pod, graceSeconds)
	}
	return err
}

func (s *Server) podWithUID(key view.Key, uid types.UID) (*corev1.Pod, error) {
	switch pod := s.Pods.Get(key); {
	case pod == nil:
		return nil, apierrors.NewNotFound(pods, key.Name)
	case pod.UID != uid:
		return nil, apierrors.NewConflict(pods, key.Name, errOtherUID)
	default:
		return pod, nil
	}
}

// RequestPodDeletion starts a stored pod's grace period, or shortens it. A pod that runs nothing goes at once.
func (s *Server) RequestPodDeletion(pod *corev1.Pod, graceSeconds int64) {
	if graceSeconds == 0 || pod.Spec.NodeName == "" || Finished(pod) {
		s.Pods.Remove(pod)
		return
	}
	since := s.Timestamp().Time
	if running := pod.DeletionGracePeriodSeconds; running != nil && pod.DeletionTimestamp != nil {
		if graceSeconds >= *running {
			return
		}
		since = pod.DeletionTimestamp.Add(-time.Duration(*running) * time.Second)
	}
	s.Pods.Edit(pod, func(p *corev1.Pod) {
		p.DeletionTimestamp = new(metav1.NewTime(since.Add(time.Duration(graceSeconds) * time.Second)))
		p.DeletionGracePeriodSeconds = &graceSeconds
	})
}

// GraceSeconds is a pod's termination grace period.
func GraceSeconds(pod *corev1.Pod) int64 {
	if seconds := pod.Spec.TerminationGracePeriodSeconds; seconds != nil {
		return min(*seconds, 1<<31)
	}
	return corev1.DefaultTerminationGracePeriodSeconds
}

// Finished reports whether a pod has succeeded or failed.
func Finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// PodReady reports whether a pod's Ready condition is true.
func PodReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// OwnerKind is the kind of a pod's controller, or empty.
func OwnerKind(pod *corev1.Pod) string {
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		return owner.Kind
	}
	return ""
}

// PartOfNode reports whether a pod is a daemon's or a mirror, and so moves nowhere.
func PartOfNode(pod *corev1.Pod) bool {
	_, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]
	return mirror || OwnerKind(pod) == "DaemonSet" || pod.Annotations["cluster-autoscaler.kubernetes.io/daemonset-pod"] == "true"
}

// Condition returns a node's condition of that type; one with no status if it has none.
func Condition(node *corev1.Node, conditionType corev1.NodeConditionType) corev1.NodeCondition {
	for _, condition := range node.Status.Conditions {
		if condition.Type == conditionType {
			return condition
		}
	}
	return corev1.NodeCondition{}
}

// NodeReady reports whether a node exists and its Ready condition is true.
func NodeReady(node *corev1.Node) bool {
	return node != nil && Condition(node, corev1.NodeReady).Status == corev1.ConditionTrue
}
