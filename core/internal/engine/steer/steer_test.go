package steer_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/engine/capacity"
	"github.com/tenure-project/tenure/core/internal/engine/enginetest"
	"github.com/tenure-project/tenure/core/internal/engine/steer"
	"github.com/tenure-project/tenure/core/internal/view"
)

// burst is two reserved nodes, a and b, that are Ready. A test plays the scheduler.
type burst struct {
	*enginetest.World
	steerer *steer.Steerer
	pods    map[string]*corev1.Pod
}

func newBurst(t *testing.T) *burst {
	w := enginetest.New(t, enginetest.Cluster{Pool: "launch: {}"})
	for _, name := range []string{"a", "b"} {
		w.View.Set(&corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{v1alpha1.LabelPool: enginetest.PoolName}},
			Spec:       corev1.NodeSpec{ProviderID: name, Taints: []corev1.Taint{view.Reservation(name).Taint()}},
			Status:     corev1.NodeStatus{Allocatable: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100"), corev1.ResourcePods: resource.MustParse("110")}},
		}, enginetest.At(0))
		w.View.Set(&v1alpha1.Tenure{
			ObjectMeta: metav1.ObjectMeta{Name: "for-" + name}, Spec: v1alpha1.TenureSpec{Pool: enginetest.PoolName},
			Status: v1alpha1.TenureStatus{Phase: v1alpha1.Launching, ProviderID: name, Launch: &v1alpha1.LaunchRecord{Reserved: true}},
		}, enginetest.At(0))
	}
	return &burst{World: w, steerer: steer.New(w.Fleet, w.Calls, w.Pending), pods: map[string]*corev1.Pod{}}
}

// plan promises a node some pods, named NODE-0 onwards.
func (b *burst) plan(node string, count int, cpu string, tolerations ...corev1.Toleration) {
	var l capacity.Launch
	for i := range count {
		pod := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: fmt.Sprint(node, "-", i)},
			Spec: corev1.PodSpec{Tolerations: tolerations, Containers: []corev1.Container{
				{Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu)}}},
			}},
		}
		b.pods[pod.Name] = pod
		b.View.Set(pod, b.Clock.Now())
		l.Pods = append(l.Pods, b.View.Pod(view.Key{Namespace: "shop", Name: pod.Name}))
	}
	b.Model.NoteLaunch(l, "for-"+node)
}

func (b *burst) bind(name string) {
	pod := b.pods[name].DeepCopy()
	pod.Spec.NodeName, _, _ = strings.Cut(name, "-")
	b.View.Set(pod, b.Clock.Now())
}

// shutAt names the nodes that stay reserved in a step at that second.
func (b *burst) shutAt(second int) (shut string) {
	b.Step(time.Duration(second) * time.Second)
	b.steerer.Steer()
	for _, name := range []string{"a", "b"} {
		if reservation, _ := b.steerer.Hold(b.Node(name), false, false); reservation != "" {
			shut += string(reservation)
		}
	}
	return shut
}

func TestANodeWaitsBehindABusySchedulerButNotForEver(t *testing.T) {
	b := newBurst(t)
	b.plan("a", 1, "100")
	b.plan("b", 50, "2")
	for i := range 15 {
		assert.Equal(t, "ab", b.shutAt(8*i), "at %d s", 8*i)
		b.bind(fmt.Sprint("b-", i))
	}
	assert.Empty(t, b.shutAt(120))
	assert.Len(t, b.steerer.TakeEvents(), 2)
}

func TestANodeOpensOnceTheSchedulerIsIdle(t *testing.T) {
	b := newBurst(t)
	b.plan("a", 1, "100")
	b.plan("b", 1, "100")
	assert.Equal(t, "ab", b.shutAt(0))
	b.bind("b-0")
	assert.Equal(t, "ab", b.shutAt(5))
	assert.Equal(t, "ab", b.shutAt(14))
	assert.Empty(t, b.shutAt(15))
}

func TestADaemonSetWaitsBrieflyAndOnlyForPodsThatCouldTakeItsRoom(t *testing.T) {
	for cpu, shut := range map[string]string{"10": "ab", "11": "b"} {
		b := newBurst(t)
		b.View.Set(&appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "logs"}}, b.Clock.Now())
		b.plan("a", 1, "90")
		b.plan("b", 2, cpu)
		assert.Equal(t, "ab", b.shutAt(0))
		b.bind("a-0")
		assert.Equal(t, shut, b.shutAt(1), "with pods of %s CPUs", cpu)
		b.bind("b-0")
		assert.Equal(t, "b", b.shutAt(10), "its DaemonSets wait no longer")
	}
}

func TestOnlyPodsThatNeedATolerationGetOne(t *testing.T) {
	b := newBurst(t)
	b.plan("a", 1, "1", corev1.Toleration{Operator: corev1.TolerationOpExists})
	b.plan("b", 2, "1")
	steered := b.pods["b-1"].DeepCopy()
	steered.Spec.Tolerations = []corev1.Toleration{view.Reservation("b").Toleration()}
	b.View.Set(steered, b.Clock.Now())
	b.shutAt(0)
	assert.Equal(t, "SteerPod b-0", b.Take())
	assert.Equal(t, 2, b.View.ShapeCount(), "the toleration is no part of a shape")
}

func TestWithoutTheRightEveryNodeOpens(t *testing.T) {
	b := newBurst(t)
	b.plan("a", 1, "1")
	b.View.DenySteering("it may not")
	assert.Empty(t, b.shutAt(0))
	assert.Empty(t, b.Take())
}
