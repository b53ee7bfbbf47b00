package capacity

import (
	"maps"
	"slices"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/schedule"
)

// A node that is about to go still works. Moving a pod twice is better than holding up a retirement that must happen.

// resort says when a retirement's pods may move to nodes that are about to go.
type resort int

const (
	never resort = iota
	// ifNothingElse is for the pods that get neither other room nor a launch.
	ifNothingElse
	beforeLaunching
)

func (rs *Rooms) resortFor(m *fleet.Member, f *decision.Finding) resort {
	p := m.Pool
	switch {
	case f.Reason.Consolidates() && m.Status.Phase != v1alpha1.Draining:
		return never
	case f.Reason.Consolidates(), rs.fleet.Down(m.Node), rs.newNodes.Failing(p):
		// A launch would undo the saving, keep pods that are down waiting, or may well fail.
		return beforeLaunching
	case !p.Copies() && p.Catalogue == nil && p.DescribeErr == nil && f.Mode != v1alpha1.Forceful:
		// The provider is about to say what can be launched.
		return never
	default:
		return ifNothingElse
	}
}

// placeWith places the request's pods, on nodes that are about to go if the resort allows.
func (rs *Rooms) placeWith(when resort, request schedule.Request) *schedule.Outcome {
	if when == beforeLaunching {
		return rs.placeOnAny(request)
	}
	outcome := rs.Schedule().Place(request)
	if when == never || len(outcome.Unplaced) == 0 || len(rs.aboutToGo) == 0 {
		return outcome
	}
	rest := schedule.Request{Hint: request.Hint}
	for _, u := range outcome.Unplaced {
		rest.Pods = append(rest.Pods, u.Pod)
	}
	maps.Copy(outcome.Placed, rs.placeOnAny(rest).Placed)
	outcome.Unplaced = slices.DeleteFunc(outcome.Unplaced, func(u schedule.Unplaced) bool { return outcome.Placed[u.Pod.Key].Room != "" })
	return outcome
}

// placeOnAny counts the nodes that are about to go as room, but for those that are due or sick.
func (rs *Rooms) placeOnAny(request schedule.Request) *schedule.Outcome {
	model := rs.Schedule()
	for _, m := range rs.aboutToGo {
		if name := m.Node.Name; !m.Unfit() && !rs.plan.removes(name) && model.UseOf(name) == schedule.PendingOnly {
			request.Also = append(request.Also, name)
		}
	}
	return model.Place(request)
}
