package request

import (
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
)

// KeepFromNow returns the Keep that gives a node that long. The annotation counts from when the node
// became Kept, but whoever asks for an hour means the coming one. tenure may be nil.
func KeepFromNow(keep *time.Duration, tenure *v1alpha1.Tenure, now time.Time) *time.Duration {
	if keep == nil || *keep == 0 || tenure == nil || tenure.Status.Phase != v1alpha1.Kept || tenure.Status.PhaseSince == nil {
		return keep
	}
	return new(min(v1alpha1.MaxKeep, *keep+max(0, now.Sub(tenure.Status.PhaseSince.Time).Round(time.Second))))
}

// Lost reports whether a Node that was created at that time has registered again during its retirement, and so without
// its annotations. Their absence then withdraws nothing, and a cancel must be written to the Tenure.
func Lost(nodeCreatedAt time.Time, status *v1alpha1.TenureStatus) bool {
	return status.Retirement.StartedAt != nil && nodeCreatedAt.After(status.Retirement.StartedAt.Time)
}
