package v1alpha1

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
)

const (
	// AnnotationGatePrefix and a gate's name make the annotation that opens the gate, when it has the value GateOpen on the Node.
	AnnotationGatePrefix = "gate.tenure.sh/"
	// GateOpen is the only value that opens a gate.
	GateOpen = "open"
	// LabelGate names the gate that a node waits at. A gate's Job carries it too.
	LabelGate = "tenure.sh/gate"
	// AnnotationGateNode names the node that a gate's Job and its pods are for.
	AnnotationGateNode = "tenure.sh/gate-node"
)

// Gate is a step of the user's own that a retirement waits for.
// +kubebuilder:validation:XValidation:rule="has(self.cronJob) || !has(self.runOnNode) || !self.runOnNode",message="runOnNode is for a Job: give cronJob too"
type Gate struct {
	// Name is also in the annotation that opens the gate: gate.tenure.sh/NAME=open on the Node.
	// +kubebuilder:validation:MaxLength=40
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Name string `json:"name"`
	// Before is Drain, while the node's pods still run, or Termination, when only its DaemonSet pods do.
	Before GatePoint `json:"before"`
	// CronJob names a suspended CronJob in Tenure's namespace. A Job is made from it, and opens the gate by succeeding.
	// +kubebuilder:validation:MaxLength=52
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`
	CronJob string `json:"cronJob,omitempty"`
	// RunOnNode runs the Job's pods on the node that is retiring, in spite of its taint and its cordon.
	RunOnNode bool `json:"runOnNode,omitempty"`
	// Timeout is how long the gate is awaited. A deadline may end it sooner.
	// +kubebuilder:validation:XValidation:rule="type(self) == string && self.matches('[1-9]')",message="must be longer than 0"
	Timeout Duration `json:"timeout"`
	// OnTimeout is what follows the timeout, or a Job that fails: Proceed, or CallOff to leave the node in service.
	OnTimeout OnTimeout `json:"onTimeout"`
	// Reasons are those that the gate applies to; all, if none is given.
	// +kubebuilder:validation:MaxItems=7
	Reasons []Reason `json:"reasons,omitempty"`
}

// GatePoint is the step of a retirement that a gate comes before.
// +kubebuilder:validation:Enum=Drain;Termination
type GatePoint string

// The points at which a gate can stand.
const (
	BeforeDrain       GatePoint = "Drain"
	BeforeTermination GatePoint = "Termination"
)

// OnTimeout is what follows a gate that did not open.
// +kubebuilder:validation:Enum=Proceed;CallOff
type OnTimeout string

// What can follow.
const (
	Proceed OnTimeout = "Proceed"
	// CallOff cannot end a retirement that has a deadline. The gate then stays shut until the deadline ends it.
	CallOff OnTimeout = "CallOff"
)

// GateStatus is a gate that a retirement has come to.
type GateStatus struct {
	Name   string    `json:"name"`
	Before GatePoint `json:"before"`
	State  GateState `json:"state"`
	// Since is when the wait began, moved back by any pause.
	Since metav1.Time `json:"since"`
	// Job names the gate's one Job, if it has one.
	Job string `json:"job,omitempty"`
	// Failed means that the gate timed out, or that its Job failed.
	Failed bool `json:"failed,omitempty"`
	// Why says how the wait ended, or what is wrong while it lasts.
	Why string `json:"why,omitempty"`
}

// GateState is how far a gate has got.
// +kubebuilder:validation:Enum=Awaited;Opened;Skipped
type GateState string

// The states of a gate.
const (
	GateAwaited GateState = "Awaited"
	GateOpened  GateState = "Opened"
	// GateSkipped means that the retirement went on although the gate was shut.
	GateSkipped GateState = "Skipped"
)

// GateJob is a gate's Job that may not have ended.
type GateJob struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// UID is stored while the Job is still suspended. Only the Job with this UID is ever started.
	UID types.UID `json:"uid,omitempty"`
}

// Gate returns the gate of that name, or nil if the retirement has not come to it.
func (r *Retirement) Gate(name string) *GateStatus {
	return r.firstGate(func(gate GateStatus) bool { return gate.Name == name })
}

// AwaitedGate returns the gate that the retirement waits at, or nil.
func (r *Retirement) AwaitedGate() *GateStatus {
	return r.firstGate(func(gate GateStatus) bool { return gate.State == GateAwaited })
}

func (r *Retirement) firstGate(wanted func(GateStatus) bool) *GateStatus {
	if at := slices.IndexFunc(r.Gates, wanted); at >= 0 {
		return &r.Gates[at]
	}
	return nil
}

const (
	maxGates = 16
	// maxGateName leaves room for a suffix in the names of the Job and its pods.
	maxGateName = 40
	// maxCronJobName is Kubernetes' own limit.
	maxCronJobName = 52
)

func (f *faults) gates(gates []Gate) {
	f.atMost("spec.gates", len(gates), maxGates)
	for i, gate := range gates[:min(len(gates), maxGates)] {
		field := fmt.Sprintf("spec.gates[%d]", i)
		if len(validation.IsDNS1123Label(gate.Name)) > 0 || len(gate.Name) > maxGateName {
			f.add(field+".name", "%.80q must be 1 to %d lower-case letters, digits and dashes", gate.Name, maxGateName)
		} else if slices.ContainsFunc(gates[:i], func(other Gate) bool { return other.Name == gate.Name }) {
			f.add(field+".name", "%q is given twice: give each gate a name of its own", gate.Name)
		}
		f.gate(field, gate)
	}
}

func (f *faults) gate(field string, gate Gate) {
	if gate.Before == "" {
		f.add(field+".before", "is missing: give Drain or Termination")
	}
	oneOf(f, field+".before", gate.Before, BeforeDrain, BeforeTermination)
	if gate.CronJob != "" && (len(validation.IsDNS1123Subdomain(gate.CronJob)) > 0 || len(gate.CronJob) > maxCronJobName) {
		f.add(field+".cronJob", "%.80q is not a CronJob's name: give the name alone, of one in Tenure's own namespace", gate.CronJob)
	}
	if gate.RunOnNode && gate.CronJob == "" {
		f.add(field+".runOnNode", "is for a Job: give cronJob too")
	}
	if gate.Timeout == "" {
		f.add(field+".timeout", "is missing: give the longest wait, such as 30m")
	} else if gate.Timeout.Or(time.Second) == 0 {
		f.add(field+".timeout", "must be longer than 0: give the longest wait, such as 30m")
	}
	f.duration(field+".timeout", gate.Timeout)
	if gate.OnTimeout == "" {
		f.add(field+".onTimeout", "is missing: give Proceed, or CallOff to leave the node in service")
	}
	oneOf(f, field+".onTimeout", gate.OnTimeout, Proceed, CallOff)
	for _, reason := range gate.Reasons {
		oneOf(f, field+".reasons", reason, reasons...)
	}
}
