package apiserver

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
)

var noon = time.Date(2026, time.March, 2, 12, 0, 0, 5e8, time.UTC)

func newServer() *Server { return New(func() time.Time { return noon }) }

func TestTenureWritesHavePreconditions(t *testing.T) {
	s, ctx := newServer(), t.Context()
	tenure := &v1alpha1.Tenure{ObjectMeta: metav1.ObjectMeta{Name: "a"}, Status: v1alpha1.TenureStatus{Deadline: &metav1.Time{Time: noon}}}
	first, err := s.SaveTenure(ctx, tenure)
	require.NoError(t, err)
	assert.Equal(t, noon.Truncate(time.Second), first.Status.Deadline.UTC())

	_, err = s.SaveTenure(ctx, tenure)
	assert.True(t, apierrors.IsAlreadyExists(err))
	second, err := s.SaveTenure(ctx, first)
	require.NoError(t, err)
	_, err = s.SaveTenure(ctx, first)
	assert.True(t, apierrors.IsConflict(err))
	assert.True(t, apierrors.IsConflict(s.DeleteTenure(ctx, first)))

	require.NoError(t, s.DeleteTenure(ctx, second))
	_, err = s.SaveTenure(ctx, second)
	assert.True(t, apierrors.IsNotFound(err))
}

func TestNodeGoesWithItsLastFinalizer(t *testing.T) {
	s, ctx := newServer(), t.Context()
	node := s.Nodes.Put(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "a", Finalizers: []string{"one"}}})
	assert.True(t, apierrors.IsConflict(s.DeleteNode(ctx, "a", "another")))
	require.NoError(t, s.DeleteNode(ctx, "a", node.UID))
	require.NotNil(t, s.Nodes.Named("a").DeletionTimestamp)

	_, err := s.EditNode(ctx, "a", node.UID, func(n *corev1.Node) { n.Finalizers = append(n.Finalizers, "two") })
	assert.True(t, apierrors.IsForbidden(err))
	_, err = s.EditNode(ctx, "a", node.UID, func(n *corev1.Node) { n.Finalizers = nil })
	require.NoError(t, err)
	assert.Nil(t, s.Nodes.Named("a"))
}

func TestEvictionSpendsTheBudget(t *testing.T) {
	s, ctx := newServer(), t.Context()
	budget := &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Name: "all"}, Spec: policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{}},
		Status: policyv1.PodDisruptionBudgetStatus{DisruptionsAllowed: 1, CurrentHealthy: 2, DesiredHealthy: 1},
	}
	s.Budgets.Put(budget)
	pod := func(name string, ready corev1.ConditionStatus) *corev1.Pod {
		return s.Pods.Put(&corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PodSpec{NodeName: "n"},
			Status: corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: ready}}},
		})
	}
	evict := func(pod *corev1.Pod) error { return s.EvictPod(ctx, KeyOf(pod), pod.UID) }
	a, b := pod("a", corev1.ConditionTrue), pod("b", corev1.ConditionTrue)

	require.NoError(t, evict(a))
	assert.Equal(t, noon.Truncate(time.Second).Add(30*time.Second), s.Pods.Get(KeyOf(a)).DeletionTimestamp.Time)
	assert.True(t, apierrors.IsTooManyRequests(evict(b)))
	require.NoError(t, evict(pod("unready", corev1.ConditionFalse)), "the budget has its healthy pods")

	budget.Name = "second"
	s.Budgets.Put(budget)
	assert.True(t, apierrors.IsInternalError(evict(b)))
}
