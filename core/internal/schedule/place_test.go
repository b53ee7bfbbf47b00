package schedule_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/tenure-project/tenure/core/internal/schedule"
	fx "github.com/tenure-project/tenure/core/internal/schedule/fixture"
	"github.com/tenure-project/tenure/core/internal/view"
)

var oneCPU = fx.Size(1000, 1024)

func key(name string) view.Key { return view.Key{Namespace: "default", Name: name} }

// roomsOf lists the rooms that were given out, one for each pod.
func roomsOf(out *schedule.Outcome) []string {
	var rooms []string
	for placement := range maps.Values(out.Placed) {
		rooms = append(rooms, placement.Room)
	}
	slices.Sort(rooms)
	return rooms
}

func hintAt(room string) func(*view.Pod) string { return func(*view.Pod) string { return room } }

func arriving(name string, cpus int64) schedule.Arriving {
	node := view.NewNode(fx.ReadyNode(name, "a", cpus))
	return schedule.Arriving{Name: name, Labels: node.Labels, Allocatable: node.Allocatable}
}

func daemonSet(name string, requests corev1.ResourceList, options ...fx.Option) *appsv1.DaemonSet {
	pod := fx.Pod(name, name, requests, options...)
	return &appsv1.DaemonSet{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       appsv1.DaemonSetSpec{Template: corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}},
	}
}

func TestRoomIsUsedInOrderAndPromisedOnce(t *testing.T) {
	cordoned, unready := fx.ReadyNode("cordoned", "a", 8), fx.ReadyNode("unready", "a", 8)
	cordoned.Spec.Unschedulable, unready.Status.Conditions = true, nil
	c := fx.View(append(fx.Pods(4, "web", oneCPU),
		cordoned, unready, fx.ReadyNode("candidate", "a", 1), fx.ReadyNode("draining", "a", 8), fx.ReadyNode("plain", "a", 1))...)
	m := schedule.New(c, map[string]schedule.Use{"candidate": schedule.PendingOnly, "draining": schedule.NoRoom}, []schedule.Arriving{arriving("coming", 1)})
	var got []schedule.Placement
	for _, pod := range c.UnboundPods() {
		m.Place(schedule.Request{Pods: []*view.Pod{pod}}).Undo()
		out := m.Place(schedule.Request{Pods: []*view.Pod{pod}})
		got = append(got, out.Placed[pod.Key])
	}
	assert.Equal(t, []schedule.Placement{{Room: "plain", Ready: true}, {Room: "candidate", Ready: true}, {Room: "coming"}, {}}, got)
}

func TestMovedPodAvoidsItsOwnNodeAndCandidates(t *testing.T) {
	c := fx.View(fx.ReadyNode("old", "a", 8), fx.ReadyNode("candidate", "a", 8), fx.Pod("web", "web", oneCPU, fx.On("old")))
	m := schedule.New(c, map[string]schedule.Use{"candidate": schedule.PendingOnly}, nil)
	for _, hint := range []string{"", "old", "candidate"} {
		out := m.Place(schedule.Request{Pods: c.PodsOn("old"), Hint: hintAt(hint)})
		assert.Empty(t, out.Placed, hint)
		out.Undo()
	}
}

func TestAntiAffinityBindsBothSides(t *testing.T) {
	apart, nothing := fx.Apart("web", fx.Zone), func(*corev1.Pod) {}
	for name, options := range map[string][2]fx.Option{"the resident's": {apart, nothing}, "the newcomer's": {nothing, apart}} {
		c := fx.View(fx.ReadyNode("n1", "a", 4), fx.ReadyNode("n2", "a", 4), fx.ReadyNode("n3", "b", 4),
			fx.Pod("resident", "web", oneCPU, fx.On("n1"), options[0]), fx.Pod("newcomer", "web", oneCPU, options[1]))
		assert.Equal(t, []string{"n3"}, roomsOf(placePending(c)), name)
	}
}

func TestMovedPodStopsCountingWhereItWas(t *testing.T) {
	c := fx.View(fx.ReadyNode("old", "a", 2), fx.ReadyNode("new", "a", 2), fx.Pod("db", "db", oneCPU, fx.On("old"), fx.Apart("db", fx.Zone)))
	assert.Equal(t, []string{"new"}, roomsOf(schedule.New(c, nil, nil).Place(schedule.Request{Pods: c.PodsOn("old")})))
}

func TestDrainingNodeStaysADomainUnlessTaintsAreHonored(t *testing.T) {
	for policy, placed := range map[corev1.NodeInclusionPolicy]int{corev1.NodeInclusionPolicyIgnore: 0, corev1.NodeInclusionPolicyHonor: 1} {
		spread := func(pod *corev1.Pod) {
			fx.Spread("web", fx.Host, corev1.DoNotSchedule)(pod)
			pod.Spec.TopologySpreadConstraints[0].NodeTaintsPolicy = &policy
		}
		c := fx.View(fx.ReadyNode("old", "a", 4), fx.ReadyNode("other", "a", 4),
			fx.Pod("web-0", "web", oneCPU, spread, fx.On("old")), fx.Pod("web-1", "web", oneCPU, spread, fx.On("other")))
		assert.Len(t, schedule.New(c, nil, nil).Place(schedule.Request{Pods: c.PodsOn("old")}).Placed, placed, policy)
	}
}

func TestHintOnArrivingRoomHoldsOnlyForPendingAndPatientPods(t *testing.T) {
	c := fx.View(fx.ReadyNode("old", "a", 1), fx.ReadyNode("free", "a", 4), fx.Pod("moved", "web", oneCPU, fx.On("old")), fx.Pod("pending", "web", oneCPU))
	m := schedule.New(c, nil, []schedule.Arriving{arriving("coming", 4)})
	assert.Equal(t, []string{"coming"}, roomsOf(m.Place(schedule.Request{Pods: c.UnboundPods(), Hint: hintAt("coming")})))
	assert.Equal(t, []string{"free"}, roomsOf(m.Place(schedule.Request{Pods: c.PodsOn("old"), Hint: hintAt("coming")})))
	patient := schedule.Request{Pods: c.PodsOn("old"), Hint: hintAt("coming"), Patient: true}
	assert.Equal(t, []string{"coming"}, roomsOf(schedule.New(c, nil, []schedule.Arriving{arriving("coming", 4)}).Place(patient)))
}

func TestRegisteredArrivalReservesOnlyForMissingDaemons(t *testing.T) {
	node := fx.ReadyNode("joined", "a", 4)
	node.Status.Conditions = nil
	c := fx.View(append(fx.Pods(3, "web", oneCPU), node, daemonSet("logs", oneCPU), daemonSet("cni", oneCPU),
		fx.Pod("cni-1", "cni", oneCPU, fx.On("joined"), fx.OwnedBy("DaemonSet", "cni")))...)
	coming := arriving("coming", 4)
	coming.Node = c.Node("joined")
	out := schedule.New(c, nil, []schedule.Arriving{coming}).Place(schedule.Request{Pods: c.UnboundPods()})
	assert.Equal(t, []string{"coming", "coming"}, roomsOf(out))
}

func TestNominatedPodTakesTheRoomOfItsVictims(t *testing.T) {
	urgent := fx.Pod("urgent", "urgent", oneCPU, func(pod *corev1.Pod) { pod.Spec.Priority, pod.Status.NominatedNodeName = new(int32(10)), "n1" })
	c := fx.View(fx.ReadyNode("n1", "a", 1), fx.Pod("victim", "batch", oneCPU, fx.On("n1")), urgent, fx.Pod("other", "web", oneCPU))
	out := placePending(c, poolOf(threeSizes()))
	assert.Equal(t, "n1", out.Placed[key("urgent")].Room)
	require.Len(t, out.Launches, 1)
	assert.Equal(t, []*view.Pod{c.Pod(key("other"))}, out.Launches[0].Pods)
}

func TestSuccessorAsksForTheResizedRequests(t *testing.T) {
	shrinking := fx.Pod("web", "web", oneCPU, fx.On("old"), func(pod *corev1.Pod) {
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "main", Resources: &corev1.ResourceRequirements{Requests: fx.Size(3000, 1024)}}}
	})
	c := fx.View(fx.ReadyNode("old", "a", 4), fx.ReadyNode("small", "a", 1), shrinking)
	assert.EqualValues(t, 3000, c.Requested("old").MilliCPU)
	assert.Equal(t, []string{"small"}, roomsOf(schedule.New(c, nil, nil).Place(schedule.Request{Pods: c.PodsOn("old")})))
}

func TestVolumesOfMovedPods(t *testing.T) {
	ephemeral := fx.Claim("data")
	ephemeral.OwnerReferences = []metav1.OwnerReference{{Kind: "Pod", Name: "db", Controller: new(true)}}
	inZoneB := func(claim *corev1.PersistentVolumeClaim) []runtime.Object {
		pv := fx.Bind(claim, "disk")
		pv.Spec.NodeAffinity = fx.Reach(fx.Zone, "b")
		return []runtime.Object{claim, pv}
	}
	for name, test := range map[string]struct {
		objects []runtime.Object
		room    string
	}{
		"a dump without claims holds the pod to its zone": {nil, "in-b"},
		"a volume holds it to the volume's":               {inZoneB(fx.Claim("data")), "in-b"},
		"an ephemeral volume holds it nowhere":            {inZoneB(ephemeral), "in-a"},
	} {
		c := fx.View(append(test.objects, fx.ReadyNode("old", "b", 4), fx.ReadyNode("in-a", "a", 4), fx.ReadyNode("in-b", "b", 4),
			fx.Pod("db", "db", oneCPU, fx.On("old"), fx.Claiming("data")))...)
		assert.Equal(t, []string{test.room}, roomsOf(schedule.New(c, nil, nil).Place(schedule.Request{Pods: c.PodsOn("old")})), name)
	}
}

func TestMoveLeavesAPartlyMetPreferenceNoWorse(t *testing.T) {
	for name, test := range map[string]struct {
		preference fx.Option
		// The old node is in zone a with three replicas, and the other is in this zone with so many.
		zone     string
		replicas int
		made     bool
	}{
		"zones would collapse":    {fx.RatherApart("web", fx.Zone), "b", 3, false},
		"the zone stays the same": {fx.RatherApart("web", fx.Zone), "a", 3, true},
		"hosts would collapse":    {fx.RatherApart("web", fx.Host), "a", 1, false},
		"a host is as crowded":    {fx.RatherApart("web", fx.Host), "a", 0, true},
		"a skew would grow":       {fx.Spread("web", fx.Zone, corev1.ScheduleAnyway), "b", 1, false},
	} {
		c := fx.View(append(fx.Pods(3, "web", oneCPU, fx.On("old"), test.preference), fx.ReadyNode("old", "a", 8), fx.ReadyNode("other", test.zone, 8))...)
		for i := range test.replicas {
			fx.Set(c, fx.Pod(fmt.Sprint("other-", i), "web", oneCPU, fx.On("other"), test.preference))
		}
		m := schedule.New(c, nil, nil)
		_, made := m.TryMove(schedule.Move{Pods: m.Uphold(c.PodsOn("old"), nil)})
		assert.Equal(t, test.made, made, name)
	}
}

func TestKeepsDaemonOff(t *testing.T) {
	taint := corev1.Taint{Key: "tenure.sh/candidate", Effect: corev1.TaintEffectNoSchedule}
	tolerant := func(pod *corev1.Pod) {
		pod.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	}
	running := fx.Pod("logs-1", "logs", oneCPU, fx.On("n1"), fx.OwnedBy("DaemonSet", "logs"))
	keepsOff := func(objects ...runtime.Object) bool {
		c := fx.View(append(objects, fx.ReadyNode("n1", "a", 4))...)
		return schedule.KeepsDaemonOff(c, c.Node("n1"), taint)
	}
	assert.True(t, keepsOff(daemonSet("logs", oneCPU)))
	assert.False(t, keepsOff(daemonSet("logs", oneCPU), running))
	assert.False(t, keepsOff(daemonSet("logs", oneCPU, tolerant)))
	assert.False(t, keepsOff(daemonSet("logs", oneCPU, fx.Selecting(fx.Zone, "b"))))
}
