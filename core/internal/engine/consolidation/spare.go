package consolidation

import (
	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/assess"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/schedule"
	"github.com/tenure-project/tenure/core/internal/view"
)

// CanSpare reports whether the pool can do without a node that is about to be rolled, and under which reason consolidation would
// remove it. Its pods move in any case, so the moves cost nothing. removed reports whether a node starts in this step, with no replacement.
func (c *Planner) CanSpare(m *fleet.Member, removed func(*fleet.Member) bool) (reason v1alpha1.Reason, can bool) {
	p := m.Pool
	if reason = v1alpha1.Underutilized; c.rules.Empty(m.Node) {
		reason = v1alpha1.Empty
	}
	switch f := (&decision.Finding{Reason: reason}); {
	case p.Fault != nil || p.When == v1alpha1.WhenNever || p.When == v1alpha1.WhenEmpty && reason != v1alpha1.Empty:
	case m.Verdicts == nil || m.Verdicts.Candidate.Outdated || len(c.fleet.ReplacementsOf(m)) > 0:
	case len(assess.Vetoes(m, f))+len(c.assessor.Holds(m, f))+len(c.rules.GapBlockers(m.Node, f)) > 0:
	default:
		can = !c.model.Promised(m.Node) && !c.atMinimum(m, removed) && !c.model.HoldsSpare(m) && !c.neededLately(m, removed) && c.podsFitElsewhere(m)
	}
	return reason, can
}

// stays reports whether the node counts in its pool's size from now on. One that is being replaced stands for its replacement.
func (c *Planner) stays(m *fleet.Member, removed func(*fleet.Member) bool) bool {
	goes := m.Retiring() && m.Status.Action == v1alpha1.Remove || removed(m) || m.RemovedByOther() || m.Kept()
	return !goes && !c.fleet.StandsIn(m)
}

// neededLately reports whether the pool has been seen to need more, within its stabilization window, than it would have without the node.
func (c *Planner) neededLately(m *fleet.Member, removed func(*fleet.Member) bool) bool {
	var left view.Resources
	for _, other := range c.fleet.In(m.Pool) {
		if other != m && c.stays(other, removed) {
			left = left.Plus(other.Allocatable())
		}
	}
	history := c.Need(m.Pool)
	for i, need := range history {
		if i+1 < len(history) {
			// An entry that lasted no time is what a pool with no history is assumed to have needed.
			if ended := history[i+1].At.Time; ended.Equal(need.At.Time) || c.clock.Now().Sub(ended) >= m.Pool.Window {
				continue
			}
		}
		if need.MilliCPU > left.MilliCPU || need.Memory > left.Memory {
			return true
		}
	}
	return false
}

func (c *Planner) podsFitElsewhere(m *fleet.Member) bool {
	pods := c.rules.NeedingRoom(m.Node, &m.Status)
	if len(pods) == 0 {
		return true
	}
	model := c.model.Schedule()
	defer model.Rewind(model.Checkpoint())
	model.SetUse(m.Node.Name, schedule.NoRoom)
	_, fit := model.TryMove(schedule.Move{Pods: model.Uphold(pods, c.restarted)})
	return fit
}
