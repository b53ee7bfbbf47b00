package v1alpha1

// What people set.
const (
	// LabelPool puts a node in a pool. Nodes that Tenure launches carry it.
	LabelPool = "tenure.sh/pool"
	// AnnotationPaused is the emergency stop: of a pool, or on PauseNamespace of every pool. Its value is "true", or "until" and a time in RFC 3339.
	AnnotationPaused = "tenure.sh/paused"
	// AnnotationPauseRequests, beside AnnotationPaused, records who asked for the pause and why, as PauseRequests in JSON.
	AnnotationPauseRequests = "tenure.sh/pause-requests"
	// AnnotationRetire on a node asks for its retirement, in the Mode that is its value.
	AnnotationRetire = "tenure.sh/retire"
	// AnnotationReboot on a node asks for a planned reboot, in the Mode that is its value. It needs AnnotationRebootFrom.
	AnnotationReboot = "tenure.sh/reboot"
	// AnnotationRebootFrom is the boot ID that the reboot must end. Once the node has another, the request is met.
	AnnotationRebootFrom = "tenure.sh/reboot-from"
	// AnnotationRetireBy gives a requested retirement or reboot a date, in RFC 3339, which is met as a maxAge is.
	AnnotationRetireBy = "tenure.sh/retire-by"
	// AnnotationRoll, when "true", makes a requested retirement part of a roll. A date or a reboot implies it.
	AnnotationRoll = "tenure.sh/roll"
	// AnnotationRequestedBy names the user who ran `tenure retire`. It is for the history, and nothing checks it.
	AnnotationRequestedBy = "tenure.sh/requested-by"
	// AnnotationKeep on a node asks that its instance be kept, once it is drained, for the Duration that is its value.
	AnnotationKeep = "tenure.sh/keep"
	// AnnotationDoNotDisrupt protects a node or a pod, unless it is "false". On a pod, a duration counts from its start.
	AnnotationDoNotDisrupt = "tenure.sh/do-not-disrupt"
	// AnnotationDoNotRepair keeps a sick node as it is, unless it is "false".
	AnnotationDoNotRepair = "tenure.sh/do-not-repair"
	// AnnotationScratch, when "true" on a local volume, its claim or its StorageClass, lets the data go with the node.
	AnnotationScratch = "tenure.sh/scratch"
	// AnnotationMove on a pod says how it leaves a node. Its value is a Move.
	AnnotationMove = "tenure.sh/move"
)

// What Tenure sets on nodes.
const (
	// TaintCandidate steers new pods away from a node that is due but blocked. Its value is the Reason.
	TaintCandidate = "tenure.sh/candidate"
	// TaintRetiring keeps new pods off a node from Replacing on.
	TaintRetiring = "tenure.sh/retiring"
	// TaintReserved keeps a new node for the pods that it was launched for, which are given a toleration.
	TaintReserved = "tenure.sh/reserved"
	// Finalizer turns the deletion of a Node that Tenure launched into a retirement.
	Finalizer = "tenure.sh/retirement"
)

// AnnotationMovedFrom is what Tenure sets on a Deployment's pod template to restart its rollout. Its value is a node's name and a time.
const AnnotationMovedFrom = "tenure.sh/moved-from"

// Move is how a pod leaves a node.
type Move string

// The ways to leave.
const (
	// Evict uses the eviction API, once the pod's PodDisruptionBudget allows that.
	Evict Move = "Evict"
	// Restart restarts the rollout of a one-replica Deployment, so that the new pod is Ready before the old one stops.
	Restart Move = "Restart"
	// Ask cordons the node and asks for an eviction that the budget refuses, so that the pod's operator moves it.
	Ask Move = "Ask"
)

// Reason is why a node goes.
// +kubebuilder:validation:Enum=Interrupted;Requested;Scheduled;Unhealthy;Expired;Drifted;Empty;Underutilized
type Reason string

// The reasons for a retirement.
const (
	Interrupted   Reason = "Interrupted"
	Requested     Reason = "Requested"
	Scheduled     Reason = "Scheduled"
	Unhealthy     Reason = "Unhealthy"
	Expired       Reason = "Expired"
	Drifted       Reason = "Drifted"
	Empty         Reason = "Empty"
	Underutilized Reason = "Underutilized"
)

// Consolidates reports whether the node goes only to save money.
func (r Reason) Consolidates() bool { return r == Empty || r == Underutilized }

// Mode is how much a retirement waits for.
type Mode string

// The modes, weakest first.
const (
	// Graceful waits for everything, and has no deadline.
	Graceful Mode = "Graceful"
	// Eventual waits for the budget, then gives the pods a grace period.
	Eventual Mode = "Eventual"
	// Forceful waits for nothing, and ends a grace period after it fell due.
	Forceful Mode = "Forceful"
)

// Action is what is done to a node.
type Action string

// The actions.
const (
	Reboot  Action = "Reboot"
	Replace Action = "Replace"
	// Remove retires a node that needs no replacement.
	Remove Action = "Remove"
)

// Decision is what the engine makes of a node now.
type Decision string

// The decisions.
const (
	// Keep means that nothing is due or foreseen.
	Keep Decision = "Keep"
	// Wait means that something falls due at a known time.
	Wait       Decision = "Wait"
	Blocked    Decision = "Blocked"
	Start      Decision = "Start"
	InProgress Decision = "InProgress"
)

// Phase is where a node is in its life.
type Phase string

// The phases.
const (
	Launching   Phase = "Launching"
	Active      Phase = "Active"
	Candidate   Phase = "Candidate"
	Replacing   Phase = "Replacing"
	Draining    Phase = "Draining"
	Detaching   Phase = "Detaching"
	Rebooting   Phase = "Rebooting"
	Kept        Phase = "Kept"
	Terminating Phase = "Terminating"
	Retired     Phase = "Retired"
)

// Underway reports whether the phase is part of a retirement or a reboot.
func (p Phase) Underway() bool {
	return p == Replacing || p == Draining || p == Detaching || p == Rebooting || p == Kept || p == Terminating
}
