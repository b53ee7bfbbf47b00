package pools

import (
	"fmt"

	"github.com/tenure-project/tenure/core/internal/call"
	"github.com/tenure-project/tenure/core/internal/decision"
)

// refusedWrites has a line for each kind of write that the API server refuses: those that the engine goes on without, or else the others.
func (p *Pool) refusedWrites(dispensable bool) (problems []problem) {
	count := map[call.Kind]int{}
	for _, r := range p.census.RefusedWrites {
		count[r.Kind]++
	}
	for _, r := range p.census.RefusedWrites {
		// A right that is missing has a warning of its own, which ends when the right is granted.
		denied := r.Kind == call.RestartRollout && p.census.RestartsDenied != "" || r.Kind == call.SteerPod && p.census.SteeringDenied != ""
		if count[r.Kind] == 0 || r.Kind.Dispensable() != dispensable || denied {
			continue
		}
		if more := count[r.Kind] - 1; more > 0 {
			r.Subject += fmt.Sprintf(" and %d more", more)
		}
		problems, count[r.Kind] = append(problems, problem{string(decision.WriteRefused), r.String()}), 0
	}
	if why := p.census.StuckOnRefusal; why != "" && dispensable {
		problems = append(problems, problem{string(decision.WriteRefused), why})
	}
	return problems
}
