package promise

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenure-project/tenure/core/internal/simulator/agenda"
	"github.com/tenure-project/tenure/providers"
)

func TestDownAndDead(t *testing.T) {
	type change struct {
		minutesAgo int
		ready      corev1.ConditionStatus
	}
	for name, test := range map[string]struct {
		changes    []change
		lagMinutes int
		down, dead bool
	}{
		"a blip":                   {[]change{{1, "False"}}, 0, false, false},
		"not Ready for long":       {[]change{{30, "False"}}, 0, true, false},
		"silent for long":          {[]change{{6, "Unknown"}}, 0, true, true},
		"not Ready, then silent":   {[]change{{6, "False"}, {1, "Unknown"}}, 0, true, false},
		"two short spells":         {[]change{{8, "Unknown"}, {4, "True"}, {3, "Unknown"}}, 0, false, false},
		"back":                     {[]change{{9, "Unknown"}, {1, "True"}}, 0, false, false},
		"back, but not heard from": {[]change{{6, "Unknown"}, {4, "True"}}, 5, true, true},
	} {
		t.Run(name, func(t *testing.T) {
			now, n := time.Unix(1e9, 0), &node{machine: &machine{}}
			ago := func(minutes int) time.Time { return now.Add(-time.Duration(minutes) * time.Minute) }
			n.machine.State = providers.Running
			for _, change := range append([]change{{60, "True"}}, test.changes...) {
				ready := corev1.NodeCondition{Type: corev1.NodeReady, Status: change.ready, LastTransitionTime: metav1.NewTime(ago(change.minutesAgo))}
				n.add(ago(change.minutesAgo), &corev1.Node{Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{ready}}})
			}
			c := &observer{agenda: agenda.New(now)}
			assert.Equal(t, test.down, c.mayBeDown(n, ago(test.lagMinutes)), "down")
			assert.Equal(t, test.dead, c.mayBeDead(n, ago(test.lagMinutes)), "dead")
		})
	}
}
