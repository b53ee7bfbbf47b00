package policy

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/sdk"
)

// nodeState is a node's latest input, and what each plugin made of it.
type nodeState struct {
	uid       types.UID
	pool      *poolState
	input     sdk.Input
	slots     []*slot
	published *decision.Verdicts
}

// slot is the memo of one node, hook and plugin.
type slot struct {
	binding *binding
	attempt
	answer
}

// join gives the node a slot for each of the pool's bindings. An edited entry
// keeps its last answer, as outdated, until the new one comes.
func (n *nodeState) join(pool *poolState) {
	poolChanged := !reflect.DeepEqual(n.input.Pool, pool.input)
	slots := make([]*slot, len(pool.bindings))
	for i, b := range pool.bindings {
		at := slices.IndexFunc(n.slots, func(s *slot) bool { return s.binding.Hook == b.Hook && s.binding.Plugin == b.Plugin })
		switch {
		case at < 0:
			slots[i] = &slot{binding: b, attempt: attempt{wanted: true}}
		case n.slots[at].binding != b:
			slots[i] = &slot{binding: b, attempt: attempt{wanted: true}, answer: n.slots[at].answer}
		default:
			slots[i] = n.slots[at]
		}
		if poolChanged {
			slots[i].inputChanged()
		}
	}
	n.pool, n.slots, n.input.Pool = pool, slots, pool.input
}

// refresh rebuilds the input, and marks the slots that are given a part that changed.
func (n *nodeState) refresh(c *view.Cluster, node *view.Node, now time.Time) {
	next := sdk.Input{Pool: n.input.Pool, Node: nodeInput(c, node), Usage: usageInput(c, node), Now: minuteOf(now)}
	if n.pool.needsPods {
		next.Pods = podsInput(c, node)
	}
	nodeChanged := !reflect.DeepEqual(n.input.Node, next.Node)
	usageChanged := !reflect.DeepEqual(n.input.Usage, next.Usage)
	podsChanged := !reflect.DeepEqual(n.input.Pods, next.Pods)
	for _, s := range n.slots {
		if b := s.binding; nodeChanged || usageChanged && b.Hook == sdk.HookCandidate ||
			podsChanged && b.info.NeedsPods || n.input.Now != next.Now && b.info.NeedsClock {
			s.inputChanged()
		}
	}
	n.input = next
}

// due starts the calls that can be made now. It reports when to look again, if
// time alone would change something.
func (n *nodeState) due(now time.Time) (calls []*Call, again time.Time) {
	for _, s := range n.slots {
		b := s.binding
		if !b.usable() {
			continue
		}
		if s.start(now) {
			call := &Call{Plugin: b.Plugin, Hook: b.Hook, Subject: n.input.Node.Name, Retry: s.failures > 0, binding: b, slot: s, input: n.input}
			call.input.Settings = b.Settings
			calls = append(calls, call)
		}
		switch giveUpAt := s.sentAt.Add(patience); {
		case s.sentAt.IsZero():
			again = clock.Earliest(again, s.retryAt())
		case s.err != nil:
		case now.Before(giveUpAt):
			again = clock.Earliest(again, giveUpAt)
		default:
			s.answer = answer{err: fmt.Errorf("plugin %s: %s: no answer in %s: too many of its calls are slow", b.Plugin, b.Hook, patience)}
		}
	}
	return calls, again
}

func (n *nodeState) verdicts() *decision.Verdicts {
	var v decision.Verdicts
	for _, s := range n.slots {
		switch s.binding.Hook {
		case sdk.HookRepair:
			addAnswer(&v.Repair, s, s.repair)
		case sdk.HookExpiration:
			addAnswer(&v.Expiration, s, s.expiration)
		default:
			addAnswer(&v.Candidate, s, s.candidate)
		}
	}
	return &v
}

// addAnswer never calls a failure outdated. It is the safe answer to any input,
// and waiting for the retry would keep the other plugins' verdicts from use.
func addAnswer[V any](hook *decision.Hook[V], s *slot, verdicts []V) {
	a := decision.Answer[V]{By: s.binding.decider(), Verdicts: verdicts, Err: s.err, Conditions: s.binding.info.Conditions}
	if faults := s.binding.faults; len(faults) > 0 {
		a.Verdicts, a.Err = nil, errors.Join(faults...)
	}
	hook.Answers = append(hook.Answers, a)
	hook.Outdated = hook.Outdated || a.Err == nil && s.pending()
}
