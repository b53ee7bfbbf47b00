package consolidation

import (
	"reflect"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/providers"
)

// Note marks the plan as outdated if a step's changes can affect it.
func (c *Planner) Note(changes view.Changes, newVerdicts bool) {
	if changes.Demand {
		c.demandAt = c.clock.Now()
	}
	if changes.Pools {
		c.searched = searched{}
	}
	if c.outdatedAt.IsZero() && (newVerdicts || changes.Demand || changes.Pools || changes.Other || c.nodesChanged(changes.Nodes)) {
		c.outdatedAt = c.clock.Now()
	}
}

// nodesChanged reports whether one of the nodes has changed since the plan, in more than what the plan itself made of it.
// Two plans may choose differently among equals. If the marks of each caused the next, they would take turns for ever.
func (c *Planner) nodesChanged(names view.Set) bool {
	for name := range names {
		before, known := c.sightings[name]
		node := c.view.Node(name)
		if !known || node == nil || !reflect.DeepEqual(before.withoutCandidacy(), c.sight(node).withoutCandidacy()) {
			return true
		}
	}
	return false
}

// sighting is a node as a plan saw it.
type sighting struct {
	node     *view.Node
	tenure   *v1alpha1.Tenure
	instance providers.Instance
}

func (c *Planner) sight(node *view.Node) sighting {
	return sighting{node, c.view.TenureOf(node), c.view.Instance(node.ProviderID)}
}

// withoutCandidacy leaves out what follows from being in a plan, and what any write changes.
func (s sighting) withoutCandidacy() sighting {
	node := *s.node
	if node.Version = 0; node.Marks.CandidateReason.Consolidates() {
		node.Marks.CandidateReason, node.Marks.CandidateEffect = "", ""
	}
	if s.node = &node; s.tenure == nil {
		return s
	}
	status := s.tenure.Status
	if status.Phase == v1alpha1.Active || status.Phase == v1alpha1.Candidate && status.Reason.Consolidates() {
		status = v1alpha1.TenureStatus{Launch: status.Launch, Notice: status.Notice, BackOff: status.BackOff, Restarts: status.Restarts}
	}
	s.tenure = &v1alpha1.Tenure{Spec: s.tenure.Spec, Status: status}
	return s
}
