package dump

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
)

// latestOf is the later of latest and the last thing that the object has seen happen.
// A kubelet renews its node's conditions every five minutes, so over a whole dump this is close to when it was taken.
func latestOf(object typed, latest time.Time) time.Time {
	note := func(at time.Time) {
		if at.After(latest) {
			latest = at.UTC()
		}
	}
	note(object.GetCreationTimestamp().Time)
	switch o := object.(type) {
	case *corev1.Node:
		for _, condition := range o.Status.Conditions {
			note(condition.LastHeartbeatTime.Time)
			note(condition.LastTransitionTime.Time)
		}
	case *v1alpha1.Tenure:
		// One that was written by hand says nothing of when the dump was taken.
		if o.UID != "" && o.Status.PhaseSince != nil {
			note(o.Status.PhaseSince.Time)
		}
	case *corev1.Pod:
		for _, condition := range o.Status.Conditions {
			note(condition.LastTransitionTime.Time)
		}
	}
	return latest
}
