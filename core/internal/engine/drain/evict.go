package drain

import (
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tenure-project/tenure/core/internal/call"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/engine/workloads"
	"github.com/tenure-project/tenure/core/internal/view"
)

const (
	// evictionAnswersWithin is how long a pod whose time is up waits for its eviction, before it is deleted.
	evictionAnswersWithin = 5 * time.Second
	// evictionShowsWithin is how long an eviction with no answer may still take effect.
	evictionShowsWithin = 2 * time.Minute
)

// eviction records a request to evict a pod, which the watch may not show yet.
type eviction struct {
	uid              types.UID
	firstAt, lastAt  time.Time
	accepted, failed bool
}

// evictionOf returns the call that evicts the pod. Retries are slower while its PodDisruptionBudget allows nothing.
// The variant changes once the budget allows an eviction, so the next try does not wait out that back-off.
func (dr *Drainer) evictionOf(m *fleet.Member, pod *view.Pod) call.Call {
	c := dr.podCall(call.EvictPod, m, pod)
	c.MaxBackOff, c.ExpectsDenial = 10*time.Second, workloads.Asked(&m.Status, pod)
	if len(dr.rules.Refusals(pod)) > 0 {
		c.Variant, c.MaxBackOff, c.ExpectsDenial = c.Variant+" over budget", time.Minute, true
	}
	return c
}

func (dr *Drainer) podCall(kind call.Kind, m *fleet.Member, pod *view.Pod) call.Call {
	c := call.For(m.Tenure.Name, &m.Status, call.Key{Kind: kind, Subject: pod.String(), Variant: string(pod.UID)})
	if c.Pod, c.UID = pod.Key, pod.UID; dr.outOfTime(m, pod.Grace) {
		c.Class = call.ForDeadline
	}
	return c
}

func (dr *Drainer) evict(m *fleet.Member, pod *view.Pod) {
	key, uid, now, ended := pod.Key, pod.UID, dr.clock.Now(), dr.onPodEnded(m, pod)
	asked := dr.calls.Request(dr.evictionOf(m, pod), func(r call.Result) {
		if record := dr.evictions[key]; record.uid == uid {
			record.accepted, record.failed = r.Err == nil, r.Err != nil
			dr.evictions[key] = record
		}
		ended(r)
	})
	if !asked {
		return
	}
	if len(dr.rules.Refusals(pod)) == 0 {
		for _, budget := range dr.view.BudgetsOver(pod) {
			dr.budgetSpentAt[budget.Key] = now
		}
	}
	record := dr.evictions[key]
	if !dr.askedToEvict(m, pod) {
		record = eviction{uid: uid, firstAt: now}
	}
	record.lastAt = now
	dr.evictions[key] = record
	dr.noteDeparture(pod, time.Time{})
}

func (dr *Drainer) askedToEvict(m *fleet.Member, pod *view.Pod) bool {
	asked, found := dr.evictions[pod.Key]
	return found && asked.uid == pod.UID && !asked.firstAt.Before(view.TimeOf(m.Status.Retirement.StartedAt))
}

// stopPod deletes a pod gracefully. A grace period of 0 would force it, which is never done while its instance may run.
func (dr *Drainer) stopPod(m *fleet.Member, pod *view.Pod, grace time.Duration) {
	dr.deletePod(m, pod, max(1, int64(grace/time.Second)), dr.onPodEnded(m, pod))
}

func (dr *Drainer) deletePod(m *fleet.Member, pod *view.Pod, graceSeconds int64, done func(call.Result)) {
	c := dr.podCall(call.DeletePod, m, pod)
	c.MaxBackOff, c.GraceSeconds = 5*time.Second, graceSeconds
	dr.calls.Request(c, done)
}

// onPodEnded returns the callback for the result of an eviction or a deletion.
func (dr *Drainer) onPodEnded(m *fleet.Member, pod *view.Pod) func(call.Result) {
	progress := dr.of(m)
	return func(r call.Result) {
		// A conflict may be the UID precondition, or a race on the budget's status; the view will tell.
		if progress.refused = r.Err != nil && !podNotFound(r.Err); progress.refused || progress.wasEvicted(pod) {
			return
		}
		if progress.evicted == nil {
			progress.evicted = map[view.Key]types.UID{}
		}
		progress.evicted[pod.Key], progress.movedAt = pod.UID, dr.clock.Now()
	}
}

// podNotFound reports whether an error says that the pod has gone. A 404 also comes while the pod runs on: when its
// namespace was deleted by force, or from a webhook or a proxy.
func podNotFound(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err) &&
		status.ErrStatus.Details != nil && status.ErrStatus.Details.Kind == "pods"
}

// ClearPods force-deletes what is left on a node whose instance is gone, and reports whether that is done.
func (dr *Drainer) ClearPods(m *fleet.Member) bool {
	progress, done := dr.of(m), true
	for _, pod := range dr.view.PodsOn(m.Node.Name) {
		// Daemons and finished pods go with the Node: a DaemonSet would only put its pod back.
		if uid, cleared := progress.cleared[pod.Key]; !pod.Workload() || cleared && uid == pod.UID || workloads.CameBack(&m.Status, pod) && len(progress.cleared) > 0 {
			continue
		}
		done = false
		dr.deletePod(m, pod, 0, func(r call.Result) {
			if r.Err == nil || podNotFound(r.Err) {
				if progress.cleared == nil {
					progress.cleared = map[view.Key]types.UID{}
				}
				progress.cleared[pod.Key] = pod.UID
			}
		})
	}
	return done
}
