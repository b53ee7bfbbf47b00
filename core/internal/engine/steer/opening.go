package steer

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/capacity"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/schedule"
	"github.com/tenure-project/tenure/core/internal/view"
)

const (
	// patience is how long a node waits while nothing moves.
	patience = capacity.SchedulerBackOff
	// longestWait bounds the wait behind a scheduler that is busy with the pods of other nodes.
	longestWait = 2 * time.Minute
)

// Hold decides whether a registered node stays reserved. If so, it returns the taint's value and what
// the node waits for. starting means that the node cannot take its pods yet, and lacking that it cannot take some.
func (s *Steerer) Hold(m *fleet.Member, starting, lacking bool) (view.Reservation, string) {
	r := s.reservations[m.Tenure.Name]
	if r == nil || r.opened {
		return "", ""
	}
	if !starting {
		r.upAt = cmp.Or(r.upAt, s.clock.Now())
	}
	if lacking && !s.keepsDaemonOff(r) {
		r.lackedAt = s.clock.Now()
	}
	awaited, gaveUp := s.awaited(r)
	if awaited != "" {
		return r.own(), awaited
	}
	if r.opened = true; gaveUp != "" {
		s.events = append(s.events, decision.Event{
			Node: m.Node, Reason: decision.OpenedEarly,
			Message: fmt.Sprintf("it is opened to all pods before %d that were planned for it are bound, such as %s: %s", len(r.pods), r.pods[0], gaveUp),
		})
	}
	return "", ""
}

// awaited says what the node waits for, or else why it no longer waits for pods that it still lacks.
func (s *Steerer) awaited(r *reservation) (what, gaveUp string) {
	if len(r.pods) == 0 {
		if r.stage() == up && s.waitsForOthers(r) && s.outOfTime(r) == "" {
			return "waiting for the pods of other new nodes to be bound", ""
		}
		return "", ""
	}
	if r.stage() == up {
		gaveUp = s.outOfTime(r)
	} else if s.keepsDaemonOff(r) {
		gaveUp = "it may need a DaemonSet that does not tolerate " + v1alpha1.TaintReserved + " to finish starting"
	}
	if gaveUp != "" {
		return "", gaveUp
	}
	r.awaitedAt = s.clock.Now()
	return fmt.Sprintf("waiting for %d of its planned pods to be bound, such as %s", len(r.pods), r.pods[0]), ""
}

// outOfTime says why a node that is up has waited long enough, if it has.
func (s *Steerer) outOfTime(r *reservation) string {
	switch {
	case s.clock.Reached(clock.Latest(clock.Latest(r.upAt, r.lackedAt), s.progressAt).Add(patience)):
		return "the scheduler has bound none for " + patience.String()
	case s.clock.Reached(r.upAt.Add(longestWait)):
		return "the scheduler is too far behind"
	default:
		return ""
	}
}

func (s *Steerer) keepsDaemonOff(r *reservation) bool {
	return schedule.KeepsDaemonOff(s.view, r.Node, r.own().Taint())
}

// waitsForOthers reports whether a node that has its own pods should wait for those of other nodes that have registered.
// Each node that opens has the scheduler try every pending pod again, and may lure some. A DaemonSet
// is kept waiting only briefly, and only for pods that could take its room.
func (s *Steerer) waitsForOthers(r *reservation) bool {
	awaits := func(wanted func(*view.Pod) bool) bool {
		return slices.ContainsFunc(s.ordered, func(other *reservation) bool {
			return other.Node != nil && !other.opened && slices.ContainsFunc(other.pods, wanted)
		})
	}
	// A pod that was refused its toleration can start only on a node that is open.
	if len(s.refused) > 0 || !awaits(func(*view.Pod) bool { return true }) {
		return false
	}
	if !s.keepsDaemonOff(r) {
		return true
	}
	free := r.Node.Allocatable.Minus(s.view.Requested(r.Node.Name))
	return !s.clock.Reached(clock.Latest(r.upAt, r.awaitedAt).Add(patience)) && awaits(func(pod *view.Pod) bool { return within(pod.Shape.Requests, free) })
}

func within(need, free view.Resources) bool {
	for name, amount := range need.Others {
		if amount > free.Others[name] {
			return false
		}
	}
	return need.MilliCPU <= free.MilliCPU && need.Memory <= free.Memory && need.Pods <= free.Pods
}
