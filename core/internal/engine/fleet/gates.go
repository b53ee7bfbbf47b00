package fleet

import (
	"slices"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/decision"
)

// Gates lists, in order, the gates of the member's pool that apply to a finding. A reboot has no termination.
func (m *Member) Gates(f *decision.Finding) (gates []v1alpha1.Gate) {
	for _, gate := range m.Pool.Gates {
		if (len(gate.Reasons) == 0 || slices.Contains(gate.Reasons, f.Reason)) && (gate.Before == v1alpha1.BeforeDrain || f.Action != v1alpha1.Reboot) {
			gates = append(gates, gate)
		}
	}
	return gates
}

// GateTime is the sum of the timeouts of the gates that apply to a finding.
func (m *Member) GateTime(f *decision.Finding) (sum time.Duration) {
	for _, gate := range m.Gates(f) {
		sum += gate.Timeout.Or(0)
	}
	return sum
}

// Gate returns the gate of that name, if it applies to the finding.
func (m *Member) Gate(name string, f *decision.Finding) (gate v1alpha1.Gate, applies bool) {
	for _, gate := range m.Gates(f) {
		if gate.Name == name {
			return gate, true
		}
	}
	return gate, false
}

// GateIsMoot says why a gate has nothing left to protect, or "" if it has. The pods of a dead node cannot start elsewhere while
// it waits, so once the node is given up, only a gate that asks for repairs by name holds its drain. Silence alone may yet end.
func (fl *Fleet) GateIsMoot(m *Member, gate v1alpha1.Gate, f *decision.Finding) string {
	switch {
	case fl.InstanceEnded(m.Status.ProviderID):
		return "the instance has ended"
	case gate.Before != v1alpha1.BeforeDrain:
		return ""
	case m.Node == nil:
		return "the Node was deleted"
	case !fl.Live(m.Node) && m.givenUp(f) && !slices.Contains(gate.Reasons, v1alpha1.Unhealthy):
		return "the node is dead"
	default:
		return ""
	}
}

// givenUp reports whether the node goes for a fault or an interruption. A repair takes over
// only a Graceful retirement, so in another mode it is enough that one is due.
func (m *Member) givenUp(f *decision.Finding) bool {
	repair := m.DueFor(v1alpha1.Unhealthy)
	return f.Reason == v1alpha1.Unhealthy || f.Reason == v1alpha1.Interrupted || f.Mode != v1alpha1.Graceful && repair != nil && len(repair.BlockedBy) == 0
}
