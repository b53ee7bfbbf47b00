package capacity

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/engine/workloads"
	"github.com/tenure-project/tenure/core/internal/view"
)

// The model does not know all that a scheduler checks. This file finds the pods on which the two may differ, and keeps their replicas where they are.

// doubt is a pending pod that the scheduler has refused, and the Ready node on which the model has room for it.
// Most end in seconds, when the scheduler tries the pod again.
type doubt struct {
	pod  *view.Pod
	node *view.Node
}

// doubts are those of one step, in order of pod. byWorkload has the first of each workload.
type doubts struct {
	all        []doubt
	byWorkload map[string]doubt
}

// wasRefused leaves out a pod for which the scheduler is preempting.
func wasRefused(pod *view.Pod) bool {
	return pod.Refusal != nil && !pod.Refusal.Since.IsZero() && pod.Nominated == ""
}

func (md *Model) doubts() *doubts {
	if md.doubted != nil {
		return md.doubted
	}
	md.doubted = &doubts{}
	if !slices.ContainsFunc(md.PendingPods(), wasRefused) {
		return md.doubted
	}
	md.Schedule()
	var found []doubt
	later, ofGang := map[*view.Shape]bool{}, map[view.Key]int{}
	for _, pod := range md.PendingPods() {
		if !md.placed.Has(pod.Key) {
			continue
		}
		if node := md.view.Node(md.hints[pod.Key]); node == nil {
			later[pod.Shape] = true
		} else if wasRefused(pod) {
			if found = append(found, doubt{pod, node}); pod.Gang != nil {
				ofGang[pod.Gang.Key]++
			}
		}
	}
	md.doubted.byWorkload = map[string]doubt{}
	for _, d := range found {
		// The scheduler is right to refuse a pod whose place is good only once others have theirs.
		if gang := d.pod.Gang; gang != nil {
			if size := md.view.SizeOf(gang); ofGang[gang.Key]+size.Bound < max(size.All, size.Needed(gang)) {
				continue
			}
		}
		if !md.followsAny(d.pod, later) {
			workload := workloads.WorkloadOf(d.pod)
			md.doubted.all, md.doubted.byWorkload[workload] = append(md.doubted.all, d), cmp.Or(md.doubted.byWorkload[workload], d)
		}
	}
	return md.doubted
}

// followsAny reports whether the pod's affinity or spread counts pods of one of the shapes.
func (md *Model) followsAny(pod *view.Pod, shapes map[*view.Shape]bool) bool {
	var selectors []*view.Selector
	for _, term := range pod.Shape.Terms().Affinity {
		selectors = append(selectors, term.Selector)
	}
	for _, spread := range pod.Shape.Terms().Spread {
		selectors = append(selectors, spread.Selector)
	}
	for _, selector := range selectors {
		for shape := range shapes {
			if md.view.Selects(selector, shape) {
				return true
			}
		}
	}
	return false
}

// looksSettled reports whether the refusal and the node are both old. The room may still be new, which only watching would show.
func (md *Model) looksSettled(d doubt) bool {
	since := clock.Latest(clock.Latest(d.pod.Refusal.Since, d.node.CreatedAt), d.node.ReadyCondition().Since)
	return !md.clock.Now().Before(since.Add(fleet.RefusalStands(md.clock.Waits)))
}

func (d doubt) String() string {
	if d.pod.Refusal.Message == "" {
		return fmt.Sprintf("the scheduler has not taken pod %s, although node %s seems to have room for it", d.pod, d.node.Name)
	}
	return fmt.Sprintf("the scheduler refuses pod %s, although node %s seems to have room for it: %s", d.pod, d.node.Name, d.pod.Refusal.Message)
}

// doubtAbout returns the doubt about a replica of a pod that serves. Its successor would be as likely to stay pending.
func (md *Model) doubtAbout(pod *view.Pod) (d doubt, found bool) {
	if byWorkload := md.doubts().byWorkload; len(byWorkload) > 0 && pod.Serving() {
		d, found = byWorkload[workloads.WorkloadOf(pod)]
	}
	return d, found
}

// DoubtsRoomFor reports whether the scheduler is refusing room to a replica of one of the node's pods.
func (md *Model) DoubtsRoomFor(node *view.Node) bool {
	return len(md.doubts().all) > 0 && slices.ContainsFunc(md.view.PodsOn(node.Name), func(pod *view.Pod) bool {
		_, found := md.doubtAbout(pod)
		return found
	})
}

// heedDoubts keeps a Graceful retirement from starting, and one that has started from moving those pods.
// One that has yet to drain is called off only for a doubt that has lasted.
func (rs *Rooms) heedDoubts(r *Room, m *fleet.Member) {
	for _, pod := range r.demand.pods {
		d, found := rs.doubtAbout(pod)
		if !found {
			continue
		}
		why := fmt.Sprintf("pod %s might not come back, since %s", pod, d)
		if r.doubted == nil {
			r.doubted = map[view.Key]decision.Blocker{}
		}
		r.doubted[pod.Key] = decision.Blocker{Kind: decision.NoRoom, Name: pod.String(), Cause: decision.Doubt, Why: why}
		if !m.Retiring() || m.Status.Phase == v1alpha1.Replacing && rs.looksSettled(d) {
			r.doubt = cmp.Or(r.doubt, why)
		}
	}
}
