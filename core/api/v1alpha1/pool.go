package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// TenurePool is a set of nodes, the policies that say when each one goes, and
// the limits on how.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,shortName=tp,categories=tenure-sh
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Provider",type=string,JSONPath=`.spec.provider`
// +kubebuilder:printcolumn:name="Enforcement",type=string,JSONPath=`.spec.enforcement`
// +kubebuilder:printcolumn:name="Nodes",type=integer,JSONPath=`.status.nodes`
// +kubebuilder:printcolumn:name="Blocked",type=integer,JSONPath=`.status.blocked`
// +kubebuilder:printcolumn:name="In-progress",type=integer,JSONPath=`.status.inProgress`
// +kubebuilder:printcolumn:name="Paused",type=date,JSONPath=`.status.pause.since`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:validation:XValidation:rule="self.metadata.name.size() <= 63",message="the name is a label value on nodes, so it has 63 characters at most"
type TenurePool struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec PoolSpec `json:"spec"`
	// +optional
	Status PoolStatus `json:"status,omitzero"`
}

// TenurePoolList is a list of pools.
// +kubebuilder:object:root=true
type TenurePoolList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []TenurePool `json:"items"`
}

// PoolSpec is what an operator asks of a pool.
// +kubebuilder:validation:XValidation:rule="has(self.nodeSelector) || has(self.launch)",message="give nodeSelector to adopt nodes, launch to launch them, or both"
type PoolSpec struct {
	// Provider owns the machines: ec2, autoscaling, karpenter, sim, or the name of an external provider.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="a pool keeps its provider: make a new pool instead"
	Provider string `json:"provider"`
	// ProviderConfig is the provider's own, and is validated by it.
	// +kubebuilder:pruning:PreserveUnknownFields
	ProviderConfig *runtime.RawExtension `json:"providerConfig,omitempty"`
	// Enforcement is Enforce, or Observe to decide and report but touch and launch nothing.
	// +kubebuilder:default=Enforce
	Enforcement Enforcement `json:"enforcement,omitempty"`
	// NodeSelector adopts the nodes that it matches.
	// +kubebuilder:validation:XValidation:rule="(has(self.matchLabels) && size(self.matchLabels) > 0) || (has(self.matchExpressions) && size(self.matchExpressions) > 0)",message="an empty nodeSelector would adopt every node: give matchLabels or matchExpressions"
	NodeSelector *metav1.LabelSelector `json:"nodeSelector,omitempty"`
	// Launch has the pool launch nodes for pending pods.
	Launch *LaunchSpec `json:"launch,omitempty"`
	// Policies say when a node goes. The built-in runs on every hook unless it is switched off.
	// +optional
	Policies Policies `json:"policies,omitzero"`
	// Drift replaces launched nodes that no longer fit the pool.
	// +optional
	Drift Drift `json:"drift,omitzero"`
	// Consolidation removes nodes that are not needed, and swaps dear ones for cheaper.
	// +optional
	Consolidation Consolidation `json:"consolidation,omitzero"`
	// Prices correct the provider's, as for a savings plan. The first rule that matches a machine holds.
	// +kubebuilder:validation:MaxItems=100
	Prices []PriceRule `json:"prices,omitempty"`
	// Replacement orders a node's end and its replacement's start. The default is LaunchFirst.
	Replacement Replacement `json:"replacement,omitempty"`
	// Drain times the eviction of a node's pods.
	// +optional
	Drain Drain `json:"drain,omitzero"`
	// Gates are steps of your own that a retirement waits for, in order, before the drain or the termination.
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:XValidation:rule="self.all(a, self.exists_one(b, b.name == a.name))",message="give each gate a name of its own"
	Gates []Gate `json:"gates,omitempty"`
	// CatchUpBudget is how many Forceful nodes that are past their deadline
	// already may drain at once: a count, or a percentage of the pool. The default is 25%.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:Pattern=`^([0-9]{1,9}|(100|[0-9]{1,2})%)$`
	// +kubebuilder:validation:XValidation:rule="type(self) in [string] || self >= 0",message="must not be negative"
	CatchUpBudget *intstr.IntOrString `json:"catchUpBudget,omitempty"`
	// Budgets limit how many nodes are disrupted at once. The smallest that applies holds; where none does, 10%.
	// +kubebuilder:validation:MaxItems=50
	Budgets []Budget `json:"budgets,omitempty"`
}

// Enforcement is whether a pool acts on its decisions.
// +kubebuilder:validation:Enum=Enforce;Observe
type Enforcement string

// The kinds of enforcement.
const (
	Enforce Enforcement = "Enforce"
	Observe Enforcement = "Observe"
)

// Replacement is the order of a node's end and its replacement's start.
// +kubebuilder:validation:Enum=LaunchFirst;TerminateFirst;PreferLaunchFirst
type Replacement string

// The orders of replacement.
const (
	// LaunchFirst evicts no pod before there is Ready room for it.
	LaunchFirst Replacement = "LaunchFirst"
	// TerminateFirst never overlaps a node and its replacement.
	TerminateFirst Replacement = "TerminateFirst"
	// PreferLaunchFirst is LaunchFirst until the launch is refused.
	PreferLaunchFirst Replacement = "PreferLaunchFirst"
)

// LaunchSpec is what a pool may launch.
type LaunchSpec struct {
	// Requirements narrow the provider's offerings by their node labels.
	// +kubebuilder:validation:MaxItems=100
	Requirements []corev1.NodeSelectorRequirement `json:"requirements,omitempty"`
	// MinValues has each launch name at least this many values of a label, such as the instance family, for the cloud to choose from.
	// +kubebuilder:validation:MaxProperties=16
	MinValues map[string]int32 `json:"minValues,omitempty"`
	// Labels go on every node that is launched.
	Labels map[string]string `json:"labels,omitempty"`
	// Taints go on every node that is launched.
	Taints []corev1.Taint `json:"taints,omitempty"`
	// StartupTaints go on every node that is launched, for something else to remove. Pods need not tolerate them.
	StartupTaints []corev1.Taint `json:"startupTaints,omitempty"`
	// Limits cap the pool's allocatable resources, and with the key "nodes" its size.
	Limits corev1.ResourceList `json:"limits,omitempty"`
	// Weight orders the pools: a higher one is tried first.
	Weight int32 `json:"weight,omitempty"`
	// MinNodes is the pool's least size, whatever its pods need. Limits still hold.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=5000
	MinNodes int32 `json:"minNodes,omitempty"`
	// Spare is room that the pool keeps free. Any pod may use it, and it is then made good.
	// +kubebuilder:validation:MaxItems=16
	Spare []Spare `json:"spare,omitempty"`
}

// Spare is room for more pods of one size. They tolerate the pool's own taints.
type Spare struct {
	// Pods is how many.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=5000
	Pods int32 `json:"pods"`
	// Requests are those of each pod.
	// +kubebuilder:validation:MinProperties=1
	Requests corev1.ResourceList `json:"requests"`
	// NodeSelector keeps the room on nodes with these labels, such as those of one zone.
	NodeSelector map[string]string `json:"nodeSelector,omitempty"`
}

// MaxMinValues is the most that LaunchSpec.MinValues may ask for, since one request to the cloud names no more types.
const MaxMinValues = 20

// LimitNodes is the key in LaunchSpec.Limits that counts nodes.
const LimitNodes corev1.ResourceName = "nodes"

// Policies lists the plugins of each hook.
type Policies struct {
	// Repair says when a node is unhealthy, and whether to reboot or replace it.
	// +kubebuilder:validation:MaxItems=32
	Repair []Policy `json:"repair,omitempty"`
	// Expiration says when a node is too old, and in which mode it goes.
	// +kubebuilder:validation:MaxItems=32
	Expiration []Policy `json:"expiration,omitempty"`
	// Candidate holds back, taints and orders the nodes that are due.
	// +kubebuilder:validation:MaxItems=32
	Candidate []Policy `json:"candidate,omitempty"`
}

// Policy is one plugin on one hook.
type Policy struct {
	// Plugin is a name from tenure.yaml. The default is builtin.
	Plugin string `json:"plugin,omitempty"`
	// Enabled, when false, switches the plugin off for this hook.
	Enabled *bool `json:"enabled,omitempty"`
	// Shadow, when true, has the plugin's verdicts shown and counted, but not acted on. The pool behaves as if it lacked this entry.
	Shadow bool `json:"shadow,omitempty"`
	// Settings are the plugin's own, and are validated by it.
	// +kubebuilder:pruning:PreserveUnknownFields
	Settings *runtime.RawExtension `json:"settings,omitempty"`
}

// Drift is how a pool treats nodes that no longer fit it.
type Drift struct {
	// Mode is Graceful, Eventual or Never. The default is Graceful with launch, and Never without.
	// +kubebuilder:validation:Enum=Graceful;Eventual;Never
	Mode Mode `json:"mode,omitempty"`
}

// DriftNever is the Drift.Mode that leaves drifted nodes alone.
const DriftNever Mode = "Never"

// Consolidation is how a pool treats nodes that it could do without.
type Consolidation struct {
	// When is which nodes may go. The default is EmptyOrUnderutilized with launch, and Never without.
	When ConsolidateWhen `json:"when,omitempty"`
	// StabilizationWindow keeps the pool at its highest need within this time. The default is 5m; 0 turns it off.
	StabilizationWindow Duration `json:"stabilizationWindow,omitempty"`
	// EvictionCost is how much calm is worth: an eviction costs as much as running the pool's average pod for this long. The default is 5h.
	EvictionCost Duration `json:"evictionCost,omitempty"`
}

// ConsolidateWhen is which nodes consolidation may take.
// +kubebuilder:validation:Enum=EmptyOrUnderutilized;Empty;Never
type ConsolidateWhen string

// The kinds of consolidation.
const (
	WhenEmptyOrUnderutilized ConsolidateWhen = "EmptyOrUnderutilized"
	WhenEmpty                ConsolidateWhen = "Empty"
	WhenNever                ConsolidateWhen = "Never"
)

// Drain times the eviction of a node's pods.
type Drain struct {
	// GracePeriod is the time that an Eventual or Forceful drain gets. If
	// neither the pool nor a verdict states one, it is 1h; 0 skips the drain.
	GracePeriod Duration `json:"gracePeriod,omitempty"`
	// LoadBalancerDelay is the least time between a node's exclusion from load balancers and its end. The default is 30s.
	LoadBalancerDelay Duration `json:"loadBalancerDelay,omitempty"`
	// SingleReplica is how the pod of a one-replica Deployment moves: Restart (the default), which has no downtime, or Evict.
	// +kubebuilder:validation:Enum=Restart;Evict
	SingleReplica Move `json:"singleReplica,omitempty"`
}

// Budget limits how many of a pool's nodes are disrupted at once.
// +kubebuilder:validation:XValidation:rule="has(self.schedule) == has(self.duration)",message="a window needs both schedule and duration"
// +kubebuilder:validation:XValidation:rule="has(self.schedule) || !(has(self.applies) || has(self.timeZone))",message="applies and timeZone need a window: give schedule and duration"
// +kubebuilder:validation:XValidation:rule="has(self.topologyKey) || !has(self.maxDomains)",message="maxDomains counts the values of a label: give topologyKey"
// +kubebuilder:validation:XValidation:rule="!has(self.applies) || self.applies != 'Only' || (type(self.nodes) == int ? self.nodes != 0 : self.nodes != '0' && self.nodes != '0%')",message="applies: Only with no nodes would allow none at any time: give the count for the window"
type Budget struct {
	// Nodes is a count, or a percentage of the pool's nodes, rounded up. With topologyKey, it is for each value of that label.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:Pattern=`^([0-9]{1,9}|(100|[0-9]{1,2})%)$`
	// +kubebuilder:validation:XValidation:rule="type(self) in [string] || self >= 0",message="must not be negative"
	// +required
	Nodes *intstr.IntOrString `json:"nodes"`
	// Reasons are those that the budget applies to; all, if none is given.
	// +kubebuilder:validation:MaxItems=7
	Reasons []Reason `json:"reasons,omitempty"`
	// Schedule is a cron expression: a window opens at each of its times.
	// +kubebuilder:validation:MaxLength=256
	Schedule string `json:"schedule,omitempty"`
	// Duration is how long each window lasts, its end excluded.
	Duration Duration `json:"duration,omitempty"`
	// TimeZone is the schedule's, such as Europe/Berlin. The default is UTC.
	TimeZone string `json:"timeZone,omitempty"`
	// Applies is During the window (the default), Outside it, or Only: during it, and no node may start outside it.
	Applies Applies `json:"applies,omitempty"`
	// TopologyKey is a node label, such as topology.kubernetes.io/zone. The nodes that lack it count as one value, and go one at a time.
	// +kubebuilder:validation:MaxLength=317
	// +kubebuilder:validation:Pattern=`^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$`
	TopologyKey string `json:"topologyKey,omitempty"`
	// MaxDomains is how many values of topologyKey may be disrupted at once. The default is all.
	// +kubebuilder:validation:Minimum=1
	MaxDomains *int32 `json:"maxDomains,omitempty"`
	// Interval is the pause between nodes: a node that has gone for one of the budget's reasons keeps its slot for this long.
	Interval Duration `json:"interval,omitempty"`
}

// Applies is which side of its window a budget holds on.
// +kubebuilder:validation:Enum=During;Outside;Only
type Applies string

// The sides of a window.
const (
	During  Applies = "During"
	Outside Applies = "Outside"
	// Only is During, and also allows no node outside the window. Several such windows for one reason add up.
	Only Applies = "Only"
)

// PoolStatus is what the controller reports of a pool.
type PoolStatus struct {
	// Nodes is how many nodes the pool holds.
	// +optional
	Nodes int32 `json:"nodes"`
	// Blocked is how many of them are due but blocked.
	// +optional
	Blocked int32 `json:"blocked"`
	// InProgress is how many are being retired or rebooted; under Observe, how many would start.
	// +optional
	InProgress int32 `json:"inProgress"`
	// Conditions are Ready, and Warning for what deserves a look but stops nothing.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// Pause is set while the pool is paused.
	Pause *Pause `json:"pause,omitempty"`
	// SpecDigest identifies the spec that the controller last saw, so that an edited copy of the pool is not taken for it.
	SpecDigest string `json:"specDigest,omitempty"`
	// Need is the stabilization window's history. An entry holds until the next.
	Need []Need `json:"need,omitempty"`
	// Load is the history from which consolidation learns how long a saving lasts. An entry holds until the next.
	Load []Load `json:"load,omitempty"`
	// Learned is what the pool's nodes gain after they join, which new ones are expected to gain too.
	Learned *Learned `json:"learned,omitempty"`
	// Price is what its nodes cost an hour, and how little they could.
	Price *PoolPrice `json:"price,omitempty"`
	// Roll is the run of retirements that is under way, or else the last one.
	Roll *Roll `json:"roll,omitempty"`
}

// Load is the most that a pool's pods asked for, for a time.
type Load struct {
	// At is when that time began.
	At metav1.Time `json:"at"`
	// MilliPrice is what their requests were worth for an hour, in thousandths of the unit of the pool's prices.
	MilliPrice int64 `json:"milliPrice"`
}

// The types of a pool's conditions.
const (
	ConditionReady   = "Ready"
	ConditionWarning = "Warning"
)

// Need is a pool's allocatable resources less what consolidation could take away.
type Need struct {
	// At is when the need began.
	At metav1.Time `json:"at"`
	// MilliCPU is in thousandths of a CPU.
	MilliCPU int64 `json:"milliCPU"`
	// Memory is in bytes.
	Memory int64 `json:"memory"`
}
