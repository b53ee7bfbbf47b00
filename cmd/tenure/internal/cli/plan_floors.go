package cli

import (
	"slices"
	"strings"

	"github.com/tenure-project/tenure/core"
	"github.com/tenure-project/tenure/core/api/v1alpha1"
)

var floorWords = map[v1alpha1.Floor]string{v1alpha1.MinimumSize: "minimum size", v1alpha1.SpareRoom: "spare room"}

// floorText says what keeps a node, other than its pods.
func floorText(node core.NodeDecision) string {
	var whys []string
	for _, floor := range node.NeededFor {
		whys = append(whys, floor.Why)
	}
	return strings.Join(whys, "; ")
}

func printFloors(p *page, nodes []core.NodeDecision, limit int) {
	groups := map[string][]string{}
	for _, node := range nodes {
		for _, floor := range node.NeededFor {
			groups[floor.Why] = append(groups[floor.Why], node.Name)
		}
	}
	if len(groups) == 0 {
		return
	}
	p.headingf("Needed for a minimum size or spare room")
	shown, more := capped(commonestFirst(groups), limit)
	for _, why := range shown {
		p.linef("  %s: %s", few(groups[why]), why)
	}
	printMore(p, more)
}

func printFloorLaunches(p *page, launches []core.PlannedLaunch) {
	var pools []string
	for _, l := range launches {
		pools = append(pools, l.Pool)
	}
	slices.Sort(pools)
	for _, pool := range slices.Compact(pools) {
		for _, floor := range []v1alpha1.Floor{v1alpha1.MinimumSize, v1alpha1.SpareRoom} {
			if own := slices.DeleteFunc(slices.Clone(launches), func(l core.PlannedLaunch) bool { return l.Pool != pool || l.For != floor }); len(own) > 0 {
				p.linef("  %s would be for the %s of pool %s.", count(len(own), "node"), floorWords[floor], pool)
			}
		}
	}
}
