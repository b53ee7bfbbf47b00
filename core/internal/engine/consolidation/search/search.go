// Package search plans which nodes can go, so that each pod moves once.
package search

import (
	"github.com/tenure-project/tenure/core/internal/schedule"
	"github.com/tenure-project/tenure/core/internal/view"
)

// Node is a node that may go.
type Node struct {
	Node     *view.Node
	Pool     *schedule.Pool
	Standing Standing
	// EmptyOnly means that it may go only if no pod has to move.
	EmptyOnly bool
	// Cost is the policies'. Among equals, the lowest goes first.
	Cost float64
	// Planned marks the nodes of the previous plan, which stay in it while that still works.
	Planned bool
	// CoolingDown means that consolidation has lately evicted pods in its pool.
	CoolingDown bool
	// Received means that the plan under way has moved pods to the node, or that consolidation has just launched it.
	Received bool
	// HeldBriefly marks a Held node whose hold ends by itself. If the node could go then, it takes no pods, since they would move twice.
	HeldBriefly bool
}

// Awaiting reports whether the node is a Candidate of the previous plan, and waits only for its turn.
func (n Node) Awaiting() bool {
	return n.Planned && n.Standing == Free && n.Node.Marks.CandidateReason != ""
}

// Standing says what a node waits for before it can go.
type Standing int

const (
	// Free nodes wait only for the budget.
	Free Standing = iota
	// PodBlocked nodes go once their blocking pods have ended.
	PodBlocked
	// Held nodes do not go. They are chosen only to be reported, and nothing depends on them.
	Held
)

// Result is a plan.
type Result struct {
	// Groups are in the order in which they should go.
	Groups []Group
	// Placed names the room for each pod of those nodes.
	Placed map[view.Key]string
	// CutShort means that the work limit ended the search. The plan is still valid.
	CutShort bool
}

// Group is one node to remove, or the nodes that some launches replace.
type Group struct {
	Nodes    []*view.Node
	Launches []*schedule.Launch
	// Saving is for an hour.
	Saving float64
	// Coarseness is higher the larger the pods of a removal are. The plan counts on the coarsest going first.
	Coarseness float64
}
