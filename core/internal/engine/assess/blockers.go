package assess

import (
	"cmp"
	"slices"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/engine/workloads"
	"github.com/tenure-project/tenure/core/internal/view"
)

// Other autoscalers' marks are honoured, so that nothing need be relabelled to move to Tenure.
var (
	doNotRepairKeys      = []string{v1alpha1.AnnotationDoNotRepair, "karpenter.sh/do-not-repair"}
	doNotConsolidateKeys = []string{"cluster-autoscaler.kubernetes.io/scale-down-disabled", "karpenter.sh/do-not-consolidate"}
)

// Blockers returns the finding's blockers that depend on no other node: the pool's state, the node's vetoes, its policies and its pods.
func (as *Assessor) Blockers(m *fleet.Member, f *decision.Finding) []decision.Blocker {
	if f.Reason == v1alpha1.Interrupted && !m.Stopped {
		return nil
	}
	var blockers []decision.Blocker
	if m.Pool.Paused {
		blockers = append(blockers, m.Pool.PauseBlocker())
	}
	if f.Reason == v1alpha1.Interrupted {
		// Someone may have stopped the instance to work on it, or to save its disks.
		return slices.Concat(blockers, m.UnderMaintenance(), StoppedOnPurpose(m))
	}
	if m.Pool.Fault != nil {
		why := "the pool is not valid: see its Ready condition"
		blockers = append(blockers, decision.Blocker{Kind: decision.PolicyError, Name: m.Pool.Name, Cause: decision.InvalidPool, Why: why, Keeps: true})
	}
	if m.Node.ProviderID == "" {
		blockers = append(blockers, decision.Blocker{Kind: decision.NoProviderID, Name: m.Node.Name, Why: "it has no spec.providerID to say which instance it is", Keeps: true})
	}
	blockers = append(blockers, as.BackOff(m, f)...)
	if f.PlannedReboot() {
		blockers = append(blockers, as.rebootBlockers(m)...)
	}
	if f.Mode != v1alpha1.Forceful {
		blockers = append(blockers, Vetoes(m, f)...)
	}
	blockers = slices.Concat(blockers, inShiftedZone(m), as.CarriesShiftedLoad(m, f), as.fleet.GroupBusy(m, f), as.Holds(m, f))
	if f.Mode == v1alpha1.Graceful {
		blockers = append(blockers, as.rules.PodBlockers(m.Source())...)
	}
	if f.Reason.Consolidates() {
		blockers = append(blockers, as.fleet.KeptForTry(m)...)
	}
	if f.Reason == v1alpha1.Underutilized {
		blockers = slices.Concat(blockers, as.fleet.Moves.Blockers(m.Node), as.rules.MayComeBack(m.Source()),
			as.rules.OfOtherSchedulers(m.Node), as.rules.OfOtherSystems(m.Node), as.rules.MayGetLess(m.Node))
	}
	if f.Mode == v1alpha1.Graceful && f.Action != v1alpha1.Reboot {
		blockers = append(blockers, as.rules.DataBlockers(m.Node)...)
	}
	blockers = append(blockers, as.rules.GapBlockers(m.Node, f)...)
	return blockers
}

// StoppedOnPurpose returns a blocker if the node's instance is stopped, and do-not-repair says that someone wants it as it is.
func StoppedOnPurpose(m *fleet.Member) []decision.Blocker {
	if !m.Stopped {
		return nil
	}
	return veto(m.Node, decision.DoNotRepair, doNotRepairKeys)
}

// Vetoes returns the blockers that the node's own annotations, labels and taints raise against a finding.
func Vetoes(m *fleet.Member, f *decision.Finding) []decision.Blocker {
	node, blockers, reason := m.Node, m.UnderMaintenance(), f.JudgedAs()
	if reason.Consolidates() {
		blockers = append(blockers, veto(node, decision.DoNotDisrupt, slices.Concat(workloads.DoNotDisruptKeys, doNotConsolidateKeys))...)
	} else if reason != v1alpha1.Unhealthy || f.Unreported() {
		blockers = append(blockers, veto(node, decision.DoNotDisrupt, workloads.DoNotDisruptKeys)...)
	}
	// Someone is keeping the broken node to investigate it, so it must not go for another reason either, unless that is requested.
	if reason == v1alpha1.Unhealthy || reason != v1alpha1.Requested && m.MayBeBroken() {
		blockers = append(blockers, veto(node, decision.DoNotRepair, doNotRepairKeys)...)
	}
	return blockers
}

// veto returns a blocker if one of those annotations protects the node.
func veto(node *view.Node, kind decision.BlockerKind, keys []string) []decision.Blocker {
	at := slices.IndexFunc(keys, func(key string) bool { return workloads.Protects(node.Annotations, key) })
	if at < 0 {
		return nil
	}
	return []decision.Blocker{{Kind: kind, Name: node.Name, Cause: decision.Cause(keys[at]), Why: "the node has the annotation " + keys[at], Keeps: true}}
}

// BackOff blocks a finding after a retirement that was cancelled, stuck or called off.
func (as *Assessor) BackOff(m *fleet.Member, f *decision.Finding) []decision.Blocker {
	b := m.Status.BackOff
	if b == nil || !as.clock.Now().Before(b.Until.Time) {
		return nil
	}
	blocker := decision.Blocker{Kind: decision.BackOff, Name: m.Node.Name, Cause: decision.CalledOff, Until: b.Until.UTC()}
	sameReason := b.Reason == f.Reason || b.Reason.Consolidates() && f.Reason.Consolidates()
	switch {
	case b.Cancelled && f.Reason != v1alpha1.Requested:
		blocker.Cause, blocker.Why, blocker.Keeps = decision.Cancelled, "its last retirement was cancelled", true
	case b.Cancelled || f.Mode == v1alpha1.Forceful:
		return nil
	case b.Gate != "":
		if !as.heldByGate(m, f) {
			return nil
		}
		blocker.Why = "its last retirement was called off, since " + b.Why + "; an edit of the pool's spec ends the wait"
	case b.Reason == "" && f.Mode == v1alpha1.Graceful:
		if blocker.Cause, blocker.Why = "", cmp.Or(b.Why, "its last drain was stuck"); b.WriteRefused {
			blocker.Cause, blocker.Why = decision.StuckOnRefusal, "its last drain was stuck, since "+b.Why
		}
	case b.PoolGeneration != m.Pool.Generation(), decision.Strength(f.Mode) > decision.Strength(b.Mode), as.fleet.Down(m.Node) && !as.newNodes.NeedsProof(m, f):
		// The pool was edited, the mode is stronger or the node is down, so the next try will not fail as the last did.
		return nil
	case b.NoRoom && (sameReason || f.Action == v1alpha1.Replace && !b.Reason.Consolidates()):
		blocker.Kind, blocker.Name, blocker.Why = decision.NoRoom, m.Pool.Name, b.Why
	case sameReason:
		blocker.Why = "its last retirement was called off, since " + b.Why
	default:
		return nil
	}
	return []decision.Blocker{blocker}
}

// heldByGate reports whether the back-off after a gate's call-off holds a finding. It holds every Graceful one
// but a new request, or a node that was drained in vain would go as Empty, perhaps with no gate at all.
func (as *Assessor) heldByGate(m *fleet.Member, f *decision.Finding) bool {
	b := m.Status.BackOff
	newRequest := f.Reason == v1alpha1.Requested && b.Reason != f.Reason
	if b.PoolGeneration != m.Pool.Generation() || decision.Strength(f.Mode) > decision.Strength(b.Mode) || newRequest {
		return false
	}
	// Any gate that could call it off counts, or two reasons with a gate each would take turns for ever.
	return f.Mode == v1alpha1.Graceful || slices.ContainsFunc(m.Gates(f), func(gate v1alpha1.Gate) bool {
		return gate.Before == v1alpha1.BeforeDrain && gate.OnTimeout != v1alpha1.Proceed && as.fleet.GateIsMoot(m, gate, f) == ""
	})
}
