package capacity

import (
	"slices"

	"github.com/tenure-project/tenure/core/internal/engine/pools"
	"github.com/tenure-project/tenure/providers"
)

// inCordonedZones lists the pool's offerings in the zones where someone else has cordoned all of its nodes.
// That is the first sign of a zonal shift, and it takes away room at once, while the provider is asked only with the next poll.
func (md *Model) inCordonedZones(p *pools.Pool) []providers.Choice {
	if !p.HasShifts {
		return nil
	}
	if choices, known := md.cordonedOff[p]; known {
		return choices
	}
	cordoned, open := map[string]bool{}, map[string]bool{}
	for _, m := range md.fleet.In(p) {
		if !m.Node.Cordoned {
			open[m.Node.Zone()] = true
		} else if !m.Node.Marks.Cordon {
			cordoned[m.Node.Zone()] = true
		}
	}
	var choices []providers.Choice
	if len(cordoned) > 0 {
		choices = slices.DeleteFunc(p.Catalogue.Choices(), func(c providers.Choice) bool { return !cordoned[c.Zone] || open[c.Zone] })
	}
	if md.cordonedOff == nil {
		md.cordonedOff = map[*pools.Pool][]providers.Choice{}
	}
	md.cordonedOff[p] = choices
	return choices
}
