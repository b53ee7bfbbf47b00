package capacity

import (
	"fmt"
	"slices"
	"time"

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
}

// NewUnbound returns an Unbound that reads the model.
func NewUnbound(model *Model) *Unbound { return &Unbound{Model: model} }

// Note takes a step's changes.
func (ub *Unbound) Note(changes view.Changes) { ub.outdated = ub.outdated || changes.Any() }

// SetBack keeps the next review from waiting for a clock that was set back.
func (ub *Unbound) SetBack() { ub.outdated, ub.reviewedAt = true, time.Time{} }

// Daemons lists the daemons' pods that have no room. No launch can serve them.
func (ub *Unbound) Daemons() []decision.Unschedulable { return ub.daemons }

// Review looks at the pods again if it is time to, and returns an Event for each that is newly stuck.
func (ub *Unbound) Review() []decision.Event {
	if !ub.outdated || !ub.clock.Reached(ub.reviewedAt.Add(SchedulerBackOff)) {
		return nil
	}
	daemons := slices.DeleteFunc(slices.Clone(ub.view.UnboundPods()), func(pod *view.Pod) bool {
		return !pod.Daemon() || pod.Finished() || pod.Terminating() || pod.Gated || pod.Nominated != ""
	})
	if ub.outdated = false; len(daemons) > 0 {
		ub.reviewedAt = ub.clock.Now()
	}
	if events := ub.reviewDaemons(daemons); ub.pools.Any(pools.Enforcing) {
		return events
	}
	return nil
}

func (ub *Unbound) reviewDaemons(pods []*view.Pod) (events []decision.Event) {
	told := view.Set{}
	for _, d := range ub.daemons {
		told.Insert(d.Pod)
	}
	ub.daemons = nil
	for _, pod := range pods {
		m := ub.fleet.Node(pod.TiedTo())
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
