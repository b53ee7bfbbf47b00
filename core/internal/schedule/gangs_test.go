package schedule_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/tenure-project/tenure/core/internal/schedule"
	fx "github.com/tenure-project/tenure/core/internal/schedule/fixture"
)

func TestAGangIsLaunchedForWholeOrNotAtAll(t *testing.T) {
	// Each pod needs a node of 8 CPUs, and the limit allows three.
	gang := func(name string, size int, options ...func(*corev1.Pod)) (pods []runtime.Object) {
		for i := range size {
			pod := fx.Pod(fmt.Sprint(name, i), name, fx.Size(5000, 1))
			pod.Annotations = map[string]string{"scheduling.k8s.io/group-name": name}
			for _, option := range options {
				option(pod)
			}
			pods = append(pods, pod)
		}
		return pods
	}
	least := func(n string) func(*corev1.Pod) {
		return func(pod *corev1.Pod) { pod.Annotations["scheduling.volcano.sh/group-min-member"] = n }
	}
	lastGated := func(pod *corev1.Pod) {
		if pod.Name == "a1" {
			pod.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "wait"}}
		}
	}
	ended := func(phase corev1.PodPhase, count int) func(*corev1.Pod) {
		return func(pod *corev1.Pod) {
			if pod.Name < fmt.Sprint("a", count) {
				pod.Spec.NodeName, pod.Status.Phase = "gone", phase
			}
		}
	}
	for name, test := range map[string]struct {
		pods               []runtime.Object
		launches, unplaced int
	}{
		"it fits":                          {gang("a", 3), 3, 0},
		"it passes the limit":              {gang("a", 4), 0, 4},
		"the limit serves one of two":      {append(gang("a", 2), gang("b", 2)...), 2, 2},
		"a large one holds up no other":    {append(gang("a", 4), gang("b", 2)...), 2, 4},
		"enough of it fits":                {gang("a", 4, least("3")), 3, 1},
		"a member has yet to be made":      {gang("a", 2, least("3")), 0, 2},
		"the other members have succeeded": {gang("a", 4, least("4"), ended(corev1.PodSucceeded, 3)), 1, 0},
		"the other members have failed":    {gang("a", 4, least("4"), ended(corev1.PodFailed, 3)), 0, 1},
		"the rest of it passes the limit":  {gang("a", 5, least("5"), ended(corev1.PodSucceeded, 1)), 0, 4},
		"a member is gated":                {gang("a", 2, lastGated), 0, 1},
		"each member may start by itself":  {gang("a", 4, least("1")), 3, 1},
	} {
		c := fx.View(test.pods...)
		request := schedule.Request{Pools: []*schedule.Pool{limited("general", 0, corev1.ResourceCPU, 24)}}
		for _, pod := range c.UnboundPods() {
			if pod.Pending() {
				request.Pods = append(request.Pods, pod)
			}
		}
		out := schedule.New(c, nil, nil).PlaceWhole(request)
		assert.Len(t, out.Launches, test.launches, name)
		assert.Len(t, out.Unplaced, test.unplaced, name)
	}
}
