package schedule_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/schedule"
	fx "github.com/tenure-project/tenure/core/internal/schedule/fixture"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/providers"
)

// cheapestByTrial tries every number of each type.
func cheapestByTrial(holds []int, prices []float64, count int) float64 {
	if count <= 0 {
		return 0
	}
	best := math.Inf(1)
	for n := 0; len(holds) > 0 && (n == 0 || holds[0] > 0 && (n-1)*holds[0] < count); n++ {
		best = min(best, float64(n)*prices[0]+cheapestByTrial(holds[1:], prices[1:], count-n*holds[0]))
	}
	return best
}

func TestOneShapeIsPackedAtTheOptimum(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		cpu, memory, count := 100+random.Int64N(2000), 100+random.Int64N(4000), 1+random.IntN(60)
		offerings, holds, prices := []providers.Offering{}, []int{}, []float64{}
		for i := range 4 {
			cpus, mebibytes, price := 2100+random.Int64N(14000), 4100+random.Int64N(30000), 0.05+random.Float64()
			offerings = append(offerings, fx.Offerings(fmt.Sprint("type-", i), fx.Size(cpus, mebibytes), price, "a", "b")...)
			holds, prices = append(holds, int(min(cpus/cpu, mebibytes/memory))), append(prices, price)
		}
		c := fx.View()
		for i := range count {
			// As in a StatefulSet, each has a label of its own.
			fx.Set(c, fx.Pod(fmt.Sprint("db-", i), "db", fx.Size(cpu, memory), func(pod *corev1.Pod) { pod.Labels["name"] = pod.Name }))
		}
		out := placePending(c, poolOf(offerings))
		require.Empty(t, out.Unplaced, "seed %d", seed)
		require.InDelta(t, cheapestByTrial(holds, prices, count), priceOf(out), 1e-5, "seed %d", seed)
		require.LessOrEqual(t, boundOf(c, poolOf(offerings)), priceOf(out)+1e-9, "seed %d", seed)
	}
}

// randomRequest is a cluster with pending pods, and two pools that may have limits.
func randomRequest(seed uint64) (*view.Cluster, schedule.Request, corev1.ResourceList) {
	random := fx.NewRandom(seed)
	offerings := random.Offerings()
	c := random.Populate(offerings, random.IntN(5), random.IntN(8))
	for range 1 + random.IntN(8) {
		fx.Set(c, random.Replicas(6)...)
	}
	fx.Set(c, random.Support...)
	var limits corev1.ResourceList
	if seed%3 == 0 {
		limits = fx.With(fx.With(corev1.ResourceList{}, corev1.ResourceCPU, 4+random.Int64N(20)), v1alpha1.LimitNodes, 1+random.Int64N(6))
	}
	pools := []*schedule.Pool{schedule.NewPool("heavy", &v1alpha1.LaunchSpec{Limits: limits, Weight: int32(seed % 2)}, offerings)}
	if seed%5 == 0 {
		pools = append(pools, poolOf(random.Offerings()))
	}
	return c, schedule.Request{Pods: c.UnboundPods(), Pools: pools}, limits
}

func namesOf(pods []*view.Pod) (names []string) {
	for _, pod := range pods {
		names = append(names, pod.Name)
	}
	return names
}

func roomIn(out *schedule.Outcome) func(*view.Pod) string {
	return func(pod *view.Pod) string { return out.Placed[pod.Key].Room }
}

// bindThoseThatFit binds the pods that need no launch, as the scheduler does at once, and returns the others that have a place.
func bindThoseThatFit(t *testing.T, c *view.Cluster, out *schedule.Outcome, seed uint64) (late []*view.Pod) {
	unaided := schedule.New(c, nil, nil).Place(schedule.Request{Pods: c.UnboundPods()})
	var early []*view.Pod
	for _, pod := range c.UnboundPods() {
		if placement, placed := out.Placed[pod.Key]; placement.Ready && unaided.Placed[pod.Key].Ready {
			early = append(early, pod)
		} else if placed {
			late = append(late, pod)
		}
	}
	assert.Empty(t, namesOf(fx.BindAsPlanned(c, early, roomIn(out))), "seed %d", seed)
	return late
}

func TestPlansHoldWhicheverOfferingsAreLaunched(t *testing.T) {
	for seed := range uint64(400) {
		c, request, limits := randomRequest(seed)
		out := schedule.New(c, nil, nil).Place(request)
		require.Equal(t, len(request.Pods), len(out.Placed)+len(out.Unplaced), "seed %d", seed)
		late := bindThoseThatFit(t, c, out, seed)
		var used view.Resources
		for i, launch := range out.Launches {
			require.NotEmpty(t, launch.Pods, "seed %d", seed)
			offering := launch.Offerings[(i+int(seed))%len(launch.Offerings)]
			require.LessOrEqual(t, offering.Price, 1.1*launch.Offerings[0].Price+1e-9, "seed %d", seed)
			node := fx.NodeOf(launch.Name, offering)
			fx.Set(c, node, fx.CSINodeOf(node.Name, offering))
			if launch.Pool == "heavy" {
				used = used.Plus(view.Resources{MilliCPU: offering.Allocatable.Cpu().MilliValue(), Pods: 1})
			}
		}
		if limits != nil {
			require.LessOrEqual(t, used.MilliCPU, limits.Cpu().MilliValue(), "seed %d", seed)
			require.LessOrEqual(t, used.Pods, limits.Name(v1alpha1.LimitNodes, "").Value(), "seed %d", seed)
		}
		assert.Empty(t, namesOf(fx.BindAsPlanned(c, late, roomIn(out))), "seed %d", seed)
	}
}

func TestUndoLeavesNoTraceAndAnswersRepeat(t *testing.T) {
	for seed := range uint64(150) {
		summary := func(out *schedule.Outcome) (lines []string) {
			for _, launch := range out.Launches {
				for _, pod := range launch.Pods {
					lines = append(lines, fmt.Sprint(pod.Name, launch.Offerings[0].InstanceType, launch.Offerings[0].Zone, len(launch.Pods)))
				}
			}
			for _, unplaced := range out.Unplaced {
				lines = append(lines, unplaced.Pod.Name+unplaced.Why)
			}
			return lines
		}
		c, request, _ := randomRequest(seed)
		m := schedule.New(c, nil, nil)
		first := m.Place(request)
		first.Undo()
		for _, node := range c.Nodes() {
			m.Place(schedule.Request{Pods: c.PodsOn(node.Name), Pools: request.Pools}).Undo()
		}
		require.Equal(t, len(first.Placed), len(m.Place(request).Placed), "seed %d", seed)
		c, request, _ = randomRequest(seed)
		require.Equal(t, summary(first), summary(schedule.New(c, nil, nil).Place(request)), "seed %d", seed)
	}
}

func TestNothingIsLaunchedTwice(t *testing.T) {
	for seed := range uint64(400) {
		c, request, limits := randomRequest(seed)
		if limits != nil {
			continue
		}
		first := schedule.New(c, nil, nil).Place(request)
		var coming []schedule.Arriving
		for _, launch := range first.Launches {
			o := launch.Offerings[0]
			coming = append(coming, schedule.Arriving{Name: launch.Name, Labels: o.Labels, Allocatable: view.ResourcesOf(o.Allocatable), VolumeLimits: o.VolumeLimits})
		}
		request.Pods, request.Hint = bindThoseThatFit(t, c, first, seed), roomIn(first)
		assert.Empty(t, launched(schedule.New(c, nil, coming).Place(request), true), "seed %d", seed)
	}
}

func TestSchedulerFollowsTheView(t *testing.T) {
	for seed := range uint64(60) {
		random := fx.NewRandom(seed)
		offerings := random.Offerings()
		c := random.Populate(offerings, 4, 0)
		following := schedule.NewScheduler(c)
		for range 40 {
			made := len(random.Support)
			pod := random.Pod()
			fx.Set(c, append(slices.Clone(random.Support[made:]), pod)...)
			pending := c.Pod(view.Key{Namespace: pod.Namespace, Name: pod.Name})
			picked := following.Pick(pending)
			require.Equal(t, schedule.NewScheduler(c).Pick(pending) != "", picked != "", "seed %d, %s", seed, pod.Name)
			if picked != "" {
				require.Empty(t, fx.BindWhilePossible(c, []*view.Pod{pending}, hintAt(picked)), "seed %d, %s", seed, pod.Name)
			}
			switch node := c.Nodes()[random.IntN(len(c.Nodes()))]; random.IntN(6) {
			case 0:
				marked := *node
				marked.Marks.Retiring = !node.Marks.Retiring
				c.SetNode(&marked, time.Time{})
			case 1:
				c.DeleteNode(node.Name, node.UID)
				fx.Set(c, random.Nodes(offerings, 1)[0])
			case 2:
				for _, bound := range c.PodsOn(node.Name) {
					c.DeletePod(bound.Key, bound.UID, time.Time{})
				}
			}
		}
	}
}

func TestSchedulerScores(t *testing.T) {
	pick := func(marks view.Marks, resident *corev1.Pod, options ...fx.Option) string {
		c := fx.View(fx.ReadyNode("n1", "a", 8), fx.ReadyNode("n2", "a", 8), fx.Pod("filler", "filler", fx.Size(2000, 8192), fx.On("n2")),
			resident, fx.Pod("web-1", "web", oneCPU, options...))
		marked := *c.Node("n1")
		marked.Marks = marks
		c.SetNode(&marked, time.Time{})
		return schedule.NewScheduler(c).Pick(c.Pod(key("web-1")))
	}
	stranger, sibling := fx.Pod("db", "db", oneCPU, fx.On("n1")), fx.Pod("web-0", "web", oneCPU, fx.On("n1"))
	assert.Equal(t, "n1", pick(view.Marks{}, stranger), "the least allocated")
	assert.Equal(t, "n2", pick(view.Marks{}, sibling), "the default spread")
	assert.Equal(t, "n2", pick(view.Marks{CandidateEffect: corev1.TaintEffectPreferNoSchedule}, stranger))
	assert.Equal(t, "n2", pick(view.Marks{Cordon: true}, stranger))
	assert.Equal(t, "n2", pick(view.Marks{}, stranger, fx.Liking(fx.Host, "n2", 1)))
	assert.Equal(t, "n2", pick(view.Marks{}, stranger, fx.RatherApart("db", fx.Host)))
}
