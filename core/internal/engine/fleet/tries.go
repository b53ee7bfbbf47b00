package fleet

import (
	"slices"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/workloads"
	"github.com/tenure-project/tenure/core/internal/view"
)

// A try is a launch for a pod that the scheduler keeps refusing, although the model sees room for it.

// TryCountsFor is the least time for which a try that did not help keeps its workload from another.
const TryCountsFor = 24 * time.Hour

// RefusalStands is how long a pod has Ready room before the scheduler is taken to disagree. By default that is
// the five minutes after which kube-scheduler tries every pod again, even if it has missed the room's coming.
func RefusalStands(waits clock.Waits) time.Duration { return 5 * waits.Lag }

// TryOf returns the try that a Tenure was launched as, or nil.
func TryOf(status *v1alpha1.TenureStatus) *v1alpha1.TryRecord {
	if status.Launch == nil {
		return nil
	}
	return status.Launch.Try
}

// TriedInVain reports whether the Tenure is a try that has not helped, and that still keeps its workload from another.
// After the first day it does while a pod that was waiting then still is, unless its node turned out to be bad.
func (fl *Fleet) TriedInVain(status *v1alpha1.TenureStatus) bool {
	try := TryOf(status)
	// A node that was never in service showed nothing. The back-off after failed launches paces the next try.
	if try == nil || try.Helped || status.Launch.ReadyAt == nil && !status.Launch.Kept {
		return false
	}
	at := status.Launch.RequestedAt.Time
	return fl.Clock.Now().Before(at.Add(TryCountsFor)) || status.Launch.FailedAt == nil && slices.ContainsFunc(fl.View.UnboundPods(), func(pod *view.Pod) bool {
		return pod.Pending() && pod.CreatedAt.Before(at) && workloads.WorkloadOf(pod) == try.Workload
	})
}

// OnTry reports whether the member was launched as a try, and has not helped so far.
func (m *Member) OnTry() bool {
	try := TryOf(&m.Status)
	return try != nil && !try.Helped
}

// TryToPassOn returns the member's try if it has helped. A replacement inherits it, since the refused room is as it was.
func (m *Member) TryToPassOn() *v1alpha1.TryRecord {
	if m.OnTry() {
		return nil
	}
	return TryOf(&m.Status).DeepCopy()
}

// TryHelps reports whether the try's node has a pod that was being refused. A newer pod shows nothing, since it may have fitted anywhere.
func (fl *Fleet) TryHelps(m *Member) bool {
	if m.Node == nil {
		return false
	}
	waitingBy := m.Status.Launch.RequestedAt.Add(-RefusalStands(fl.Clock.Waits))
	return slices.ContainsFunc(fl.View.PodsOn(m.Node.Name), func(pod *view.Pod) bool {
		return !pod.CreatedAt.After(waitingBy) && workloads.WorkloadOf(pod) == m.Status.Launch.Try.Workload
	})
}

// KeptForTry keeps a try's node from consolidation: until the scheduler has had its chance, and then while the
// workload runs there. The model still sees the room that was refused, and would send the pods back to it.
func (fl *Fleet) KeptForTry(m *Member) []decision.Blocker {
	try := TryOf(&m.Status)
	if try == nil {
		return nil
	}
	why := "the scheduler refused its pod all other room, so this node was launched"
	blocker := decision.Blocker{Kind: decision.Scheduler, Name: try.Workload, Cause: decision.Try, Why: why, Keeps: true}
	if (try.Helped || fl.TryHelps(m)) && slices.ContainsFunc(fl.View.PodsOn(m.Node.Name), func(pod *view.Pod) bool {
		return pod.Movable() && workloads.WorkloadOf(pod) == try.Workload
	}) {
		return []decision.Blocker{blocker}
	}
	if blocker.Until = view.TimeOf(m.Status.Launch.ReadyAt).Add(RefusalStands(fl.Clock.Waits)); !try.Helped && !fl.Clock.Reached(blocker.Until) {
		return []decision.Blocker{blocker}
	}
	return nil
}
