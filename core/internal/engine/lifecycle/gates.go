package lifecycle

import (
	"slices"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/decision"
)

// A gate says what a retirement waits for, or "" if it is open. A deadline ends the wait at every gate.
type gate func(m retiring, current *decision.Finding) string

// gatesBeforeDrain are asked in order, in each step of Replacing. The drain begins once all are open.
var gatesBeforeDrain = []gate{awaitPolicies, awaitFault, awaitNewNode, awaitRoom, awaitPoolGates, awaitMaintenance, awaitTaints}

func awaitPolicies(m retiring, current *decision.Finding) string {
	if m.Outdated(current) && current.Mode != v1alpha1.Forceful {
		return "waiting for its policies"
	}
	return ""
}

func awaitFault(m retiring, current *decision.Finding) string {
	if m.faultCleared(current) {
		return "waiting to see whether " + current.Condition + " stays clear"
	}
	return ""
}

func awaitNewNode(m retiring, current *decision.Finding) string {
	rolls := current.Mode != v1alpha1.Forceful && current.Action == v1alpha1.Replace && current.Purpose() == decision.ForRoll
	if rolls && m.NewNodes.SickNewNode(m.Pool) != nil {
		return "waiting to see whether a new node stays sick"
	}
	return ""
}

func awaitRoom(m retiring, _ *decision.Finding) string {
	if room := m.Rooms.Of(m.Member); room.Waits() && !room.Ready() {
		return "waiting for room for its pods to be Ready"
	}
	return ""
}

// awaitTaints also waits for the Candidates' taints, or an evicted pod could land on a node that goes next.
func awaitTaints(m retiring, current *decision.Finding) string {
	coming := func(candidate string) bool { return !m.Store.EditFails(candidate) }
	if current.Mode == v1alpha1.Graceful && (slices.ContainsFunc(m.tainting, coming) || !m.Drainer.ConfirmPods(m.Member)) {
		return "waiting for the taint to settle"
	}
	return ""
}
