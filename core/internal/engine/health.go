package engine

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/sdk"
)

// instanceEnded reports whether the instance has stopped, or is going or gone.
func (e *Engine) instanceEnded(providerID string) bool {
	return ended(e.view.Instance(providerID).State)
}

func ended(state providers.State) bool {
	return state == providers.Stopped || state == providers.Terminating || state == providers.Gone
}

// excused reports whether the node may look dead only because the API server was out of reach.
func (e *Engine) excused(node *view.Node) bool {
	return node.ReadyCondition().Status == corev1.ConditionUnknown && !e.reached(e.silenceExcusedUntil)
}

// reporting reports whether the node's kubelet is running. Only a kubelet writes Ready=False.
func reporting(node *view.Node) bool {
	status := node.ReadyCondition().Status
	return status == corev1.ConditionTrue || status == corev1.ConditionFalse
}

// downAt is when a node that stays as it is has been out of service for too long to be a blip. It is zero for a Ready one.
func downAt(node *view.Node, wait time.Duration) time.Time {
	ready := node.ReadyCondition()
	if node.Ready() {
		return time.Time{}
	}
	return cmp.Or(ready.Reported, ready.Since, node.CreatedAt).Add(wait)
}

// down reports whether the node's pods serve nobody, so that waiting for room for them gains nothing.
func (e *Engine) down(node *view.Node) bool {
	return e.instanceEnded(node.ProviderID) || !node.Ready() && !e.excused(node) && e.reached(downAt(node, e.waits.Down))
}

// live reports whether the node's kubelet may still end pods and unmount volumes.
func (e *Engine) live(node *view.Node) bool {
	return !e.instanceEnded(node.ProviderID) && (reporting(node) || !e.down(node))
}

// sick reports whether the node has a repair ahead of it, due or not.
func (m *member) sick() bool { return len(m.ailments) > 0 }

// mayBeBroken is wider than sick: it takes in the faults that no repair will follow, and those that a failed plugin might have named.
func (m *member) mayBeBroken() bool {
	return m.sick() || !m.node.Ready() || m.verdicts != nil && slices.ContainsFunc(m.verdicts.Repair.Answers, func(answer Answer[sdk.RepairVerdict]) bool {
		return answer.Err != nil || len(answer.Verdicts) > 0
	})
}

// unfit reports whether pods that moved to the node would suffer there, or soon move again.
func (m *member) unfit() bool {
	return m.sick() || slices.ContainsFunc(m.due, func(f Finding) bool { return !f.Reason.Consolidates() })
}

// sickSince is when the first of the node's faults began, and sickAt when the first of them is due or has lasted long enough to be believed.
func (s *step) sickSince(m *member) (since, sickAt time.Time) {
	for _, due := range m.ailments {
		sickAt = Earliest(sickAt, due)
	}
	for _, c := range s.view.Conditions(m.node) {
		if _, ailing := m.ailments[c.Type]; ailing {
			since = Earliest(since, c.Since)
		}
	}
	if since.IsZero() {
		// A plugin may name a finding that is no condition.
		return sickAt, sickAt
	}
	return since, Earliest(sickAt, since.Add(s.waits.Proof))
}
