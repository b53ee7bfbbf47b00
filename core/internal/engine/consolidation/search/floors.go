package search

import (
	"cmp"
	"slices"

	"github.com/tenure-project/tenure/core/internal/schedule"
)

// A plan leaves each minimum and all spare room as well met as it finds them. A node that one of them needs can still be swapped for a cheaper one.

// Minimum is the least size of a pool, or of a provider's group. A plan leaves in it what its nodes would come to.
type Minimum struct {
	Least, Size int
	// Pool is set if its launches count, and Zones then has the nodes by zone.
	Pool  *schedule.Pool
	Zones map[string]int
}

// Full reports whether no node can go from it.
func (m *Minimum) Full() bool { return m.Size <= m.Least }

// leastSaving is the share of its price that a swap for a floor must save. It may evict no pod, and would then follow every change of price.
const leastSaving = 0.1

// tally takes a group out of its minimums, or with a sign of -1 puts it back.
func tally(group []*candidate, launches []*schedule.Launch, sign int) {
	for _, c := range group {
		for _, minimum := range c.Minimums {
			if minimum.Size -= sign; minimum.Pool != nil {
				minimum.Zones[c.Node.Node.Zone()] -= sign
			}
		}
	}
	own := group[0].poolMinimum()
	for _, launch := range launches {
		// The launches of a node that is Alone come only after it has gone.
		if own != nil && launch.Pool == own.Pool.Name && !group[0].Alone {
			own.Size += sign
			own.Zones[launch.Offerings[0].Zone] += sign
		}
	}
}

func (c *candidate) poolMinimum() *Minimum {
	for _, minimum := range c.Minimums {
		if minimum.Pool != nil {
			return minimum
		}
	}
	return nil
}

// keepSpare sets the room that must stay free. What is missing already is not asked for, or it would stop every move in the cluster.
func (p *planner) keepSpare(spare []schedule.Spare) {
	for i, short := range p.model.Hold(spare, schedule.Scope{}).Short {
		if held := spare[i][:len(spare[i])-short]; len(held) > 0 {
			p.spareRoom = append(p.spareRoom, held)
		}
	}
}

// move is TryMove, for a move that must keep the floors. If the group's own pool may launch, it also does so for them, and forFloor says so.
func (p *planner) move(group []*candidate, move schedule.Move) (launches []*schedule.Launch, forFloor, made bool) {
	m, first := p.model, group[0]
	before := m.Checkpoint()
	if launches, made = m.TryMove(move); !made || p.keepsFloors(group, launches) {
		return launches, false, made
	}
	if move.Pool == nil || move.Pool != first.Pool || first.Alone || first.EmptyOnly {
		return nil, false, false
	}
	move.MaxPrice = min(move.MaxPrice, (1-leastSaving)*priceOf(group))
	if launches, made = p.fillMinimum(group, launches, move.MaxPrice); made || len(p.spareRoom) == 0 {
		return launches, true, made
	}
	m.Rewind(before)
	if launches, made = m.TryMoveWith(move, p.spareRoom, m.Hold(p.spareRoom, p.scopeWith(group, nil))); made {
		launches, made = p.fillMinimum(group, launches, move.MaxPrice)
	}
	return launches, true, made
}

// fillMinimum adds as many launches as the pool's minimum still lacks. It reports whether they all keep the floors, within that price.
func (p *planner) fillMinimum(group []*candidate, launches []*schedule.Launch, maxPrice float64) ([]*schedule.Launch, bool) {
	for _, launch := range launches {
		maxPrice -= launch.Offerings[0].Price
	}
	if maxPrice <= 0 {
		return nil, false
	}
	if own := group[0].poolMinimum(); own != nil {
		tally(group, launches, 1)
		var idle []*schedule.Launch
		if short := own.Least - own.Size; short > 0 && short <= len(group) {
			idle = p.model.LaunchIdle(schedule.Idle{Pool: own.Pool, Count: short, Zones: own.Zones, MaxPrice: maxPrice / float64(short)}).Launches
		}
		tally(group, launches, -1)
		for _, launch := range idle {
			p.model.SetUse(launch.Name, schedule.NoRoom)
		}
		launches = append(launches, idle...)
	}
	return launches, p.keepsFloors(group, launches)
}

// fullestZonesFirst reorders the nodes of each pool that has a minimum, so that those of one price leave it spread over its zones.
func fullestZonesFirst(candidates []*candidate) []*candidate {
	type place struct {
		minimum *Minimum
		zone    string
	}
	var slots []int
	var bound []*candidate
	earlier, left := map[place]int{}, map[*candidate]int{}
	for i, c := range candidates {
		if own := c.poolMinimum(); own != nil && len(c.pods) == 0 {
			at := place{own, c.Node.Node.Zone()}
			left[c], slots, bound = own.Zones[at.zone]-earlier[at], append(slots, i), append(bound, c)
			earlier[at]++
		}
	}
	if len(bound) == 0 {
		return candidates
	}
	slices.SortStableFunc(bound, func(a, b *candidate) int {
		return cmp.Or(plannedFirst(a, b), cmp.Compare(b.price, a.price), left[b]-left[a])
	})
	candidates = slices.Clone(candidates)
	for i, slot := range slots {
		candidates[slot] = bound[i]
	}
	return candidates
}

// keepsFloors reports whether the floors are met without the group, which the model has closed, and with its launches.
func (p *planner) keepsFloors(group []*candidate, launches []*schedule.Launch) bool {
	tally(group, launches, 1)
	defer tally(group, launches, -1)
	for _, c := range group {
		if slices.ContainsFunc(c.Minimums, func(m *Minimum) bool { return m.Size < m.Least }) {
			return false
		}
	}
	return p.keepsSpare(group, launches)
}

func (p *planner) keepsSpare(group []*candidate, launches []*schedule.Launch) bool {
	if len(p.spareRoom) == 0 {
		return true
	}
	// Most moves leave the room where it was, which spares a look at every node.
	closed := func(name string) bool { return p.model.UseOf(name) == schedule.NoRoom }
	if p.model.Hold(p.spareRoom, schedule.Scope{Also: p.holders, AlsoOnly: true, Without: closed}).Missing() == 0 {
		return true
	}
	holding := p.model.Hold(p.spareRoom, p.scopeWith(group, launches))
	if holding.Missing() > 0 {
		return false
	}
	p.holders = p.holders[:0]
	for _, held := range holding.Held {
		p.holders = append(p.holders, held.Room())
	}
	return true
}

// scopeWith adds the plan's launches, and the group's. A node that the search has closed for now does not count:
// if it stayed, the scheduler would move pods into its room.
func (p *planner) scopeWith(group []*candidate, launches []*schedule.Launch) (scope schedule.Scope) {
	for _, g := range append(slices.Clip(p.result.Groups), Group{Launches: launches, launchesAfter: group[0].Alone}) {
		for i := 0; i < len(g.Launches) && !g.launchesAfter; i++ {
			scope.Also = append(scope.Also, g.Launches[i].Name)
		}
	}
	return scope
}
