package schedule_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/schedule"
	fx "github.com/tenure-project/tenure/core/internal/schedule/fixture"
	"github.com/tenure-project/tenure/providers"
)

func edited(offerings []providers.Offering, edit func(*providers.Offering)) []providers.Offering {
	for i := range offerings {
		edit(&offerings[i])
	}
	return offerings
}

// cheapMetal is larger than the small type of threeSizes, and cheaper.
func cheapMetal() []providers.Offering {
	return edited(fx.Offerings("metal", fx.Size(4000, 16384), 0.09, "a"), func(o *providers.Offering) { o.LastResort = true })
}

func TestLastResortIsOnlyForPodsThatNoOtherOfferingHolds(t *testing.T) {
	pool, web := poolOf(append(threeSizes(), cheapMetal()...)), fx.Pods(1, "web", oneCPU)
	out := placePending(fx.View(web...), pool)
	require.Equal(t, []string{"small"}, launched(out, false))
	assert.False(t, slices.ContainsFunc(out.Launches[0].Offerings, func(o providers.Offering) bool { return o.LastResort }))

	needy := fx.Pods(1, "vm", oneCPU, fx.Selecting(corev1.LabelInstanceTypeStable, "metal"))
	assert.Equal(t, []string{"metal"}, launched(placePending(fx.View(slices.Concat(needy, web)...), pool), false), "its spare room is used")
	assert.Equal(t, []string{"medium", "metal"}, launched(placePending(fx.View(slices.Concat(needy, fx.Pods(7, "web", oneCPU))...), pool), false))

	pool.Avoid = map[providers.Choice]bool{}
	for _, offering := range threeSizes() {
		pool.Avoid[offering.Choice()] = true
	}
	assert.Equal(t, []string{"metal"}, launched(placePending(fx.View(web...), pool), false), "nothing else can be had")

	heavier := schedule.NewPool("metal", &v1alpha1.LaunchSpec{Weight: 1}, cheapMetal())
	assert.Equal(t, []string{"metal"}, launched(placePending(fx.View(web...), heavier, poolOf(threeSizes())), false), "the pool has nothing else")
}

func TestMoveLaunchesNoLastResortToSaveMoney(t *testing.T) {
	c := fx.View(fx.ReadyNode("old", "a", 4), fx.Pod("web-1", "web", oneCPU, fx.On("old")))
	moves := func(maxPrice float64) bool {
		m := schedule.New(c, map[string]schedule.Use{"old": schedule.NoRoom}, nil)
		_, made := m.TryMove(schedule.Move{Pods: m.Uphold(c.PodsOn("old"), nil), Pool: poolOf(append(threeSizes(), cheapMetal()...)), MaxPrice: maxPrice})
		return made
	}
	assert.True(t, moves(0.1))
	assert.False(t, moves(0.095))
}

func TestSpotLaunchNamesManyTypesUpToThePriceOnDemand(t *testing.T) {
	listed := func(onDemand float64, more ...providers.Offering) (offerings []providers.Offering) {
		for i := range 30 {
			offerings = append(offerings, edited(fx.Offerings(fmt.Sprint("type-", i), fx.Size(2000, 8192), 0.03+0.002*float64(i), "a", "b", "c"),
				func(o *providers.Offering) { o.CapacityType = providers.Spot })...)
		}
		offerings = slices.Concat(offerings, fx.Offerings("type-0", fx.Size(2000, 8192), onDemand, "a"), more)
		out := placePending(fx.View(fx.Pods(1, "web", oneCPU)...), poolOf(offerings))
		require.Len(t, out.Launches, 1)
		return out.Launches[0].Offerings
	}
	assert.Len(t, listed(0.1), 20*3)
	assert.Len(t, listed(0.049), 10*3)
	assert.Len(t, listed(0.1, fx.Offerings("other", fx.Size(2000, 8192), 0.039, "a")...), 5*3)
}
