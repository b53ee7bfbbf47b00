package history

import (
	"cmp"
	"fmt"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
)

// Report is what happened in a stretch of time. Each list has the oldest first.
type Report struct {
	// From is never before the records begin.
	From    time.Time `json:"from"`
	Until   time.Time `json:"until"`
	Summary Summary   `json:"summary"`
	// Costs are by pool. A report on a node, a pod or a workload has none.
	Costs       []Cost        `json:"costs,omitempty"`
	Retirements []*Retirement `json:"retirements,omitempty"`
	Launches    []*Launch     `json:"launches,omitempty"`
	Outages     []*Outage     `json:"outages,omitempty"`
	// Notes are the pauses and faults of pools, and the starts and stops of the controller.
	Notes []Entry `json:"notes,omitempty"`
	// Pods are the running pods that were asked about.
	Pods     []RunningPod `json:"pods,omitempty"`
	Warnings []string     `json:"warnings,omitempty"`
}

// Summary is a Report in figures. It counts only what happened within the report's time.
type Summary struct {
	Retired   map[v1alpha1.Reason]int `json:"retired,omitempty"`
	Reboots   int                     `json:"reboots"`
	CalledOff int                     `json:"calledOff"`
	Launches  int                     `json:"launches"`
	// Moved counts the pods that Tenure evicted, deleted or restarted, and Overrides those of them that a deadline forced.
	Moved           int     `json:"moved"`
	Overrides       int     `json:"overrides"`
	DowntimeSeconds float64 `json:"downtimeSeconds"`
}

// Cost is what a pool's nodes cost, by the prices that the controller had.
type Cost struct {
	Pool string `json:"pool"`
	// Amount leaves out the nodes with no price. No choice of nodes could have run the same pods for less than Bound.
	Amount            float64 `json:"amount"`
	Bound             float64 `json:"bound"`
	NodeHours         float64 `json:"nodeHours"`
	UnpricedNodeHours float64 `json:"unpricedNodeHours,omitempty"`
	// ListPricedNodeHours count at EC2's on-demand list price in us-east-1, since their provider gives none.
	ListPricedNodeHours float64 `json:"listPricedNodeHours,omitempty"`
}

// Outcome is how a retirement or a launch ended.
type Outcome string

// The outcomes.
const (
	UnderWay  Outcome = "UnderWay"
	Retired   Outcome = "Retired"
	Rebooted  Outcome = "Rebooted"
	CalledOff Outcome = "CalledOff"
	// Removed means that something else removed the node.
	Removed  Outcome = "Removed"
	Launched Outcome = "Launched"
	Failed   Outcome = "Failed"
)

// Machine names a node, and says what it was.
type Machine struct {
	// Node is the name of the Tenure, if the machine never joined the cluster.
	Node         string `json:"node"`
	Pool         string `json:"pool"`
	InstanceType string `json:"instanceType,omitempty"`
	Zone         string `json:"zone,omitempty"`
}

// Retirement is one attempt to replace, remove or reboot a node.
type Retirement struct {
	*Machine
	Reason    v1alpha1.Reason    `json:"reason,omitempty"`
	Action    v1alpha1.Action    `json:"action,omitempty"`
	Mode      v1alpha1.Mode      `json:"mode,omitempty"`
	Why       string             `json:"why,omitempty"`
	AskedBy   string             `json:"askedBy,omitempty"`
	DecidedBy []v1alpha1.Decider `json:"decidedBy,omitempty"`
	StartedAt time.Time          `json:"startedAt"`
	Deadline  time.Time          `json:"deadline,omitzero"`
	EndedAt   time.Time          `json:"endedAt,omitzero"`
	Outcome   Outcome            `json:"outcome"`
	// Ending says why it was called off, or what came of its reboot.
	Ending       string     `json:"ending,omitempty"`
	Replacements []*Machine `json:"replacements,omitempty"`
	Phases       []Phase    `json:"phases"`
	// Pods has only the pods that were asked about, if any were.
	Pods []Entry `json:"pods,omitempty"`
}

// Phase lasts until the next.
type Phase struct {
	Phase v1alpha1.Phase `json:"phase"`
	From  time.Time      `json:"from"`
}

// Launch is a node that Tenure asked for.
type Launch struct {
	*Machine
	At       time.Time `json:"at"`
	EndedAt  time.Time `json:"endedAt,omitzero"`
	Outcome  Outcome   `json:"outcome"`
	Why      string    `json:"why,omitempty"`
	Replaces *Machine  `json:"replaces,omitempty"`
	// Ending says why it failed.
	Ending string `json:"ending,omitempty"`
}

// Outage is a time in which a workload had no Ready pod, after Tenure had moved its last.
type Outage struct {
	Workload string    `json:"workload"`
	Pod      string    `json:"pod"`
	Node     string    `json:"node"`
	Pool     string    `json:"pool"`
	From     time.Time `json:"from"`
	// Why is set for a one-replica Deployment that could not be restarted instead.
	Why string `json:"why,omitempty"`
	// Until is left out while it lasts.
	Until time.Time `json:"until,omitzero"`
}

// RunningPod is a pod that exists now.
type RunningPod struct {
	Pod       string    `json:"pod"`
	Workload  string    `json:"workload"`
	Node      string    `json:"node,omitempty"`
	CreatedAt time.Time `json:"createdAt"`
	// Follows is the move of the pod whose place it seems to have taken.
	Follows *Entry `json:"follows,omitempty"`
	// RestartedAt is when one of its containers last ended and was started again, and RestartedFor is the kubelet's reason.
	RestartedAt  time.Time `json:"restartedAt,omitzero"`
	RestartedFor string    `json:"restartedFor,omitempty"`
}

// Cause gives the reason, and who asked.
func (r *Retirement) Cause() string {
	switch {
	case r.Reason == "":
		return cmp.Or(r.Why, r.Ending, "its start is no longer on record")
	case r.AskedBy != "":
		return fmt.Sprintf("%s by %s: %s", r.Reason, r.AskedBy, r.Why)
	default:
		return fmt.Sprintf("%s: %s", r.Reason, r.Why)
	}
}

// Purpose says what the node was launched for.
func (l *Launch) Purpose() string {
	if l.Replaces != nil {
		return "to replace " + l.Replaces.Node
	}
	return l.Why
}
