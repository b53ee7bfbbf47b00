package consolidation

import (
	"fmt"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/providers"
)

// keepMinimums blocks the removals that would take a provider's group below its minimum size. The first of the plan go.
func (c *Planner) keepMinimums() {
	var sizes map[string]int
	for _, g := range c.groups {
		for _, node := range g.Nodes {
			instance := c.view.Instance(node.ProviderID)
			if instance.GroupMinimum == 0 {
				continue
			}
			if sizes == nil {
				sizes = c.groupSizes(func(*fleet.Member) bool { return false })
			}
			if blocker := belowMinimum(instance, sizes); blocker != nil {
				g.atMinimum = blocker
			} else if !g.stays() && !g.podBlocked {
				sizes[instance.Group]--
			}
		}
	}
}

// atMinimum returns a blocker if the node's group would make up for its removal.
func (c *Planner) atMinimum(m *fleet.Member, removed func(*fleet.Member) bool) *decision.Blocker {
	if instance := c.view.Instance(m.Node.ProviderID); instance.GroupMinimum > 0 {
		return belowMinimum(instance, c.groupSizes(removed))
	}
	return nil
}

func belowMinimum(instance providers.Instance, sizes map[string]int) *decision.Blocker {
	if sizes[instance.Group] > instance.GroupMinimum {
		return nil
	}
	why := fmt.Sprintf("its group keeps at least %d, and would launch another in its place", instance.GroupMinimum)
	return &decision.Blocker{Kind: decision.MinimumSize, Name: instance.Group, Why: why, Keeps: true}
}

// groupSizes counts, by group, the nodes that stay.
func (c *Planner) groupSizes(removed func(*fleet.Member) bool) map[string]int {
	sizes := map[string]int{}
	for _, m := range c.fleet.All() {
		// An interrupted node may have been scaled in, and then nothing takes its place.
		if m.InPool() && c.stays(m, removed) && !(m.Retiring() && m.Status.Reason == v1alpha1.Interrupted) {
			sizes[c.view.Instance(m.Node.ProviderID).Group]++
		}
	}
	return sizes
}
