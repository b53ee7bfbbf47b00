package capacity

import (
	"slices"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/schedule"
	"github.com/tenure-project/tenure/core/internal/view"
)

// sittingOut picks, of the pods that have no room elsewhere, those that can wait for their node to come back from a planned reboot:
// their application stays up without them. That lets a replica with a local disk, or one of a pool that cannot grow, be rebooted.
func (rs *Rooms) sittingOut(m *fleet.Member, unplaced []schedule.Unplaced) []*view.Pod {
	var pods []*view.Pod
	for _, u := range unplaced {
		_, several := rs.rules.Replicated(u.Pod)
		if several || !u.Pod.Serving() || slices.ContainsFunc(rs.rules.BudgetsOver(u.Pod), func(b *view.DisruptionBudget) bool { return b.Expected > 1 && b.Desired > 0 }) {
			pods = append(pods, u.Pod)
		}
	}
	if m.Status.Phase != v1alpha1.Draining && rs.stalledBy(pods) != "" {
		return nil
	}
	return pods
}
