package promise

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/simulator/apiserver"
)

// mayAwaitLateRoom reports whether a drain that began without room for a pod may still be waiting for that room.
func (c *observer) mayAwaitLateRoom(tenure *v1alpha1.Tenure, p *tenureRecord) bool {
	retirement := tenure.Status.Retirement
	if !retirement.LaunchDeferred || retirement.GracePeriodSeconds == nil {
		return false
	}
	grace := time.Duration(*retirement.GracePeriodSeconds) * time.Second
	return deadlineOf(tenure).Sub(drainBegan(tenure, p)) <= grace+day
}

// idleAtMost is the longest that a replacement may be launched ahead of the move of pods that are sure to stay.
const idleAtMost = 90 * time.Minute

// checkNotTooSoon is for the launch of a replacement, for a healthy node whose pods are all marked for good.
func (c *launchChecker) checkNotTooSoon(old *v1alpha1.Tenure, horizon time.Time) {
	f, n := c.poolRecord(old.Spec.Pool), c.nodeOf(old)
	if !in(old, v1alpha1.Replacing, v1alpha1.Draining) || old.Status.Mode == v1alpha1.Graceful || old.Status.Reason == v1alpha1.Unhealthy ||
		old.Status.Retirement.GracePeriodSeconds == nil || !n.readyThroughout(horizon) || n.unhealthyAt.After(horizon.Add(-time.Minute)) ||
		c.leaving(old, horizon) || !c.undisturbed(f, horizon) || f.launches.failedSince(c.now().Add(-2*day)) {
		return
	}
	// A launch for pending pods is also recorded as the replacement that a node is owed.
	if owes(old) && slices.ContainsFunc(c.api.Pods.List(), func(pod *corev1.Pod) bool { return pod.Spec.NodeName == "" }) {
		return
	}
	// An Eventual deadline is set only when the drain begins.
	deadline := cmp.Or(deadlineOf(old), c.now().Add(time.Duration(*old.Status.Retirement.GracePeriodSeconds)*time.Second))
	pods := slices.DeleteFunc(c.api.PodsOn(n.name), func(pod *corev1.Pod) bool { return apiserver.PartOfNode(pod) || apiserver.Finished(pod) })
	mayMove := func(pod *corev1.Pod) bool {
		forcedAt := deadline.Add(-time.Duration(apiserver.GraceSeconds(pod)) * time.Second)
		return pod.DeletionTimestamp != nil || !Marked(pod, deadline) || forcedAt.Sub(c.now()) <= idleAtMost+c.leeway()
	}
	if len(pods) > 0 && !slices.ContainsFunc(pods, mayMove) {
		c.violated(BadNodes, subject(old), "its replacement was launched %s before its deadline, though none of its pods can move until then", deadline.Sub(c.now()).Round(time.Minute))
	}
}
