package chaos

import (
	"math/rand/v2"
	"time"

	api "github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/simulator/scenario"
)

// addZonalShift sometimes shifts traffic away from a zone, often in the middle of a retirement.
func (g generator) addZonalShift(seed uint64) {
	if g.Rand = rand.New(rand.NewPCG(seed, 'z')); !g.chance(8) {
		return
	}
	event := scenario.Event{
		At: g.between(0, faultWindow/2), When: pick(g, "", "", api.Replacing, api.Draining), For: g.between(5*time.Minute, 2*time.Hour),
		ZonalShift: &scenario.ZonalShift{Zone: pick(g, zones[:2]...)},
	}
	if event.When != "" {
		event.Until = g.between(faultWindow/2+time.Minute, faultWindow)
	}
	g.Events = append(g.Events, event)
}
