// Package steer gets pending pods onto the nodes that were launched for them. Left alone, the scheduler fills each
// new node with whatever is next in its queue, which strands room and needs more launches.
//
// A reserved node registers with a taint, which the lifecycle swaps for one that is the node's own. This package gives
// the node's pods a toleration for that, and says when the node is to open. On any trouble, it opens.
package steer

import (
	"cmp"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/call"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/capacity"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/view"
)

// Steerer owns what is known of the reservations. Losing it costs a little waiting at most.
type Steerer struct {
	view    *view.Cluster
	clock   *clock.Clock
	fleet   *fleet.Fleet
	calls   *call.Ledger
	pending *capacity.Pending

	// reservations is by the Tenure's name. ordered has the same, with the nodes that are furthest on first.
	reservations map[string]*reservation
	ordered      []*reservation
	// refused are the shapes whose pods the API server would not change. It is forgotten with the last reservation.
	refused sets.Set[view.ShapeKey]
	// progressAt is when a pod of any node that is up was last given its toleration, or bound.
	progressAt time.Time
	events     []decision.Event
}

// reservation is one reserved launch.
type reservation struct {
	*fleet.Member
	// pods are the pending pods that it has been promised, and that can be steered to it.
	pods []*view.Pod
	// upAt is when the node could first take pods, and awaitedAt when it last waited for one of its own.
	upAt, awaitedAt time.Time
	// lackedAt is when it was last without something that agents or drivers give it, and that a pod needs.
	lackedAt time.Time
	opened   bool
}

// New returns a Steerer that follows the plans of pending.
func New(fl *fleet.Fleet, calls *call.Ledger, pending *capacity.Pending) *Steerer {
	return &Steerer{view: fl.View, clock: fl.Clock, fleet: fl, calls: calls, pending: pending, refused: sets.New[view.ShapeKey]()}
}

// Steer finds each reserved node's pods, and requests the tolerations that they lack.
func (s *Steerer) Steer() {
	if s.gather(); len(s.ordered) == 0 {
		clear(s.refused)
		return
	}
	for _, pod := range s.latecomers(s.sortPods()) {
		s.give(pod, view.AnyReservation)
	}
	for _, r := range s.ordered {
		reservations := s.toGive(r)
		if len(reservations) == 0 {
			continue
		}
		for _, pod := range r.pods {
			if slices.Contains(pod.Reservations, reservations[0]) || capacity.Unsteerable(pod) {
				continue
			}
			if full := s.give(pod, reservations...); full {
				return
			}
		}
	}
}

func (s *Steerer) gather() {
	before := s.reservations
	s.reservations, s.ordered = nil, nil
	for _, m := range s.fleet.Members {
		if !s.reserved(m) {
			continue
		}
		if s.reservations == nil {
			s.reservations = map[string]*reservation{}
		}
		r := cmp.Or(before[m.Tenure.Name], &reservation{})
		r.Member, s.reservations[m.Tenure.Name], s.ordered = m, r, append(s.ordered, r)
	}
	slices.SortStableFunc(s.ordered, func(a, b *reservation) int {
		return cmp.Or(cmp.Compare(b.stage(), a.stage()), a.upAt.Compare(b.upAt))
	})
}

func (s *Steerer) reserved(m *fleet.Member) bool {
	launch := m.Status.Launch
	return m.Status.Phase == v1alpha1.Launching && launch != nil && launch.Reserved && launch.FailedAt == nil &&
		m.Enforced() && !m.Paused() && (m.Node == nil || m.Node.Marks.Reserved != "") && s.view.SteeringDenied() == ""
}

// stage is how far the launch has come.
type stage int

const (
	booting stage = iota
	registered
	up
)

func (r *reservation) stage() stage {
	switch {
	case r.Node == nil:
		return booting
	case r.upAt.IsZero():
		return registered
	default:
		return up
	}
}

// waiter is a pending pod that has no node in service to go to. launchedAt is zero if it has no launch either.
type waiter struct {
	*view.Pod
	launchedAt time.Time
}

// sortPods gives each reservation its pods, and returns all the pods that wait for a new node.
func (s *Steerer) sortPods() (waiters []waiter) {
	for _, r := range s.ordered {
		if r.stage() == up && slices.ContainsFunc(r.pods, s.bound) {
			s.progressAt = s.clock.Now()
		}
		r.pods = r.pods[:0]
	}
	for _, pod := range s.pending.PendingPods() {
		tenure, waits := s.pending.PromisedLaunch(pod)
		if !waits {
			continue
		}
		w := waiter{Pod: pod}
		if tenure != nil && tenure.Status.Launch != nil {
			w.launchedAt = tenure.Status.Launch.RequestedAt.Time
			if r := s.reservations[tenure.Name]; r != nil && (!s.refused.Has(pod.Shape.Key) || slices.Contains(pod.Reservations, r.own())) {
				r.pods = append(r.pods, pod)
			}
		}
		waiters = append(waiters, w)
	}
	return waiters
}

func (r *reservation) own() view.Reservation { return view.ReservationOf(r.Tenure.Name) }

func (s *Steerer) bound(pod *view.Pod) bool {
	now := s.view.Pod(pod.Key)
	return now != nil && now.Node != ""
}

// latecomers returns the pods that outrank one for which a node was reserved before theirs was launched.
// The scheduler would give them the first node that comes, so no reservation may keep them out.
func (s *Steerer) latecomers(waiters []waiter) (pods []*view.Pod) {
	type claim struct {
		priority int32
		since    time.Time
	}
	var weakest []claim
	for _, r := range s.ordered {
		if len(r.pods) > 0 {
			pod := slices.MinFunc(r.pods, func(a, b *view.Pod) int { return cmp.Compare(a.Priority, b.Priority) })
			if c := (claim{pod.Priority, r.Status.Launch.RequestedAt.UTC()}); !slices.Contains(weakest, c) {
				weakest = append(weakest, c)
			}
		}
	}
	for _, w := range waiters {
		outranks := func(c claim) bool {
			return w.Priority > c.priority && (w.launchedAt.IsZero() || w.launchedAt.After(c.since))
		}
		if slices.ContainsFunc(weakest, outranks) && !capacity.Unsteerable(w.Pod) && !s.refused.Has(w.Shape.Key) {
			pods = append(pods, w.Pod)
		}
	}
	return pods
}

// instantBoot is the boot of a machine that may be Ready before its taint can be swapped. No real one is so quick.
const instantBoot = 5 * time.Second

// toGive lists what the reservation's pods should be given now, its own first.
func (s *Steerer) toGive(r *reservation) []view.Reservation {
	switch {
	case r.opened:
		return nil
	case r.Node != nil:
		return []view.Reservation{r.own()}
	case r.Status.ProviderID == "" || !s.clock.Reached(view.TimeOf(r.Status.CreatedAt).Add(instantBoot)):
		return nil
	default:
		// If the controller is down when the node registers, the taint is never swapped, and the pods must still get in.
		return []view.Reservation{r.own(), view.NewlyRegistered}
	}
}

// give requests the tolerations, and reports whether the cap on such calls kept it from that.
func (s *Steerer) give(pod *view.Pod, reservations ...view.Reservation) (full bool) {
	c := call.Call{Key: call.Key{Kind: call.SteerPod, Subject: pod.String()}, Class: call.ForLaunch, Pod: pod.Key, UID: pod.UID}
	if !s.calls.May(c) {
		return !s.calls.UnderWay(c.Key) && s.calls.LastError(c.Key) == nil
	}
	if tenure, _ := s.pending.PromisedLaunch(pod); tenure != nil {
		c.For = tenure.Name
	}
	c.Tolerations = pod.TolerationsWith(reservations...)
	s.calls.Request(c, func(r call.Result) { s.noteResult(pod, r) })
	return false
}

func (s *Steerer) noteResult(pod *view.Pod, result call.Result) {
	now := s.view.Pod(pod.Key)
	switch {
	case now == nil || now.UID != pod.UID:
		// The watch has shown the pod's deletion meanwhile, and the result must not bring it back.
	case result.Err == nil:
		s.view.SetPod(result.Pods[0], s.clock.Now())
		if tenure, _ := s.pending.PromisedLaunch(pod); tenure != nil && s.reservations[tenure.Name] != nil && s.reservations[tenure.Name].stage() == up {
			s.progressAt = s.clock.Now()
		}
	case (call.Refused(result.Err) || apierrors.IsInternalError(result.Err)) && !s.refused.Has(pod.Shape.Key):
		// A webhook that cannot be reached gives an internal error.
		s.refused.Insert(pod.Shape.Key)
		s.events = append(s.events, decision.Event{
			Pod: now, Warning: true, Reason: "NotSteered", Message: "it and pods like it go wherever there is room, since it could not be given a toleration: " + result.Err.Error(),
		})
	}
}

// TakeEvents returns what has happened since it was last called.
func (s *Steerer) TakeEvents() (events []decision.Event) {
	events, s.events = s.events, nil
	return events
}

// SetBack follows a clock that was set back, so that no node stays shut until it has caught up.
func (s *Steerer) SetBack(by time.Duration) {
	s.progressAt = s.progressAt.Add(-by)
	for _, r := range s.ordered {
		if !r.upAt.IsZero() {
			r.upAt, r.awaitedAt = r.upAt.Add(-by), r.awaitedAt.Add(-by)
		}
	}
}
