package capacity

import (
	"reflect"
	"strings"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/schedule"
	"github.com/tenure-project/tenure/core/internal/view"
)

// steeringPays reports whether the scheduler could spoil the plan just made. It cannot if
// the pending pods are all promised one room, or if any of them can take another's place.
func (pp *Pending) steeringPays() bool {
	if pp.view.SteeringDenied() != "" {
		return false
	}
	var first *view.Pod
	var severalRooms, severalKinds bool
	for _, pod := range pp.PendingPods() {
		if !pp.placed.Has(pod.Key) || Unsteerable(pod) {
			continue
		}
		if first == nil {
			first = pod
			continue
		}
		severalRooms = severalRooms || pp.hints[pod.Key] != pp.hints[first.Key]
		if severalKinds = severalKinds || !interchangeable(pod, first); severalRooms && severalKinds {
			return true
		}
	}
	return false
}

func interchangeable(a, b *view.Pod) bool {
	return len(a.Claims)+len(b.Claims) == 0 && a.Shape.Rules == b.Shape.Rules && (a.Shape == b.Shape ||
		reflect.DeepEqual(a.Shape.Requests, b.Shape.Requests) && len(a.Shape.Spec.ResourceClaims)+len(b.Shape.Spec.ResourceClaims) == 0)
}

// Unsteerable reports whether no reservation keeps the pod out, as when it tolerates every taint.
func Unsteerable(pod *view.Pod) bool { return schedule.Tolerates(pod, view.NewlyRegistered.Taint()) }

// PromisedLaunch returns the Tenure of the launch under way that the pod has been promised, if any.
// waits means that a plan has seen the pod, and has found it no node that is in service.
func (pp *Pending) PromisedLaunch(pod *view.Pod) (tenure *v1alpha1.Tenure, waits bool) {
	room := pp.Hint(pod)
	if name, arriving := strings.CutPrefix(room, arrivingPrefix); arriving {
		return pp.view.Tenure(name), true
	}
	_, unplaced := pp.unplaced[pod.Key]
	return nil, unplaced || room != "" && pp.view.Node(room) == nil
}

// recallPromises gives each pod the room that its latest toleration is for, so that a restart does not plan it anew.
func (pp *Pending) recallPromises() {
	rooms := map[view.Reservation]string{}
	for _, tenure := range pp.view.Tenures() {
		if launch := tenure.Status.Launch; launch != nil && launch.Reserved {
			rooms[view.ReservationOf(tenure.Name)] = arrivingPrefix + tenure.Name
		}
	}
	for _, pod := range pp.view.UnboundPods() {
		for _, reservation := range pod.Reservations {
			if room := rooms[reservation]; room != "" {
				pp.hints[pod.Key] = room
			}
		}
	}
}
