package schedule_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/internal/schedule"
	fx "github.com/tenure-project/tenure/core/internal/schedule/fixture"
	"github.com/tenure-project/tenure/providers"
)

func TestNodesTaintedTogetherDoNotFillASample(t *testing.T) {
	c := fx.View(fx.Pods(50, "web", fx.Size(100, 100))...)
	scheduler := schedule.NewScheduler(c)
	for i := range 2000 {
		node := fx.ReadyNode(fmt.Sprintf("node-%04d", i), "a", 4)
		if i < 1000 {
			node.Spec.Taints = []corev1.Taint{{Key: "going", Effect: corev1.TaintEffectPreferNoSchedule}}
		}
		fx.Set(c, node)
	}
	for _, pod := range c.UnboundPods() {
		require.Empty(t, c.Node(scheduler.Pick(pod)).Taints)
	}
}

func TestScoringDecidesWhereAPodLands(t *testing.T) {
	for scoring, want := range map[providers.Scoring]string{"": "empty", providers.LeastAllocated: "empty", providers.MostAllocated: "busy"} {
		c := fx.View(fx.ReadyNode("busy", "a", 8), fx.ReadyNode("empty", "a", 8), fx.ReadyNode("old", "a", 1),
			fx.Pod("db", "db", fx.Size(4000, 16384), fx.On("busy")), fx.Pod("moved", "moved", oneCPU, fx.On("old")), fx.Pod("new", "new", oneCPU))
		c.SetScoring(scoring)
		assert.Equal(t, want, schedule.NewScheduler(c).Pick(c.Pod(key("new"))), "the scheduler, with %q", scoring)

		m := schedule.New(c, map[string]schedule.Use{"old": schedule.NoRoom}, nil)
		m.TryMove(schedule.Move{Pods: m.Uphold(c.PodsOn("old"), nil)})
		assert.Len(t, m.Promised(want), 1, "the rehearsal, with %q", scoring)
	}
}
