package report

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenure-project/tenure/core/internal/simulator/promise"
)

func TestDowntime(t *testing.T) {
	// A step puts a pod in a state, at a second of a run of an hour. Pod "a" is Ready from the start.
	type step struct {
		second     int
		pod, state string
	}
	for name, test := range map[string]struct {
		steps []step
		want  float64
	}{
		"a sibling stays":         {[]step{{0, "b", "ready"}, {10, "a", "evicted"}, {20, "a", "gone"}}, 0},
		"until a successor":       {[]step{{10, "a", "evicted"}, {11, "b", "unready"}, {20, "a", "gone"}, {70, "b", "ready"}}, 60},
		"across a namesake's gap": {[]step{{10, "a", "evicted"}, {600, "a", "gone"}, {601, "a", "unready"}, {610, "a", "ready"}}, 600},
		"to the end of the run":   {[]step{{600, "a", "unready"}}, 3000},
		"scaled to zero and back": {[]step{{10, "a", "deleted"}, {600, "a", "gone"}, {900, "b", "unready"}, {990, "b", "ready"}}, 0},
		"scaled away while down":  {[]step{{10, "a", "unready"}, {40, "a", "gone"}, {900, "b", "unready"}, {990, "b", "ready"}}, 30},
		"a finished job":          {[]step{{10, "a", "done"}, {11, "a", "gone"}}, 0},
		"never made again":        {[]step{{10, "a", "evicted"}, {15, "a", "gone"}}, 5},
	} {
		t.Run(name, func(t *testing.T) {
			start, d, pods := time.Unix(0, 0), downtime{workloads: map[promise.Workload]*availability{}}, map[string]*corev1.Pod{}
			for _, s := range append([]step{{0, "a", "unready"}, {0, "a", "ready"}}, test.steps...) {
				next := podIn(s.state)
				d.note(pods[s.pod], next, s.state == "evicted", start.Add(time.Duration(s.second)*time.Second))
				pods[s.pod] = next
			}
			assert.Equal(t, test.want, d.seconds(start.Add(time.Hour)))
		})
	}
}

func podIn(state string) *corev1.Pod {
	pod := &corev1.Pod{}
	pod.OwnerReferences = []metav1.OwnerReference{{Kind: "ReplicaSet", Name: "web", Controller: new(true)}}
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	switch state {
	case "gone":
		return nil
	case "unready":
		pod.Status.Conditions = nil
	case "done":
		pod.Status.Phase = corev1.PodSucceeded
	case "evicted", "deleted":
		pod.DeletionTimestamp = &metav1.Time{}
	}
	return pod
}
