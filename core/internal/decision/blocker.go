package decision

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// Blocker is one thing that holds a node back.
type Blocker struct {
	Kind BlockerKind
	// Name is the node, namespace/name, the plugin or the pool.
	Name  string
	Cause Cause
	// Until is zero where it is not known.
	Until time.Time
	Why   string

	// Keeps means that the node is not on its way out: it is no Candidate, and other pods may move to it.
	Keeps bool
	// Transient means that a pod on another node can lift the blocker, so the node is never parked.
	Transient bool
	// Remedy is set in a preview only.
	Remedy string
	// FilledBy is set, in a preview only, on a budget that is full of nodes that Tenure is not retiring. It names one.
	FilledBy string
}

// BlockerKind is a kind of blocker.
type BlockerKind string

// The kinds of blocker.
const (
	DoNotDisrupt        BlockerKind = "DoNotDisrupt"
	DoNotRepair         BlockerKind = "DoNotRepair"
	PodDisruptionBudget BlockerKind = "PodDisruptionBudget"
	NoController        BlockerKind = "NoController"
	Budget              BlockerKind = "Budget"
	CatchUp             BlockerKind = "CatchUp"
	Restraint           BlockerKind = "Restraint"
	Stabilization       BlockerKind = "Stabilization"
	NoRoom              BlockerKind = "NoRoom"
	Policy              BlockerKind = "Policy"
	PolicyError         BlockerKind = "PolicyError"
	Paused              BlockerKind = "Paused"
	// LastReplica is the one Ready pod of a workload that has several, and no budget.
	LastReplica BlockerKind = "LastReplica"
	// Rollout is a one-replica Deployment whose new pod is not Ready, or whose restart was undone.
	Rollout BlockerKind = "Rollout"
	// RunsToCompletion is a running pod whose work an eviction would throw away.
	RunsToCompletion BlockerKind = "RunsToCompletion"
	// Gang is a pod that runs only together with others.
	Gang BlockerKind = "Gang"
	// LocalVolume is a bound volume whose data is on the node.
	LocalVolume BlockerKind = "LocalVolume"
	// SharedClaim is a ResourceClaim whose pods cannot all be evicted at once.
	SharedClaim BlockerKind = "SharedClaim"
	// Maintenance is a node, or a group, that another tool is working on.
	Maintenance BlockerKind = "Maintenance"
	// ZonalShift is a zone that traffic has been shifted away from.
	ZonalShift BlockerKind = "ZonalShift"
	// WriteRefused is a write that the node needs, and that the API server keeps refusing.
	WriteRefused BlockerKind = "WriteRefused"
	// NoReboot is a provider that cannot make a planned reboot.
	NoReboot BlockerKind = "NoReboot"
	// NeverEmpty is reported beside the pods that block a Candidate, if more keep landing and it cannot be closed to them.
	NeverEmpty BlockerKind = "NeverEmpty"
	// RebootFailed is a node of the pool whose planned reboot did not work.
	RebootFailed BlockerKind = "RebootFailed"
	// BackOff follows a retirement that was stuck, called off or cancelled by hand.
	BackOff BlockerKind = "BackOff"
	// MoveCost is a consolidation that would not save what it costs, or would move a pod again under the same load.
	MoveCost BlockerKind = "MoveCost"
	// Scheduler is a consolidation that would move a pod which its scheduler may not place as the model does.
	Scheduler BlockerKind = "Scheduler"
	// MissingFromDump is a node whose pods, or their volumes, a dump has left out.
	MissingFromDump BlockerKind = "MissingFromDump"
	// NoProviderID is a node that does not say which instance it is.
	NoProviderID BlockerKind = "NoProviderID"
)

func (b Blocker) String() string { return fmt.Sprintf("%s %s (%s)", b.Kind, b.Name, b.Why) }

// Lasting reports whether the blocker stays, however the rest of the drain goes.
func (b Blocker) Lasting() bool {
	return b.Kind == DoNotDisrupt || b.Kind == NoController || b.Kind == RunsToCompletion || b.Kind == Gang || b.Kind == LocalVolume
}

// CompareBlockers orders blockers by kind and name.
func CompareBlockers(a, b Blocker) int {
	return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
}

// Distinct sorts blockers in place, and keeps the first of each kind and name.
func Distinct(blockers []Blocker) []Blocker {
	slices.SortStableFunc(blockers, CompareBlockers)
	return slices.CompactFunc(blockers, func(a, b Blocker) bool { return CompareBlockers(a, b) == 0 })
}

// AnyKeeps reports whether one of the blockers keeps the node in service.
func AnyKeeps(blockers []Blocker) bool {
	return slices.ContainsFunc(blockers, func(b Blocker) bool { return b.Keeps })
}

// Outlasts reports whether a ends after b. A blocker with no known end lasts longest.
func Outlasts(a, b *Blocker) bool {
	return cmp.Or(TrueFirst(a.Until.IsZero(), b.Until.IsZero()), b.Until.Compare(a.Until), cmp.Compare(a.Why, b.Why)) < 0
}

// TrueFirst compares two conditions for a sort.
func TrueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	default:
		return 1
	}
}
