// Package schedule answers "where would these pods go, and what must be
// launched?". It agrees with kube-scheduler's hard constraints, reads no clock
// and depends on no map order.
package schedule

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/providers"
)

// Use says which pods a node is room for.
type Use int

const (
	// Room takes any pod, if the node is Ready, not cordoned and not being removed by another controller.
	Room Use = iota
	// PendingOnly takes pending pods, and none that is being moved.
	PendingOnly
	// NoRoom takes no pod.
	NoRoom
)

// Arriving is capacity that is launching. The model reserves for the DaemonSets that will run there.
type Arriving struct {
	Name         string
	Labels       map[string]string
	Taints       []corev1.Taint
	Allocatable  view.Resources
	VolumeLimits map[string]int
	Features     view.Features
	// Unconfirmed are the keys of the labels that it may not get after all.
	Unconfirmed []string
	// Varies has the labels that its group has yet to pick.
	Varies map[string][]string
	Origin Origin
	// Node is set once it has registered. The Arriving then stands in for that node, with the pods bound there.
	Node *view.Node
}

// Request asks for room for pods: all pending, or those being moved off their nodes and the pending ones that follow them.
type Request struct {
	// Pods are the view's own.
	Pods []*view.Pod
	// Pools may launch, the heaviest first, but Prefer before all.
	Pools  []*Pool
	Prefer *Pool
	// Like asks for copies of a node instead.
	Like *view.Node
	// Arriving is more capacity, which joins the model with the outcome.
	Arriving []Arriving
	// AnyRoom lets pods that are being moved use PendingOnly nodes, as the scheduler would.
	AnyRoom bool
	// Also names nodes that are Room for this request, whatever they are for others.
	Also []string
	// Staying reports whether a pod runs on until its successor is Ready, so that the rules between pods must hold with both.
	Staying func(*view.Pod) bool
	// Together reports whether these pods may all stop at once. If it is set, the pods are those of one drain,
	// and get room that their successors can reach as the scheduler takes them, one after another.
	Together func([]*view.Pod) bool
	// Unmovable reports whether a pod will keep its node until it ends. Such pods of different controllers end at
	// different times, so they share a launch only where that saves more than the wait for the last of them costs.
	Unmovable func(*view.Pod) bool
	// Hint names the room that was found for a pod before, if any. The pod keeps it while it fits.
	Hint func(*view.Pod) string
	// Patient keeps a pod on its hint while that is still arriving. Otherwise it takes Ready room, if there is some.
	Patient bool
}

// Outcome is the answer to a Request. Its placements, its launches and their use of limits are part of the model, unless Undo follows at once.
type Outcome struct {
	Placed   map[view.Key]Placement
	Launches []*Launch
	Unplaced []Unplaced
	Stranded []Stranded

	model  *Model
	before Checkpoint
}

// Placement is where a pod goes: a node, an Arriving or a Launch.
type Placement struct {
	Room  string
	Ready bool
}

// Launch is one node to be launched.
type Launch struct {
	// Name is the Room of its pods.
	Name string
	Pool string
	// Offerings all serve, best first. There are none for a copy of Request.Like.
	Offerings []providers.Offering
	Pods      []*view.Pod
}

// Unplaced is a pod that no room or launch serves.
type Unplaced struct {
	Pod   *view.Pod
	Cause Cause
	// Why is a sentence for a person.
	Why string
	// LimitedBy names the pools that would launch for the pod, but for their limits.
	LimitedBy []string
	// AtLimit means that a pool's limits refuse the launch, even if no node that went would help.
	AtLimit bool
}

// Stranded is a pod that has been placed, but whose successor a drain might leave with no room.
type Stranded struct {
	Pod *view.Pod
	Why string
	// Tied are the pods of the request whose moves bear on it, itself too.
	Tied []*view.Pod
}

// Cause is the kind of reason for which a pod has no place.
type Cause int

const (
	// NoFit means that nothing that exists or could be launched suits the pod.
	NoFit Cause = iota
	// Refused means that a launch would suit it, but a limit or a lack of capacity is in the way.
	Refused
	// Unmodelled means that the pod uses something that the model lacks, so any answer would be a guess.
	Unmodelled
	// overLimit is one pool's refusal for its limits. Callers see Refused, and Unplaced.LimitedBy.
	overLimit
	// beyondLimit is the same for a launch that would pass a limit even in an empty pool. Callers see Refused.
	beyondLimit
)

// Undo leaves the model as it was before the request.
func (o *Outcome) Undo() { o.model.Rewind(o.before) }
