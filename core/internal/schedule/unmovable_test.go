package schedule_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/schedule"
	fx "github.com/tenure-project/tenure/core/internal/schedule/fixture"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/providers"
)

// jobs makes count Jobs, each of so many pods.
func jobs(name string, count, pods int, requests corev1.ResourceList) (objects []runtime.Object) {
	for i := range count {
		job := fmt.Sprint(name, "-", i)
		objects = append(objects, fx.Pods(pods, job, requests, fx.OwnedBy("Job", job))...)
	}
	return objects
}

// slightDiscounts are prices as in a cloud, where a larger node saves little more than its share of the overhead.
func slightDiscounts() []providers.Offering {
	return slices.Concat(
		fx.Offerings("small", fx.Size(2000, 8192), 0.100, "a"),
		fx.Offerings("medium", fx.Size(4000, 16384), 0.196, "a"),
		fx.Offerings("large", fx.Size(8000, 32768), 0.388, "a"))
}

func placeWithJobs(c *view.Cluster, pool *schedule.Pool) *schedule.Outcome {
	return schedule.New(c, nil, nil).Place(schedule.Request{
		Pods: c.UnboundPods(), Pools: []*schedule.Pool{pool}, Unmovable: func(pod *view.Pod) bool { return pod.Owner.Kind != "ReplicaSet" },
	})
}

func TestUnmovablePodsShareALaunchOnlyWhereThatPays(t *testing.T) {
	twoCPUs, small := fx.Size(2000, 4096), []string{"small"}
	for name, test := range map[string]struct {
		objects []runtime.Object
		want    []string
	}{
		"movable pods":                       {fx.Pods(4, "web", twoCPUs), []string{"large"}},
		"the pods of one Job":                {jobs("job", 1, 4, twoCPUs), []string{"large"}},
		"one Job among movable pods":         {append(jobs("job", 1, 1, twoCPUs), fx.Pods(3, "web", twoCPUs)...), []string{"large"}},
		"separate Jobs":                      {jobs("job", 4, 1, twoCPUs), slices.Repeat(small, 4)},
		"bare pods":                          {fx.Pods(4, "bare", twoCPUs, func(pod *corev1.Pod) { pod.OwnerReferences = nil }), slices.Repeat(small, 4)},
		"small Jobs share small nodes":       {jobs("job", 8, 1, fx.Size(500, 512)), slices.Repeat(small, 2)},
		"two large Jobs each fill their own": {slices.Concat(jobs("a", 1, 8, fx.Size(1000, 512)), jobs("b", 1, 8, fx.Size(1000, 4000))), []string{"large", "large"}},
	} {
		out := placeWithJobs(fx.View(test.objects...), poolOf(slightDiscounts()))
		assert.Empty(t, out.Unplaced, name)
		assert.Equal(t, test.want, launched(out, false), name)
	}
}

func TestJobsTakeADiscountUnlessEarlierOnesHoldIdleNodes(t *testing.T) {
	anHourOld := func(pod *corev1.Pod) { pod.CreationTimestamp.Time = pod.CreationTimestamp.Add(-time.Hour) }
	pool := poolOf(append(threeSizes(), fx.Offerings("bargain", fx.Size(8000, 32768), 0.3, "a")...))
	for name, test := range map[string]struct {
		// earlier and justNow count the pods on each node, by when they came.
		earlier, justNow int
		want             []string
	}{
		"nothing to go by":                   {0, 0, []string{"bargain"}},
		"the nodes are full":                 {8, 0, []string{"bargain"}},
		"one job holds each":                 {1, 0, slices.Repeat([]string{"small"}, 4)},
		"the nodes have only just filled up": {1, 7, slices.Repeat([]string{"small"}, 4)},
	} {
		c := fx.View(jobs("new", 4, 1, fx.Size(2000, 4096))...)
		for _, name := range []string{"n1", "n2", "n3"} {
			node := fx.ReadyNode(name, "a", 8)
			node.Spec.Unschedulable = true
			fx.Set(c, node)
			fx.Set(c, fx.Pods(test.earlier, "old-"+name, oneCPU, fx.On(name), fx.OwnedBy("Job", name), anHourOld)...)
			fx.Set(c, fx.Pods(test.justNow, "web-"+name, oneCPU, fx.On(name))...)
		}
		assert.Equal(t, test.want, launched(placeWithJobs(c, pool), false), name)
	}
}

func TestUnmovablePodsShareRatherThanWaitForALimit(t *testing.T) {
	out := placeWithJobs(fx.View(jobs("job", 8, 1, fx.Size(2000, 4096))...), limited("general", 0, v1alpha1.LimitNodes, 2))
	assert.Empty(t, out.Unplaced)
	assert.Equal(t, []string{"large", "large"}, launched(out, false))
}

func BenchmarkLaunchForSeparateJobs(b *testing.B) {
	c := fx.View(slices.Concat(jobs("tiny", 5_000, 1, fx.Size(100, 128)), jobs("cpu", 2_500, 1, fx.Size(1500, 1024)), jobs("memory", 250, 10, fx.Size(500, 4096)))...)
	var out *schedule.Outcome
	for b.Loop() {
		out = placeWithJobs(c, poolOf(fx.Twelve()))
	}
	b.ReportMetric(float64(len(out.Launches)), "nodes")
	b.ReportMetric(100*(priceOf(out)/boundOf(c, poolOf(fx.Twelve()))-1), "%over-bound")
}
