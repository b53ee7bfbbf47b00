package engine

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tenure-project/tenure/core/internal/view"
)

// drainProgress is what the engine remembers of one drain.
type drainProgress struct {
	// taintedAt and unbalancedAt are when the marks were first seen. A restart only makes their waits longer.
	taintedAt, unbalancedAt time.Time
	read                    podRead
	// evicted has the pods whose end was accepted, which the watch may not show yet.
	evicted map[view.Key]types.UID
	// movedAt is when a pod was last on its way out; refused, whether the last eviction was refused.
	movedAt time.Time
	refused bool
}

func (p *drainProgress) sawMarks(marks view.Marks, now time.Time) {
	since := func(present bool, first time.Time) time.Time {
		if !present {
			return time.Time{}
		}
		return Earliest(first, now)
	}
	if p.movedAt.IsZero() {
		// A pod may have gone just before a restart.
		p.movedAt = now
	}
	p.taintedAt, p.unbalancedAt = since(marks.Retiring, p.taintedAt), since(marks.Unbalanced, p.unbalancedAt)
}

func (p *drainProgress) wasEvicted(pod *view.Pod) bool {
	uid, found := p.evicted[pod.Key]
	return found && uid == pod.UID
}

// podRead is a node's pods as the API server itself listed them.
type podRead struct {
	askedAt, answeredAt time.Time
	pods                []*view.Pod
}

// podsConfirmed reports whether the view has every pod that is on the node now that its taint has settled.
func (s *step) podsConfirmed(m *member) bool {
	if m.progress.taintedAt.IsZero() {
		return false
	}
	settled := m.progress.taintedAt.Add(s.waits.TaintSettle)
	return s.reached(settled) && s.viewIsCurrent(m, settled)
}

// viewIsCurrent checks the view against a fresh read of the node's pods. The read
// is not merged in: it could bring back a pod whose deletion the watch has shown.
func (s *step) viewIsCurrent(m *member, notBefore time.Time) bool {
	e, progress, name, askedAt := s.Engine, m.progress, m.node.Name, s.now
	if read := progress.read; !read.askedAt.Before(notBefore) && s.now.Sub(read.answeredAt) < readLasts && s.viewShows(read.pods) {
		return true
	}
	request(s.Engine, call{callKey: callKey{call: ReadPods, subject: name}, urgent: true, rest: time.Second},
		func(ctx context.Context, world World) ([]*view.Pod, error) {
			listed, err := world.Cluster.ReadPods(ctx, name)
			pods := make([]*view.Pod, len(listed))
			for i := range listed {
				pods[i] = view.NewPod(&listed[i])
			}
			return pods, err
		},
		func(pods []*view.Pod, err error) {
			if err == nil {
				progress.read = podRead{askedAt: askedAt, answeredAt: e.now, pods: pods}
			}
		})
	return false
}

func (e *Engine) viewShows(pods []*view.Pod) bool {
	for _, read := range pods {
		if read.Finished() || read.Terminating() {
			continue
		}
		if held := e.view.Pod(read.Key); held == nil || held.UID != read.UID || held.Version.Before(read.Version) {
			return false
		}
	}
	return true
}

// evictionOf paces the tries at a pod. While its budget is known to be spent they
// are rare, and they start afresh the moment that it is not.
func (e *Engine) evictionOf(pod *view.Pod) call {
	c := call{callKey: callKey{call: EvictPod, subject: pod.String(), variant: string(pod.UID)}, urgent: true, maxBackOff: 10 * time.Second}
	if len(e.refusals(pod)) > 0 {
		c.variant, c.maxBackOff = c.variant+" over budget", time.Minute
	}
	return c
}

func (s *step) evict(m *member, pod *view.Pod) {
	key, uid, ended := pod.Key, pod.UID, s.podEnded(m, pod)
	if len(s.refusals(pod)) == 0 {
		for _, budget := range s.view.BudgetsOver(pod) {
			s.budgetSpentAt[budget.Key] = s.now
		}
	}
	e := s.Engine
	asked := command(e, s.evictionOf(pod),
		func(ctx context.Context, world World) error { return world.Cluster.EvictPod(ctx, key, uid) },
		func(err error) {
			if record := e.evictions[key]; record.uid == uid {
				record.accepted, record.failed = err == nil, err != nil
				e.evictions[key] = record
			}
			ended(err)
		})
	if !asked {
		return
	}
	record := e.evictions[key]
	if !s.askedToEvict(m, pod) {
		record = eviction{uid: uid, firstAt: s.now}
	}
	record.lastAt = s.now
	e.evictions[key] = record
	s.depart(pod, time.Time{})
}

// askedToEvict reports whether this drain has asked for the pod's eviction.
func (s *step) askedToEvict(m *member, pod *view.Pod) bool {
	asked, found := s.evictions[pod.Key]
	return found && asked.uid == pod.UID && !asked.firstAt.Before(view.TimeOf(m.status.Retirement.StartedAt))
}

// stopPod deletes a pod gracefully. A grace period of 0 would force it, which is never done while its instance may run.
func (s *step) stopPod(m *member, pod *view.Pod, grace time.Duration) {
	s.deletePod(pod, max(1, int64(grace/time.Second)), s.podEnded(m, pod))
}

func (s *step) deletePod(pod *view.Pod, graceSeconds int64, done func(error)) {
	key, uid := pod.Key, pod.UID
	command(s.Engine, call{callKey: callKey{call: DeletePod, subject: pod.String(), variant: string(uid)}, urgent: true, maxBackOff: 5 * time.Second},
		func(ctx context.Context, world World) error {
			return world.Cluster.DeletePod(ctx, key, uid, graceSeconds)
		}, done)
}

// podEnded returns what takes the result of an eviction or a deletion.
func (s *step) podEnded(m *member, pod *view.Pod) func(error) {
	e, progress, pool, consolidated := s.Engine, m.progress, m.pool, m.status.Reason.Consolidates()
	return func(err error) {
		// A conflict may be the UID precondition, or a race on the budget's status; the view will tell.
		if progress.refused = err != nil && !apierrors.IsNotFound(err); progress.refused || progress.wasEvicted(pod) {
			return
		}
		if progress.evicted == nil {
			progress.evicted = map[view.Key]types.UID{}
		}
		progress.evicted[pod.Key], progress.movedAt = pod.UID, e.now
		if consolidated {
			e.consolidation.noteEviction(pool, pod, e.now)
		}
	}
}
