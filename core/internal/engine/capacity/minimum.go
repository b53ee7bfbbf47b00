package capacity

import (
	"fmt"
	"slices"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/engine/pools"
	"github.com/tenure-project/tenure/core/internal/schedule"
)

// MinNodes is the pool's minimum size, as far as its limit on nodes allows.
func MinNodes(p *pools.Pool) int {
	if !launching(p) {
		return 0
	}
	if limit, found := p.Launch.Limits[v1alpha1.LimitNodes]; found {
		return int(min(int64(p.Launch.MinNodes), limit.Value()))
	}
	return int(p.Launch.MinNodes)
}

// standing is how a member counts towards its pool's minimum.
type standing int

const (
	// gone is for one that is dead, kept, retiring, a failed launch, or in a zone that gets no traffic.
	gone standing = iota
	ready
	// coming is for a launch that is under way.
	coming
	// away is for a node that is rebooting, or has only just ceased to be Ready.
	away
	// lingering is for one that is retiring, and for which nothing may be launched yet.
	lingering
	standings
)

func (rs *Rooms) standingOf(m *fleet.Member) standing {
	status, r := &m.Status, rs.kept[m]
	switch {
	case m.Shifted():
		return gone
	case rs.arrives(m):
		return coming
	case m.Retiring() && status.Action == v1alpha1.Reboot && m.Node != nil && status.Phase != v1alpha1.Terminating, r != nil && r.reboots:
		return away
	case m.Pool.Copies() && !m.Kept() && status.Retirement.Like != nil && (m.Retiring() || status.Retirement.ReplacementOwed) && len(rs.fleet.ReplacementsOf(m)) == 0:
		return lingering
	case m.Pool.Copies() && r == nil && m.InService() && rs.fleet.Down(m.Node) && !m.SurplusLaunch():
		// Its group still counts it, and its repair brings a copy.
		return away
	case m.Kept() || m.SurplusLaunch() || m.Node != nil && rs.fleet.Down(m.Node) && status.Phase != v1alpha1.Terminating:
		return gone
	case r != nil && (r.demand.partial() || r.TerminatesFirst()), m.Retiring() && m.Pool.Replacement == v1alpha1.TerminateFirst && status.Mode != v1alpha1.Forceful:
		return lingering
	case r != nil || !m.InService() || rs.fleet.MayBeLaunching(m):
		return gone
	case !m.Node.Ready():
		return away
	default:
		return ready
	}
}

// headcount is a pool's members by their standing.
type headcount [standings]int

// staying is the pool's size once its retirements and launches are over.
func (h headcount) staying() int { return h[ready] + h[coming] + h[away] }

// headcountOf counts the pool's members, but for one that may be nil, and the launches that this step has decided on.
// A node that the step does not look at is Ready and in service.
func (rs *Rooms) headcountOf(p *pools.Pool, without *fleet.Member) (h headcount) {
	h[ready], h[coming] = len(rs.fleet.In(p)), len(rs.joining(p))
	for _, m := range rs.fleet.Members {
		if m.Pool != p {
			continue
		}
		if m.Node != nil {
			h[ready]--
		}
		if m != without {
			h[rs.standingOf(m)]++
		}
	}
	for _, l := range rs.launches {
		if l.Pool == p.Name {
			h[coming]++
		}
	}
	return h
}

// SizeOf is what consolidation may count on of the pool. That leaves out a replacement whose old node is still counted.
func (rs *Rooms) SizeOf(p *pools.Pool) int {
	size := rs.headcountOf(p, nil).staying()
	for _, m := range rs.fleet.Members {
		if old := rs.fleet.Replaced(m); m.Pool == p && old != nil && !old.Status.Phase.Underway() && rs.standingOf(m) != gone {
			size--
		}
	}
	return size
}

// ZonesOf counts by zone the pool's nodes that stay, but for one that may be nil, and its launches.
func (rs *Rooms) ZonesOf(p *pools.Pool, without *fleet.Member) map[string]int {
	zones := map[string]int{}
	for _, m := range rs.fleet.In(p) {
		zones[m.Node.Zone()]++
	}
	for _, m := range rs.fleet.Members {
		if m.Pool != p {
			continue
		}
		switch s := rs.standingOf(m); {
		case m.Node != nil && (m == without || s == gone || s == lingering):
			zones[m.Node.Zone()]--
		case m.Node == nil && s == coming && len(m.Status.Launch.Choices) > 0:
			zones[m.Status.Launch.Choices[0].Zone]++
		}
	}
	for _, l := range rs.launches {
		if l.Pool == p.Name {
			zones[l.Zone]++
		}
	}
	return zones
}

// AtMinimum reports whether the pool has no node beyond its minimum.
func (rs *Rooms) AtMinimum(p *pools.Pool) bool { return MinNodes(p) > 0 && rs.SizeOf(p) <= MinNodes(p) }

// AwaitsMinimum reports whether the pool is under its minimum, and a launch may yet mend that.
func (rs *Rooms) AwaitsMinimum(p *pools.Pool) bool {
	return MinNodes(p) > 0 && !rs.floorOf(p).minimumOutOfReach && rs.headcountOf(p, nil).staying() < MinNodes(p)
}

// leavesTooFew reports whether the pool would be under its minimum without the node, and with those launches.
// It is false for a node that does not count as it is: Floors launches for that one.
func (rs *Rooms) leavesTooFew(m *fleet.Member, launches []Launch) bool {
	least := MinNodes(m.Pool)
	if least == 0 || m.SurplusLaunch() || rs.fleet.Down(m.Node) {
		return false
	}
	size := rs.headcountOf(m.Pool, m).staying()
	for _, l := range launches {
		if l.Pool == m.Pool {
			size++
		}
	}
	return size < least
}

// requestMinimum gives a replacement to a node whose pods need none, if the pool would otherwise fall under its minimum.
// Only a roll waits for one that cannot be had.
func (rs *Rooms) requestMinimum(r *Room, m *fleet.Member, f *decision.Finding, grow bool) {
	p := m.Pool
	if p.Copies() || f.Action != v1alpha1.Replace || f.Reason.Consolidates() || m.Status.Phase == v1alpha1.Draining || p.Paused ||
		r.demand.partial() || len(r.launches) > 0 || !rs.leavesTooFew(m, nil) {
		return
	}
	why := rs.whyNoLaunch(p)
	switch {
	case why != "":
	case p.Catalogue == nil:
		r.unsure = true
	case !grow:
		why = whyNoGrowth
	default:
		outcome := rs.Schedule().LaunchIdle(schedule.Idle{Pool: p.Catalogue, Count: 1, Zones: rs.ZonesOf(p, m)})
		if len(outcome.Launches) == 0 {
			why = outcome.Unplaced[0].Why
		} else if r.launches = rs.launchesFor(v1alpha1.MinimumSize, outcome); r.outcome == nil {
			r.outcome = outcome
		}
	}
	if why != "" && r.refusal == "" && f.Purpose() == decision.ForRoll {
		r.refusal = fmt.Sprintf("the pool would fall under its minNodes of %d: %s", MinNodes(p), why)
	}
}

// guardMinimum keeps a consolidation from taking the pool under its minimum. The plan may be out of date, and may count on launches.
func (rs *Rooms) guardMinimum(r *Room, m *fleet.Member) {
	least := MinNodes(m.Pool)
	if least == 0 {
		return
	}
	h := rs.headcountOf(m.Pool, m)
	if h[ready] < least {
		rs.holdForFloor(r, m, h[away] == 0 && !rs.leavesTooFew(m, r.launches), fmt.Sprintf("the pool would have fewer Ready nodes than its minimum size of %d", least))
	}
}

// holdForFloor has a consolidation wait if the launches that are known will meet the floor, and otherwise stops it.
// The launches of those that started later are not known until their turn, so only the last to have started is stopped.
func (rs *Rooms) holdForFloor(r *Room, m *fleet.Member, willBeMet bool, why string) {
	later := func(other *fleet.Member) bool {
		return other != m && other.InPool() && other.Enforced() && other.Status.Phase == v1alpha1.Replacing && other.Status.Reason.Consolidates() && rs.kept[other] == nil
	}
	if r.Waits() && (willBeMet || slices.ContainsFunc(rs.fleet.Members, later)) {
		r.arriving = true
	} else {
		r.belowFloor = why
	}
}
