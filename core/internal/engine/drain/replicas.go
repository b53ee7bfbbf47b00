package drain

import (
	"time"

	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/engine/workloads"
	"github.com/tenure-project/tenure/core/internal/view"
)

// This file keeps one replica of each workload Ready, across all drains.

// departure is a Ready replica that goes by a known time.
type departure struct {
	pod view.Key
	by  time.Time
}

// lastReplica reports whether evicting the pod would leave its App no Ready replica, counting those due to go before it.
// deadline is the pod's own, or zero for none. Of two replicas that must both go, the one with less time may go first.
func lastReplica(pod view.Key, deadline time.Time, serving int, departures []departure) bool {
	for _, d := range departures {
		if d.pod != pod && (deadline.IsZero() || d.by.Before(deadline)) {
			serving--
		}
	}
	return serving <= 1
}

// lastReplicaBlocker returns a blocker if the pod is its App's last Ready replica, counting what the other drains are evicting.
func (dr *Drainer) lastReplicaBlocker(m *fleet.Member, pod *view.Pod) *decision.Blocker {
	app, several := dr.rules.Replicated(pod)
	if several && !dr.fleet.InstanceEnded(m.Node.ProviderID) && lastReplica(pod.Key, view.TimeOf(m.Status.Deadline), dr.view.ReplicasOf(app).Serving, dr.departuresOf(app)) {
		return workloads.LastReplica(pod, app)
	}
	return nil
}

func (dr *Drainer) departuresOf(app view.App) []departure {
	if dr.departures != nil {
		return dr.departures[app]
	}
	dr.departures = map[view.App][]departure{}
	for key, e := range dr.evictions {
		if pod := dr.view.Pod(key); pod != nil && pod.UID == e.uid && (e.accepted || !dr.clock.Reached(e.lastAt.Add(evictionShowsWithin))) {
			dr.noteDeparture(pod, time.Time{})
		}
	}
	for _, m := range dr.fleet.Members {
		if m.Node == nil || !m.Retiring() || m.Status.Deadline == nil && !m.GoingDown() {
			continue
		}
		by := view.TimeOf(m.Status.Deadline)
		if m.GoingDown() {
			by = time.Time{}
		}
		for _, pod := range dr.view.PodsOn(m.Node.Name) {
			dr.noteDeparture(pod, by)
		}
	}
	return dr.departures[app]
}

// noteDeparture notes that a pod goes by that time. The zero time means at once.
func (dr *Drainer) noteDeparture(pod *view.Pod, by time.Time) {
	app, several := dr.rules.Replicated(pod)
	if !several || dr.departures == nil {
		return
	}
	for i, d := range dr.departures[app] {
		if d.pod == pod.Key {
			if by.Before(d.by) {
				dr.departures[app][i].by = by
			}
			return
		}
	}
	dr.departures[app] = append(dr.departures[app], departure{pod.Key, by})
}
