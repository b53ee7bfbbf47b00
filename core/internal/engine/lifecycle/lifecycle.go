// Package lifecycle takes a node through its phases, and is the only writer of a Tenure's status and a node's marks.
// Start with Edges in phases.go, and Advance below it.
//
// In one step a handler either changes the Tenure or acts on what it already says, never both. So an
// intent is always stored before its effect, and a restart at any moment loses nothing.
package lifecycle

import (
	"time"

	"github.com/tenure-project/tenure/core/internal/call"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/admit"
	"github.com/tenure-project/tenure/core/internal/engine/assess"
	"github.com/tenure-project/tenure/core/internal/engine/capacity"
	"github.com/tenure-project/tenure/core/internal/engine/drain"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/engine/instances"
	"github.com/tenure-project/tenure/core/internal/engine/newnodes"
	"github.com/tenure-project/tenure/core/internal/engine/pools"
	"github.com/tenure-project/tenure/core/internal/engine/steer"
	"github.com/tenure-project/tenure/core/internal/engine/store"
	"github.com/tenure-project/tenure/core/internal/engine/workloads"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/providers"
)

// Parts are the other parts of the engine that the lifecycle calls.
type Parts struct {
	Calls     *call.Ledger
	Store     *store.Store
	Instances *instances.Tracker
	Assessor  *assess.Assessor
	NewNodes  *newnodes.Tracker
	Admission *admit.Admission
	Rooms     *capacity.Rooms
	Pending   *capacity.Pending
	Steerer   *steer.Steerer
	Drainer   *drain.Drainer
	// Namespace is where the Jobs of gates run.
	Namespace string
}

// Lifecycle owns what is remembered of each Tenure between steps.
type Lifecycle struct {
	view  *view.Cluster
	clock *clock.Clock
	pools *pools.Pools
	fleet *fleet.Fleet
	rules workloads.Rules
	Parts

	// remembered is by the Tenure's name.
	remembered fleet.Memory[string, progress]
	// blockedNotes and underWayNotes have the Tenures whose notes are out of date.
	blockedNotes, underWayNotes fleet.Memory[string, unstoredNotes]
	// tainting names the Candidates that lacked their taint at the last step.
	tainting []string
	news     News
	// released is what a release has done. cleaning names the nodes that it is editing, and listed the instances in released.Unmanaged.
	released         decision.Released
	cleaning, listed view.Set
	// nodes lasts for one step.
	nodes fleet.Memory[*fleet.Member, node]
}

// News is what the lifecycle has done that the engine must pass on to other parts.
type News struct {
	Transitions []decision.Transition
	Events      []decision.Event
	// CalledOff means that a retirement has been called off.
	CalledOff bool
}

// progress is what is remembered of a Tenure. Losing it costs a little waiting at most.
type progress struct {
	// permit allows the one launch or reboot that the last write announced. A restart loses it, so the call is never made twice.
	permit bool
	// instance is what the provider has said of a launch, until that is stored.
	instance providers.Instance
	// answered means that the provider accepted or refused the launch, so only Find can tell more.
	answered  bool
	rebootErr error
	// nodeMissingSince is when the Tenure was first seen without its node.
	nodeMissingSince time.Time
	// freeingSince is when the forced detach of volumes began, after the instance had gone.
	freeingSince time.Time
	// heldAloneSince is when Tenure's finalizer was first seen to be the last on the Node.
	heldAloneSince time.Time
	unshielded     bool
	// noRefill means that the provider launched nothing to make up for this node.
	noRefill bool
	// hasPods means that a release found pods on a replacement that it would have ended.
	hasPods bool
	// jobs is by the Job's name.
	jobs fleet.Memory[string, jobProgress]
	// toldUnheld means that an Event has said that no pool will end this kept instance.
	toldUnheld bool
	// spareChangedAt is when the node came into consolidation's plan or left it, until the Tenure says so.
	spareChangedAt time.Time
	// notedAt is when the notes last had a write of their own, and notesRest the least time until the next.
	notedAt   time.Time
	notesRest time.Duration
}

// node is a member, and what the lifecycle has made of it in this step.
type node struct {
	*fleet.Member
	*Lifecycle
	progress *progress

	// undecided means that the node is left as it is until a verdict, a write or a provider's answer arrives.
	undecided bool
	// justActive means that the node became Active in this step. It starts no retirement until that is stored.
	justActive bool
	discarded  bool
	// leaveBalancers means that the node may now be taken out of load balancers.
	leaveBalancers bool
	// letsNodeGo means that the Node is no longer kept for its volumes' sake.
	letsNodeGo bool
	// reservation is the value of the taint that a new node is to keep for now, if any.
	reservation view.Reservation
	// note replaces the usual message of this step's Event.
	note string
	// next says what the node is waiting for, and holds what blocks its drain.
	next  string
	holds []decision.Blocker
}

// New returns a lifecycle that remembers nothing.
func New(fl *fleet.Fleet, p Parts) *Lifecycle {
	return &Lifecycle{view: fl.View, clock: fl.Clock, pools: fl.Pools, fleet: fl, rules: fl.Rules, Parts: p, cleaning: view.Set{}, listed: view.Set{}}
}

func (lc *Lifecycle) of(member *fleet.Member) *node {
	m := lc.nodes.Of(member)
	if m.Member != nil {
		return m
	}
	if m.Member, m.Lifecycle = member, lc; member.Tenure != nil {
		m.progress = lc.remembered.Of(member.Tenure.Name)
	} else {
		m.progress = &progress{}
	}
	return m
}

// Forget drops the progress of a Tenure that was deleted.
func (lc *Lifecycle) Forget(tenure string) {
	delete(lc.remembered, tenure)
	lc.forgetNotes(tenure)
}

// EndStep forgets what was true of one step only.
func (lc *Lifecycle) EndStep() { lc.nodes = nil }

// TakeNews returns what has happened since it was last called.
func (lc *Lifecycle) TakeNews() (news News) {
	news, lc.news = lc.news, News{}
	return news
}

// Undecided reports whether the node must be left as it is in this step.
func (lc *Lifecycle) Undecided(m *fleet.Member) bool {
	return lc.nodes[m] != nil && lc.nodes[m].undecided
}

// JustActive reports whether the node came into service in this step.
func (lc *Lifecycle) JustActive(m *fleet.Member) bool {
	return lc.nodes[m] != nil && lc.nodes[m].justActive
}

// Awaited says what the node is waiting for, and what holds its drain.
func (lc *Lifecycle) Awaited(m *fleet.Member) (next string, holds []decision.Blocker) {
	return lc.of(m).next, lc.of(m).holds
}
