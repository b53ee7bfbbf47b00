package view

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
)

var noon = time.Date(2026, time.March, 2, 12, 0, 0, 0, time.UTC)

func minutes(n int) time.Time { return noon.Add(time.Duration(n) * time.Minute) }

func nodeWith(version int, status corev1.ConditionStatus, reason string, since time.Time) *corev1.Node {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: "n1", UID: "u1", ResourceVersion: strconv.Itoa(version), Labels: map[string]string{"group": "web"}},
		Spec:       corev1.NodeSpec{ProviderID: "sim:///a/n1"},
		Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{{
			Type: corev1.NodeReady, Status: status, Reason: reason, LastTransitionTime: metav1.NewTime(since), LastHeartbeatTime: metav1.NewTime(minutes(version)),
		}}},
	}
}

func readySince(c *Cluster) time.Time { return c.Conditions(c.Node("n1"))[0].Since }

func TestHeartbeatsAndOlderVersionsChangeNothing(t *testing.T) {
	c := New()
	c.Set(nodeWith(5, corev1.ConditionTrue, "KubeletReady", noon), noon)
	changes := c.Watch()
	changes.Take()

	c.Set(nodeWith(7, corev1.ConditionTrue, "KubeletReady", noon), noon)
	c.Set(nodeWith(6, corev1.ConditionFalse, "Stale", noon), noon)
	assert.False(t, changes.Any())
	assert.True(t, c.Node("n1").Ready())
}

func TestLateEventDoesNotBringBackADeletedNode(t *testing.T) {
	c := New()
	c.Bury("u1", noon)
	c.Set(nodeWith(1, corev1.ConditionTrue, "KubeletReady", noon), noon)
	assert.Nil(t, c.Node("n1"))
}

func TestEpisodeOutlastsSwingsButNotARecovery(t *testing.T) {
	c := New()
	c.Set(nodeWith(1, corev1.ConditionUnknown, "NodeStatusUnknown", noon), noon)
	c.Set(nodeWith(2, corev1.ConditionFalse, "KubeletNotReady", minutes(5)), minutes(5))
	c.Set(nodeWith(3, corev1.ConditionFalse, "PLEG", minutes(9)), minutes(9))
	assert.Equal(t, noon, readySince(c))

	c.Set(nodeWith(4, corev1.ConditionTrue, "KubeletReady", minutes(10)), minutes(10))
	c.Set(nodeWith(5, corev1.ConditionFalse, "PLEG", minutes(11)), minutes(11))
	assert.Equal(t, noon, readySince(c), "it was clear for only a minute")

	c.Set(nodeWith(5, corev1.ConditionTrue, "KubeletReady", minutes(12)), minutes(12))
	assert.Equal(t, minutes(12), readySince(c))
	c.Set(nodeWith(5, corev1.ConditionFalse, "PLEG", minutes(17)), minutes(17))
	assert.Equal(t, minutes(17), readySince(c))

	// Only the time is new, so it cleared and came back between two events.
	c.Set(nodeWith(6, corev1.ConditionFalse, "PLEG", minutes(30)), minutes(30))
	assert.Equal(t, minutes(30), readySince(c))
}

func TestStoredEpisodeCountsOnlyIfNothingChangedUnseen(t *testing.T) {
	reported := metav1.NewTime(minutes(5))
	tenure := &v1alpha1.Tenure{ObjectMeta: metav1.ObjectMeta{Name: "t"}, Status: v1alpha1.TenureStatus{
		ProviderID: "sim:///a/n1",
		Episodes:   []v1alpha1.Episode{{Type: "Ready", Status: corev1.ConditionFalse, Since: metav1.NewTime(noon), Reported: &reported}},
	}}
	for reportedNow, want := range map[time.Time]time.Time{minutes(5): noon, minutes(8): minutes(8)} {
		c := New()
		c.Set(tenure, minutes(9))
		c.Set(nodeWith(1, corev1.ConditionFalse, "PLEG", reportedNow), minutes(9))
		assert.Equal(t, want, readySince(c))
	}
}

func TestWhoseNode(t *testing.T) {
	c := New()
	addPool := func(name string, enforcement v1alpha1.Enforcement) {
		c.Set(&v1alpha1.TenurePool{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1alpha1.PoolSpec{
			Provider: "sim", Enforcement: enforcement, NodeSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"group": "web"}},
		}}, noon)
	}
	node := nodeWith(1, corev1.ConditionTrue, "KubeletReady", noon)
	c.Set(node, noon)
	addPool("trial", v1alpha1.Observe)
	addPool("web", v1alpha1.Enforce)
	pool, _ := c.PoolOf(c.Node("n1"))
	require.NotNil(t, pool)
	assert.Equal(t, "web", pool.Name)

	twin := node.DeepCopy()
	twin.Name, twin.UID = "n1-again", "u2"
	c.Set(twin, noon)
	pool, warning := c.PoolOf(c.Node("n1"))
	assert.Nil(t, pool)
	assert.Contains(t, warning, "same spec.providerID")
}

func podOn(node, name string, phase corev1.PodPhase) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name, UID: types.UID(name), Labels: map[string]string{"app": "web"}},
		Spec: corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{
			Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{"cpu": resource.MustParse("250m"), "nvidia.com/gpu": resource.MustParse("1")}},
		}}},
		Status: corev1.PodStatus{Phase: phase},
	}
}

func TestSumsFollowEachPod(t *testing.T) {
	c := New()
	c.Set(podOn("", "a", corev1.PodPending), noon)
	c.Set(podOn("n1", "a", corev1.PodRunning), noon)
	c.Set(podOn("n1", "b", corev1.PodRunning), noon)
	assert.Empty(t, c.UnboundPods())
	assert.EqualValues(t, 500, c.Requested("n1").MilliCPU)
	assert.Same(t, c.PodsOn("n1")[0].Shape, c.PodsOn("n1")[1].Shape)

	c.Set(podOn("n1", "a", corev1.PodSucceeded), noon)
	assert.EqualValues(t, 1, c.Requested("n1").Get("nvidia.com/gpu"))
	c.DeletePod(Key{"shop", "b"}, "an-older-b", noon)
	assert.Len(t, c.PodsOn("n1"), 2)
	c.Delete(podOn("n1", "b", corev1.PodRunning), noon)
	assert.Zero(t, c.Requested("n1").Pods)
}

func TestBudgetMatchesFollowTheSelector(t *testing.T) {
	c := New()
	c.Set(podOn("n1", "a", corev1.PodRunning), noon)
	pod := c.PodsOn("n1")[0]
	pdb := &policyv1.PodDisruptionBudget{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web", Generation: 1}}
	c.Set(pdb, noon)
	assert.Empty(t, c.BudgetsOver(pod), "no selector matches no pod")

	pdb.Spec.Selector, pdb.Status.DisruptionsAllowed = &metav1.LabelSelector{}, 1
	c.Set(pdb, noon)
	require.Len(t, c.BudgetsOver(pod), 1, "an empty selector matches every pod")
	assert.Zero(t, c.BudgetsOver(pod)[0].Allowed, "its status is out of date")

	pdb.Status.ObservedGeneration = 1
	c.Set(pdb, noon)
	assert.EqualValues(t, 1, c.BudgetsOver(pod)[0].Allowed)
	c.Delete(pdb, noon)
	assert.Empty(t, c.BudgetsOver(pod))
}
