package fleet

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/internal/karpenterapi"
	"github.com/tenure-project/tenure/internal/nodelabels"
	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/sdk"
)

// Excuse gives kubelets time to report, since they may have been cut off from the API server as the controller was.
func (fl *Fleet) Excuse(now time.Time) { fl.ExcusedUntil = now.UTC().Add(fl.Clock.Waits.Reconnect) }

// InstanceEnded reports whether the instance has stopped, or is going or gone.
func (fl *Fleet) InstanceEnded(providerID string) bool {
	return Ended(fl.View.Instance(providerID).State)
}

// Ended reports whether an instance in that state runs no pods.
func Ended(state providers.State) bool {
	return state == providers.Stopped || state == providers.Terminating || state == providers.Gone
}

// Excused reports whether the node may look dead only because the API server was out of reach.
func (fl *Fleet) Excused(node *view.Node) bool {
	return node.ReadyCondition().Status == corev1.ConditionUnknown && !fl.Clock.Reached(fl.ExcusedUntil)
}

// startedAgainAt is when the node's instance was last started after a stop, and zero if it never was.
func (fl *Fleet) startedAgainAt(node *view.Node) time.Time {
	instance := fl.View.Instance(node.ProviderID)
	if at := instance.LaunchedAt.Truncate(time.Second); !Ended(instance.State) && !node.CreatedAt.IsZero() && at.After(node.CreatedAt) {
		return at.UTC()
	}
	return time.Time{}
}

// BootedBy is when a node whose instance was started again should be Ready. It is zero for any other node, and for one that is Ready.
func (fl *Fleet) BootedBy(node *view.Node) time.Time {
	at := fl.startedAgainAt(node)
	if at.IsZero() || node.Ready() {
		return time.Time{}
	}
	return at.Add(fl.Clock.Waits.Launch)
}

// Reporting reports whether the node's kubelet is running. Only a kubelet writes Ready=False.
func Reporting(node *view.Node) bool {
	status := node.ReadyCondition().Status
	return status == corev1.ConditionTrue || status == corev1.ConditionFalse
}

// downAt is when a node will have been not Ready for too long to be a blip. It is zero for a Ready node.
func downAt(node *view.Node, wait time.Duration) time.Time {
	ready := node.ReadyCondition()
	if node.Ready() {
		return time.Time{}
	}
	return cmp.Or(ready.Reported, ready.Since, node.CreatedAt).Add(wait)
}

// Down reports whether the node's pods serve nobody, so that waiting for room for them gains nothing.
func (fl *Fleet) Down(node *view.Node) bool {
	return fl.InstanceEnded(node.ProviderID) || !node.Ready() && !fl.Excused(node) && fl.Clock.Reached(downAt(node, fl.Clock.Waits.Down))
}

// Live reports whether the node's kubelet may still end pods and unmount volumes.
func (fl *Fleet) Live(node *view.Node) bool {
	return !fl.InstanceEnded(node.ProviderID) && (Reporting(node) || !fl.Down(node))
}

// Sick reports whether the node has a repair ahead of it, due or not, for a fault that it reports. One that a plugin alone
// finds fault with is like one that has drifted: it is no replacement for a node that works, but better than a dead one.
func (m *Member) Sick() bool { return len(m.Reported) > 0 }

// Faulted is wider than Sick: it includes the faults that are a plugin's word alone.
func (m *Member) Faulted() bool { return len(m.Faults) > 0 }

// HasFault reports whether the node still has the fault that a repair is for. A repair with a deadline needs one that may have a deadline.
func (m *Member) HasFault(repair *decision.Finding) bool {
	_, named := m.Faults[repair.Condition]
	return named && (repair.Unreported() || m.Reported.Has(repair.Condition))
}

// MayBeBroken is wider than Sick: it includes faults that no repair will follow, and faults that a failed plugin might have found.
func (m *Member) MayBeBroken() bool {
	return m.Sick() || m.Stopped || !m.Node.Ready() || m.Verdicts != nil && slices.ContainsFunc(m.Verdicts.Repair.Answers, func(answer decision.Answer[sdk.RepairVerdict]) bool {
		return answer.Err != nil || len(answer.Verdicts) > 0
	})
}

// Unfit reports whether pods that moved to the node would suffer there, or soon move again.
// A node that awaits a planned reboot is fit, or the first of a pool to be rebooted would have nowhere to send its pods.
func (m *Member) Unfit() bool {
	return m.Sick() || slices.ContainsFunc(m.Due, func(f decision.Finding) bool { return !f.Reason.Consolidates() && !f.PlannedReboot() })
}

// UnderMaintenance is the blocker for a node that another tool is working on, or is about to.
func (m *Member) UnderMaintenance() []decision.Blocker {
	node := m.Node
	if until := m.LeftToKarpenterUntil; !until.IsZero() {
		why := "Karpenter is rebooting it (taint " + karpenterapi.TaintRebooting + ")"
		if m.KarpenterReboot.BootedAt != nil {
			why = "Karpenter has just rebooted it"
		}
		return []decision.Blocker{{Kind: decision.Maintenance, Name: node.Name, Until: until, Why: why, Keeps: true}}
	}
	if why := nodelabels.Maintenance(node.Labels, node.Annotations, node.Taints); why != "" {
		return []decision.Blocker{{Kind: decision.Maintenance, Name: node.Name, Why: why, Keeps: true}}
	}
	return nil
}

// OutForMaintenance reports whether another tool has taken the node out of service.
func (m *Member) OutForMaintenance() bool {
	return !m.LeftToKarpenterUntil.IsZero() || m.Node.Cordoned && m.UnderMaintenance() != nil
}
