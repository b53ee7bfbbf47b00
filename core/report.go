package core

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/decision"
)

// Report is what would happen now. Its JSON form is that of `tenure plan -o json`.
type Report struct {
	Now time.Time `json:"now"`
	// Nodes are all that a pool holds, by name.
	Nodes         []NodeDecision     `json:"nodes,omitempty"`
	Launches      []PlannedLaunch    `json:"launches,omitempty"`
	Unschedulable []UnschedulablePod `json:"unschedulable,omitempty"`
	Refused       []RefusedPod       `json:"refused,omitempty"`
	Failures      []PolicyFailure    `json:"failures,omitempty"`
	// Shadow is nil unless a pool has a shadow entry.
	Shadow   *ShadowReport `json:"shadow,omitempty"`
	Warnings []string      `json:"warnings,omitempty"`
}

// NodeDecision is what the engine makes of one node.
type NodeDecision struct {
	Name     string            `json:"name"`
	Pool     string            `json:"pool"`
	Phase    v1alpha1.Phase    `json:"phase,omitempty"`
	Decision v1alpha1.Decision `json:"decision"`
	Finding
	// Deadline is when the instance is told to terminate at the latest.
	Deadline time.Time `json:"deadline,omitzero"`
	// Taint is the effect of the candidate taint, if the node is to carry it.
	Taint corev1.TaintEffect `json:"taint,omitempty"`
	// Closed says why the node takes no new pods, if that is because it costs too much for the jobs on it.
	Closed string `json:"closed,omitempty"`
	// NeededFor says what keeps the node other than its pods: a minimum size, or spare room.
	NeededFor []Floor `json:"neededFor,omitempty"`
	// Next is what a retirement under way is doing or waiting for.
	Next string `json:"next,omitempty"`
	// Gates are the pool's gates that apply to the reason: those that the retirement has come to, and then those that are ahead.
	Gates []Gate `json:"gates,omitempty"`
	// Keep says whether the instance is kept after its drain, or would be as things stand. It is nil if nobody asks for that.
	Keep *v1alpha1.KeepRecord `json:"keep,omitempty"`
	// Moves are for a node that is due or under way.
	Moves []PodMove `json:"moves,omitempty"`
	// Stored means that this is what the controller stored in the node's Tenure, and was not decided afresh.
	Stored bool `json:"stored,omitempty"`
}

// Floor is a minimum size or spare room, as it bears on one node.
type Floor = decision.Floor

// Gate is one of a pool's gates, as it stands for one node.
type Gate = decision.Gate

// Finding is one reason for a node to go.
type Finding struct {
	Reason v1alpha1.Reason `json:"reason,omitempty"`
	Action v1alpha1.Action `json:"action,omitempty"`
	Mode   v1alpha1.Mode   `json:"mode,omitempty"`
	// At is when it fell or falls due, for a reason that has a time.
	At time.Time `json:"at,omitzero"`
	// By is the date of a request, if it has one.
	By time.Time `json:"by,omitzero"`
	// GracePeriodSeconds is nil for a Graceful retirement, which has no deadline. A Graceful repair has the one that it gets if the node reports the fault.
	GracePeriodSeconds *int64             `json:"gracePeriodSeconds,omitempty"`
	BlockedBy          []Blocker          `json:"blockedBy,omitempty"`
	DecidedBy          []v1alpha1.Decider `json:"decidedBy,omitempty"`
	// Why is one sentence for a person.
	Why string `json:"why,omitempty"`
	// Saving is the node's share of what a consolidation saves an hour, and 0 where prices are not known.
	Saving float64 `json:"saving,omitempty"`
}

// Blocker is one thing that holds a node back.
type Blocker struct {
	Kind string `json:"kind"`
	// Name is the node, namespace/name, the plugin or the pool.
	Name string `json:"name,omitempty"`
	// Until is zero where it is not known.
	Until time.Time `json:"until,omitzero"`
	Why   string    `json:"why,omitempty"`
	// Remedy says what would lift it, for this node, pool and mode.
	Remedy string `json:"remedy,omitempty"`
}

// PodMove is a pod that is restarted, or moved by its operator, or whose eviction takes its Deployment down.
type PodMove = decision.Move

// PlannedLaunch is one instance that would be launched.
type PlannedLaunch = decision.PlannedLaunch

// UnschedulablePod is a pending pod that no room or launch serves.
type UnschedulablePod = decision.Unschedulable

// RefusedPod is a pending pod that the scheduler keeps refusing, although Tenure's model sees room for it.
type RefusedPod = decision.Refused

func newReport(decided decision.Report, now time.Time) *Report {
	report := &Report{Now: now, Launches: decided.Launches, Unschedulable: decided.Unschedulable, Refused: decided.Refused, Warnings: decided.Warnings}
	for _, node := range decided.Nodes {
		report.Nodes = append(report.Nodes, newNodeDecision(node))
	}
	return report
}

func newNodeDecision(d decision.Node) NodeDecision {
	return NodeDecision{
		Name: d.Node, Pool: d.Pool, Phase: d.Phase, Decision: d.Decision, Finding: newFinding(d.Finding),
		Deadline: d.Deadline.UTC(), Taint: d.Taint, Closed: d.Closed, NeededFor: d.NeededFor, Next: d.Next, Gates: d.Gates, Keep: d.Keeping, Moves: d.Moves,
	}
}

func newFinding(f decision.Finding) Finding {
	finding := Finding{Reason: f.Reason, Action: f.Action, Mode: f.Mode, At: f.At.UTC(), By: f.By.UTC(), DecidedBy: f.DecidedBy, Why: f.Why, Saving: f.Saving}
	if f.Mode == v1alpha1.Eventual || f.Mode == v1alpha1.Forceful || f.Unreported() {
		finding.GracePeriodSeconds = new(int64(f.Grace / time.Second))
	}
	for _, b := range f.BlockedBy {
		finding.BlockedBy = append(finding.BlockedBy, Blocker{Kind: string(b.Kind), Name: b.Name, Until: b.Until.UTC(), Why: b.Why, Remedy: b.Remedy})
	}
	return finding
}
