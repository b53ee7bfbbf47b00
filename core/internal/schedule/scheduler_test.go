package schedule_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/internal/schedule"
	fx "github.com/tenure-project/tenure/core/internal/schedule/fixture"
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
