package fleet

import (
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/view"
)

// FailedAt is when the Tenure's launch failed, if it did.
func FailedAt(status *v1alpha1.TenureStatus) time.Time {
	if status.Launch == nil {
		return time.Time{}
	}
	return view.TimeOf(status.Launch.FailedAt)
}

// TurnedDown reports whether the Tenure's launch failed and its node was not kept, so that it does not count as a replacement.
func TurnedDown(status *v1alpha1.TenureStatus) bool {
	return !FailedAt(status).IsZero() && !status.Launch.Kept
}

// Unproven reports whether the Tenure has a repair whose outcome is not known yet.
func Unproven(status *v1alpha1.TenureStatus) bool {
	return status.Repair != nil && status.Repair.Outcome == ""
}

// Unfinished reports whether a Tenure still tracks something that outlives its node: an owed replacement, a repair, a disruption or a Job.
func Unfinished(status *v1alpha1.TenureStatus) bool {
	return status.Retirement.ReplacementOwed || Unproven(status) || len(status.Disruptions) > 0 || len(status.Jobs) > 0
}

// TakesAnyNode reports whether a retirement accepts a replacement that is itself due.
// Only a roll that can still be called off does not, since it would gain nothing.
func TakesAnyNode(status *v1alpha1.TenureStatus) bool {
	return decision.PurposeOf(status) != decision.ForRoll || status.Mode == v1alpha1.Forceful || status.Retirement.ReplacementOwed
}

// NoticeLapses is how long after its time a notice is dropped if the instance is still there.
const NoticeLapses = time.Hour

// OvertimeFrom is the original deadline of a drain that has been extended, and zero for any other drain.
func OvertimeFrom(status *v1alpha1.TenureStatus) time.Time {
	r := &status.Retirement
	if status.Mode != v1alpha1.Eventual || status.Phase != v1alpha1.Draining || r.DrainStartedAt == nil || r.GracePeriodSeconds == nil {
		return time.Time{}
	}
	if end := r.DrainStartedAt.Add(decision.GraceOf(r.GracePeriodSeconds)); view.TimeOf(status.Deadline).After(end) {
		return end
	}
	return time.Time{}
}

// FailureCountsFor is how long a failed launch holds later launches back.
const FailureCountsFor = 24 * time.Hour

// StaysForNow reports whether the Tenure's node has not left service for good.
func StaysForNow(tenure *v1alpha1.Tenure) bool {
	return tenure.Status.Phase != v1alpha1.Kept && tenure.Status.Phase != v1alpha1.Terminating && tenure.Status.Phase != v1alpha1.Retired
}

// TurnLasts is how long a domain that is half done keeps its turn after its last retirement, and the pause that follows it.
const TurnLasts = 15 * time.Minute
