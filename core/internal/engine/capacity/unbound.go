package capacity

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/pools"
	"github.com/tenure-project/tenure/core/internal/schedule"
	"github.com/tenure-project/tenure/core/internal/view"
)

// Unbound follows the pods that stay unbound although Pending has nothing to do for them, in pools that launch or not.
type Unbound struct {
	*Model
	// outdated means that something has changed since reviewedAt.
	outdated   bool
	reviewedAt time.Time
	// daemons are the daemons' pods that their nodes have no room for.
	daemons []decision.Unschedulable
	// anyRefused means that the last review saw a pod which the scheduler had refused, with room or without.
	anyRefused bool
	// doubtedSince is, for each pod in doubt, the first of the reviews in a row that found it so.
	doubtedSince map[types.UID]time.Time
	refused      []decision.Refused
}

// NewUnbound returns an Unbound that reads the model.
func NewUnbound(model *Model) *Unbound { return &Unbound{Model: model} }

// Note takes a step's changes.
func (ub *Unbound) Note(changes view.Changes) { ub.outdated = ub.outdated || changes.Any() }

// SetBack keeps the next review from waiting for a clock that was set back.
func (ub *Unbound) SetBack() { ub.outdated, ub.reviewedAt, ub.doubtedSince = true, time.Time{}, nil }

// Daemons lists the daemons' pods that have no room. No launch can serve them.
func (ub *Unbound) Daemons() []decision.Unschedulable { return ub.daemons }

// Refused lists the pods that the scheduler keeps refusing, although the model sees room for them.
func (ub *Unbound) Refused() []decision.Refused { return ub.refused }

// Review looks at the pods again if it is time to. It returns a try to launch, if one is due, and an Event for each pod that is newly stuck.
func (ub *Unbound) Review() (try *Launch, events []decision.Event) {
	if !ub.fleet.Preview {
		// Time alone can make a refusal stand, or allow another try.
		due := ub.outdated || ub.anyRefused && ub.clock.Reached(ub.reviewedAt.Add(ub.clock.Waits.Lag))
		if !due || !ub.clock.Reached(ub.reviewedAt.Add(SchedulerBackOff)) {
			return nil, nil
		}
	}
	daemons := slices.DeleteFunc(slices.Clone(ub.view.UnboundPods()), func(pod *view.Pod) bool {
		return !pod.Daemon() || pod.Finished() || pod.Terminating() || pod.Gated || pod.Nominated != ""
	})
	ub.outdated, ub.anyRefused = false, slices.ContainsFunc(ub.PendingPods(), wasRefused)
	if len(daemons) > 0 || ub.anyRefused {
		ub.reviewedAt = ub.clock.Now()
	}
	if ub.anyRefused {
		ub.clock.Wake(ub.reviewedAt.Add(ub.clock.Waits.Lag))
	}
	try, events = ub.reviewRefused()
	if events = append(events, ub.reviewDaemons(daemons)...); !ub.pools.Any(pools.Enforcing) {
		events = nil
	}
	return try, events
}

func (ub *Unbound) reviewDaemons(pods []*view.Pod) (events []decision.Event) {
	told := view.Set{}
	for _, d := range ub.daemons {
		told.Insert(d.Pod)
	}
	ub.daemons = nil
	for _, pod := range pods {
		m := ub.fleet.Node(ub.view.TiedTo(pod))
		if m == nil || !m.InService() {
			continue
		}
		lacks := schedule.DaemonLacks(ub.view, pod, m.Node)
		if lacks == "" {
			continue
		}
		why := fmt.Sprintf("it is a daemon's pod, and its node has no room for it: %s; give the daemon a higher priority, or replace the node", lacks)
		ub.daemons = append(ub.daemons, decision.Unschedulable{Pod: pod.String(), Node: m.Node.Name, Why: why})
		if !told.Has(pod.String()) {
			events = append(events, decision.Event{Pod: pod, Warning: true, Reason: "NoLaunch", Message: why})
		}
	}
	return events
}
