package autoscaling

import (
	"context"

	"github.com/tenure-project/tenure/providers"
)

// ZonalShifts implements providers.ZoneShifter.
func (p *provider) ZonalShifts(ctx context.Context) ([]providers.ZonalShift, error) {
	return p.session.ZonalShifts(ctx)
}
