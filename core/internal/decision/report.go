package decision

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/view"
)

// Report holds the latest decision on each node.
type Report struct {
	// Nodes has every node that a pool holds, by name.
	Nodes []Node
	// Launches are those that the last step decided on.
	Launches      []PlannedLaunch
	Unschedulable []Unschedulable
	Refused       []Refused
	Warnings      []string
	// Faults has, for each pool that is wrongly written, all that is wrong with it.
	Faults map[string]error
	// Prices has each pool whose price has been measured.
	Prices map[string]Price
	// Rolls has each pool's roll, or its last one, or nil.
	Rolls map[string]*v1alpha1.Roll
}

// Node is the engine's decision on one node, and why.
type Node struct {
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
	// TaintFor is the taint's value.
	TaintFor v1alpha1.Reason
	// Closed says why the node is closed to new pods as oversized, if it is.
	Closed string
	// Softened means that the node had gone from the soft taint to the hard one, and must now go back.
	Softened bool
	// CandidateFor is the reason that the node is a Candidate for, if it is one.
	CandidateFor v1alpha1.Reason
	// Next says what a retirement under way is doing or waiting for.
	Next string
	// Gates are the pool's gates that apply to the reported reason.
	Gates []Gate
	// Keeping says whether the instance is kept after its drain, or would be as things stand. It is nil if nobody asks for that.
	Keeping *v1alpha1.KeepRecord
	// Others are the node's other reasons, due or upcoming.
	Others []Finding
	// Moves are set in a preview, for a node that is due or under way.
	Moves []Move
	// NeededFor is set in a preview, for a node that a minimum size or spare room keeps.
	NeededFor []Floor
}

// Floor is a cause for a node to be there, other than its pods.
type Floor struct {
	Kind v1alpha1.Floor `json:"kind"`
	Why  string         `json:"why"`
}

// Move is a pod that does not simply get evicted, or whose eviction takes its Deployment down.
type Move struct {
	// Pod is namespace/name.
	Pod string        `json:"pod"`
	How v1alpha1.Move `json:"how"`
	Why string        `json:"why"`
}

// RequestsKeep reports whether the node is going, or kept, and a person has asked that its instance be kept.
func (n *Node) RequestsKeep() bool {
	return n.Keeping != nil && n.Keeping.Requested && n.Decision != v1alpha1.Keep && n.Decision != v1alpha1.Wait && n.Phase != v1alpha1.Terminating
}

// PlannedLaunch is one instance to launch.
type PlannedLaunch struct {
	Pool         string `json:"pool"`
	InstanceType string `json:"instanceType,omitempty"`
	Zone         string `json:"zone,omitempty"`
	CapacityType string `json:"capacityType,omitempty"`
	// Price is for an hour, and 0 where it is not known.
	Price float64 `json:"price"`
	// Pods are those that it is for, as namespace/name.
	Pods []string `json:"pods,omitempty"`
	// Replaces names the node that it is for, if any.
	Replaces string `json:"replaces,omitempty"`
	// For is set if it is for the pool's minimum size or its spare room.
	For v1alpha1.Floor `json:"for,omitempty"`
	// Reserved means that its pods are steered to it.
	Reserved bool `json:"reserved,omitempty"`
}

// Unschedulable is a pending pod that no room or launch serves.
type Unschedulable struct {
	Pod string `json:"pod"`
	// Node is set for a daemon's pod, which can run on no other.
	Node string `json:"node,omitempty"`
	Why  string `json:"why"`
}

// Refused is a pending pod that the scheduler keeps refusing, although the model sees room for it.
type Refused struct {
	Pod string `json:"pod"`
	// Node is where the model sees room.
	Node string `json:"node"`
	// Message is the scheduler's own, and empty if it has given none.
	Message string `json:"message,omitempty"`
	// Next says what Tenure does about it.
	Next string `json:"next"`
}

// Transition is a stored change of phase.
type Transition struct {
	// From is empty when the Tenure is new.
	From v1alpha1.Phase
	// Since is when that phase began.
	Since  time.Time
	Tenure *v1alpha1.Tenure
	// Note says what the Tenure does not, such as why a retirement was called off.
	Note string
}

// Event is something to tell the people who watch a node, a pod or a pool.
type Event struct {
	// One of Node, Pod and Pool is set.
	Node    *view.Node
	Pod     *view.Pod
	Pool    *view.Pool
	Warning bool
	Reason  string
	Message string
}

// OpenedEarly is the reason of the Event for a reserved node that did not get all its planned pods.
const OpenedEarly = "OpenedEarly"

// Subject names the node, the pod or the pool.
func (e Event) Subject() string {
	if e.Node != nil {
		return e.Node.Name
	}
	if e.Pool != nil {
		return e.Pool.Name
	}
	return e.Pod.String()
}

// Released is what `tenure release` did.
type Released struct {
	// Cleaned names the nodes that had something of Tenure's taken off.
	Cleaned []string `json:"cleaned,omitempty"`
	// Terminated are the replacements that were no longer needed.
	Terminated []Instance `json:"terminated,omitempty"`
	// Unmanaged are the instances that Tenure launched, or was ending, and that nothing manages now.
	Unmanaged []Instance `json:"unmanaged,omitempty"`
	// Kept are the instances that were being kept. They run on, cordoned, and nothing will terminate them.
	Kept []Instance `json:"kept,omitempty"`
}

// Instance is a machine, and its node if it has one.
type Instance struct {
	ProviderID string `json:"providerID,omitempty"`
	Node       string `json:"node,omitempty"`
	Pool       string `json:"pool,omitempty"`
}

// Unreleased is what a release has yet to finish. Stuck means that running it again will not help by itself.
type Unreleased struct {
	Instance
	Why   string
	Stuck bool
}
