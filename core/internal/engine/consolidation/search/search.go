// Package search plans which nodes can go, so that each pod moves once.
package search

import (
	"time"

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
	// Alone means that it shares its launches with no other node.
	Alone bool
	// Cost is the policies'. Among equals, the lowest goes first.
	Cost float64
	// Planned marks the nodes of the previous plan, which stay in it while that still works.
	Planned bool
	// Place is its place in that plan, if that is known.
	Place int
	// EvictionCost is the pool's: an eviction costs as much as running an average pod for this long.
	EvictionCost time.Duration
	// Lull is the longest that its pool can expect to do without any capacity that it gives up. It is Horizon at most.
	Lull time.Duration
	// LullFor is what it can expect for that much spare capacity. It may be nil, for Lull.
	LullFor func(spare float64) time.Duration
	// Searched means that a recent plan found no replacement for it, as it is now. None is sought again for such nodes alone.
	Searched bool
	// Replacing are the pools that may launch in its place, in the order in which to try them.
	Replacing []*schedule.Pool
	// HeldBriefly marks a Held node whose hold ends by itself. If the node could go then, it takes no pods, since they would move twice.
	HeldBriefly bool
	// Minimums are those that it counts in. Nodes share them.
	Minimums []*Minimum
}

// Pods is what a plan must be told of pods.
type Pods struct {
	// Hint returns the room that the last plan gave the pod.
	Hint func(*view.Pod) string
	// Evictions says how many ordinary evictions the pod's counts as.
	Evictions func(*view.Pod) float64
	// Staying reports whether the pod runs on until its successor is Ready.
	Staying func(*view.Pod) bool
	// Ending are about to be gone, so their room counts as free.
	Ending []*view.Pod
	// Spare is the room that must stay free, as far as it is now.
	Spare []schedule.Spare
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
	// Saving is for an hour. Freed is the part of it that comes from having less capacity.
	Saving, Freed float64
	// Cost is that of the evictions, and of the time for which old and new machines both run.
	Cost float64
	// ForFloor means that its launches are also for a minimum size or spare room, so they are needed even if its nodes are empty.
	ForFloor bool
	// launchesAfter means that they come only once its node has gone.
	launchesAfter bool
}
