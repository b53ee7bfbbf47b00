// Package report turns what happens in a simulation into a timeline, a time series and a summary.
package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/simulator/promise"
	"github.com/tenure-project/tenure/core/internal/simulator/scenario"
	"github.com/tenure-project/tenure/internal/duration"
)

// Result is what came of one simulation.
type Result struct {
	// Name is that of the settings, where several are compared.
	Name        string    `json:"name,omitempty"`
	Description string    `json:"description,omitempty"`
	Start       time.Time `json:"start"`
	End         time.Time `json:"end"`
	Summary     Summary   `json:"summary"`
	// Incomplete says why the dump is taken to lack pods, if it is. The run then shows no saving, and its bound is 0.
	Incomplete string `json:"incomplete,omitempty"`
	// Broken lists the promises that were broken. Any is a fault in Tenure.
	Broken []promise.Violation `json:"broken,omitempty"`
	// Unfinished lists what is blocked, under way or pending at the end.
	Unfinished []Entry `json:"unfinished,omitempty"`
	// Blockers are what holds the nodes that are blocked at the end, by node.
	Blockers []Blocker `json:"blockers,omitempty"`
	Warnings []string  `json:"warnings,omitempty"`
	Timeline []Entry   `json:"timeline,omitempty"`
	// Nodes has every node that there has been, oldest first.
	Nodes  []*Life  `json:"nodes,omitempty"`
	Series []Sample `json:"series,omitempty"`
	// Reached counts the transitions, calls and faults that happened, to show what a search covers.
	Reached map[string]int `json:"-"`
}

// Summary is a simulation in figures. Prices and costs are in the catalogue's currency.
type Summary struct {
	NodesAtStart int `json:"nodesAtStart"`
	NodesAtPeak  int `json:"nodesAtPeak"`
	NodesAtEnd   int `json:"nodesAtEnd"`
	// Cost is for every instance, from its launch until it has gone.
	Cost float64 `json:"cost"`
	// CostBound is a lower bound on the cost of any nodes that could have run the same pods. Both leave out the nodes that have no price.
	CostBound    float64 `json:"costBound"`
	PriceAtStart float64 `json:"priceAtStart"`
	PriceAtEnd   float64 `json:"priceAtEnd"`

	Launches int                     `json:"launches"`
	Retired  map[v1alpha1.Reason]int `json:"retired,omitempty"`
	Reboots  int                     `json:"reboots"`
	// Evictions counts the workload pods that Tenure removed, itself or by restarting their Deployment.
	// Overrides counts those of them that a deadline forced: deleted, or evicted in spite of a do-not-disrupt mark.
	Evictions int `json:"evictions"`
	Overrides int `json:"overrides"`
	// Restarts counts the rollouts that Tenure restarted.
	Restarts int `json:"restarts"`
	// RepeatEvictions counts the evictions of pods that had taken an evicted pod's place within the hour before.
	RepeatEvictions int `json:"repeatEvictions"`
	CompletedJobs   int `json:"completedJobs"`
	// InterruptedJobs counts the pods of jobs that were ended before they were done, by anything.
	InterruptedJobs int `json:"interruptedJobs"`
	// PendingSeconds adds up the time that pods waited for a node.
	PendingSeconds        float64 `json:"pendingSeconds"`
	LongestPendingSeconds float64 `json:"longestPendingSeconds"`
	// DowntimeSeconds adds up, over workloads, the time in which one that had a Ready pod had none.
	DowntimeSeconds float64 `json:"downtimeSeconds"`
	// Writes counts Tenure's writes to the API server.
	Writes int `json:"writes"`
	// ShadowVerdicts and ShadowFailures count what the pools' shadow entries said, each kind once for a node, plugin and hook.
	ShadowVerdicts int `json:"shadowVerdicts,omitempty"`
	ShadowFailures int `json:"shadowFailures,omitempty"`
	// LastAction is when Tenure last launched, tainted, evicted, rebooted or terminated.
	LastAction time.Time `json:"lastAction,omitzero"`
}

// Entry is one line of the timeline.
type Entry struct {
	At time.Time `json:"at"`
	// What is one of the constants below, or the phase that the node entered.
	What string `json:"what"`
	Node string `json:"node,omitempty"`
	Pod  string `json:"pod,omitempty"`
	Pool string `json:"pool,omitempty"`
	Why  string `json:"why,omitempty"`
	// Detail marks what a short timeline leaves out.
	Detail bool `json:"detail,omitempty"`
}

// Blocker is one thing that holds a node back.
type Blocker struct {
	Node string `json:"node"`
	Kind string `json:"kind"`
	Name string `json:"name,omitempty"`
	// Remedy says what would lift it.
	Remedy string `json:"remedy,omitempty"`
}

// The values of Entry.What, besides the phases.
const (
	// Event is one of the scenario's.
	Event   = "Event"
	Blocked = "Blocked"
	// WouldStart is the decision of a pool that only observes.
	WouldStart = "WouldStart"
	// Shadow is a verdict that nothing acts on.
	Shadow = "Shadow"
	// KubernetesEvent is one that the controller sent.
	KubernetesEvent = "KubernetesEvent"
	Launched        = "Launched"
	Ready           = "Ready"
	NotReady        = "NotReady"
	Tainted         = "Tainted"
	Untainted       = "Untainted"
	Cordoned        = "Cordoned"
	Uncordoned      = "Uncordoned"
	ExcludedFromLB  = "ExcludedFromLB"
	Evicted         = "Evicted"
	Deleted         = "Deleted"
	Restarted       = "Restarted"
	Pending         = "Pending"
	Detached        = "Detached"
	Rebooted        = "Rebooted"
	Terminated      = "Terminated"
	Gone            = "Gone"
	NodeDeleted     = "NodeDeleted"
)

// Life is one machine, and the phases of its node.
type Life struct {
	Name         string `json:"name"`
	Pool         string `json:"pool,omitempty"`
	InstanceType string `json:"instanceType,omitempty"`
	Zone         string `json:"zone,omitempty"`
	// Price is for an hour, and is the last that it had. It is 0 for a machine that is Reserved.
	Price    float64 `json:"price,omitempty"`
	Reserved bool    `json:"reserved,omitempty"`
	Phases   []Span  `json:"phases,omitempty"`
	// Reason and Why say why it went, if Tenure retired it.
	Reason v1alpha1.Reason `json:"reason,omitempty"`
	Why    string          `json:"why,omitempty"`
	GoneAt time.Time       `json:"goneAt,omitzero"`
}

// Span is a phase, which lasts until the next.
type Span struct {
	Phase v1alpha1.Phase `json:"phase"`
	From  time.Time      `json:"from"`
}

// Sample is the cluster over one stretch of time, which begins at At.
type Sample struct {
	At time.Time `json:"at"`
	// Each figure is the mean over the stretch.
	Nodes       float64 `json:"nodes"`
	Price       float64 `json:"price"`
	PriceBound  float64 `json:"priceBound"`
	Pods        float64 `json:"pods"`
	PendingPods float64 `json:"pendingPods"`
}

// Transcript is the whole timeline and the final state, for debugging.
func Transcript(result *Result) string {
	var text strings.Builder
	for _, e := range slices.Concat(result.Timeline, result.Unfinished) {
		fmt.Fprintf(&text, "%12s %s\n", duration.Format(e.At.Sub(result.Start)), strings.Join(strings.Fields(fmt.Sprintln(e.Node, e.What, e.Pod, e.Why)), " "))
	}
	return text.String() + strings.Join(result.Warnings, "\n")
}

// Whats lists every value of Entry.What.
func Whats() []string {
	whats := []string{
		Event, Blocked, WouldStart, Shadow, KubernetesEvent, Launched, Ready, NotReady, Tainted, Untainted, Cordoned, Uncordoned, ExcludedFromLB,
		Evicted, Deleted, Restarted, Pending, Detached, Rebooted, Terminated, Gone, NodeDeleted, Gate, Job,
	}
	for _, phase := range scenario.Phases() {
		whats = append(whats, string(phase))
	}
	return whats
}
