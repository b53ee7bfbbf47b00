package providers

import (
	"context"
	"time"
)

// ZoneShifter is a Provider that knows when the cluster's traffic has been shifted away from a zone.
// Its pools launch and retire nothing there meanwhile.
type ZoneShifter interface {
	// ZonalShifts lists the shifts that are in effect, and changes nothing. It is asked with each poll of a pool's
	// instances. After an error, the last list stands.
	ZonalShifts(ctx context.Context) ([]ZonalShift, error)
}

// ZonalShift is a zone that gets no traffic for now.
type ZonalShift struct {
	// Zone is as the nodes' zone label has it.
	Zone string
	// Until is zero if no end is set.
	Until time.Time
}
