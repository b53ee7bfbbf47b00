package schedule

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/view"
)

// reservedRooms finds a Scheduler's rooms by the value of their taint v1alpha1.TaintReserved.
type reservedRooms map[view.Reservation][]*room

// add takes a room that is not open yet, and stands in for its taint, if it has that.
func (rs reservedRooms) add(r *room) {
	if value := r.node.Marks.Reserved; value != "" {
		r.use, r.taints = NoRoom, slices.DeleteFunc(r.taints, func(taint corev1.Taint) bool { return taint.Key == v1alpha1.TaintReserved })
		rs[value] = append(rs[value], r)
	}
}

func (rs reservedRooms) remove(r *room) {
	value := r.node.Marks.Reserved
	if rs[value] = slices.DeleteFunc(rs[value], func(other *room) bool { return other == r }); len(rs[value]) == 0 {
		delete(rs, value)
	}
}

func (rs reservedRooms) toleratedBy(pod *view.Pod) (rooms []*room) {
	if len(rs) == 0 {
		return nil
	}
	values := pod.Reservations
	if Tolerates(pod, view.NewlyRegistered.Taint()) {
		values = slices.Sorted(maps.Keys(rs))
	}
	for _, value := range values {
		rooms = append(rooms, rs[value]...)
	}
	return rooms
}

// HasReserved reports whether the pod tolerates a reserved node that others of its shape may not.
func (s *Scheduler) HasReserved(pod *view.Pod) bool {
	s.catchUp()
	return slices.ContainsFunc(pod.Reservations, func(value view.Reservation) bool { return len(s.reserved[value]) > 0 })
}
