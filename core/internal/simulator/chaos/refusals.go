package chaos

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/tenure-project/tenure/core/internal/call"
	"github.com/tenure-project/tenure/core/internal/simulator/scenario"
)

const refusedWrites feature = "writes that an admission policy refuses"

// addRefusals sometimes has the API server refuse one kind of write for a while.
func (g generator) addRefusals(seed uint64) {
	if g.Rand = rand.New(rand.NewPCG(seed, 'R'<<8|'w')); !g.sometimesHas(refusedWrites, 10) {
		return
	}
	kind := pick(g, slices.DeleteFunc(scenario.Calls(), func(kind call.Kind) bool { return !kind.Writes() })...)
	g.Events = append(g.Events, scenario.Event{
		At: g.between(0, faultWindow/2), For: g.between(time.Minute, 30*time.Minute), CallFault: &scenario.CallFault{Fate: scenario.Refuse, Call: kind},
	})
}
