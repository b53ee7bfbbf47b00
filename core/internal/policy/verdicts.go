package policy

import (
	"errors"
	"slices"

	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/plugins"
	"github.com/tenure-project/tenure/sdk"
)

// verdicts are those that the engine acts on.
func (n *nodeState) verdicts() *decision.Verdicts {
	return n.verdictsOf(func(b *binding) bool { return !b.Shadow })
}

func (n *nodeState) verdictsOf(wanted func(*binding) bool) *decision.Verdicts {
	var v decision.Verdicts
	for _, s := range n.slots {
		if !wanted(s.binding) {
			continue
		}
		switch said := s.current(); s.binding.Hook {
		case sdk.HookRepair:
			addAnswer(&v.Repair, s, said.repair, said.err)
		case sdk.HookExpiration:
			addAnswer(&v.Expiration, s, said.expiration, said.err)
		default:
			addAnswer(&v.Candidate, s, said.candidate, said.err)
		}
	}
	return &v
}

// current is the slot's last answer, unless its entry has a fault.
func (s *slot) current() answer {
	if faults := s.binding.faults; len(faults) > 0 {
		return answer{err: errors.Join(faults...)}
	}
	return s.answer
}

// addAnswer never calls a failure outdated. It is the safe answer to any input,
// and waiting for the retry would keep the other plugins' verdicts from use.
func addAnswer[V any](hook *decision.Hook[V], s *slot, verdicts []V, err error) {
	a := decision.Answer[V]{By: s.binding.decider(), Verdicts: verdicts, Err: err, Outdated: err == nil && s.pending(), Powers: s.binding.powers()}
	if refused, ok := errors.AsType[*plugins.RefusedError](err); ok {
		a.Holds, a.StopsDrains = slices.Concat(a.Holds, refused.Holds), a.StopsDrains || refused.StopsDrains
	}
	hook.Answers, hook.Outdated = append(hook.Answers, a), hook.Outdated || a.Outdated
}
