package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Tenure is the life of one node, from its launch or adoption to its end. The
// controller writes each intent here before it acts, so a restart loses nothing.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,shortName=tn,categories=tenure-sh
// +kubebuilder:selectablefield:JSONPath=`.status.nodeName`
// +kubebuilder:selectablefield:JSONPath=`.status.phase`
// +kubebuilder:selectablefield:JSONPath=`.spec.pool`
// +kubebuilder:printcolumn:name="Node",type=string,JSONPath=`.status.nodeName`
// +kubebuilder:printcolumn:name="Pool",type=string,JSONPath=`.spec.pool`
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name="Decision",type=string,JSONPath=`.status.decision`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.reason`
// +kubebuilder:printcolumn:name="Blocker",type=string,JSONPath=`.status.blocker`
// +kubebuilder:printcolumn:name="Mode",type=string,JSONPath=`.status.mode`
// +kubebuilder:printcolumn:name="Due",type=string,JSONPath=`.status.dueAt`
// +kubebuilder:printcolumn:name="Deadline",type=string,JSONPath=`.status.deadline`
// +kubebuilder:printcolumn:name="Gate",type=string,JSONPath=`.status.retirement.gates[?(@.state=="Awaited")].name`
// +kubebuilder:printcolumn:name="Why",type=string,JSONPath=`.status.why`,priority=1
// +kubebuilder:printcolumn:name="Next",type=string,JSONPath=`.status.next`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type Tenure struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec TenureSpec `json:"spec"`
	// Status is no subresource, so that one write creates a Tenure with its intent.
	// +optional
	Status TenureStatus `json:"status,omitzero"`
}

// TenureList is a list of Tenures.
// +kubebuilder:object:root=true
type TenureList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Tenure `json:"items"`
}

// TenureSpec is the part of a Tenure that is asked for.
type TenureSpec struct {
	// Pool holds the node.
	Pool string `json:"pool"`
	// Cancel asks the controller to call off the retirement under way. It clears the field when it has.
	Cancel bool `json:"cancel,omitempty"`
}

// TenureStatus is everything that the controller knows of a node and cannot read elsewhere.
type TenureStatus struct {
	// NodeName is empty until a launched instance joins.
	NodeName string    `json:"nodeName,omitempty"`
	NodeUID  types.UID `json:"nodeUID,omitempty"`
	// ProviderID is the identity: a new node under an old name is another node.
	ProviderID string `json:"providerID,omitempty"`
	// Provider is kept so that an instance can be ended after its pool is deleted.
	Provider     string `json:"provider,omitempty"`
	InstanceType string `json:"instanceType,omitempty"`
	Zone         string `json:"zone,omitempty"`
	// Image is the machine's, as its provider names it.
	Image string `json:"image,omitempty"`
	// Group is what the instance belongs to, in the provider's own terms. It may be the only way to ask about it once the Node has gone.
	Group string `json:"group,omitempty"`
	// CreatedAt is when the node, or before it its instance, came to be.
	CreatedAt *metav1.Time `json:"createdAt,omitempty"`
	// TerminatedAt is when the instance was confirmed gone. A node that something else removed has none.
	TerminatedAt *metav1.Time `json:"terminatedAt,omitempty"`

	// +kubebuilder:validation:Enum=Launching;Active;Candidate;Replacing;Draining;Detaching;Rebooting;Kept;Terminating;Retired
	Phase Phase `json:"phase,omitempty"`
	// PhaseSince is when the phase began, moved back by any pause.
	PhaseSince *metav1.Time `json:"phaseSince,omitempty"`
	Decision   Decision     `json:"decision,omitempty"`
	Reason     Reason       `json:"reason,omitempty"`
	Action     Action       `json:"action,omitempty"`
	Mode       Mode         `json:"mode,omitempty"`
	// DueAt is when the reason fell, or falls, due.
	DueAt *metav1.Time `json:"dueAt,omitempty"`
	// Deadline is when the instance is told to terminate at the latest. For a Kept node, that is when the keep ends.
	Deadline  *metav1.Time `json:"deadline,omitempty"`
	DecidedBy []Decider    `json:"decidedBy,omitempty"`
	// Why is one sentence for a person.
	Why string `json:"why,omitempty"`
	// BlockedBy is what keeps a due node from starting, or holds up its retirement: eight at most, with each kind among them if it can be.
	// It is for people, and the controller decides nothing from it. A change is stored once it has lasted a few seconds, or longer if many nodes change together.
	BlockedBy []Blocker `json:"blockedBy,omitempty"`
	// Blocker names the first of them and counts the rest, for kubectl get.
	Blocker string `json:"blocker,omitempty"`
	// Next is what a launch or a retirement under way is waiting for. It is stored as BlockedBy is.
	Next string `json:"next,omitempty"`

	// Retirement is the progress of the retirement or reboot under way.
	// +optional
	Retirement Retirement `json:"retirement,omitzero"`
	// Topology has the labels that the pool's budgets count by, as they were in the node's last retirement.
	Topology map[string]string `json:"topology,omitempty"`
	// LastRetirement is set in a pool whose budgets have an interval or maxDomains, which are worked out from it.
	LastRetirement *PastRetirement `json:"lastRetirement,omitempty"`
	// SoftTaintSince is when a Candidate last had to give up its NoSchedule taint. It waits an hour for the next.
	SoftTaintSince *metav1.Time `json:"softTaintSince,omitempty"`
	// Launch is set on a node that Tenure asked for.
	Launch *LaunchRecord `json:"launch,omitempty"`
	// Repair is the node's latest repair, from which restraint is worked out.
	Repair *RepairRecord `json:"repair,omitempty"`
	// Reboots are the times of the node's latest reboots for a repair. Planned reboots are not among them.
	Reboots []metav1.Time `json:"reboots,omitempty"`
	// FailedReboot is a planned reboot that did not work. It stops the pool's planned reboots while its request stands.
	FailedReboot *FailedReboot `json:"failedReboot,omitempty"`
	// Episodes keep the start of conditions whose own time was reset or missing.
	Episodes []Episode `json:"episodes,omitempty"`
	// History has the node's last 20 faults, oldest first. Policies are given them as its episodes.
	History []Fault `json:"history,omitempty"`
	// Notice is the provider's word that the instance will be taken away.
	Notice *Notice `json:"notice,omitempty"`
	// Maintenance is the provider's last word on a planned event that will stop or reboot the instance. It may be moved or withdrawn.
	Maintenance *Maintenance `json:"maintenance,omitempty"`
	// KarpenterReboot is a reboot of Karpenter's that the node is left to.
	KarpenterReboot *KarpenterReboot `json:"karpenterReboot,omitempty"`
	// Disruptions are the PodDisruptionBudgets that the node's drain drew on, until its pods' successors are Ready.
	Disruptions []Disruption `json:"disruptions,omitempty"`
	// Drain is the node's latest drain of pods, by which their successors are known to have been moved.
	Drain *DrainRecord `json:"drain,omitempty"`
	// Restarts are the rollouts that were restarted to move a pod, for as long as that pod is on the node.
	Restarts []RestartRecord `json:"restarts,omitempty"`
	// Jobs are the Jobs of gates that may not have ended. One that no gate waits for is stopped.
	Jobs []GateJob `json:"jobs,omitempty"`
	// BackOff delays the next try after a retirement that was stuck, called off or cancelled.
	BackOff *BackOff `json:"backOff,omitempty"`
	// PausedAt is when a pause began to hold this node's clock.
	PausedAt *metav1.Time `json:"pausedAt,omitempty"`
}

// Decider is a plugin behind a decision.
type Decider struct {
	Plugin  string `json:"plugin"`
	Version string `json:"version,omitempty"`
	Digest  string `json:"digest,omitempty"`
}

// DrainRecord says whose pods a drain moved, and when.
type DrainRecord struct {
	StartedAt metav1.Time  `json:"startedAt"`
	EndedAt   *metav1.Time `json:"endedAt,omitempty"`
	// Workloads are the pods' controllers, as namespace/kind/name.
	Workloads []string `json:"workloads"`
	// Load is set for a consolidation. It is a digest of the cluster's load, under which the pods are not consolidated again.
	Load string `json:"load,omitempty"`
}

// Retirement is the progress of a retirement or a reboot.
type Retirement struct {
	StartedAt          *metav1.Time `json:"startedAt,omitempty"`
	GracePeriodSeconds *int64       `json:"gracePeriodSeconds,omitempty"`
	// CatchingUp means that the deadline had passed, or a pause had put it out of reach, before the node could start.
	CatchingUp     bool         `json:"catchingUp,omitempty"`
	DrainStartedAt *metav1.Time `json:"drainStartedAt,omitempty"`
	// LastWaveAt is when the pods that tolerate the taint began to be evicted. Later ones have come back.
	LastWaveAt *metav1.Time `json:"lastWaveAt,omitempty"`
	// Asked are the pods, as namespace/name, that their operators are asked to move. The node's other pods wait for them.
	Asked []string `json:"asked,omitempty"`
	// Gates are those of the pool's gates that the retirement has come to.
	Gates []GateStatus `json:"gates,omitempty"`
	// StaleGates names the gates whose annotation was on the node before the retirement began. It opens nothing, and is being removed.
	StaleGates []string `json:"staleGates,omitempty"`
	// BootID is the node's from before the reboot.
	BootID string `json:"bootID,omitempty"`
	// RebootFailed means that the node is being replaced because a reboot did not cure it.
	RebootFailed bool `json:"rebootFailed,omitempty"`
	// RebootRepeated means that the call for a planned reboot had no effect, and is being made once more.
	RebootRepeated bool `json:"rebootRepeated,omitempty"`
	// Roll means that the retirement is part of a roll, or is ahead of scheduled maintenance, so it waits for what an expiry would.
	Roll bool `json:"roll,omitempty"`
	// MaintenanceAt is the time of the scheduled maintenance that the retirement is for. It ends or moves when that does.
	MaintenanceAt *metav1.Time `json:"maintenanceAt,omitempty"`
	// ReplacementOwed means that the node went ahead of its replacement, and keeps its slot in the budget until that is Ready.
	ReplacementOwed bool `json:"replacementOwed,omitempty"`
	// LaunchDeferred means that the drain went on with no room for a pod that could not move yet.
	LaunchDeferred bool `json:"launchDeferred,omitempty"`
	// Displaced counts, by namespace/kind/name of their controller, the pods for which nothing is launched until the node is back or gone.
	Displaced map[string]int32 `json:"displaced,omitempty"`
	// Like describes the node, so that one like it can be asked for after it has gone.
	Like *NodeLikeness `json:"like,omitempty"`
	// Shrink tells the provider that nothing should make up for the instance.
	Shrink bool `json:"shrink,omitempty"`
	// Keep is set when the instance is to be kept after its drain, is kept, or could not be.
	Keep *KeepRecord `json:"keep,omitempty"`
}

// PastRetirement is a retirement or a reboot that no longer holds a slot in the budget.
type PastRetirement struct {
	Reason  Reason      `json:"reason,omitempty"`
	EndedAt metav1.Time `json:"endedAt"`
}

// NodeLikeness is what a provider needs to launch a node like another.
type NodeLikeness struct {
	Name        string              `json:"name,omitempty"`
	ProviderID  string              `json:"providerID,omitempty"`
	Group       string              `json:"group,omitempty"`
	Labels      map[string]string   `json:"labels,omitempty"`
	Taints      []corev1.Taint      `json:"taints,omitempty"`
	Allocatable corev1.ResourceList `json:"allocatable,omitempty"`
}

// LaunchRecord is one attempt to launch an instance. The Tenure's UID is its client token.
type LaunchRecord struct {
	RequestedAt metav1.Time `json:"requestedAt"`
	// Choices are the acceptable offerings, best first. All but a group are dropped once the node is Ready.
	Choices []Choice `json:"choices,omitempty"`
	// Like is set instead of Choices for a node like another.
	Like *NodeLikeness `json:"like,omitempty"`
	// Refill means that the provider launches it unasked, to make up for Like.
	Refill bool `json:"refill,omitempty"`
	// Labels, Taints and StartupTaints are the pool's at the time.
	Labels        map[string]string `json:"labels,omitempty"`
	Taints        []corev1.Taint    `json:"taints,omitempty"`
	StartupTaints []corev1.Taint    `json:"startupTaints,omitempty"`
	// Reserved means that the node registers with the taint tenure.sh/reserved, so that its planned pods get there first.
	Reserved bool `json:"reserved,omitempty"`
	// Allocatable is what the node is expected to offer.
	Allocatable corev1.ResourceList `json:"allocatable,omitempty"`
	// Replaces names the Tenure that this one was launched to replace.
	Replaces string `json:"replaces,omitempty"`
	// For is set if the node was launched for the pool's minNodes or its spare room, and not for pods.
	For Floor `json:"for,omitempty"`
	// Try is set if the node was launched for a pod that seemed to have room, and that the scheduler kept refusing.
	Try *TryRecord `json:"try,omitempty"`
	// PoolGeneration is the pool's at the time. A failure pauses launches only until the pool is edited.
	PoolGeneration int64 `json:"poolGeneration,omitempty"`
	// ReadyAt is when the node was first Ready and healthy.
	ReadyAt *metav1.Time `json:"readyAt,omitempty"`
	// FailedAt is when the launch was found to have failed: its node was not Ready in time, was sick, or was born due.
	FailedAt *metav1.Time `json:"failedAt,omitempty"`
	// BornDue means that the node works, but was expired or drifted from the start, or is a copy that lacks a label that pods need.
	BornDue bool `json:"bornDue,omitempty"`
	// Kept means that the node is needed, although its launch failed or the node that it was to replace is staying.
	Kept bool `json:"kept,omitempty"`
}

// TryRecord is a launch for a pod that the scheduler kept refusing. Unless it helps, the workload gets no other for a day, nor while that pod waits.
type TryRecord struct {
	// Workload is the pod's, as namespace/kind/name.
	Workload string `json:"workload"`
	// Helped means that the scheduler gave the node one of the workload's pods that it had been refusing.
	Helped bool `json:"helped,omitempty"`
}

// Floor is capacity that a pool keeps although no pod needs it.
type Floor string

// The kinds of floor.
const (
	MinimumSize Floor = "MinimumSize"
	SpareRoom   Floor = "SpareRoom"
)

// Purpose says what a node that replaces no other is launched for.
func (f Floor) Purpose() string {
	switch f {
	case MinimumSize:
		return "for the pool's minimum size"
	case SpareRoom:
		return "for the pool's spare room"
	default:
		return "for pending pods"
	}
}

// Choice names an offering.
type Choice struct {
	InstanceType string `json:"instanceType"`
	Zone         string `json:"zone,omitempty"`
	CapacityType string `json:"capacityType,omitempty"`
	// Reservation is the capacity reservation, for the capacity type reserved.
	Reservation string `json:"reservation,omitempty"`
	// Group is the group that is raised, which picks the type and the zone itself.
	Group string `json:"group,omitempty"`
}

// RepairRecord is one repair and what came of it.
type RepairRecord struct {
	Condition string      `json:"condition"`
	StartedAt metav1.Time `json:"startedAt"`
	// Outcome is empty while the repair is unproven.
	Outcome   RepairOutcome `json:"outcome,omitempty"`
	SettledAt *metav1.Time  `json:"settledAt,omitempty"`
}

// RepairOutcome is how a repair ended.
type RepairOutcome string

// The outcomes of a repair.
const (
	// RepairProven means that the replacement, or the rebooted node, stayed healthy.
	RepairProven RepairOutcome = "Proven"
	// RepairFailed means that the replacement had the same fault.
	RepairFailed RepairOutcome = "Failed"
	// RepairMoot means that it showed nothing: it was called off, or needed no replacement.
	RepairMoot RepairOutcome = "Moot"
)

// FailedReboot is a planned reboot that did not work.
type FailedReboot struct {
	// BootID is the one that the request named.
	BootID string `json:"bootID"`
	Why    string `json:"why"`
}

// Episode is a stretch of one condition.
type Episode struct {
	Type   string                 `json:"type"`
	Status corev1.ConditionStatus `json:"status"`
	// Since is when the episode began.
	Since metav1.Time `json:"since"`
	// Reported is the condition's own time when last seen, if it had one.
	Reported *metav1.Time `json:"reported,omitempty"`
}

// Fault is a time in which one of a node's conditions showed a fault.
type Fault struct {
	Type string `json:"type"`
	// Status and Reason are the condition's when the fault began.
	Status corev1.ConditionStatus `json:"status"`
	Reason string                 `json:"reason,omitempty"`
	Since  metav1.Time            `json:"since"`
	// Until is left out while the fault lasts.
	Until *metav1.Time `json:"until,omitempty"`
	// Action is the repair that was begun for it, if one was.
	Action Action `json:"action,omitempty"`
}

// Notice is a provider's word that an instance will be taken away.
type Notice struct {
	At  metav1.Time `json:"at"`
	Why string      `json:"why,omitempty"`
}

// KarpenterReboot has the times that Karpenter's taint lacks.
type KarpenterReboot struct {
	// StartedAt is when the taint was first seen.
	StartedAt metav1.Time `json:"startedAt"`
	// BootedAt is when it was first seen to be gone. Karpenter lifts it at the new boot, before the node is Ready.
	BootedAt *metav1.Time `json:"bootedAt,omitempty"`
}

// Maintenance is an event that a provider has planned for an instance.
type Maintenance struct {
	At  metav1.Time `json:"at"`
	Why string      `json:"why,omitempty"`
	// Reboot means that the instance comes back from it, with its disks.
	Reboot bool `json:"reboot,omitempty"`
	// NotBefore is set if the instance is paid for until then, and is the earliest that its node is replaced.
	// +optional
	NotBefore metav1.Time `json:"notBefore,omitzero"`
}

// Disruption is a drain's use of a PodDisruptionBudget.
type Disruption struct {
	// Namespace and Name are the budget's.
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Healthy is how many healthy pods it had when the drain began.
	Healthy int32 `json:"healthy"`
	// OnNode is how many of those were on this node.
	OnNode int32       `json:"onNode"`
	At     metav1.Time `json:"at"`
}

// RestartRecord is the restart of a Deployment's rollout.
type RestartRecord struct {
	// Namespace and Name are the pod's.
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Generation is the Deployment's from before the restart.
	Generation int64       `json:"generation"`
	At         metav1.Time `json:"at"`
}

// BackOff delays a node's next try.
type BackOff struct {
	Until metav1.Time `json:"until"`
	// Tries counts the retirements that were stuck or called off, each within a day of the last.
	Tries int32 `json:"tries,omitempty"`
	// Reason and Mode are those of the retirement that was called off. A stuck drain has neither, and holds all that are Graceful.
	Reason Reason `json:"reason,omitempty"`
	Mode   Mode   `json:"mode,omitempty"`
	// Why says what it was called off for, and NoRoom whether that was a lack of room.
	Why    string `json:"why,omitempty"`
	NoRoom bool   `json:"noRoom,omitempty"`
	// Refused means that an operator was asked to move its pod, and did not.
	Refused bool `json:"refused,omitempty"`
	// WriteRefused means that the API server kept refusing a write, which Why quotes.
	WriteRefused bool `json:"writeRefused,omitempty"`
	// Gate names the gate that called it off, if one did.
	Gate string `json:"gate,omitempty"`
	// PoolGeneration is the pool's when it was called off. An edit may be the remedy, so it ends the wait.
	PoolGeneration int64 `json:"poolGeneration,omitempty"`
	// Cancelled means that a person asked for it, so it holds for every mode and not only Graceful.
	Cancelled bool `json:"cancelled,omitempty"`
}
