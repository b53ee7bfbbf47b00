package view

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/internal/textfile"
)

// SchedulerRefusal is what the scheduler has said of a pod that it has not bound.
type SchedulerRefusal struct {
	// Since is when it first refused the pod, and zero if that is not known.
	Since time.Time
	// Message is the scheduler's own, made safe to print. It is shown to people, and never parsed.
	Message string
	// Unschedulable means that it found no node. Otherwise it failed, or has said nothing, and one more node would not help.
	Unschedulable bool
}

// longestRefusal leaves room in an Event for Tenure's own words.
const longestRefusal = 700

func refusalOf(pod *corev1.Pod) *SchedulerRefusal {
	if pod.Spec.NodeName != "" {
		return nil
	}
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse && c.Reason != corev1.PodReasonSchedulingGated {
			return &SchedulerRefusal{c.LastTransitionTime.UTC(), textfile.Cut(c.Message, longestRefusal), c.Reason == corev1.PodReasonUnschedulable}
		}
	}
	// Another scheduler need not write the condition, and may not even be installed.
	if otherScheduler(&pod.Spec) != "" {
		return &SchedulerRefusal{Since: pod.CreationTimestamp.UTC()}
	}
	return nil
}

func otherScheduler(spec *corev1.PodSpec) string {
	if spec.SchedulerName == corev1.DefaultSchedulerName {
		return ""
	}
	return spec.SchedulerName
}

// beyondRequests names what a pod asks of another scheduler, other than plain requests, if anything.
func beyondRequests(pod *corev1.Pod) string {
	switch {
	case len(pod.Spec.ResourceClaims) > 0:
		return "resource claims"
	case pod.Annotations["gpu-fraction"] != "" || pod.Annotations["gpu-memory"] != "":
		// KAI's pods ask for it by annotation, and so would seem to fit on a node with no GPU.
		return "a share of a GPU"
	default:
		return ""
	}
}
