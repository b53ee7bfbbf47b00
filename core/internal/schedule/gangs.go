package schedule

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/tenure-project/tenure/core/internal/view"
)

// PlaceWhole is Place for pending pods, but launches for no part of a gang that cannot start: those nodes would stand empty.
// Such a gang is Unplaced, and its members are also Placed where there is room already, so that it keeps what it has.
func (m *Model) PlaceWhole(request Request) *Outcome {
	out := m.Place(request)
	short := m.shortGangs(out, request.Pods)
	if len(short) == 0 {
		return out
	}
	rest, aside := request, map[view.Key][]*view.Pod{}
	for len(short) > 0 {
		out.Undo()
		rest.Pods = slices.DeleteFunc(slices.Clone(rest.Pods), func(pod *view.Pod) bool {
			if pod.Gang == nil || short[pod.Gang.Key] == nil {
				return false
			}
			aside[pod.Gang.Key] = append(aside[pod.Gang.Key], pod)
			return true
		})
		out = m.Place(rest)
		short = m.shortGangs(out, rest.Pods)
	}
	// Two gangs may each have got half of what a limit allows, so each has a turn by itself.
	rest.Arriving = nil
	var left []*view.Pod
	for _, members := range slices.SortedFunc(maps.Values(aside), compareGangs) {
		rest.Pods = members
		own := m.Place(rest)
		why := m.shortGangs(own, members)[members[0].Gang.Key]
		if why == nil {
			maps.Copy(out.Placed, own.Placed)
			out.Launches, out.Unplaced = append(out.Launches, own.Launches...), append(out.Unplaced, own.Unplaced...)
			continue
		}
		own.Undo()
		for _, pod := range members {
			// LimitedBy is left out, since one node that gave way would not let the gang start.
			out.Unplaced = append(out.Unplaced, Unplaced{Pod: pod, Cause: why.cause, Why: why.why})
		}
		left = append(left, members...)
	}
	maps.Copy(out.Placed, m.Place(Request{Pods: left, Hint: request.Hint}).Placed)
	slices.SortFunc(out.Unplaced, func(a, b Unplaced) int { return view.CompareKeys(a.Pod.Key, b.Pod.Key) })
	return out
}

func compareGangs(a, b []*view.Pod) int {
	return cmp.Or(cmp.Compare(b[0].Priority, a[0].Priority), a[0].CreatedAt.Compare(b[0].CreatedAt), view.CompareKeys(a[0].Key, b[0].Key))
}

// shortGangs says, for each gang among the pods that could not start with this outcome, why not.
func (m *Model) shortGangs(out *Outcome, pods []*view.Pod) map[view.Key]*unschedulable {
	unplaced, short := map[view.Key][]Unplaced{}, map[view.Key]*unschedulable{}
	for _, u := range out.Unplaced {
		if gang := u.Pod.Gang; gang != nil {
			unplaced[gang.Key] = append(unplaced[gang.Key], u)
		}
	}
	for _, pod := range pods {
		gang := pod.Gang
		if gang == nil || short[gang.Key] != nil {
			continue
		}
		size, lost := m.cluster.SizeOf(gang), unplaced[gang.Key]
		need, ready := cmp.Or(size.Needed(gang), size.All), size.All-size.Gated
		if size.Bound > 0 {
			// It has started, so the members that it lacks may have finished.
			need = min(need, ready)
		}
		switch {
		case ready < need:
			short[gang.Key] = &unschedulable{NoFit, fmt.Sprintf("its gang %s needs %d pods, and only %d exist and are not gated", gang.Name, need, ready)}
		case ready-len(lost) < need && size.All > 1:
			why := fmt.Sprintf("its gang %s starts whole or not at all, and pod %s has no place: %s", gang.Name, lost[0].Pod.Name, lost[0].Why)
			short[gang.Key] = &unschedulable{lost[0].Cause, why}
		}
	}
	return short
}
