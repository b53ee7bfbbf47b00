package fleet

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/view"
)

var midnight = time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC)

func minute(n int) time.Time { return midnight.Add(time.Duration(n) * time.Minute) }

func TestOnlyALongSilenceIsDeath(t *testing.T) {
	for _, test := range []struct {
		status     corev1.ConditionStatus
		minutes    int
		down, live bool
	}{
		{corev1.ConditionTrue, 60, false, true},
		{corev1.ConditionFalse, 4, false, true},
		{corev1.ConditionFalse, 60, true, true},
		{corev1.ConditionUnknown, 4, false, true},
		{corev1.ConditionUnknown, 5, true, false},
	} {
		fl := &Fleet{View: view.New(), Clock: &clock.Clock{Waits: clock.DefaultWaits()}}
		fl.Clock.Set(minute(test.minutes))
		node := &view.Node{Conditions: []view.Condition{{Type: string(corev1.NodeReady), Status: test.status, Reported: midnight}}}
		assert.Equal(t, []bool{test.down, test.live}, []bool{fl.Down(node), fl.Live(node)}, "%+v", test)
	}
}
