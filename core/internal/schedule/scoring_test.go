//go:build e2e

package schedule_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/internal/schedule"
	fx "github.com/tenure-project/tenure/core/internal/schedule/fixture"
	"github.com/tenure-project/tenure/providers"
)

const scoringProfiles = `
- schedulerName: leastallocated
- schedulerName: mostallocated
  pluginConfig: [{name: NodeResourcesFit, args: {scoringStrategy: {type: MostAllocated}}}]
`

// compareScoring has both place the same pods, one after another, on nodes of unequal size and load.
// No two nodes come close in score, since kube-scheduler rounds its scores and breaks ties at random.
func (o *oracle) compareScoring(t *testing.T) {
	defer o.clear(t)
	c, inRed := fx.View(), func(pod *corev1.Pod) { pod.Namespace = fx.Namespaces[0].Name }
	for i, size := range []struct{ cpus, milliCPUUsed, mebibytesUsed int64 }{{4, 2000, 8192}, {8, 1000, 2048}, {16, 9500, 20480}, {8, 4000, 16384}} {
		node := fx.ReadyNode(fmt.Sprint("n", i), "a", size.cpus)
		resident := fx.Pod(fmt.Sprint("resident-", i), "resident", fx.Size(size.milliCPUUsed, size.mebibytesUsed), fx.On(node.Name), inRed)
		fx.Set(c, o.create(t, node), o.create(t, resident))
	}
	// The scheduler must have seen every node before it scores them.
	await(t, "the scheduler knows the nodes", func() bool {
		return len(o.ask(t, []*corev1.Pod{fx.Pod("first", "first", nil, inRed)}, func(string) bool { return false })[0].allowed) == len(c.Nodes())
	})
	chosen := map[providers.Scoring][]string{}
	for i, requests := range []corev1.ResourceList{fx.Size(1000, 4096), fx.Size(2000, 2048), fx.Size(500, 6144), fx.Size(3000, 8192)} {
		for _, scoring := range []providers.Scoring{providers.LeastAllocated, providers.MostAllocated} {
			profile := strings.ToLower(string(scoring))
			pod := fx.Pod(fmt.Sprint(profile, "-", i), "probe", requests, inRed)
			pod.OwnerReferences = nil // Replicas would also be spread.
			fx.Set(c, pod)
			c.SetScoring(scoring)
			picked := schedule.NewScheduler(c).Pick(c.UnboundPods()[0])
			c.Delete(pod, time.Time{})

			pod.Spec.SchedulerName = profile
			o.create(t, pod)
			await(t, pod.Name+" is bound", func() bool { return o.reread(t, pod) && pod.Spec.NodeName != "" })
			assert.Equal(t, pod.Spec.NodeName, picked, pod.Name)
			chosen[scoring] = append(chosen[scoring], picked)
			fx.Set(c, pod)
		}
	}
	assert.NotEqual(t, chosen[providers.LeastAllocated], chosen[providers.MostAllocated])
}
