//go:build e2e

package schedule_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenure-project/tenure/core/internal/schedule"
	fx "github.com/tenure-project/tenure/core/internal/schedule/fixture"
	"github.com/tenure-project/tenure/providers"
)

const scoringProfiles = `
profiles:
- schedulerName: leastallocated
- schedulerName: mostallocated
  pluginConfig: [{name: NodeResourcesFit, args: {scoringStrategy: {type: MostAllocated}}}]
`

// TestScoringAgreesWithKubeScheduler has both place the same pods, one after another, on nodes of unequal size and load.
// No two nodes come close in score, since kube-scheduler rounds its scores and breaks ties at random.
func TestScoringAgreesWithKubeScheduler(t *testing.T) {
	admin, ctx, c := startScheduler(t, scoringProfiles), t.Context(), fx.View()
	require.NoError(t, client.IgnoreAlreadyExists(admin.Create(ctx, fx.Namespaces[0].DeepCopy())))
	for i, size := range []struct{ cpus, milliCPUUsed, mebibytesUsed int64 }{{4, 2000, 8192}, {8, 1000, 2048}, {16, 9500, 20480}, {8, 4000, 16384}} {
		node := fx.ReadyNode(fmt.Sprint("n", i), "a", size.cpus)
		require.NoError(t, admin.Create(ctx, node))
		node.Spec.Taints = nil // The API server adds not-ready.
		require.NoError(t, admin.Update(ctx, node))
		resident := fx.Pod(fmt.Sprint("resident-", i), "resident", fx.Size(size.milliCPUUsed, size.mebibytesUsed), fx.On(node.Name))
		require.NoError(t, admin.Create(ctx, resident))
		fx.Set(c, node, resident)
	}
	chosen := map[providers.Scoring][]string{}
	for i, requests := range []corev1.ResourceList{fx.Size(1000, 4096), fx.Size(2000, 2048), fx.Size(500, 6144), fx.Size(3000, 8192)} {
		for _, scoring := range []providers.Scoring{providers.LeastAllocated, providers.MostAllocated} {
			profile := strings.ToLower(string(scoring))
			pod := fx.Pod(fmt.Sprint(profile, "-", i), "probe", requests)
			pod.OwnerReferences = nil // Replicas would also be spread.
			fx.Set(c, pod)
			c.SetScoring(scoring)
			picked := schedule.NewScheduler(c).Pick(c.UnboundPods()[0])
			c.Delete(pod, time.Time{})

			pod.Spec.SchedulerName = profile
			require.NoError(t, admin.Create(ctx, pod))
			require.Eventually(t, func() bool {
				return admin.Get(ctx, client.ObjectKeyFromObject(pod), pod) == nil && pod.Spec.NodeName != ""
			}, 2*time.Minute, 10*time.Millisecond)
			assert.Equal(t, pod.Spec.NodeName, picked, pod.Name)
			chosen[scoring] = append(chosen[scoring], picked)
			fx.Set(c, pod)
		}
	}
	assert.NotEqual(t, chosen[providers.LeastAllocated], chosen[providers.MostAllocated])
}
