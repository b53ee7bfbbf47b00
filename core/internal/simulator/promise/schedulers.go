package promise

import (
	"slices"
	"time"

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

// gangmates lists the other pods of the pod's scheduling group that run, or wait to.
func (c *observer) gangmates(pod *corev1.Pod) []*corev1.Pod {
	groupOf := func(pod *corev1.Pod) string {
		if group := pod.Spec.SchedulingGroup; group != nil && group.PodGroupName != nil {
			return pod.Namespace + "/" + *group.PodGroupName
		}
		return ""
	}
	group := groupOf(pod)
	if group == "" {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(c.api.Pods.List()), func(other *corev1.Pod) bool {
		return groupOf(other) != group || other.UID == pod.UID || !active(other)
	})
}

// checkGang is for an eviction that the controller was free to leave.
func (c *evictionChecker) checkGang(pod *corev1.Pod, m *machine, by *apiserver.Caller) {
	known := func(other *corev1.Pod) bool {
		return other.Spec.NodeName != "" && c.pods.boundAt(other).Before(by.Horizon)
	}
	if slices.ContainsFunc(c.gangmates(pod), known) &&
		m.findTenure(by.Horizon, func(t *v1alpha1.Tenure) bool { return underway(t) && t.Status.Mode != v1alpha1.Graceful }) == nil {
		c.violated(Applications, m.name(), "its Graceful drain evicted %s, and left the rest of its gang", apiserver.KeyOf(pod))
	}
}

// checkTry is for a launch that has just been stored. A workload whose try was Ready and did not help gets no other for a day.
func (c *launchChecker) checkTry(tenure *v1alpha1.Tenure, horizon time.Time) {
	try := tenure.Status.Launch.Try
	if try == nil || try.Helped {
		return
	}
	for _, other := range c.api.Tenures.List() {
		launch, at := other.Status.Launch, other.CreationTimestamp.Time
		if launch != nil && launch.Try != nil && other.UID != tenure.UID && launch.Try.Workload == try.Workload && !launch.Try.Helped &&
			launch.ReadyAt != nil && at.Add(rounding).Before(horizon) && c.now().Sub(at) < day-c.leeway() {
			c.violated(BadNodes, "pool "+tenure.Spec.Pool, "a second node was tried for %s, %s after one that had not helped", try.Workload, c.now().Sub(at).Round(time.Second))
		}
	}
}
