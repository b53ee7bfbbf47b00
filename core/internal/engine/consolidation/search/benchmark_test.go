//go:build unix

package search

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/internal/schedule"
	fx "github.com/tenure-project/tenure/core/internal/schedule/fixture"
	"github.com/tenure-project/tenure/internal/test/measure"
)

// BenchmarkPlan plans for 30 pods a node, which fill two fifths of it (thin) or nearly all (full).
// In spread, they also spread over zones, and prefer hosts that have none of their own.
func BenchmarkPlan(b *testing.B) {
	for _, load := range []struct {
		name   string
		cpus   int64
		spread bool
	}{{"thin", 50, false}, {"full", 21, false}, {"spread", 50, true}} {
		for _, nodes := range []int{500, 5_000} {
			b.Run(fmt.Sprintf("%s/nodes=%d", load.name, nodes), func(b *testing.B) {
				w := loadedWorld(nodes, load.cpus, load.spread)
				offers := w.offers()
				var result Result
				work := 0
				measure.Loop(b, func() {
					m := schedule.New(w.Cluster, nil, nil)
					result, work = Plan(m, offers, w.pods()), m.Work()
				})
				require.False(b, result.CutShort)
				b.ReportMetric(float64(len(result.Groups)), "groups")
				b.ReportMetric(float64(work)/float64(30*nodes), "work/pod")
			})
		}
	}
}

func loadedWorld(nodes int, cpus int64, spread bool) *world {
	pods := fx.Deployments(30 * nodes / 100)
	for i := 0; spread && i < len(pods); i++ {
		pod := pods[i].(*corev1.Pod)
		fx.Spread(pod.Labels["app"], fx.Zone, corev1.DoNotSchedule)(pod)
		fx.Spread(pod.Labels["app"], fx.Host, corev1.ScheduleAnyway)(pod)
	}
	own := fx.Offerings("own", fx.Size(1000*cpus, 2048*cpus), 0.0272*float64(cpus), "a", "b", "c", "d")
	w := newWorld(fx.View(pods...), append(fx.Twelve(), own...))
	for i := range nodes {
		fx.Set(w.Cluster, fx.NodeOf(fmt.Sprint("node-", i), own[i%len(own)]))
	}
	w.serve()
	return w
}
