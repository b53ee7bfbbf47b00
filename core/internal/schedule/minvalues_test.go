package schedule_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/schedule"
	fx "github.com/tenure-project/tenure/core/internal/schedule/fixture"
)

func TestALaunchNamesAsManyValuesAsItsPoolAsksFor(t *testing.T) {
	offerings := slices.Concat(
		fx.Offerings("tiny", fx.Size(500, 1024), 0.2, "a"), fx.Offerings("cheap", fx.Size(2000, 8192), 0.1, "a"),
		fx.Offerings("dear", fx.Size(2000, 8192), 0.3, "a", "b"), fx.Offerings("dearest", fx.Size(2000, 8192), 0.4, "a"))
	for count, want := range map[int32][]string{
		1: {"cheap"},
		2: {"cheap", "dear", "dear"},
		9: {"cheap", "dear", "dear", "dearest"},
	} {
		pool := schedule.NewPool("general", &v1alpha1.LaunchSpec{MinValues: map[string]int32{corev1.LabelInstanceTypeStable: count}}, offerings)
		out := placePending(fx.View(fx.Pods(1, "web", oneCPU)...), pool)
		require.Len(t, out.Launches, 1)
		var named []string
		for _, offering := range out.Launches[0].Offerings {
			named = append(named, offering.InstanceType)
		}
		assert.Equal(t, want, named, count)
	}
}

func TestOnlyALimitThatIsNearKeepsLargerTypesOutOfALaunch(t *testing.T) {
	offerings := slices.Concat(fx.Offerings("small", fx.Size(2000, 8192), 0.1, "a"), fx.Offerings("large", fx.Size(8000, 8192), 0.105, "a"))
	for limit, want := range map[int64]int{1000_000: 2, 8000: 1} {
		limits := corev1.ResourceList{corev1.ResourceCPU: *resource.NewMilliQuantity(limit, resource.DecimalSI)}
		out := placePending(fx.View(fx.Pods(1, "web", oneCPU)...), schedule.NewPool("general", &v1alpha1.LaunchSpec{Limits: limits}, offerings))
		require.Len(t, out.Launches, 1)
		assert.Len(t, out.Launches[0].Offerings, want, limit)
	}
}
