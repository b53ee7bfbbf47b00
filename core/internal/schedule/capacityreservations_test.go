package schedule_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/schedule"
	fx "github.com/tenure-project/tenure/core/internal/schedule/fixture"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/providers"
)

func as(capacityType string, offerings []providers.Offering) []providers.Offering {
	return edited(offerings, func(o *providers.Offering) {
		o.CapacityType, o.Labels[providers.LabelCapacityType] = capacityType, capacityType
	})
}

func reserved(count int, offerings []providers.Offering) []providers.Offering {
	return edited(as(providers.Reserved, offerings), func(o *providers.Offering) {
		o.Reservation, o.Count, o.Labels[providers.LabelReservation] = "cr-1", count, "cr-1"
	})
}

// single holds one pod of oneCPU.
func single() []providers.Offering { return fx.Offerings("single", fx.Size(1000, 8192), 0.5, "a") }

// reservedFor names the apps of the pods that got reserved launches.
func reservedFor(out *schedule.Outcome) (apps []string) {
	for _, launch := range out.Launches {
		if slices.ContainsFunc(launch.Offerings, func(o providers.Offering) bool { return o.Reservation != "" }) {
			apps = append(apps, strings.Split(launch.Pods[0].Name, "-")[0])
		}
	}
	return apps
}

func TestAReservationIsUsedFirstAndOnlyUpToItsCount(t *testing.T) {
	offerings := append(threeSizes(), reserved(3, single())...)
	pool, other := poolOf(offerings), schedule.NewPool("other", &v1alpha1.LaunchSpec{}, offerings)
	pool.Held["cr-1"], other.Held = 1, pool.Held
	web := fx.Pods(10, "web", oneCPU)
	out := placePending(fx.View(web...), pool, other)
	assert.Equal(t, []string{"web", "web"}, reservedFor(out))
	assert.Empty(t, out.Unplaced)

	picky := fx.Pods(3, "will", oneCPU, fx.Selecting(providers.LabelCapacityType, providers.Reserved))
	out = placePending(fx.View(slices.Concat(web, picky)...), pool)
	assert.Equal(t, []string{"will", "will"}, reservedFor(out), "pods that can run nowhere else come first")
	require.Len(t, out.Unplaced, 1)
	assert.Equal(t, schedule.Refused, out.Unplaced[0].Cause)
	assert.Contains(t, out.Unplaced[0].Why, "capacity reservation cr-1 is full")

	out = placePending(fx.View(fx.Pods(1, "web", oneCPU, fx.Selecting(providers.LabelCapacityType, providers.OnDemand))...), pool)
	assert.Equal(t, []string{"small"}, launched(out, false))
}

func TestPoolsOfDifferentWeightsShareAReservation(t *testing.T) {
	offerings := append(threeSizes(), reserved(3, single())...)
	heavy, light := schedule.NewPool("heavy", &v1alpha1.LaunchSpec{Weight: 1}, offerings), schedule.NewPool("light", &v1alpha1.LaunchSpec{}, offerings)
	pods := slices.Concat(fx.Pods(2, "a", oneCPU, fx.Selecting(v1alpha1.LabelPool, "heavy")), fx.Pods(2, "b", oneCPU, fx.Selecting(v1alpha1.LabelPool, "light")))
	assert.ElementsMatch(t, []string{"a", "a", "b"}, reservedFor(placePending(fx.View(pods...), heavy, light)))
}

func TestAnOrdinaryPodNeverTakesReservedGPUs(t *testing.T) {
	const gpu = "nvidia.com/gpu"
	gpus := reserved(1, edited(fx.Offerings("gpu", fx.With(fx.Size(8000, 32768), gpu, 1), 3, "a"), func(o *providers.Offering) { o.LastResort = true }))
	alone, web := schedule.NewPool("gpus", &v1alpha1.LaunchSpec{Weight: 1}, gpus), fx.View(fx.Pods(1, "web", oneCPU)...)
	assert.Equal(t, []string{"small"}, launched(placePending(web, alone, poolOf(threeSizes())), false))
	assert.Contains(t, placePending(web, alone).Unplaced[0].Why, "reserved GPUs are kept")

	mixed := poolOf(append(threeSizes(), gpus...))
	mixed.Avoid = map[providers.Choice]bool{}
	for _, offering := range threeSizes() {
		mixed.Avoid[offering.Choice()] = true
	}
	assert.Empty(t, placePending(web, mixed).Launches)
	assert.Len(t, reservedFor(placePending(fx.View(fx.Pods(1, "train", fx.With(fx.Size(1000, 1024), gpu, 1))...), mixed)), 1)
	assert.Len(t, reservedFor(placePending(fx.View(fx.Pods(1, "loader", oneCPU, fx.Selecting(providers.LabelReservation, "cr-1"))...), mixed)), 1)
}

func TestAMoveUsesAReservationThatLasts(t *testing.T) {
	c := fx.View(fx.ReadyNode("old", "a", 4), fx.Pod("web-1", "web", oneCPU, fx.On("old")))
	pool := poolOf(append(threeSizes(), reserved(1, single())...))
	moves := func() bool {
		m := schedule.New(c, map[string]schedule.Use{"old": schedule.NoRoom}, nil)
		prices := pool.UnitPrices(c.Requested("old"), view.Resources{})
		require.Greater(t, prices.Worth(c.Requested("old")), 0.01, "a reservation must not make pods worthless, and evictions free")
		_, made := m.TryMove(schedule.Move{Pods: m.Uphold(c.PodsOn("old"), nil), Pool: pool, MaxPrice: 0.01, Prices: prices})
		return made
	}
	assert.True(t, moves())
	pool.Brief = map[string]bool{"cr-1": true}
	assert.False(t, moves())
}

func TestTheFirstPriceThatMatchesHoldsAndSpotMustBeNamed(t *testing.T) {
	is := func(key, value string) []corev1.NodeSelectorRequirement {
		return []corev1.NodeSelectorRequirement{{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{value}}}
	}
	offerings := slices.Concat(single(), fx.Offerings("other", fx.Size(1000, 8192), 2, "a"), as(providers.Spot, single()))
	paid := func(rules ...v1alpha1.PriceRule) (prices []float64) {
		for _, o := range schedule.NewPrices(rules).Apply(offerings) {
			prices = append(prices, o.Price)
		}
		return prices
	}
	half, stated := v1alpha1.PriceRule{Adjustment: "-50%"}, v1alpha1.PriceRule{Requirements: is(corev1.LabelInstanceTypeStable, "single"), Price: "0.1"}
	assert.Equal(t, []float64{0.1, 1, 0.5}, paid(stated, half))
	assert.Equal(t, []float64{0.25, 1, 0.5}, paid(half, stated))
	assert.Equal(t, []float64{0.5, 2, 0.25}, paid(v1alpha1.PriceRule{Requirements: is("karpenter.sh/capacity-type", "spot"), Adjustment: "-50%"}))
	assert.Equal(t, []int{1}, schedule.NewPrices([]v1alpha1.PriceRule{half, stated}).Unused(offerings))

	price, known := schedule.NewPrices([]v1alpha1.PriceRule{stated}).NewPool("adopted", nil, nil).Price(view.NewNode(fx.NodeOf("n", single()[0])))
	assert.True(t, known, "a stated price needs no offering")
	assert.InDelta(t, 0.1, price, 0)
}

func TestAMinimumSizeIsMetFromTheReservationOfAPoolOfGPUs(t *testing.T) {
	gpus := func() []providers.Offering {
		return edited(fx.Offerings("gpu", fx.With(fx.Size(8000, 32768), "nvidia.com/gpu", 1), 3, "a", "b"), func(o *providers.Offering) { o.LastResort = true })
	}
	capacityTypes := func(offerings []providers.Offering) (types []string) {
		for _, launch := range schedule.New(fx.View(), nil, nil).LaunchIdle(schedule.Idle{Pool: poolOf(offerings), Count: 3}).Launches {
			types = append(types, launch.Offerings[0].CapacityType)
		}
		return types
	}
	offerings := append(gpus(), reserved(2, gpus()[:1])...)
	assert.Equal(t, []string{providers.Reserved, providers.Reserved, providers.OnDemand}, capacityTypes(offerings))
	assert.NotContains(t, capacityTypes(append(offerings, threeSizes()...)), providers.Reserved, "a pool that has ordinary types keeps its GPUs for pods")
}
