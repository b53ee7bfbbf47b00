package search

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/schedule"
	fx "github.com/tenure-project/tenure/core/internal/schedule/fixture"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/providers"
)

var (
	small   = fx.Offerings("small", fx.Size(2000, 8192), 0.10, "a", "b")
	medium  = fx.Offerings("medium", fx.Size(4000, 16384), 0.19, "a", "b")
	large   = fx.Offerings("large", fx.Size(8000, 32768), 0.34, "a", "b")
	threeOf = slices.Concat(small, medium, large)
)

// node is one with that many pods of one CPU, all of the app web.
func node(name string, offering providers.Offering, pods int, options ...fx.Option) []runtime.Object {
	objects := []runtime.Object{fx.NodeOf(name, offering)}
	for i := range pods {
		objects = append(objects, fx.Pod(fmt.Sprint(name, "-", i), "web", fx.Size(1000, 1024), append(options, fx.On(name))...))
	}
	return objects
}

func worldOf(offerings []providers.Offering, nodes ...[]runtime.Object) *world {
	return newWorld(fx.View(slices.Concat(nodes...)...), offerings)
}

// summary has a line for each group: its nodes, and what replaces them.
func summary(result Result) (lines []string) {
	for _, group := range result.Groups {
		var words []string
		for _, n := range group.Nodes {
			words = append(words, n.Name)
		}
		for _, launch := range group.Launches {
			words = append(words, "+"+launch.Offerings[0].InstanceType)
		}
		lines = append(lines, strings.Join(words, " "))
	}
	return lines
}

func (w *world) planWith(edit func(name string, n *Node)) []string {
	offers := w.offers()
	for i := range offers {
		edit(offers[i].Node.Name, &offers[i])
	}
	return summary(Plan(schedule.New(w.Cluster, nil, nil), offers, w.pods()))
}

func TestPlans(t *testing.T) {
	unlisted := fx.Offerings("unlisted", fx.Size(8000, 32768), 0, "a")[0]
	dear := fx.Offerings("dear", fx.Size(2000, 8192), 0.2, "a")[0]
	softly := fx.Spread("web", fx.Zone, corev1.ScheduleAnyway)
	foreign := func(pod *corev1.Pod) {
		pod.Spec.Volumes = []corev1.Volume{{Name: "disk", VolumeSource: corev1.VolumeSource{ISCSI: &corev1.ISCSIVolumeSource{}}}}
	}
	for name, test := range map[string]struct {
		*world
		want []string
	}{
		"empty nodes, then removals, then replacements": {
			worldOf(threeOf, node("n1", large[1], 1, fx.Selecting(fx.Zone, "b")), node("n2", small[0], 1, fx.Selecting(fx.Zone, "a")),
				node("n3", small[0], 1, fx.Selecting(fx.Zone, "a")), node("n4", small[0], 0)),
			[]string{"n4", "n2", "n1 +small"},
		},
		"as few pods as possible move":    {worldOf(large, node("n1", large[0], 5), node("n2", large[0], 2)), []string{"n2"}},
		"as much cost as possible goes":   {worldOf(nil, node("n1", medium[0], 1), node("n2", large[0], 3)), []string{"n2"}},
		"a full node goes into real room": {worldOf(threeOf, node("n1", small[0], 2), node("n2", large[0], 6)), []string{"n1"}},
		"one node becomes two":            {worldOf(threeOf, node("n1", large[0], 6)), []string{"n1 +medium +small"}},
		"5% is not worth a replacement":   {worldOf(threeOf, node("n1", small[0], 2), node("n2", small[0], 2)), nil},
		"the smallest group that pays":    {worldOf(slices.Concat(small, large), fullSmallNodes(5)...), []string{"n0 n1 n2 n3 +large"}},
		"a node rides along on a launch with room to spare": {
			worldOf(append(large[:1:1], dear), node("n1", dear, 2), node("n2", dear, 2), node("n3", dear, 2)), []string{"n1 n2 n3 +large"},
		},
		"an unknown price is never replaced": {worldOf(threeOf, node("n1", unlisted, 1)), nil},
		"an unmodelled pod is never moved":   {worldOf(threeOf, node("n1", large[0], 1, foreign), node("n2", large[0], 1, foreign)), nil},
		"a preferred spread is kept":         {worldOf(small, node("n1", small[0], 1, softly), node("n2", small[1], 1, softly)), nil},
		"one that is broken already is not":  {worldOf(large, node("n1", large[0], 3, softly), node("n2", large[0], 1, softly), node("n3", large[1], 0)), []string{"n3", "n2"}},
		"a preferred anti-affinity is kept":  {worldOf(small, node("n1", small[0], 1, fx.RatherApart("web", fx.Host)), node("n2", small[0], 1)), nil},
		"a preferred node affinity is kept":  {worldOf(threeOf, node("n1", large[0], 1, fx.Liking(corev1.LabelInstanceTypeStable, "large", 1))), nil},
	} {
		assert.Equal(t, test.want, summary(test.plan()), name)
	}
}

func fullSmallNodes(count int) (nodes [][]runtime.Object) {
	for i := range count {
		nodes = append(nodes, node(fmt.Sprint("n", i), small[0], 2))
	}
	return nodes
}

func TestWhoGoesAmongEquals(t *testing.T) {
	w := worldOf(small, node("n1", small[0], 1), node("n2", small[0], 1))
	forNode := func(only string, edit func(*Node)) []string {
		return w.planWith(func(name string, n *Node) {
			if name == only {
				edit(n)
			}
		})
	}
	assert.Equal(t, []string{"n1"}, forNode("", nil))
	assert.Equal(t, []string{"n2"}, forNode("n1", func(n *Node) { n.Cost = 1 }))
	assert.Equal(t, []string{"n2"}, forNode("n1", func(n *Node) { n.Standing = PodBlocked }))
	assert.Equal(t, []string{"n2"}, forNode("n1", func(n *Node) { n.Standing = Held }))
	assert.Equal(t, []string{"n2"}, forNode("n1", func(n *Node) { n.EmptyOnly = true }))
	assert.Equal(t, []string{"n2"}, forNode("n2", func(n *Node) { n.Planned = true }))
}

func TestNodeThatIsPromisedOrAwaitedStays(t *testing.T) {
	w := worldOf(small, node("n1", small[0], 0), fx.Pods(1, "pending", fx.Size(1000, 1024)))
	m := schedule.New(w.Cluster, nil, nil)
	m.Place(schedule.Request{Pods: w.UnboundPods()})
	assert.Empty(t, Plan(m, w.offers(), w.pods()).Groups)

	w = worldOf(threeOf, node("old", large[0], 1), node("replacement", small[0], 0))
	w.hints[w.PodsOn("old")[0].Key] = "replacement"
	assert.Equal(t, []string{"old"}, w.planWith(func(name string, n *Node) { n.Planned = name == "old" }))
}

func TestNodeThatIsNoRoomMayGoButTakesNoPod(t *testing.T) {
	w := worldOf(nil, node("due", large[0], 5), node("n2", small[0], 1))
	m := schedule.New(w.Cluster, map[string]schedule.Use{"due": schedule.PendingOnly}, nil)
	offers := w.offers()
	offers[0].Planned = true
	assert.Empty(t, Plan(m, offers, w.pods()).Groups)
	fx.Set(w.Cluster, node("n3", large[0], 3)...)
	m = schedule.New(w.Cluster, map[string]schedule.Use{"due": schedule.PendingOnly}, nil)
	assert.Equal(t, []string{"due"}, summary(Plan(m, w.offers()[:1], w.pods())))
}

func TestStatefulPodMustFindRoomAfterTheOthers(t *testing.T) {
	w := worldOf(nil, node("n1", small[0], 1), node("n2", large[0], 7), node("n3", small[1], 0))
	fx.Set(w.Cluster, fx.Pod("db-0", "db", fx.Size(1000, 2048), fx.On("n1"), fx.OwnedBy("StatefulSet", "db"), fx.Selecting(fx.Zone, "a")),
		fx.Pod("heavy", "heavy", fx.Size(1000, 7168), fx.On("n3")))
	assert.Empty(t, w.planWith(func(name string, n *Node) { n.EmptyOnly = name != "n1" }))
}

func TestWorkLimitLeavesAValidPlan(t *testing.T) {
	var nodes [][]runtime.Object
	for i := range 100 {
		nodes = append(nodes, node(fmt.Sprint("n", i), large[0], 2))
	}
	w := worldOf(large, nodes...)
	m := schedule.New(w.Cluster, nil, nil)
	candidates, _ := appraise(m, w.offers(), once)
	cut, whole := plan(m, candidates, Pods{}, 100), w.plan()
	assert.True(t, cut.CutShort)
	assert.NotEmpty(t, cut.Groups)
	assert.Less(t, len(cut.Groups), len(whole.Groups))
	assert.False(t, whole.CutShort)
	assert.Len(t, whole.Groups, 75)
	w.carryOut(t, cut, 0)
}

// carryOut checks each promise of a plan while it moves the pods, a group at a time, to where the plan says.
func (w *world) carryOut(t *testing.T, result Result, seed uint64) {
	for _, group := range result.Groups {
		before, after := 0.0, 0.0
		for _, launch := range group.Launches {
			dearest := launch.Offerings[len(launch.Offerings)-1]
			after += dearest.Price
			fx.Set(w.Cluster, fx.NodeOf(launch.Name, dearest), fx.CSINodeOf(launch.Name, dearest))
		}
		var pods []*view.Pod
		for _, n := range group.Nodes {
			price, _ := w.pool.Price(n)
			before += price
			w.mark(n, view.Marks{Retiring: true})
			for _, pod := range w.PodsOn(n.Name) {
				require.False(t, w.planned.Has(result.Placed[pod.Key]) && !result.CutShort, "seed %d: %s lands on a node that goes", seed, pod.Name)
				pods = append(pods, fx.Rebind(w.Cluster, pod, ""))
			}
		}
		require.LessOrEqual(t, group.Cost, (before-after)*Horizon.Hours()+1e-6, "seed %d: even the dearest offerings must pay", seed)
		for _, pod := range fx.BindAsPlanned(w.Cluster, pods, func(pod *view.Pod) string { return result.Placed[pod.Key] }) {
			assert.Fail(t, "a pod cannot go where it was placed", "seed %d: %s", seed, pod.Name)
			w.DeletePod(pod.Key, pod.UID, time.Time{})
		}
	}
}

func randomWorld(seed uint64) *world {
	random := fx.NewRandom(seed)
	offerings := random.Offerings()
	return newWorld(random.Populate(offerings, 2+random.IntN(9), 2+random.IntN(10)), offerings)
}

func TestRandomPlansKeepTheirPromises(t *testing.T) {
	for seed := range uint64(300) {
		w := randomWorld(seed)
		result := w.plan()
		require.Equal(t, summary(result), summary(randomWorld(seed).plan()), "seed %d: a plan depends on nothing but its input", seed)
		w.carryOut(t, result, seed)
	}
}

func TestPlanKeepsItsRemovalsWhileNothingChanges(t *testing.T) {
	for seed := range uint64(300) {
		w := randomWorld(seed)
		removals := slices.DeleteFunc(summary(w.plan()), func(line string) bool { return strings.Contains(line, "+") })
		w.plan()
		assert.Subset(t, sets.List(w.planned), removals, "seed %d", seed)
	}
}

func TestPodsDoNotMoveToANodeThatGoesWhenItsHoldEnds(t *testing.T) {
	planOf := func(oldPods, youngPods int, lapsing bool) []string {
		w := worldOf(large, node("old", large[0], oldPods), node("young", large[0], youngPods))
		return w.planWith(func(name string, n *Node) {
			if name == "young" {
				n.Standing, n.HeldBriefly = Held, lapsing
			}
		})
	}
	assert.Equal(t, []string{"young"}, planOf(7, 0, true))
	assert.Equal(t, []string{"young"}, planOf(6, 1, true))
	assert.Equal(t, []string{"old"}, planOf(1, 6, true), "the young node would stay")
	assert.Equal(t, []string{"old"}, planOf(7, 0, false))
}

func TestAMoveMustPay(t *testing.T) {
	spot := fx.Offerings("spot", fx.Size(2000, 8192), 0.04, "a")
	removable := func() *world { return worldOf(large, node("n1", large[0], 2), node("n2", large[0], 5)) }
	dear := func() *world { return worldOf(slices.Concat(small, spot), node("n1", small[0], 2)) }
	for name, test := range map[string]struct {
		*world
		edit func(*Node)
		want []string
	}{
		"two evictions at six hours each pay within two": {removable(), func(n *Node) { n.Lull = 2 * time.Hour }, []string{"n1"}},
		"but not within one":                             {removable(), func(n *Node) { n.Lull = time.Hour }, nil},
		"unless calm is worth less":                      {removable(), func(n *Node) { n.Lull, n.EvictionCost = time.Hour, time.Hour }, []string{"n1"}},
		"a better price outlasts any lull":               {dear(), func(n *Node) { n.Lull = 0 }, []string{"n1 +spot"}},
		"but may not be worth the evictions":             {dear(), func(n *Node) { n.EvictionCost = 100 * time.Hour }, nil},
		"a node that was just searched is passed over":   {dear(), func(n *Node) { n.Searched = true }, nil},
		"no pool may launch for it":                      {dear(), func(n *Node) { n.Replacing = nil }, nil},
		"a heavier pool replaces it first": {
			worldOf(small, node("n1", small[0], 2)),
			func(n *Node) {
				n.Replacing = []*schedule.Pool{schedule.NewPool("spot", &v1alpha1.LaunchSpec{}, spot), n.Pool}
			}, []string{"n1 +spot"},
		},
		"nodes that go before their launch share none": {
			worldOf(slices.Concat(medium, large), node("n1", large[0], 2), node("n2", large[1], 7)), func(n *Node) { n.Alone = true }, []string{"n1 +medium"},
		},
	} {
		assert.Equal(t, test.want, test.planWith(func(_ string, n *Node) { test.edit(n) }), name)
	}
}

func TestPodsDoNotMoveToANodeThatShouldBeReplaced(t *testing.T) {
	assert.Equal(t, []string{"n1 n2 +small"}, summary(worldOf(threeOf, node("n1", large[0], 1), node("n2", large[0], 1)).plan()))
}

func TestTheNodeWithTheLargestPodsDrainsFirst(t *testing.T) {
	w := worldOf(large, node("n1", small[0], 1), node("n2", small[0], 0), node("n3", large[0], 5))
	fx.Set(w.Cluster, fx.Pod("big", "big", fx.Size(2000, 1024), fx.On("n2")))
	assert.Equal(t, []string{"n2", "n1"}, summary(w.plan()))
}
