package engine_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/tenure-project/tenure/core/internal/call"
)

func TestLaunchesWaitForTheSchedulersBacklog(t *testing.T) {
	const nodes, small, large = 10, 100, 10
	bind := func(d *driver, i int, cpus int64, node string) {
		pod := fullNodesPod(i, nodes, false)
		pod.Spec.NodeName, pod.Spec.Containers[0].Resources.Requests[corev1.ResourceCPU] = node, *resource.NewQuantity(cpus, resource.DecimalSI)
		d.view.Set(pod, d.now)
	}
	launchesWithin := func(d *driver, wait time.Duration) bool {
		for end := d.now.Add(wait); d.now.Before(end); d.now = d.now.Add(time.Second) {
			if slices.ContainsFunc(d.step(t), func(a call.Call) bool { return a.Kind == call.SaveTenure }) {
				return true
			}
		}
		return false
	}
	podsLaunchedFor := func(d *driver) (pods int) {
		for _, launch := range d.engine.Report().Launches {
			pods += len(launch.Pods)
		}
		return pods
	}
	// The pods fit exactly, until the scheduler puts a small one too many on a node.
	spoilt := func() *driver {
		d := newDriver(t, nodes, 0, "launch: {}\nconsolidation: {when: Never}")
		for i := range small {
			bind(d, i, 1, "")
		}
		for i := range large {
			bind(d, small+i, 20, "")
		}
		require.False(t, launchesWithin(d, 5*time.Second))
		for i := range 11 {
			bind(d, i, 1, "node-0")
		}
		require.False(t, launchesWithin(d, 5*time.Second), "the scheduler has yet to show which pods it leaves")
		return d
	}

	d := spoilt()
	for i := 11; i < small; i++ {
		bind(d, i, 1, fullNode(i%nodes, d.now).Name)
	}
	for i := 1; i < large; i++ {
		bind(d, small+i, 20, fullNode(i, d.now).Name)
	}
	assert.True(t, launchesWithin(d, 2*time.Second), "the backlog is gone")

	d = spoilt()
	bind(d, small+large, 25, "")
	assert.True(t, launchesWithin(d, 3*time.Second), "a new pod does not wait")
	assert.Equal(t, 1, podsLaunchedFor(d))

	d = spoilt()
	lowly := fullNodesPod(small+large, nodes, false)
	lowly.Spec.NodeName, lowly.Spec.Priority = "", new(int32(-1))
	lowly.Spec.Containers[0].Resources.Requests[corev1.ResourceCPU] = resource.MustParse("25")
	d.view.Set(lowly, d.now)
	assert.True(t, launchesWithin(d, 3*time.Second))
	assert.Equal(t, 2, podsLaunchedFor(d), "nor does it get ahead of a pod of a higher priority")

	assert.True(t, launchesWithin(spoilt(), 7*time.Second), "a scheduler that is stuck holds no pod for long")

	d = spoilt()
	for i := range 12 {
		bind(d, 11+i, 1, fullNode(1+i%(nodes-1), d.now).Name)
		assert.Equal(t, i == 11, launchesWithin(d, 5*time.Second), "one that is slow holds it for a minute")
	}
}
