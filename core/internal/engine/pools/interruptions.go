package pools

import (
	"maps"
	"time"

	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/providers"
)

// market is an offering, whichever pool launches it.
type market struct {
	provider string
	providers.Choice
}

// NoteInterruption notes that the node's instance is taken away at that time. If it is spot, others like it are likely to follow.
func (ps *Pools) NoteInterruption(p *Pool, node *view.Node, at time.Time) {
	if node.CapacityType() != providers.Spot {
		return
	}
	if ps.interrupted == nil {
		ps.interrupted = map[market]time.Time{}
	}
	key := market{p.Provider, providers.Choice{InstanceType: node.InstanceType(), Zone: node.Zone(), CapacityType: providers.Spot}}
	ps.interrupted[key] = clock.Latest(ps.interrupted[key], at.Add(ps.clock.Waits.NoCapacity))
}

// Interrupted returns the offerings that the pool should try last because they are being taken back, and when the first no longer is.
func (ps *Pools) Interrupted(p *Pool) (choices []providers.Choice, changesAt time.Time) {
	maps.DeleteFunc(ps.interrupted, func(_ market, until time.Time) bool { return !ps.clock.Now().Before(until) })
	for key, until := range ps.interrupted {
		if key.provider == p.Provider {
			choices, changesAt = append(choices, key.Choice), clock.Earliest(changesAt, until)
		}
	}
	return choices, changesAt
}
