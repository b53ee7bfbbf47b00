// Package consolidate plans which nodes can go, so that each pod moves once.
package consolidate

import (
	"cmp"
	"slices"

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
}

// Standing is what stands between a node and its going.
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
	Empty    bool
	Launches []*schedule.Launch
	// Saving is for an hour.
	Saving float64
}

// Plan chooses the nodes to go, and leaves the model as it found it.
func Plan(m *schedule.Model, nodes []Node, hint func(*view.Pod) string) Result {
	defer m.Rewind(m.Checkpoint())
	result, filled := Result{Placed: map[view.Key]string{}}, view.Set{}
	nodes = slices.SortedStableFunc(slices.Values(nodes), func(a, b Node) int {
		return cmp.Or(cmp.Compare(a.Standing, b.Standing), cmp.Compare(len(m.Cluster.PodsOn(a.Node.Name)), len(m.Cluster.PodsOn(b.Node.Name))))
	})
	for _, n := range nodes {
		pods := slices.DeleteFunc(slices.Clone(m.Cluster.PodsOn(n.Node.Name)), func(p *view.Pod) bool { return !p.Movable() })
		if filled.Has(n.Node.Name) || n.EmptyOnly && len(pods) > 0 {
			continue
		}
		out := m.Place(schedule.Request{Pods: pods, Hint: hint})
		if len(out.Unplaced) > 0 {
			out.Undo()
			continue
		}
		out.Keep()
		m.SetUse(n.Node.Name, schedule.NoRoom)
		for pod, placement := range out.Placed {
			result.Placed[pod] = placement.Room
			filled.Add(placement.Room)
		}
		price, _ := n.Pool.Price(n.Node)
		result.Groups = append(result.Groups, Group{Nodes: []*view.Node{n.Node}, Empty: len(pods) == 0, Saving: price})
	}
	return result
}
