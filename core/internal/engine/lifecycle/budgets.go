package lifecycle

import (
	"slices"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
)

// recordForBudgets stores what the pool's budgets will need to know once the retirement, or the Node, has gone.
func (m concluding) recordForBudgets() {
	before, status, budgets := &m.Tenure.Status, &m.Status, m.Pool.Budgets
	calledOff := before.Phase == v1alpha1.Replacing && !m.Retiring()
	if budgets.LookBack && disrupting(before) && !disrupting(status) && !calledOff {
		// Times are stored to the second, and the pause must not be cut short.
		status.LastRetirement = &v1alpha1.PastRetirement{Reason: before.Reason, EndedAt: *clock.Stamp(m.clock.Now().Add(time.Second))}
	}
	switch {
	case m.Node != nil && disrupting(status):
		status.Topology = nil
		for _, key := range budgets.TopologyKeys {
			if status.Topology == nil {
				status.Topology = map[string]string{}
			}
			status.Topology[key] = m.Node.Labels[key]
		}
	case m.InService() && status.LastRetirement == nil:
		status.Topology = nil
	}
}

// disrupting reports whether the pool is short of this node's capacity through a retirement, or about to be.
func disrupting(status *v1alpha1.TenureStatus) bool {
	return status.Retirement.ReplacementOwed ||
		slices.Contains([]v1alpha1.Phase{v1alpha1.Replacing, v1alpha1.Draining, v1alpha1.Detaching, v1alpha1.Rebooting}, status.Phase)
}

// recordSoftening stores when a Candidate went back to the soft taint, so that its taint does not flap.
func (m concluding) recordSoftening() {
	switch {
	case m.Status.Phase != v1alpha1.Candidate:
		m.Status.SoftTaintSince = nil
	case m.decision.Softened:
		m.Status.SoftTaintSince = m.clock.Stamp()
	}
}
