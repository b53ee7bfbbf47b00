package view

import (
	"testing"

	"github.com/stretchr/testify/assert"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func replica(name, kind, owner, hash string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "shop", Name: name, Labels: map[string]string{appsv1.DefaultDeploymentUniqueLabelKey: hash},
			OwnerReferences: []metav1.OwnerReference{{Kind: kind, Name: owner, Controller: new(true)}},
		},
		Status: corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}},
	}
}

func terminating(pod *corev1.Pod) *corev1.Pod {
	pod.DeletionTimestamp = &metav1.Time{Time: noon}
	return pod
}

func TestADeploymentsReplicaSetsAreCountedTogether(t *testing.T) {
	c, web := New(), App{"shop", Owner{"Deployment", "web"}}
	c.Set(replica("a", "ReplicaSet", "web-old", "old"), noon)
	c.Set(replica("b", "ReplicaSet", "web-new", "new"), noon)
	assert.Equal(t, Replicas{Count: 2, Serving: 2}, c.ReplicasOf(web))

	c.Set(terminating(replica("a", "ReplicaSet", "web-old", "old")), minutes(1))
	assert.Equal(t, Replicas{Count: 1, Serving: 1, ShrankAt: minutes(1)}, c.ReplicasOf(web))
}

func TestAStatefulSetsPodCountsUntilItHasGone(t *testing.T) {
	c, db := New(), App{"shop", Owner{"StatefulSet", "db"}}
	c.Set(replica("db-0", "StatefulSet", "db", ""), noon)
	c.Set(terminating(replica("db-1", "StatefulSet", "db", "")), noon)
	assert.Equal(t, Replicas{Count: 2, Serving: 1}, c.ReplicasOf(db))

	c.Delete(replica("db-1", "StatefulSet", "db", ""), minutes(40))
	assert.Equal(t, Replicas{Count: 1, Serving: 1, ShrankAt: minutes(40)}, c.ReplicasOf(db))
}

func TestAJobIsAtWorkInItsInitContainers(t *testing.T) {
	pod := podOn("n1", "etl", corev1.PodPending)
	pod.Spec.RestartPolicy = corev1.RestartPolicyNever
	pod.Status.InitContainerStatuses = []corev1.ContainerStatus{{State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{}}}}
	assert.False(t, NewPod(pod).AtWork, "its image is being pulled")
	pod.Status.InitContainerStatuses[0].State = corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}
	assert.True(t, NewPod(pod).AtWork)
	pod.Spec.RestartPolicy = corev1.RestartPolicyAlways
	assert.False(t, NewPod(pod).AtWork, "it is no job")
}
