package capacity

import (
	"cmp"
	"slices"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/workloads"
	"github.com/tenure-project/tenure/core/internal/schedule"
	"github.com/tenure-project/tenure/core/internal/view"
)

// Room is where a retiring node's pods would go. A nil Room waits for nothing.
type Room struct {
	// order is the pool's replacement as it applies to this retirement, and empty for a Forceful one, which launches beside its drain.
	order   v1alpha1.Replacement
	demand  demand
	outcome *schedule.Outcome
	// launches are still to be made.
	launches []Launch
	group    *Group
	// arriving means that a replacement is on its way. wanted means that TerminateFirst will need one.
	arriving, wanted bool
	// refusal says why a launch that is needed cannot be had now; lacking, why a pod has no place at all.
	refusal, lacking string
	// refusedFor is the cause of the refusal, if that is the pool's own doing.
	refusedFor decision.Cause
	// unsure means that the provider has yet to say what it offers, or that a rebooted node is about to be room again.
	unsure bool
	// holdsUntilDeadline is set for a Forceful retirement whose pods wait for their room while the deadline allows.
	holdsUntilDeadline bool
	// sittingOut are the pods that need no room, since they can wait for the node's planned reboot.
	sittingOut []*view.Pod
	// stalls says why a drain that goes ahead of its replacement could not finish.
	stalls string
	// belowFloor says why a consolidation would leave too few nodes, or too little spare room.
	belowFloor string
	// doubted has the pods that stay because the scheduler refuses room to their replicas. doubt is set if that stops the retirement.
	doubted map[view.Key]decision.Blocker
	doubt   string
	// reboots means that the node will be back.
	reboots bool
	// forRestarts means that the room is only for the pods that a repair's reboot must restart. Nothing waits for it, and no replacement is owed.
	forRestarts bool
}

// Obstacle says why the retirement cannot go ahead for want of room, if that is so.
func (r *Room) Obstacle() string {
	switch {
	case r == nil:
		return ""
	case r.Waits():
		return cmp.Or(r.refusal, r.lacking, r.belowFloor, r.doubt)
	default:
		return cmp.Or(r.stalls, r.belowFloor, r.doubt)
	}
}

// Cause says which kind of Obstacle there is. With none, the room is only on its way.
func (r *Room) Cause() decision.Cause {
	switch r.Obstacle() {
	case "", whyNoGrowth:
		return decision.Turn
	case r.refusal:
		return cmp.Or(r.refusedFor, decision.LaunchRefused)
	case r.stalls:
		return decision.WouldStall
	case r.belowFloor:
		return decision.BelowFloor
	case r.doubt:
		return decision.Doubt
	default:
		return ""
	}
}

// HoldsPods reports whether a pod stays until its own room is Ready, or a deadline forces it.
func (r *Room) HoldsPods() bool { return r.Waits() || r != nil && r.holdsUntilDeadline }

// Waits reports whether evictions wait for Ready room.
func (r *Room) Waits() bool {
	return r != nil && (r.order == v1alpha1.LaunchFirst || r.order == v1alpha1.PreferLaunchFirst && r.refusal == "")
}

// Unsure reports whether the retirement must wait to know what room there is.
func (r *Room) Unsure() bool { return r.Waits() && r.unsure }

// TerminatesFirst reports whether the node's pods get their launch only once it has gone.
func (r *Room) TerminatesFirst() bool { return r != nil && r.order == v1alpha1.TerminateFirst }

// GoesAhead reports whether the node goes before a replacement that it needs is Ready.
func (r *Room) GoesAhead() bool {
	return r != nil && !r.Waits() && !r.forRestarts && (r.wanted || r.arriving || len(r.launches) > 0 || r.refusal != "")
}

func (r *Room) replaced() bool {
	return !r.arriving && !r.unsure && r.refusal == "" && len(r.launches) == 0
}

// Ready reports whether all the room that can be had is Ready.
func (r *Room) Ready() bool {
	if r.outcome != nil {
		for _, placement := range r.outcome.Placed {
			if !placement.Ready {
				return false
			}
		}
	}
	return r.replaced()
}

// ReadyFor reports whether the pod's own room is Ready.
func (r *Room) ReadyFor(pod *view.Pod) bool {
	if r.outcome == nil {
		return r.replaced()
	}
	return workloads.Bare(pod) || r.SitsOut(pod) || r.outcome.Placed[pod.Key].Ready
}

// SitsOut reports whether the pod has no room but its own node, once that has rebooted.
func (r *Room) SitsOut(pod *view.Pod) bool { return r != nil && slices.Contains(r.sittingOut, pod) }

// Deferral returns what holds a pod that cannot move yet, or whose room is in doubt, and nil for any other pod.
func (r *Room) Deferral(pod *view.Pod) *decision.Blocker {
	if r == nil {
		return nil
	}
	if hold, deferred := r.demand.deferred[pod.Key]; deferred {
		return &hold
	}
	if hold, doubted := r.doubted[pod.Key]; doubted {
		return &hold
	}
	return nil
}

// DeferredUntil is when room is next sought for a pod that cannot move yet. It is zero if there is no such pod.
func (r *Room) DeferredUntil() time.Time {
	if r == nil {
		return time.Time{}
	}
	return r.demand.resumesAt
}

// Lacks reports whether the pod is owed Ready room before it goes, and that room is still being launched or refused.
func (r *Room) Lacks(pod *view.Pod) bool {
	return r != nil && r.order == v1alpha1.LaunchFirst && (!r.Ready() || r.Obstacle() != "") && slices.Contains(r.demand.pods, pod) && !r.ReadyFor(pod)
}

// Undo gives back the room of a retirement that does not start.
func (r *Room) Undo() {
	if r != nil && r.outcome != nil {
		r.outcome.Undo()
	}
}
