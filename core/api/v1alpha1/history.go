package v1alpha1

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// TenureHistory is one page of the record that `tenure history` reads. The controller writes it, and decides nothing by it.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:printcolumn:name="From",type=string,JSONPath=`.from`
// +kubebuilder:printcolumn:name="Until",type=string,JSONPath=`.until`
type TenureHistory struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// From is when the page was begun, and Until when it was last added to.
	From  metav1.Time `json:"from"`
	Until metav1.Time `json:"until"`
	// Standing repeats the prices, pauses, faults and outages that held when the page was begun, so that it needs no older page.
	Standing []HistoryEntry `json:"standing,omitempty"`
	Entries  []HistoryEntry `json:"entries,omitempty"`
}

// TenureHistoryList is a list of pages.
// +kubebuilder:object:root=true
type TenureHistoryList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []TenureHistory `json:"items"`
}

// HistoryEntry is one thing that happened.
type HistoryEntry struct {
	At   metav1.Time `json:"at"`
	What Happening   `json:"what"`
	Pool string      `json:"pool,omitempty"`
	// Tenure tells apart the nodes that have had one name.
	Tenure string `json:"tenure,omitempty"`
	Node   string `json:"node,omitempty"`
	// Pod is namespace/name, and Workload is namespace/kind/name.
	Pod      string `json:"pod,omitempty"`
	Workload string `json:"workload,omitempty"`

	Reason Reason `json:"reason,omitempty"`
	Action Action `json:"action,omitempty"`
	Mode   Mode   `json:"mode,omitempty"`
	Why    string `json:"why,omitempty"`
	// AskedBy is the user who asked for a retirement or a pause, and DecidedBy are the plugins behind any other retirement.
	AskedBy   string    `json:"askedBy,omitempty"`
	DecidedBy []Decider `json:"decidedBy,omitempty"`
	// Until is a retirement's deadline, or the end of a pause.
	Until *metav1.Time `json:"until,omitempty"`
	// Overrides names what would have kept the pod, but for a deadline.
	Overrides []string `json:"overrides,omitempty"`
	// Successor is the first pod that the workload made after this one was moved.
	Successor *HistoryPod `json:"successor,omitempty"`
	// Replaces names the Tenure that a launch is for.
	Replaces string          `json:"replaces,omitempty"`
	Machine  *HistoryMachine `json:"machine,omitempty"`
	Size     *HistorySize    `json:"size,omitempty"`
}

// Overriding says what a deadline overrode for a pod, and is empty if it was nothing.
func (e *HistoryEntry) Overriding() string {
	if len(e.Overrides) == 0 {
		return ""
	}
	return "the deadline overrode " + strings.Join(e.Overrides, " and ")
}

// HistoryPod tells apart the pods that have had one name.
type HistoryPod struct {
	Name      string      `json:"name"`
	CreatedAt metav1.Time `json:"createdAt"`
}

// HistoryMachine describes a node that is launched or retired.
type HistoryMachine struct {
	InstanceType string       `json:"instanceType,omitempty"`
	Zone         string       `json:"zone,omitempty"`
	CreatedAt    *metav1.Time `json:"createdAt,omitempty"`
}

// HistorySize is a pool's size and price, until its next.
type HistorySize struct {
	Nodes int32 `json:"nodes"`
	// Unpriced counts the nodes that Price and Bound leave out.
	Unpriced int32 `json:"unpriced,omitempty"`
	// ListPriced counts those that have EC2's list price, since their provider gives none.
	ListPriced int32 `json:"listPriced,omitempty"`
	// Price is for an hour. No choice of nodes could run the same pods for less than Bound.
	Price string `json:"price,omitempty"`
	Bound string `json:"bound,omitempty"`
}

// Happening is the Phase that a node entered, or one of the constants below.
type Happening string

// What happens to a pod.
const (
	PodEvicted Happening = "Evicted"
	// PodDeleted is for a pod that a deadline forced.
	PodDeleted Happening = "Deleted"
	// PodRestarted is for a pod whose Deployment was restarted to move it.
	PodRestarted Happening = "Restarted"
	// PodKilled is for a pod that was still running when a deadline had its instance terminated.
	PodKilled Happening = "Killed"
	// PodLost is for a pod that was still on a node when its instance had gone.
	PodLost Happening = "Lost"
	// PodLeft is for a pod that something else, such as its operator, removed during a drain.
	PodLeft Happening = "Left"
	// PodReplaced gives the Successor of a pod that has an earlier entry.
	PodReplaced Happening = "Replaced"
)

// Moves reports whether Tenure itself took a pod off a running node.
func (h Happening) Moves() bool {
	return h == PodEvicted || h == PodDeleted || h == PodKilled || h == PodRestarted
}

// What happens to a workload, a pool or the controller.
const (
	// WorkloadDown means that Tenure moved its last Ready pod.
	WorkloadDown      Happening = "Down"
	WorkloadUp        Happening = "Up"
	PoolSized         Happening = "Size"
	PoolDeleted       Happening = "PoolDeleted"
	PoolPaused        Happening = "Paused"
	PoolResumed       Happening = "Resumed"
	PoolNotReady      Happening = "PoolNotReady"
	PoolReady         Happening = "PoolReady"
	ControllerStarted Happening = "ControllerStarted"
	ControllerStopped Happening = "ControllerStopped"
)
