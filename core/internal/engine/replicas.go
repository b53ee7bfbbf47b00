package engine

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tenure-project/tenure/core/internal/view"
)

// Most workloads have no PodDisruptionBudget. One that has several replicas plainly wants to stay up, so this file keeps one of them Ready.

const (
	// remadeWithin is how long a controller may take to make a pod again.
	remadeWithin = time.Minute
	// evictionShowsWithin is how long an eviction with no answer may still take effect.
	evictionShowsWithin = 2 * time.Minute
)

// eviction is one that has been asked for, and that the watch may not show yet.
type eviction struct {
	uid              types.UID
	firstAt, lastAt  time.Time
	accepted, failed bool
}

// departure is a Ready replica that goes by a known time.
type departure struct {
	pod view.Key
	by  time.Time
}

// lastReplica reports whether a pod is the only one of its App's Ready replicas that would outlast it.
// Its own deadline is zero if it has none. Of two that must both go, the one with less time may go first.
func lastReplica(pod view.Key, deadline time.Time, serving int, departures []departure) bool {
	for _, d := range departures {
		if d.pod != pod && (deadline.IsZero() || d.by.Before(deadline)) {
			serving--
		}
	}
	return serving <= 1
}

// replicated returns the pod's App if it is a Ready one of several replicas, and no budget speaks for them.
func (e *Engine) replicated(pod *view.Pod) (view.App, bool) {
	app, replica := pod.App()
	if !replica || !pod.Serving() || len(e.view.BudgetsOver(pod)) > 0 {
		return app, false
	}
	r := e.view.ReplicasOf(app)
	return app, r.Count > 1 || !e.reached(r.ShrankAt.Add(remadeWithin))
}

func lastReplicaBlocker(pod *view.Pod, app view.App) *Blocker {
	why := fmt.Sprintf("it is the last Ready replica of %s %s", app.Kind, app.Name)
	return &Blocker{Kind: LastReplica, Name: pod.String(), Why: why, passing: true}
}

// onlyReplica keeps a Graceful retirement from starting on the one replica that is Ready.
func (e *Engine) onlyReplica(pod *view.Pod) *Blocker {
	if app, several := e.replicated(pod); several && e.view.ReplicasOf(app).Serving == 1 {
		return lastReplicaBlocker(pod, app)
	}
	return nil
}

// keepsAppUp keeps a drain from evicting the pod, with all that the other drains are doing in mind.
func (s *step) keepsAppUp(m *member, pod *view.Pod) *Blocker {
	app, several := s.replicated(pod)
	if several && !s.instanceEnded(m.node.ProviderID) && lastReplica(pod.Key, view.TimeOf(m.status.Deadline), s.view.ReplicasOf(app).Serving, s.departuresOf(app)) {
		return lastReplicaBlocker(pod, app)
	}
	return nil
}

func (s *step) departuresOf(app view.App) []departure {
	if s.departures != nil {
		return s.departures[app]
	}
	s.departures = map[view.App][]departure{}
	for key, e := range s.evictions {
		if pod := s.view.Pod(key); pod != nil && pod.UID == e.uid && (e.accepted || !s.reached(e.lastAt.Add(evictionShowsWithin))) {
			s.depart(pod, time.Time{})
		}
	}
	for _, m := range s.members {
		if m.node == nil || !m.underway() || m.status.Deadline == nil && !goingDown(m) {
			continue
		}
		by := view.TimeOf(m.status.Deadline)
		if goingDown(m) {
			by = time.Time{}
		}
		for _, pod := range s.view.PodsOn(m.node.Name) {
			s.depart(pod, by)
		}
	}
	return s.departures[app]
}

// depart notes that a pod goes by that time; if that is zero, at once.
func (s *step) depart(pod *view.Pod, by time.Time) {
	app, several := s.replicated(pod)
	if !several || s.departures == nil {
		return
	}
	for i, d := range s.departures[app] {
		if d.pod == pod.Key {
			if by.Before(d.by) {
				s.departures[app][i].by = by
			}
			return
		}
	}
	s.departures[app] = append(s.departures[app], departure{pod.Key, by})
}
