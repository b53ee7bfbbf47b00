package promise

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/simulator/apiserver"
)

// checkOtherScheduler is for an eviction that the controller was free to leave. A pod that came after the drain began could not have kept it from starting.
func (c *evictionChecker) checkOtherScheduler(pod *corev1.Pod, m *machine, by *apiserver.Caller) {
	name := pod.Spec.SchedulerName
	if name == "" || name == corev1.DefaultSchedulerName {
		return
	}
	tenure := m.findTenure(by.Horizon, draining)
	if tenure != nil && c.pods.boundAt(pod).Before(c.tenureRecords[tenure.UID].startedBy.Horizon) &&
		m.findTenure(by.Horizon, func(t *v1alpha1.Tenure) bool { return underway(t) && t.Status.Reason != v1alpha1.Underutilized }) == nil {
		c.violated(Applications, m.name(), "%s was moved to save money, though the scheduler %s places it", apiserver.KeyOf(pod), name)
	}
}
