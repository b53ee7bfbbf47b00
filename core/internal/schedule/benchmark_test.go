package schedule_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/schedule"
	fx "github.com/tenure-project/tenure/core/internal/schedule/fixture"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/internal/test/measure"
	"github.com/tenure-project/tenure/providers"
)

func poolOf(offerings []providers.Offering) *schedule.Pool {
	return schedule.NewPool("general", &v1alpha1.LaunchSpec{}, offerings)
}

func placePending(c *view.Cluster, pools ...*schedule.Pool) *schedule.Outcome {
	return schedule.New(c, nil, nil).Place(schedule.Request{Pods: c.UnboundPods(), Pools: pools})
}

func priceOf(out *schedule.Outcome) float64 {
	sum := 0.0
	for _, launch := range out.Launches {
		sum += launch.Offerings[0].Price
	}
	return sum
}

func boundOf(c *view.Cluster, pool *schedule.Pool) float64 {
	var demand view.Resources
	for _, pod := range c.UnboundPods() {
		demand = demand.Plus(pod.Shape.Requests)
	}
	return pool.UnitPrices(demand, view.Resources{}).Worth(demand)
}

func TestDeploymentsArePackedNearTheBound(t *testing.T) {
	c, pool := fx.View(fx.Deployments(40)...), poolOf(fx.Twelve())
	out := placePending(c, pool)
	assert.Empty(t, out.Unplaced)
	assert.InDelta(t, 73.22, boundOf(c, pool), 0.005)
	assert.Less(t, priceOf(out), 1.02*boundOf(c, pool))
}

func TestMixedPodsTakeNoMoreNodesThanTheyForce(t *testing.T) {
	out := placePending(fx.View(fx.Mixed(2000)...), poolOf(fx.Ladder()))
	assert.Empty(t, out.Unplaced)
	assert.Equal(t, 400, len(out.Launches))
}

func benchmarkLaunch(b *testing.B, pods []runtime.Object, offerings []providers.Offering) {
	c := fx.View(pods...)
	c.UnboundPods()
	b.ReportAllocs()
	var out *schedule.Outcome
	measure.Loop(b, func() { out = placePending(c, poolOf(offerings)) })
	require.Empty(b, out.Unplaced)
	b.ReportMetric(float64(len(out.Launches)), "nodes")
	b.ReportMetric(100*(priceOf(out)/boundOf(c, poolOf(offerings))-1), "%over-bound")
}

func BenchmarkLaunch(b *testing.B) {
	for _, count := range []int{1_000, 10_000, 100_000} {
		b.Run(fmt.Sprint("mixed-", count), func(b *testing.B) { benchmarkLaunch(b, fx.Mixed(count), fx.Ladder()) })
	}
	for _, count := range []int{40, 400} {
		b.Run(fmt.Sprint("deployments-", 100*count), func(b *testing.B) { benchmarkLaunch(b, fx.Deployments(count), fx.Twelve()) })
	}
	for _, count := range []int{1_000, 10_000} {
		b.Run(fmt.Sprint("all-different-", count), func(b *testing.B) {
			var pods []runtime.Object
			for i := range int64(count) {
				pods = append(pods, fx.Pod(fmt.Sprint("pod-", i), "app", fx.Size(50+i*7919%1999, 64+i*104729%6007)))
			}
			benchmarkLaunch(b, pods, fx.Twelve())
		})
	}
}

func BenchmarkScheduler(b *testing.B) {
	for _, nodes := range []int{500, 5_000} {
		b.Run(fmt.Sprint("nodes-", nodes), func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				c := fx.View(fx.Deployments(30 * nodes / 100)...)
				for i := range nodes {
					fx.Set(c, fx.ReadyNode(fmt.Sprint("node-", i), fmt.Sprint("zone-", i%3), 24))
				}
				s, pods := schedule.NewScheduler(c), c.UnboundPods()
				b.StartTimer()
				for _, pod := range pods {
					fx.Rebind(c, pod, s.Pick(pod))
				}
				require.Empty(b, c.UnboundPods())
			}
		})
	}
}
