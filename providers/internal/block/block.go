// Package block times the end of a Capacity Block: a capacity reservation whose instances end with it.
package block

import (
	"strings"
	"time"

	"github.com/tenure-project/tenure/providers"
)

const (
	// leaveWithin is the time that a block's nodes get to be replaced. More would waste what has been paid for.
	leaveWithin = 90 * time.Minute
	// shortestStay is the least that a new node must have before it is due to go.
	shortestStay = 30 * time.Minute
)

// Block is what the times follow from.
type Block struct {
	ID, InstanceType string
	EndsAt           time.Time
}

// reclaimedAt is when EC2 begins to terminate the instances. It needs longer for UltraServers.
func (b Block) reclaimedAt() time.Time {
	if strings.HasPrefix(b.InstanceType, "p6e-") {
		return b.EndsAt.Add(-time.Hour)
	}
	return b.EndsAt.Add(-30 * time.Minute)
}

// LastLaunch is the last moment at which a launch is worth making.
func (b Block) LastLaunch() time.Time { return b.reclaimedAt().Add(-leaveWithin - shortestStay) }

// Maintenance is the block's end, as each of its instances reports it.
func (b Block) Maintenance() *providers.Maintenance {
	return &providers.Maintenance{At: b.reclaimedAt(), NotBefore: b.reclaimedAt().Add(-leaveWithin), Why: "its Capacity Block " + b.ID + " is reclaimed"}
}
