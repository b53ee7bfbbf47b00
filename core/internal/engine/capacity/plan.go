package capacity

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/engine/pools"
	"github.com/tenure-project/tenure/core/internal/schedule"
	"github.com/tenure-project/tenure/core/internal/view"
)

// plan is the part of the consolidation plan that affects room.
type plan struct {
	groupOf map[string]*Group
	// made maps the room of each planned launch to the room of the real launch.
	made map[string]string
	// voided means that a launch of the plan has been ruled out since TakeVoided.
	voided bool
}

// Group is one node that consolidation would remove, or the nodes that some launches would replace together.
type Group struct {
	Launches []Launch
	stays    bool
	// launched means that the launches have been made. void means that they must not be made any more.
	launched, void bool
	// arrivedIn is the model that has the launches already.
	arrivedIn *schedule.Model
}

// NewGroup returns a group with those launches.
func NewGroup(launches []Launch) *Group {
	for i := range launches {
		launches[i].Planned = true
	}
	return &Group{Launches: launches}
}

// SetStays says whether something keeps the group's nodes for now, so that other pods may move to them.
func (g *Group) SetStays(stays bool) { g.stays = stays }

// ToLaunch reports whether the group has launches that are still to be made.
func (g *Group) ToLaunch() bool { return len(g.Launches) > 0 && !g.launched && !g.void }

func (p *plan) removes(node string) bool { return p.groupOf[node] != nil && !p.groupOf[node].stays }

// FollowPlan takes a new plan: the group of each node, and the room for each pod that must move.
func (md *Model) FollowPlan(groupOf map[string]*Group, placed map[view.Key]string) {
	maps.Copy(md.hints, placed)
	// The last plan's launches are forgotten, and the pods that wait for one must not lose it.
	for pod, room := range md.hints {
		if made, found := md.plan.made[room]; found {
			md.hints[pod] = made
		}
	}
	md.plan.groupOf, md.plan.made = groupOf, map[string]string{}
}

// DropPlan forgets the plan, when no pool consolidates.
func (md *Model) DropPlan() { md.plan.groupOf = nil }

// VoidPlan rules out the plan's launches that have not been made.
func (md *Model) VoidPlan() {
	for _, g := range md.plan.groupOf {
		if len(g.Launches) > 0 && !g.launched {
			g.void, md.plan.voided = true, true
		}
	}
}

// TakeVoided reports whether a launch of the plan has been ruled out since it was last called.
func (md *Model) TakeVoided() (voided bool) {
	voided, md.plan.voided = md.plan.voided, false
	return voided
}

// NoteDue keeps the pods of other drains off a node that the plan has just made due.
func (md *Model) NoteDue(m *fleet.Member) {
	if md.built != nil && md.plan.removes(m.Node.Name) && md.useOf(m) == schedule.PendingOnly {
		md.built.SetUse(m.Node.Name, schedule.PendingOnly)
	}
}

// ReplacingPools lists the pools that may replace this one's nodes to save money: those that a pending pod would go to before
// it, the heaviest first, and then itself. It leaves out those that are unlikely to launch, and returns when more may be.
func (md *Model) ReplacingPools(p *pools.Pool) (replacing []*schedule.Pool, moreAt time.Time) {
	// A group picks the type, and often the price, so no swap from one or to one is sure to save.
	if p.Copies() {
		return nil, moreAt
	}
	replacing = md.launchingPools(func(other *pools.Pool) bool {
		switch {
		case md.newNodes.OnTrial(other):
			// Its launches would have to wait, and a plan's cannot.
			return false
		case other == p:
			return true
		case other.Grows() || other.Launch.Weight <= p.Launch.Weight || other.Enforces != p.Enforces || other.Paused:
			return false
		}
		until := other.ShortUntil()
		if md.clock.Now().Before(until) {
			moreAt = clock.Earliest(moreAt, until)
		}
		return !md.clock.Now().Before(until)
	})
	slices.SortStableFunc(replacing, func(a, b *schedule.Pool) int {
		return cmp.Compare(md.pools.Named(b.Name).Launch.Weight, md.pools.Named(a.Name).Launch.Weight)
	})
	return replacing, moreAt
}

// Arriving returns what the pool's launches will hold, and what the pending pods that wait for them ask for.
func (md *Model) Arriving(p *pools.Pool) (allocatable, requests view.Resources) {
	for _, m := range md.fleet.Members {
		if m.Pool != p || m.Status.Phase != v1alpha1.Launching {
			continue
		}
		if m.Node == nil {
			allocatable = allocatable.Plus(m.Allocatable())
		}
		for _, pod := range md.Schedule().Promised(arrivingPrefix + m.Tenure.Name) {
			if pod.Node == "" {
				requests = requests.Plus(pod.Shape.Fresh)
			}
		}
	}
	return allocatable, requests
}
