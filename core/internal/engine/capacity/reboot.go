package capacity

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/schedule"
	"github.com/tenure-project/tenure/core/internal/view"
)

// sittingOut picks, of the pods that have no room elsewhere, those that can wait for their node to come back from a planned reboot:
// their application stays up without them. That lets a replica with a local disk, or one of a pool that cannot grow, be rebooted.
func (rs *Rooms) sittingOut(m *fleet.Member, unplaced []schedule.Unplaced) []*view.Pod {
	var pods []*view.Pod
	for _, u := range unplaced {
		if rs.rules.StaysUpWithout(u.Pod) {
			pods = append(pods, u.Pod)
		}
	}
	if m.Status.Phase != v1alpha1.Draining && rs.stalledBy(pods) != "" {
		return nil
	}
	return pods
}

// awaitReturn keeps a planned reboot from launching, or giving up, while the node that was rebooted before it is about to be room again.
func (rs *Rooms) awaitReturn(r *Room, m *fleet.Member) {
	if !r.Waits() || len(r.launches) == 0 && r.Obstacle() == "" {
		return
	}
	var until time.Time
	for _, other := range rs.fleet.In(m.Pool) {
		if other != m && returning(other) {
			until = clock.Latest(until, view.TimeOf(other.Status.PhaseSince).Add(settleTime))
		}
	}
	if !until.IsZero() && !rs.clock.Reached(until) {
		r.launches, r.refusal, r.lacking, r.unsure = nil, "", "", true
	}
}

// returning reports whether a node is in service and Ready, but still tainted as if it were not. Tenure and Kubernetes each take a moment to lift theirs.
func returning(m *fleet.Member) bool {
	node := m.Node
	return m.InService() && node.Ready() && !node.Cordoned && (node.Marks.Retiring ||
		node.HasTaint(corev1.TaintNodeNotReady) || node.HasTaint(corev1.TaintNodeUnreachable) || node.HasTaint(corev1.TaintNodeUnschedulable))
}
