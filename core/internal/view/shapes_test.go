package view_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	fx "github.com/tenure-project/tenure/core/internal/schedule/fixture"
	"github.com/tenure-project/tenure/core/internal/view"
)

func statefulPod(i int) *corev1.Pod {
	set := fmt.Sprint("database-", i/50)
	name := fmt.Sprint(set, "-", i%50)
	pod := fx.Pod(name, set, fx.Size(500, 1024), fx.On(fmt.Sprint("ip-10-0-0-", i%200, ".eu-west-1.compute.internal")), fx.OwnedBy("StatefulSet", set),
		fx.Claiming("data-"+name), fx.Apart(set, fx.Host), fx.Spread(set, fx.Zone, corev1.DoNotSchedule))
	pod.UID = types.UID(fmt.Sprintf("%036d", i))
	for key, value := range map[string]string{
		appsv1.StatefulSetPodNameLabel: name, appsv1.PodIndexLabel: fmt.Sprint(i % 50), appsv1.ControllerRevisionHashLabelKey: set + "-7d9f8c6b5",
		"app.kubernetes.io/name": "database", "app.kubernetes.io/instance": set,
	} {
		// Each decoded pod has strings of its own.
		pod.Labels[strings.Clone(key)] = strings.Clone(value)
	}
	return pod
}

func TestPodWithLabelsOfItsOwnCostsUnder2KiB(t *testing.T) {
	const pods = 5000
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	before, c := heap(), view.New()
	for i := range pods {
		fx.Set(c, statefulPod(i))
	}
	require.Len(t, c.ShapesOf(view.NewSelector(fx.App("database-0"), []string{"default"}, nil)), 50)
	each := (heap() - before) / pods
	t.Log(each, "bytes a pod")
	assert.Less(t, each, int64(2048))
	runtime.KeepAlive(c)
}

func TestShapeIndexFollowsPods(t *testing.T) {
	first, second := statefulPod(0), statefulPod(1)
	c := fx.View(first)
	selector := view.NewSelector(fx.App("database-0"), nil, &metav1.LabelSelector{})
	require.Len(t, c.ShapesOf(selector), 1)
	fx.Set(c, second)
	shapes := c.ShapesOf(selector)
	require.Len(t, shapes, 2)
	assert.Same(t, shapes[0].Rules, shapes[1].Rules)
	assert.Len(t, c.AntiAffinityTo(shapes[0]), 1)

	c.Delete(first, time.Time{})
	assert.Len(t, c.ShapesOf(selector), 1)
	c.Delete(second, time.Time{})
	assert.Empty(t, c.ShapesOf(selector))
	assert.Empty(t, c.AntiAffinityTo(shapes[0]))
	assert.Zero(t, c.ShapeCount())
}

func TestBoundPodsOfADaemonSetShareAShape(t *testing.T) {
	c := view.New()
	for _, node := range []string{"n1", "n2"} {
		fx.Set(c, fx.Pod("logs-"+node, "logs", fx.Size(100, 128), fx.On(node), fx.OwnedBy("DaemonSet", "logs"), func(pod *corev1.Pod) {
			byName := corev1.NodeSelectorRequirement{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{node}}
			fx.AffinityOf(pod).NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution = &corev1.NodeSelector{
				NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchFields: []corev1.NodeSelectorRequirement{byName}}},
			}
		}))
	}
	assert.Equal(t, 1, c.ShapeCount())
}
