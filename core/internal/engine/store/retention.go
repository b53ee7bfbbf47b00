package store

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/view"
)

const maxRetired = 5000

type retention struct {
	names    view.Set
	outdated bool
	sweepAt  time.Time
}

// Index notes whether a Tenure is Retired, after it was created, changed or deleted.
func (st *Store) Index(name string) {
	tenure := st.view.Tenure(name)
	retired := tenure != nil && tenure.Status.Phase == v1alpha1.Retired
	fleet.Include(st.retired.names, name, retired)
	st.retired.outdated = st.retired.outdated || retired
}

// DeleteOldTenures deletes the Retired Tenures that are past their retention, and the oldest beyond maxRetired.
func (st *Store) DeleteOldTenures() {
	r := &st.retired
	if !r.outdated && (r.sweepAt.IsZero() || !st.clock.Reached(r.sweepAt)) {
		return
	}
	r.outdated, r.sweepAt = false, time.Time{}
	var retired []*v1alpha1.Tenure
	for _, name := range sets.List(r.names) {
		if tenure := st.view.Tenure(name); tenure != nil && !st.view.WritePending(name) && !fleet.Unfinished(&tenure.Status) {
			retired = append(retired, tenure)
		}
	}
	slices.SortStableFunc(retired, func(a, b *v1alpha1.Tenure) int {
		return view.TimeOf(b.Status.PhaseSince).Compare(view.TimeOf(a.Status.PhaseSince))
	})
	lastLoad := st.fleet.Moves.LastLoad()
	for newer, tenure := range retired {
		// The latest consolidation's records stay until the next, or its pods would be moved again with nothing changed.
		if drain := tenure.Status.Drain; drain != nil && drain.Load != "" && drain.Load == lastLoad && newer < maxRetired {
			continue
		}
		// Without the record, a pod that the scheduler refuses would get a second try.
		if st.fleet.TriedInVain(&tenure.Status) && newer < maxRetired {
			r.sweepAt = clock.Earliest(r.sweepAt, st.clock.Now().Add(fleet.TryCountsFor))
			continue
		}
		keepFor := st.clock.Waits.Retention
		// Restraint, and the back-off after failed launches, are worked out from these records, so they are kept while they count.
		if tenure.Status.Repair != nil {
			keepFor = max(keepFor, st.clock.Waits.RestraintReset)
		}
		if tenure.Status.Launch != nil && len(st.fleet.Failures) > 0 {
			keepFor = max(keepFor, fleet.FailureCountsFor)
		}
		// So are the pause between nodes, and whose turn it is.
		if p := st.fleet.Pools.Named(tenure.Spec.Pool); p != nil && tenure.Status.LastRetirement != nil {
			keepFor = max(keepFor, tenure.Status.LastRetirement.EndedAt.Sub(view.TimeOf(tenure.Status.PhaseSince))+p.Budgets.LongestInterval+fleet.TurnLasts)
		}
		goesAt := view.TimeOf(tenure.Status.PhaseSince).Add(keepFor)
		if newer >= maxRetired || !st.clock.Now().Before(goesAt) {
			// The ledger's cap may hold the call back, or the call may fail, so the next step checks again.
			st.DeleteTenure(tenure)
			r.outdated = true
		} else {
			r.sweepAt = clock.Earliest(r.sweepAt, goesAt)
		}
	}
	st.clock.Wake(r.sweepAt)
}
