package steer

import (
	"cmp"
	"fmt"
	"slices"
	"time"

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
// the node waits for. starting means that the node cannot take its pods yet.
func (s *Steerer) Hold(m *fleet.Member, starting bool) (view.Reservation, string) {
	r := s.reservations[m.Tenure.Name]
	if r == nil || r.opened {
		return "", ""
	}
	if !starting {
		r.upAt = cmp.Or(r.upAt, s.clock.Now())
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
	switch {
	case len(r.pods) == 0 && r.stage() == up && s.wouldLure(r) && !s.clock.Reached(clock.Latest(r.upAt, r.awaitedAt).Add(patience)):
		return "waiting for the pods of other new nodes to be bound", ""
	case len(r.pods) == 0:
		return "", ""
	case r.stage() != up && schedule.KeepsDaemonOff(s.view, r.Node, r.own().Taint()):
		return "", "it may need a DaemonSet that does not tolerate " + r.own().Taint().Key + " to finish starting"
	case r.stage() != up:
	case s.clock.Reached(clock.Latest(r.upAt, s.progressAt).Add(patience)):
		return "", "the scheduler has bound none for " + patience.String()
	case s.clock.Reached(r.upAt.Add(longestWait)):
		return "", "the scheduler is too far behind"
	}
	r.awaitedAt = s.clock.Now()
	return fmt.Sprintf("waiting for %d of its planned pods to be bound, such as %s", len(r.pods), r.pods[0]), ""
}

// wouldLure reports whether a pod that is about to go to another new node would fit on this one. It could take the room of this one's DaemonSets.
func (s *Steerer) wouldLure(r *reservation) bool {
	free := r.Node.Allocatable.Minus(s.view.Requested(r.Node.Name))
	return slices.ContainsFunc(s.ordered, func(other *reservation) bool {
		return other.Node != nil && !other.opened && slices.ContainsFunc(other.pods, func(pod *view.Pod) bool { return within(pod.Shape.Requests, free) })
	})
}

func within(need, free view.Resources) bool {
	for name, amount := range need.Others {
		if amount > free.Others[name] {
			return false
		}
	}
	return need.MilliCPU <= free.MilliCPU && need.Memory <= free.Memory && need.Pods <= free.Pods
}
