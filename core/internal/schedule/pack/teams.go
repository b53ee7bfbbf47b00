package pack

import "slices"

// overstay is the factor by which a bin that so many teams share is expected to cost more than its price suggests.
// Nothing says when a team will leave, so each is taken to be as likely to leave at any moment as at any other.
// The last of n then stays 1 + 1/2 + ... + 1/n times as long as the average one, and IdleShare of that wait is wasted.
func (p *packer) overstay(teams int) float64 {
	factor := 1.0
	for n := 2; n <= teams; n++ {
		factor += p.IdleShare / float64(n)
	}
	return factor
}

// cost is the price of the bin, weighed by how long it will be kept.
func (p *packer) cost(b *bin) float64 { return b.kind.Price * p.overstay(len(b.teams)) }

// teamOf is the item's team. Where the limits are short, packing every item matters more than what that will cost.
func (p *packer) teamOf(item int) int {
	if p.limitsPriced {
		return 0
	}
	return p.Items[item].Team
}

// teamSet lists the teams in one bin.
type teamSet []int

// lacks reports whether an item of that team would add one to the set.
func (s teamSet) lacks(team int) bool { return team != 0 && !slices.Contains(s, team) }

func (s teamSet) with(team int) teamSet {
	if s.lacks(team) {
		return append(s, team)
	}
	return s
}

// severalTeams reports whether the size class has items of more than one team.
func (p *packer) severalTeams(l *sizeClass) bool {
	var teams teamSet
	return slices.ContainsFunc(l.items, func(item int) bool {
		teams = teams.with(p.teamOf(item))
		return len(teams) > 1
	})
}
