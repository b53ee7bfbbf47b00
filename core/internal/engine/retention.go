package engine

import (
	"slices"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/view"
)

// retention keeps track of the Retired Tenures.
type retention struct {
	names    view.Set
	outdated bool
	sweepAt  time.Time
}

// deleteOldTenures deletes the Retired Tenures that have had their time, and the oldest of too many.
func (e *Engine) deleteOldTenures() {
	r := &e.retired
	if !r.outdated && (r.sweepAt.IsZero() || !e.reached(r.sweepAt)) {
		return
	}
	r.outdated, r.sweepAt = false, time.Time{}
	var retired []*v1alpha1.Tenure
	for _, name := range r.names.Sorted() {
		if tenure := e.view.Tenure(name); tenure != nil && !e.view.Unsettled(name) && !unfinished(&tenure.Status) {
			retired = append(retired, tenure)
		}
	}
	slices.SortStableFunc(retired, func(a, b *v1alpha1.Tenure) int {
		return view.TimeOf(b.Status.PhaseSince).Compare(view.TimeOf(a.Status.PhaseSince))
	})
	for newer, tenure := range retired {
		keepFor := e.waits.Retention
		// Restraint, and the back-off after failed launches, are worked out from these.
		if tenure.Status.Repair != nil {
			keepFor = max(keepFor, e.waits.RestraintReset)
		}
		if tenure.Status.Launch != nil && len(e.failures) > 0 {
			keepFor = max(keepFor, failureCountsFor)
		}
		goesAt := view.TimeOf(tenure.Status.PhaseSince).Add(keepFor)
		if newer >= maxRetired || !e.now.Before(goesAt) {
			e.deleteTenure(tenure)
			goesAt = e.now.Add(usualBackOff)
		}
		r.sweepAt = Earliest(r.sweepAt, goesAt)
	}
	e.wake(r.sweepAt)
}
