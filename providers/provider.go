// Package providers is the contract between Tenure's engine and whatever owns
// the machines. A provider holds no policy: it makes the call it is asked for
// and reports what it sees.
package providers

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Provider launches, reboots, terminates and reports on instances.
//
// Its methods are called concurrently. Building one must call nothing, because
// `tenure plan -f` uses Capabilities and Validate with no cloud at hand. A
// method that Capabilities rules out returns ErrUnsupported. Describe and
// Instances change nothing, because a live plan and an Observe pool call them.
type Provider interface {
	Capabilities() Capabilities

	// Validate checks the pool's providerConfig, without any call. Its error
	// names the field, the value and what is allowed.
	Validate(pool Pool) error

	// Describe lists what the pool could launch, and what in its surroundings
	// would work against Tenure. nodes are the pool's present nodes.
	Describe(ctx context.Context, pool Pool, nodes []Node) (Description, error)

	// Launch asks for one instance. ErrNoCapacity, ErrThrottled and
	// ErrMisconfigured promise that nothing was launched; after any other error
	// the outcome is unknown. Instance.ID is empty while it is not known yet.
	// Instance.Refusals counts beside an error too.
	Launch(ctx context.Context, request LaunchRequest) (Instance, error)

	// Find reports what came of a launch, and launches nothing. It gives the
	// same instance for a token every time, and never one instance for two
	// tokens. An Instance with no ID means that one is still to come;
	// ErrNotFound, that none is. With Refusals, it is not to be counted on: its
	// group has taken the request, but cannot get an instance just now.
	Find(ctx context.Context, request LaunchRequest) (Instance, error)

	// Instances reports on the instances behind nodes, and on every other live
	// instance that this cluster launched for the pool, so that leaks show. One
	// that it cannot vouch for is left out: only Gone means gone. With a GrowSelector
	// it adds the other members of the pool's groups, which count as room while they boot.
	Instances(ctx context.Context, pool Pool, nodes []Node) ([]Instance, error)

	// Reboot restarts the instance. It is asked at most once for a repair.
	Reboot(ctx context.Context, pool Pool, node Node) error

	// Terminate ends the instance. It may be asked again, and succeeds when the
	// instance has gone already. It refuses one that is not this cluster's.
	Terminate(ctx context.Context, request TerminateRequest) error

	// Unshield undoes what Launch did with LaunchRequest.Annotations anywhere
	// but on the Node. It is asked only when Capabilities.Shield is set.
	Unshield(ctx context.Context, pool Pool, node Node) error
}

// Notifier is a Provider that hears of interruptions before they happen.
type Notifier interface {
	// Listen passes on each notice until ctx ends. handle returns nil once the
	// notice is stored, or concerns no node; only then may it be forgotten.
	Listen(ctx context.Context, handle func(context.Context, Notice) error) error
}

// Capabilities is what a provider can do. It never changes.
type Capabilities struct {
	// Launch means that it lists offerings and launches one of them.
	Launch bool
	// LaunchLike means that it launches an instance like a given node.
	LaunchLike bool
	// Grows means that it lists groups as offerings, and raises one of them for pending pods. It needs
	// LaunchLike and Refills, since a node that retires is still replaced by its own group.
	Grows bool
	// RepeatableLaunch means that asking again with the same token never makes a
	// second instance. Without it, Launch is called at most once for a token.
	RepeatableLaunch bool
	Reboot           bool
	// Keep means that a drained instance may be left running for days: nothing
	// else ends it for being idle or sick, and its pool can do without its place.
	Keep bool
	// Refills means that the instances belong to something, such as a group,
	// that makes up by itself for one terminated without Shrink.
	Refills bool
	// Shield is the node annotations that keep another autoscaler off a node and
	// its replacement while pods move between them.
	Shield map[string]string
}

// Pool is a TenurePool as its provider sees it.
type Pool struct {
	Name string
	// Config is the pool's providerConfig. It is empty when the pool has been
	// deleted, and Find, Instances, Terminate and Unshield must still work then.
	Config json.RawMessage
	// Expires, Drifts and Consolidates say what the pool has Tenure do, so that
	// Describe warns only of settings that really fight it.
	Expires, Drifts, Consolidates bool
	// MayLaunch means that the pool has spec.launch and is enforced, so that Describe may warn of a missing right to launch.
	MayLaunch bool
	// GrowSelector is the pool's nodeSelector, as kubectl writes one, if the pool launches.
	// A provider that Grows offers the groups whose nodes would match it.
	GrowSelector string
}

// Node is a node as its provider sees it. Only ProviderID is sure to be set:
// an instance may never have joined, and a Node may have been deleted.
type Node struct {
	Name        string
	ProviderID  string
	Labels      map[string]string
	Taints      []corev1.Taint
	Allocatable corev1.ResourceList
	// Group is what Instances last reported for it.
	Group string
}

// Description is what a provider knows of a pool.
type Description struct {
	Offerings []Offering
	// Warnings each name a setting elsewhere that fights Tenure, and the remedy.
	Warnings []string
	// Scoring is that of the cluster's scheduler, if the provider can tell.
	Scoring Scoring
	// Refusals name the offerings that are sure to be refused now. They still give nodes their prices.
	Refusals []Refusal
	// WindingDown means that a person has told the nodes' groups to launch no more. Other pools then launch for the pods of a node that retires.
	WindingDown bool
}

// Scoring is the strategy by which kube-scheduler's NodeResourcesFit plugin ranks the nodes that fit a pod.
type Scoring string

const (
	// LeastAllocated favours the emptiest node. It is kube-scheduler's default.
	LeastAllocated Scoring = "LeastAllocated"
	// MostAllocated favours the fullest node.
	MostAllocated Scoring = "MostAllocated"
)

// The capacity types, and the node label that holds one.
const (
	LabelCapacityType = "tenure.sh/capacity-type"
	OnDemand          = "on-demand"
	Spot              = "spot"
	// Reserved is a place in a capacity reservation, which is paid for whether or not it is used.
	Reserved = "reserved"
)

// LabelReservation names the capacity reservation that a Reserved node is in.
const LabelReservation = "tenure.sh/capacity-reservation-id"

// AnnotationBorrowed lists, with commas, the marks on a node that are not in
// Tenure's own namespace but were set by it, and so are its to remove.
const AnnotationBorrowed = "tenure.sh/borrowed"

// Offering is one instance type, in one zone, at one price; or one more member of a group.
type Offering struct {
	InstanceType string              `json:"instanceType"`
	Zone         string              `json:"zone"`
	CapacityType string              `json:"capacityType"`
	Allocatable  corev1.ResourceList `json:"allocatable"`
	// Price is for an hour. That of a Reserved offering is what the machine would cost without the reservation.
	Price float64 `json:"price"`
	// Labels are all that its node would carry, but for the hostname and the pool's.
	Labels map[string]string `json:"labels"`
	// VolumeLimits is how many volumes each CSI driver can attach, where known.
	VolumeLimits map[string]int `json:"volumeLimits,omitempty"`
	// Devices stand in until Tenure has seen what a real node of the type publishes.
	Devices []Devices `json:"devices,omitempty"`
	// ByRequest keeps the offering from a pool whose requirements do not name
	// the capacity type, so that nobody gets spot instances by omission.
	ByRequest bool `json:"byRequest,omitempty"`
	// LastResort keeps the offering for the pods that no other of the pool's can hold, however cheap it is. A type with GPUs is one.
	LastResort bool `json:"lastResort,omitempty"`
	// Reservation is set for the capacity type Reserved, and is also the value of LabelReservation in Labels.
	// Pools that are offered the same one share its Count.
	Reservation string `json:"reservation,omitempty"`
	// Count is how many instances this cluster's launches may have in the reservation: its free places, and those that they hold already.
	// For a Group it is the maximum size, and 0 if that is not known.
	Count int `json:"count,omitempty"`
	// Until is set if the reservation's instances end with it, and is the last moment to launch one.
	Until time.Time `json:"until,omitzero"`

	// Group names the group to raise, if the provider Grows. The offering then promises only what any new member
	// will have, and has no Zone if the group has several. Such a provider's offerings with no Group only give prices.
	Group string `json:"group,omitempty"`
	// Taints are those that a group's nodes keep.
	Taints []corev1.Taint `json:"taints,omitempty"`
	// Varies has the labels whose values the group picks, each with those that it may pick.
	Varies map[string][]string `json:"varies,omitempty"`
}

// Choice is what names the offering in a LaunchRequest.
func (o Offering) Choice() Choice {
	return Choice{InstanceType: o.InstanceType, Zone: o.Zone, CapacityType: o.CapacityType, Reservation: o.Reservation, Group: o.Group}
}

// Choice names an Offering.
type Choice struct {
	InstanceType string
	Zone         string
	CapacityType string
	Reservation  string
	// Group, if set, names the offering by itself. A request has one such choice, and no other.
	Group string
}

// Refusal names offerings that cannot be had now, so that the pool launches others. A field left empty matches all.
type Refusal struct {
	InstanceTypes []string
	Zone          string
	CapacityType  string
	Reservation   string
	Group         string
	// Warning gives the cause and the remedy, if a person could end the refusal, as by raising a quota. The pool shows it.
	Warning string
}

// Covers reports whether the refusal applies to the choice.
func (r Refusal) Covers(c Choice) bool {
	return (r.Zone == "" || r.Zone == c.Zone) && (r.CapacityType == "" || r.CapacityType == c.CapacityType) && (r.Group == "" || r.Group == c.Group) &&
		(r.Reservation == "" || r.Reservation == c.Reservation) && (len(r.InstanceTypes) == 0 || slices.Contains(r.InstanceTypes, c.InstanceType))
}

// LaunchRequest asks for one instance: one of Choices, or one like Like.
type LaunchRequest struct {
	Pool Pool
	// Token names this attempt: at most 63 letters, digits and dashes. A request
	// with the same token has the same Choices and Like.
	Token string
	// RequestedAt is no later than the first call with this token.
	RequestedAt time.Time
	// Choices are the acceptable offerings, best first.
	Choices []Choice
	Like    *Node
	// Refill is set, for Find only, when the instance sought is the one that makes up
	// for Like unasked: Like was terminated without Shrink, or has GroupReplaces and a notice.
	Refill bool
	// Labels and Taints are for the node to register with, where the provider
	// has a say in that.
	Labels map[string]string
	Taints []corev1.Taint
	// Annotations shield the new node. A provider that can set them before the
	// node registers does so; the engine sets them afterwards in any case.
	Annotations map[string]string
}

// TerminateRequest asks for the end of one instance.
type TerminateRequest struct {
	Pool Pool
	Node Node
	// Shrink says that the instance has been replaced, or is not needed, so
	// nothing should make up for it.
	Shrink bool
}

// State is where an instance is in its life.
type State string

// The states of an instance. A rebooting instance is Running.
const (
	Pending     State = "Pending"
	Running     State = "Running"
	Stopped     State = "Stopped"
	Terminating State = "Terminating"
	// Gone is a promise that the instance runs nothing and never will again.
	Gone State = "Gone"
	// Leaving means that it still runs, but its group has let it go. It ends at the
	// time of its Notice, which must be set, and perhaps sooner after Terminate.
	Leaving State = "Leaving"
	// Warm means that its group holds it in reserve, and may bring it back under
	// the same ID. It is no node until then, and Terminate refuses it.
	Warm State = "Warm"
)

// Instance is a machine as its provider reports it.
type Instance struct {
	// ID is the providerID that its Node has, or will have.
	ID    string
	State State
	// StateReason says why it has stopped or ended, where known.
	StateReason string
	// Refusals are set only by Launch and Find. They are those that it met, whether or not another choice could be had.
	Refusals []Refusal
	// Choice is the offering that it runs as, where known. One that has outlived its reservation runs as OnDemand.
	Choice     Choice
	LaunchedAt time.Time
	// Token is that of the launch that made it. It is set only on instances that
	// are Tenure's to collect when they never join.
	Token string
	// Group names what the instance belongs to, in the provider's own terms.
	Group string
	// GroupMinimum is how many instances the group keeps, whatever is terminated with Shrink.
	GroupMinimum int
	// GroupBusy says what is replacing the group's instances just now, if anything is.
	GroupBusy string
	// GroupReplaces means that once the instance has a notice, its group launches whatever is to replace it.
	GroupReplaces bool
	// Image is what it was launched from, such as an AMI's ID, where known.
	Image string
	// Drift says why the instance no longer fits its pool, if it does not.
	Drift string
	// Conditions reach the repair hook beside the node's own.
	Conditions []Condition
	// Notice is an interruption that the provider can see by asking.
	Notice *Notice
	// Maintenance is the next planned event that will stop or reboot it. Nil withdraws any that was reported before.
	Maintenance *Maintenance
	// MaintenanceUnknown means that the provider could not find out, so its last word stands.
	MaintenanceUnknown bool
}

// Condition is a fact about an instance's health, shaped like a node condition.
type Condition struct {
	Type    string
	Status  corev1.ConditionStatus
	Reason  string
	Message string
	// Since is zero when the provider does not know.
	Since time.Time
}

// Notice says that an instance will be taken away.
type Notice struct {
	// InstanceID is a providerID, or its last path element when the notice gives no more.
	InstanceID string
	// At is when the instance goes.
	At  time.Time
	Why string
	// Stopped is only for Listen, and means that the instance has just been seen Stopped. Unlike any other notice, that may be undone.
	Stopped bool
}

// Maintenance is a planned event. Unlike a Notice it may be moved or withdrawn,
// so the latest report counts, and the node is replaced within its pool's budgets.
type Maintenance struct {
	// At is the earliest that it may begin.
	At  time.Time
	Why string
	// Reboot means that the instance comes back from it, with its disks.
	Reboot bool
	// NotBefore is set if the instance is paid for until At, and is the earliest that its node should be replaced.
	NotBefore time.Time
}

// A provider wraps one of these, with the cause and the remedy, so that the
// engine can tell what is worth trying again, and when.
var (
	// ErrNoCapacity means that none of the choices can be had now: the zone is
	// out of them, or a group or a quota is at its maximum. Other choices may work.
	ErrNoCapacity = errors.New("no capacity")
	// ErrThrottled means that the call was not made, and may be made again soon.
	ErrThrottled = errors.New("throttled")
	// ErrNotFound means that the instance, or the outcome of a launch, does not exist.
	ErrNotFound = errors.New("not found")
	// ErrMisconfigured means that the call fails until a person changes
	// something: a selector, a permission. From Launch, it stops the whole pool for a while.
	ErrMisconfigured = errors.New("misconfigured")
	// ErrUnsupported means that the provider's Capabilities rule the call out.
	ErrUnsupported = errors.New("not supported")
)
