package report

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/simulator/apiserver"
	"github.com/tenure-project/tenure/core/internal/simulator/promise"
)

// recreatedWithin is how long a workload can have no pod at all and still want one: a StatefulSet makes the next only when the last has gone.
const recreatedWithin = time.Minute

// downtime adds up the time in which a workload that had a Ready pod had none.
type downtime struct {
	workloads map[promise.Workload]*availability
	// ended is the sum, in seconds, of the outages that are over.
	ended float64
}

type availability struct {
	pods, serving int
	// downSince is zero while there is no outage, and emptySince while there are pods.
	downSince, emptySince time.Time
}

func (d *downtime) note(before, after *corev1.Pod, byTenure bool, now time.Time) {
	exists := func(pod *corev1.Pod) bool { return pod != nil && !apiserver.Finished(pod) }
	pods, serving := gain(exists(before), exists(after)), gain(promise.Serving(before), promise.Serving(after))
	if pods == 0 && serving == 0 {
		return
	}
	key := promise.WorkloadOf(cmp.Or(after, before))
	w := d.workloads[key]
	if w == nil {
		w = &availability{}
		d.workloads[key] = w
	}
	if w.pods == 0 && now.Sub(w.emptySince) > recreatedWithin {
		d.end(w, w.emptySince)
	}
	w.pods, w.serving, w.emptySince = w.pods+pods, w.serving+serving, time.Time{}
	if w.pods == 0 {
		w.emptySince = now
	}
	// A job that is done and a workload that is scaled down have lost nothing that they wanted.
	dismissed := after != nil && (after.Status.Phase == corev1.PodSucceeded || after.DeletionTimestamp != nil && !byTenure)
	switch {
	case w.serving > 0:
		d.end(w, now)
	case serving < 0 && !dismissed:
		w.downSince = now
	case w.pods == 0 && w.downSince.IsZero():
		delete(d.workloads, key)
	}
}

func (d *downtime) end(w *availability, at time.Time) {
	if !w.downSince.IsZero() {
		d.ended, w.downSince = d.ended+at.Sub(w.downSince).Seconds(), time.Time{}
	}
}

// seconds includes the outages that are still going on.
func (d *downtime) seconds(now time.Time) float64 {
	// Whole milliseconds add up to the same in any order.
	var open int64
	for _, w := range d.workloads {
		if !w.downSince.IsZero() {
			open += cmp.Or(w.emptySince, now).Sub(w.downSince).Milliseconds()
		}
	}
	return decision.Round(d.ended + float64(open)/1000)
}

func gain(before, after bool) int {
	switch {
	case before == after:
		return 0
	case after:
		return 1
	default:
		return -1
	}
}
