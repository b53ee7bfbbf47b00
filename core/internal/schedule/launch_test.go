package schedule_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/schedule"
	fx "github.com/tenure-project/tenure/core/internal/schedule/fixture"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/providers"
)

func threeSizes() []providers.Offering {
	return slices.Concat(
		fx.Offerings("small", fx.Size(2000, 8192), 0.10, "a", "b", "c"),
		fx.Offerings("medium", fx.Size(4000, 16384), 0.19, "a", "b", "c"),
		fx.Offerings("large", fx.Size(8000, 32768), 0.36, "a", "b", "c"))
}

// launched lists the type of each launch, and with zoned its zone too.
func launched(out *schedule.Outcome, zoned bool) []string {
	var names []string
	for _, launch := range out.Launches {
		name := launch.Offerings[0].InstanceType
		if zoned {
			name += "/" + launch.Offerings[0].Zone
		}
		names = append(names, name)
	}
	slices.Sort(names)
	return names
}

func limited(name string, weight int32, limit corev1.ResourceName, amount int64) *schedule.Pool {
	return schedule.NewPool(name, &v1alpha1.LaunchSpec{Weight: weight, Limits: fx.With(corev1.ResourceList{}, limit, amount)}, threeSizes())
}

func hostPort(pod *corev1.Pod) { pod.Spec.Containers[0].Ports = []corev1.ContainerPort{{HostPort: 80}} }

func TestLaunches(t *testing.T) {
	one := func(objects ...runtime.Object) []runtime.Object { return objects }
	for name, test := range map[string]struct {
		objects []runtime.Object
		want    []string
	}{
		"the cheapest mixture":          {fx.Pods(14, "web", oneCPU), []string{"large", "medium", "small"}},
		"anti-affinity":                 {fx.Pods(2, "web", oneCPU, fx.Apart("web", fx.Host)), []string{"small", "small"}},
		"preferred anti-affinity":       {fx.Pods(2, "web", oneCPU, fx.RatherApart("web", fx.Host)), []string{"small", "small"}},
		"a host port":                   {fx.Pods(2, "web", oneCPU, hostPort), []string{"small", "small"}},
		"affinity grows the launch":     {fx.Pods(5, "web", oneCPU, fx.Beside("web", fx.Host)), []string{"large"}},
		"affinity to a pending pod":     {append(fx.Pods(2, "db", oneCPU), fx.Pod("cache", "cache", oneCPU, fx.Beside("db", fx.Host))), []string{"medium"}},
		"a required spread over hosts":  {fx.Pods(3, "web", oneCPU, fx.Spread("web", fx.Host, corev1.DoNotSchedule)), []string{"small", "small", "small"}},
		"affinity to a DaemonSet's pod": {one(daemonSet("agent", oneCPU), fx.Pod("web", "web", oneCPU, fx.Beside("agent", fx.Host))), []string{"small"}},
		"a preferred type":              {fx.Pods(1, "web", oneCPU, fx.Liking(corev1.LabelInstanceTypeStable, "large", 1)), []string{"large"}},
		"only the preference that cannot be met is given up": {
			fx.Pods(1, "web", oneCPU, fx.Liking(fx.Zone, "z", 100), fx.Liking(corev1.LabelInstanceTypeStable, "medium", 1)), []string{"medium"},
		},
		"no preference is worth a launch when there is room": {
			append(fx.Pods(2, "web", oneCPU, fx.RatherApart("web", fx.Host)), fx.ReadyNode("n1", "a", 2)), nil,
		},
		"a live daemon's requests outweigh its template's": {
			one(daemonSet("mesh", fx.Size(10, 10)), fx.Pod("mesh-1", "mesh", fx.Size(1500, 10), fx.On("gone"), fx.OwnedBy("DaemonSet", "mesh")), fx.Pod("web", "web", oneCPU)),
			[]string{"medium"},
		},
		"a daemon with no DaemonSet": {
			one(fx.Pod("mesh-1", "mesh", fx.Size(1500, 10), fx.On("gone"), fx.OwnedBy("DaemonSet", "mesh")), fx.Pod("web", "web", oneCPU)), []string{"medium"},
		},
	} {
		out := placePending(fx.View(test.objects...), poolOf(threeSizes()))
		assert.Empty(t, out.Unplaced, name)
		assert.Equal(t, test.want, launched(out, false), name)
	}
}

func TestSpreadUsesTheRoomThatALaunchOpensUp(t *testing.T) {
	c := fx.View(append(fx.Pods(6, "web", oneCPU, fx.Spread("web", fx.Zone, corev1.DoNotSchedule)),
		fx.ReadyNode("na", "a", 8), fx.ReadyNode("nb", "b", 8), fx.ReadyNode("nc", "c", 0))...)
	out := placePending(c, poolOf(threeSizes()))
	assert.Empty(t, out.Unplaced)
	assert.Equal(t, []string{"small/c"}, launched(out, true))
	assert.Len(t, out.Launches[0].Offerings, 1, "no other zone would do")
}

func TestUnconstrainedLaunchesEvenOutTheZones(t *testing.T) {
	c := fx.View(append(fx.Pods(16, "web", oneCPU), fx.ReadyNode("na", "a", 0))...)
	out := placePending(c, poolOf(threeSizes()))
	assert.Equal(t, []string{"large/b", "large/c"}, launched(out, true))
	assert.Len(t, out.Launches[0].Offerings, 3)
}

func TestDriverZoneLabelIsForeseen(t *testing.T) {
	claim := fx.Claim("data")
	pv := fx.Bind(claim, "ebs.csi.aws.com")
	pv.Spec.NodeAffinity = fx.Reach("topology.ebs.csi.aws.com/zone", "c")
	out := placePending(fx.View(claim, pv, fx.Pod("db", "db", oneCPU, fx.Claiming("data"))), poolOf(threeSizes()))
	assert.Equal(t, []string{"small/c"}, launched(out, true))
}

func TestHeavierPoolFillsItsLimitFirst(t *testing.T) {
	c := fx.View(fx.Pods(10, "web", oneCPU)...)
	heavy, light := limited("heavy", 10, corev1.ResourceCPU, 6), limited("light", 0, corev1.ResourceCPU, 100)
	pods := func(out *schedule.Outcome) map[string]int {
		byPool := map[string]int{}
		for _, launch := range out.Launches {
			byPool[launch.Pool] += len(launch.Pods)
		}
		return byPool
	}
	assert.Equal(t, map[string]int{"heavy": 6, "light": 4}, pods(placePending(c, light, heavy)))
	preferring := schedule.Request{Pods: c.UnboundPods(), Pools: []*schedule.Pool{light, heavy}, Prefer: light}
	assert.Equal(t, map[string]int{"light": 10}, pods(schedule.New(c, nil, nil).Place(preferring)))
}

func TestLimitsSpanOutcomesAndServeHighPriorityFirst(t *testing.T) {
	urgent := fx.Pod("urgent", "urgent", fx.Size(100, 100), func(pod *corev1.Pod) { pod.Spec.Priority = new(int32(1)) })
	c := fx.View(append(fx.Pods(12, "web", oneCPU), urgent)...)
	m, pools := schedule.New(c, nil, nil), []*schedule.Pool{limited("general", 0, v1alpha1.LimitNodes, 1)}
	out := m.Place(schedule.Request{Pods: c.UnboundPods(), Pools: pools})
	assert.Equal(t, []string{"large"}, launched(out, false))
	assert.Contains(t, out.Placed, key("urgent"))
	require.Len(t, out.Unplaced, 5)
	assert.Empty(t, m.Place(schedule.Request{Pods: []*view.Pod{out.Unplaced[0].Pod}, Pools: pools}).Launches)
}

func TestLikeLaunchesAsFewCopiesAsNeeded(t *testing.T) {
	old := fx.ReadyNode("old", "a", 4)
	c := fx.View(append(fx.Pods(3, "web", oneCPU, fx.On("old"), fx.RatherApart("web", fx.Host)), old)...)
	out := schedule.New(c, nil, nil).Place(schedule.Request{Pods: c.PodsOn("old"), Like: c.Node("old")})
	require.Len(t, out.Launches, 1)
	assert.Len(t, out.Launches[0].Pods, 3)
	assert.Empty(t, out.Launches[0].Offerings)
}

func TestMovedPartnersStayTogether(t *testing.T) {
	c := fx.View(fx.ReadyNode("old", "a", 4), fx.ReadyNode("tight", "a", 1),
		fx.Pod("db", "db", oneCPU, fx.On("old")), fx.Pod("cache", "cache", oneCPU, fx.On("old"), fx.Beside("db", fx.Host)))
	out := schedule.New(c, nil, nil).Place(schedule.Request{Pods: c.PodsOn("old"), Prefer: poolOf(threeSizes())})
	assert.Empty(t, out.Unplaced)
	assert.Equal(t, []string{"small"}, launched(out, false))
}

func TestPendingPartnersAreLaunchedTogether(t *testing.T) {
	inZoneC := fx.Selecting(fx.Zone, "c")
	for name, test := range map[string]struct {
		objects []runtime.Object
		price   float64
	}{
		"the partner would fill another's node": {[]runtime.Object{
			fx.Pod("cache", "cache", fx.Size(3000, 1024), fx.Beside("db", fx.Host)), fx.Pod("db", "db", oneCPU), fx.Pod("big", "big", fx.Size(7000, 1024)),
		}, 0.55},
		"the partners would share a node": {
			append(fx.Pods(2, "db", oneCPU), fx.Pods(2, "cache", fx.Size(7000, 1024), fx.Beside("db", fx.Host))...), 0.72,
		},
		"one of a group is held to a zone": {[]runtime.Object{
			fx.Pod("free", "web", fx.Size(2000, 1024), fx.Beside("web", fx.Zone)), fx.Pod("held", "web", oneCPU, fx.Beside("web", fx.Zone), inZoneC),
		}, 0.20},
		"the follower is held to a zone": {[]runtime.Object{fx.Pod("db", "db", oneCPU), fx.Pod("cache", "cache", oneCPU, fx.Beside("db", fx.Zone), inZoneC)}, 0.10},
	} {
		out := placePending(fx.View(test.objects...), poolOf(threeSizes()))
		assert.Empty(t, out.Unplaced, name)
		assert.InDelta(t, test.price, priceOf(out), 1e-9, name)
	}
}

func TestOneShapeIsPackedAtTheOptimumWithinLimits(t *testing.T) {
	offerings := slices.Concat(fx.Offerings("small", fx.Size(2000, 8192), 0.05, "a"),
		fx.Offerings("medium", fx.Size(4000, 16384), 0.25, "a"), fx.Offerings("large", fx.Size(8000, 32768), 0.70, "a"))
	for nodes := 1; nodes <= 4; nodes++ {
		for pods := 1; pods <= 8*nodes+1; pods++ {
			served, want := min(pods, 8*nodes), math.Inf(1)
			for large := range nodes + 1 {
				for medium := range nodes - large + 1 {
					if small := (max(served-8*large-4*medium, 0) + 1) / 2; large+medium+small <= nodes {
						want = min(want, 0.70*float64(large)+0.25*float64(medium)+0.05*float64(small))
					}
				}
			}
			spec := &v1alpha1.LaunchSpec{Limits: fx.With(corev1.ResourceList{}, v1alpha1.LimitNodes, int64(nodes))}
			out := placePending(fx.View(fx.Pods(pods, "web", oneCPU)...), schedule.NewPool("general", spec, offerings))
			assert.Len(t, out.Placed, served, "%d pods, %d nodes", pods, nodes)
			assert.InDelta(t, want, priceOf(out), 1e-9, "%d pods, %d nodes", pods, nodes)
		}
	}
}

func TestUnplacedPodsAreToldWhy(t *testing.T) {
	plain, avoiding := poolOf(threeSizes()), poolOf(threeSizes()[:1])
	avoiding.Avoid = map[providers.Choice]bool{{InstanceType: "small", Zone: "a", CapacityType: providers.OnDemand}: true}
	tainted := schedule.NewPool("batch", &v1alpha1.LaunchSpec{Taints: []corev1.Taint{{Key: "batch", Effect: corev1.TaintEffectNoSchedule}}}, threeSizes())
	nothing := func(*corev1.Pod) {}
	for _, test := range []struct {
		pool   *schedule.Pool
		option fx.Option
		cause  schedule.Cause
		why    string
	}{
		{plain, func(pod *corev1.Pod) { pod.Spec.Overhead = fx.Size(63000, 0) }, schedule.NoFit, "it requests 64 of cpu, and the most that a new node would have free is 7"},
		{plain, fx.Selecting(fx.Zone, "z"), schedule.NoFit, "pool general: no offering matches its node selector or affinity"},
		{plain, fx.Beside("absent", fx.Zone), schedule.NoFit, "the pod affinity over topology.kubernetes.io/zone"},
		{plain, fx.Claiming("lost"), schedule.NoFit, `its PersistentVolumeClaim "lost" does not exist`},
		{plain, hostPort, schedule.NoFit, "a DaemonSet takes a host port"},
		{tainted, nothing, schedule.NoFit, "it does not tolerate the taint batch:NoSchedule"},
		{avoiding, nothing, schedule.Refused, "no capacity just now"},
		{limited("general", 0, corev1.ResourceCPU, 1), nothing, schedule.Refused, "the pool's limit on cpu"},
		{plain, func(pod *corev1.Pod) {
			pod.Spec.SchedulerName, pod.Annotations = "kai", map[string]string{"gpu-fraction": "0.5"}
		}, schedule.Unmodelled, `it uses a share of a GPU from the scheduler "kai"`},
		{plain, func(pod *corev1.Pod) {
			pod.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu", ResourceClaimName: new("absent")}}
		}, schedule.Unmodelled, `its ResourceClaim "absent" is not known`},
	} {
		out := placePending(fx.View(daemonSet("ingress", oneCPU, hostPort), fx.Pod("web", "web", oneCPU, test.option)), test.pool)
		require.Len(t, out.Unplaced, 1, test.why)
		assert.Equal(t, test.cause, out.Unplaced[0].Cause, test.why)
		assert.Contains(t, out.Unplaced[0].Why, test.why)
	}
}

func TestPoolKnowsItsNodes(t *testing.T) {
	spot := fx.Offerings("small", fx.Size(2000, 8192), 0.03, "a")[0]
	spot.CapacityType, spot.Labels[providers.LabelCapacityType], spot.ByRequest = providers.Spot, providers.Spot, true
	requiring := func(key string, values ...string) *schedule.Pool {
		requirements := []corev1.NodeSelectorRequirement{{Key: key, Operator: corev1.NodeSelectorOpIn, Values: values}}
		return schedule.NewPool("general", &v1alpha1.LaunchSpec{Requirements: requirements}, append(threeSizes(), spot))
	}
	c := fx.View(fx.NodeOf("spot", spot), fx.NodeOf("medium-c", threeSizes()[5]), fx.ReadyNode("unlisted", "b", 3), fx.Pod("web", "web", oneCPU, fx.Selecting(v1alpha1.LabelPool, "general")))
	zoned, anyCapacity := requiring(fx.Zone, "a", "b"), requiring(providers.LabelCapacityType, providers.Spot, providers.OnDemand)

	assert.InDelta(t, 0.10, priceOf(placePending(c, zoned)), 1e-9, "nobody gets spot by omission")
	assert.InDelta(t, 0.03, priceOf(placePending(c, anyCapacity)), 1e-9)
	assert.True(t, requiring(fx.Zone, "z").Empty())

	assert.Equal(t, "its label topology.kubernetes.io/zone is c, and the pool requires In a, b", zoned.Misfit(c.Node("medium-c")))
	assert.Contains(t, zoned.Misfit(c.Node("spot")), "its capacity type is spot")
	assert.Empty(t, anyCapacity.Misfit(c.Node("spot")))

	assert.Equal(t, "0.19 true", fmt.Sprint(zoned.Price(c.Node("medium-c"))))
	assert.Equal(t, "0 false", fmt.Sprint(zoned.Price(c.Node("unlisted"))))
	like, found := zoned.Like(c.Node("unlisted"))
	require.True(t, found)
	assert.Equal(t, "medium/b", like.InstanceType+"/"+like.Zone)
}

func TestSuspectOfferingsServeOnlyThePodsThatNeedThem(t *testing.T) {
	pool := poolOf(threeSizes())
	pool.Suspect = map[providers.Choice]int{}
	for _, choice := range pool.Choices() {
		if choice.InstanceType == "small" {
			pool.Suspect[choice] = 1
		}
	}
	free := placePending(fx.View(fx.Pods(1, "web", oneCPU)...), pool)
	require.Len(t, free.Launches, 1)
	for _, offering := range free.Launches[0].Offerings {
		assert.NotEqual(t, "small", offering.InstanceType)
	}

	bound := placePending(fx.View(fx.Pods(1, "web", oneCPU, fx.Selecting(corev1.LabelInstanceTypeStable, "small"))...), pool)
	require.Len(t, bound.Launches, 1)
	assert.Equal(t, "small", bound.Launches[0].Offerings[0].InstanceType)
}
