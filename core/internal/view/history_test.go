package view

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/providers"
)

func TestWhichStatusIsAFault(t *testing.T) {
	for conditionType, want := range map[string][]corev1.ConditionStatus{
		"Ready":       {"False", "Unknown"},
		"KernelReady": {"False"}, "GPUHealthy": {"False"}, "EtcdIsVoter": {"False"}, "SufficientIP": {"False"},
		"DiskPressure": {"True"}, "NetworkUnavailable": {"True"}, "KubeletUnhealthy": {"True"}, "DriverNotReady": {"True"},
	} {
		var faults []corev1.ConditionStatus
		for _, status := range []corev1.ConditionStatus{"True", "False", "Unknown"} {
			if (Condition{Type: conditionType, Status: status}).Fault() {
				faults = append(faults, status)
			}
		}
		assert.Equal(t, want, faults, conditionType)
	}
}

// chronicle keeps a node's history as the engine does. Times are minutes since the node's creation.
type chronicle struct {
	*Cluster
	status v1alpha1.TenureStatus
}

func minute(n int) time.Time { return time.Date(2026, 3, 2, 0, n, 0, 0, time.UTC) }

func (c *chronicle) ready(at int, status corev1.ConditionStatus) {
	c.Set(&corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: "n", CreationTimestamp: metav1.NewTime(minute(0))}, Spec: corev1.NodeSpec{ProviderID: "i"},
		Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: "Ready", Status: status, LastTransitionTime: metav1.NewTime(minute(at))}}},
	}, minute(at))
	c.record(at)
}

func (c *chronicle) record(at int) {
	c.status.History = c.History(c.Node("n"), &c.status, false, minute(at))
}

func (c *chronicle) lines() (lines []string) {
	for _, fault := range c.status.History {
		line := fmt.Sprint(fault.Type, " ", fault.Since.Sub(minute(0)).Minutes(), "-")
		if fault.Until != nil {
			line += fmt.Sprint(fault.Until.Sub(minute(0)).Minutes())
		}
		lines = append(lines, line+string(fault.Action))
	}
	return lines
}

func TestHistoryCountsAFlappingFaultOnceAndNoBoot(t *testing.T) {
	c := &chronicle{Cluster: New()}
	c.ready(0, "False")
	c.ready(1, "True")
	c.ready(10, "Unknown")
	c.ready(11, "False")
	c.ready(12, "True")
	c.Cluster = New() // The controller restarts.
	c.ready(16, "False")
	c.ready(20, "True")
	c.ready(25, "False")
	assert.Equal(t, []string{"Ready 10-20", "Ready 25-"}, c.lines())

	c.status.Phase, c.status.Reason, c.status.Action = v1alpha1.Rebooting, v1alpha1.Unhealthy, v1alpha1.Reboot
	c.status.Repair = &v1alpha1.RepairRecord{Condition: "Ready"}
	c.record(55)
	c.ready(58, "True")
	c.status.Reason, c.status.PhaseSince = v1alpha1.Requested, new(metav1.NewTime(minute(90)))
	c.ready(91, "Unknown")
	assert.Equal(t, []string{"Ready 10-20", "Ready 25-58Reboot"}, c.lines(), "a planned reboot is no fault")
}

func TestAnInstancesFaultLastsUntilItsProviderHasAnswered(t *testing.T) {
	c := &chronicle{Cluster: New()}
	c.SetInstance(providers.Instance{ID: "i", Conditions: []providers.Condition{{Type: "EC2SystemReady", Status: "False", Since: minute(5)}}}, minute(5))
	c.ready(5, "True")
	c.Cluster = New()
	c.ready(6, "True")
	assert.Equal(t, []string{"EC2SystemReady 5-"}, c.lines())
	c.SetInstance(providers.Instance{ID: "i"}, minute(7))
	c.record(7)
	assert.Equal(t, []string{"EC2SystemReady 5-7"}, c.lines())
}

func TestHistoryKeepsTheLatest(t *testing.T) {
	c := &chronicle{Cluster: New()}
	for at := 10; at <= 300; at += 10 {
		c.ready(at, "False")
		c.ready(at+1, "True")
	}
	assert.Len(t, c.lines(), maxHistory)
	assert.Equal(t, "Ready 110-111", c.lines()[0])
}
