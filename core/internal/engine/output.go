package engine

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/view"
)

// Output is the work that a step asks of its driver.
type Output struct {
	// Actions has the urgent ones first.
	Actions []Action
	// Transitions are the changes of phase that have been stored since the last step.
	Transitions []Transition
	Events      []Event
	// WakeAt is when to step again if nothing happens sooner, and zero for never.
	WakeAt time.Time
}

// Transition is a stored change of phase.
type Transition struct {
	// From is empty when the Tenure is new.
	From v1alpha1.Phase
	// Since is when that phase began.
	Since  time.Time
	Tenure *v1alpha1.Tenure
}

// Event is something to tell the people who watch a node or a pod.
type Event struct {
	// One of Node and Pod is set.
	Node    *view.Node
	Pod     *view.Pod
	Warning bool
	Reason  string
	Message string
}

// Report is the engine's present mind.
type Report struct {
	// Nodes has every node that a pool holds, by name.
	Nodes []Decision
	// Launches are those that the last step decided on.
	Launches      []PlannedLaunch
	Unschedulable []Unschedulable
	Warnings      []string
	// Faults has, for each pool that is wrongly written, all that is wrong with it.
	Faults map[string]error
}

// Decision is what the engine makes of one node, and why.
type Decision struct {
	Node string
	Pool string
	// Phase is the one that the step began with.
	Phase    v1alpha1.Phase
	Decision v1alpha1.Decision
	// Finding is the reason that is reported. It is empty for Keep.
	Finding
	Deadline time.Time
	// Taint is the effect of the candidate taint, if the node is to carry it.
	Taint corev1.TaintEffect
	// Next says what a retirement under way is doing or waiting for.
	Next string
	// Others are the node's other reasons, due or foreseen.
	Others []Finding
}

// Finding is one reason for a node to go.
type Finding struct {
	Reason v1alpha1.Reason
	Action v1alpha1.Action
	Mode   v1alpha1.Mode
	// At is when it fell or falls due, and zero for a reason that has no time.
	At        time.Time
	Grace     time.Duration
	DecidedBy []v1alpha1.Decider
	Why       string
	BlockedBy []Blocker
	// Saving is the node's share of what a consolidation saves an hour, and 0 where prices are not known.
	Saving float64

	// condition and priority are a repair's.
	condition string
	priority  int
	// goneAt is an interruption's own deadline.
	goneAt time.Time
	// latestAt is set on a Forceful expiry that starts early, and is its verdict's own time.
	latestAt time.Time
	// surplus marks a replacement that turned out not to be needed.
	surplus bool
}

// Blocker is one thing that holds a node back.
type Blocker struct {
	Kind BlockerKind
	// Name is the node, namespace/name, the plugin or the pool.
	Name string
	// Until is zero where it is not known.
	Until time.Time
	Why   string

	// keeps means that the node is not on its way out: it is no Candidate, and is room for pods.
	keeps bool
	// passing means that a pod on another node can end it.
	passing bool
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
	// RunsToCompletion is a running pod whose work an eviction would throw away.
	RunsToCompletion BlockerKind = "RunsToCompletion"
	// LocalVolume is a bound volume whose data is on the node.
	LocalVolume BlockerKind = "LocalVolume"
	// Maintenance is a node that another tool is working on.
	Maintenance BlockerKind = "Maintenance"
	// BackOff follows a retirement that was stuck, called off or cancelled by hand.
	BackOff BlockerKind = "BackOff"
	// NoProviderID is a node that does not say which instance it is.
	NoProviderID BlockerKind = "NoProviderID"
)

// PlannedLaunch is one instance to launch.
type PlannedLaunch struct {
	Pool         string
	InstanceType string
	Zone         string
	CapacityType string
	// Price is 0 where it is not known.
	Price float64
	Pods  []view.Key
	// Replaces names the node that it is for, if any.
	Replaces string
}

// Unschedulable is a pending pod that no room or launch serves.
type Unschedulable struct {
	Pod view.Key
	Why string
}

func (e Event) subject() string {
	if e.Node != nil {
		return e.Node.Name
	}
	return e.Pod.String()
}
