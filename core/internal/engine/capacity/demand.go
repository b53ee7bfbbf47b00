package capacity

import (
	"cmp"
	"slices"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/drain"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/engine/workloads"
	"github.com/tenure-project/tenure/core/internal/view"
)

// A retirement with a deadline starts although a pod may not move for hours. Room that was launched for
// that pod at the start would stand idle until then, so this file says which pods need room now.

// launchTries is how many launches may time out, one after the other, between the first for a pod and its move.
const launchTries = 2

// demand is the room that a retirement asks for in this step.
type demand struct {
	// pods need room now.
	pods []*view.Pod
	// deferred has the pods that stay on the node for a while yet, each with what holds it.
	deferred map[view.Key]decision.Blocker
	// resumesAt is when the first of those needs room.
	resumesAt time.Time
	// operatorsFirst means that only the pods that operators are asked to move have room, since a refusal ends the retirement.
	operatorsFirst bool
}

// partial reports whether more room will be asked for later.
func (d demand) partial() bool { return len(d.deferred) > 0 || d.operatorsFirst }

// wholeDemand asks for room for every pod that will move.
func (rs *Rooms) wholeDemand(m *fleet.Member) demand {
	return demand{pods: rs.rules.NeedingRoom(m.Node, &m.Status)}
}

// demandOf says which of the node's pods need room now.
func (rs *Rooms) demandOf(m *fleet.Member, f *decision.Finding) demand {
	d := rs.wholeDemand(m)
	if !rs.mayDefer(m, f) {
		return d
	}
	if f.Mode == v1alpha1.Graceful {
		// It starts only when no pod is held, but for those of operators.
		if asked := rs.rules.AwaitingOperators(m.Source()); slices.ContainsFunc(asked, (*view.Pod).Movable) {
			d.pods, d.operatorsFirst = slices.DeleteFunc(d.pods, func(pod *view.Pod) bool { return !slices.Contains(asked, pod) }), true
		}
		return d
	}
	pods := slices.DeleteFunc(slices.Clone(rs.view.PodsOn(m.Node.Name)), func(pod *view.Pod) bool { return pod.Finished() || pod.Terminating() })
	// A wave begins only when the one before it has gone, so its pods stay as long as the last of that one.
	for wave, before := workloads.WaveOrdinary, (stay{}); wave <= workloads.WaveTolerant; wave++ {
		longest := before
		for _, pod := range pods {
			if workloads.WaveOf(pod) != wave {
				continue
			}
			s := rs.stayOf(m, f, pod, before)
			if at := rs.roomWantedAt(m, s); !rs.clock.Reached(at) {
				d.postpone(pod, *s.hold, at)
			}
			if pod.Workload() && s.until.After(longest.until) {
				longest = s
			}
		}
		before = longest
	}
	d.pods = slices.DeleteFunc(d.pods, func(pod *view.Pod) bool {
		_, deferred := d.deferred[pod.Key]
		return deferred
	})
	return d
}

// roomWantedAt is when to launch for a pod that stays that long, and zero for at once. A late launch may be refused
// with the deadline running, so it is worth the risk only if it saves at least as much idle time as it leaves.
func (rs *Rooms) roomWantedAt(m *fleet.Member, s stay) time.Time {
	lead, began := launchTries*rs.clock.Waits.Launch, cmp.Or(view.TimeOf(m.Status.Retirement.DrainStartedAt), rs.clock.Now())
	if s.until.Sub(began) <= 2*lead {
		return time.Time{}
	}
	return s.until.Add(-lead)
}

func (d *demand) postpone(pod *view.Pod, hold decision.Blocker, until time.Time) {
	if d.deferred == nil {
		d.deferred = map[view.Key]decision.Blocker{}
	}
	d.deferred[pod.Key], d.resumesAt = hold, clock.Earliest(d.resumesAt, until)
}

// mayDefer reports whether it is safe to launch late for this retirement.
func (rs *Rooms) mayDefer(m *fleet.Member, f *decision.Finding) bool {
	switch {
	case f.Reason.Consolidates() || rs.orderFor(m, f) == v1alpha1.TerminateFirst:
		// The first has its launches from a plan for several nodes, and the second launches nothing early.
		return false
	case f.Reason == v1alpha1.Unhealthy || m.Sick() || rs.fleet.Down(m.Node):
		// Its pods may stop at any moment, and other repairs wait for its replacement to prove this one.
		return false
	default:
		// While launches fail, there is no telling how long one takes.
		return !rs.newNodes.NeedsProof(m, f)
	}
}

// stay is how long a pod is expected to be held on its node, and by what. The zero value is a pod that may move now.
type stay struct {
	hold  *decision.Blocker
	until time.Time
}

// stayOf says how long the pod stays. earlierWaves is the longest stay of the pods that must go before it.
func (rs *Rooms) stayOf(m *fleet.Member, f *decision.Finding, pod *view.Pod, earlierWaves stay) (s stay) {
	if pod.Workload() {
		s = earlierWaves
	}
	latest := drain.ForcedAt(m, f, pod, rs.clock.Now())
	for _, hold := range []*decision.Blocker{rs.rules.Protection(pod), rs.standingRefusal(m, pod)} {
		if hold != nil && clock.Earliest(hold.Until, latest).After(s.until) {
			s = stay{hold, clock.Earliest(hold.Until, latest)}
		}
	}
	if s.until.After(latest) {
		s.until = latest
	}
	return s
}

// standingRefusal returns a PodDisruptionBudget's refusal of the pod, if nothing that Tenure does is likely to lift it.
func (rs *Rooms) standingRefusal(m *fleet.Member, pod *view.Pod) *decision.Blocker {
	refusals, move := rs.rules.Refusals(pod), rs.rules.MoveOf(m.Source(), pod)
	// An operator may move its own pod as soon as it sees the cordon or the eviction, whatever the budget says.
	if len(refusals) == 0 || workloads.HasOperator(pod) || move.How == v1alpha1.Restart && move.Wait == nil ||
		slices.ContainsFunc(rs.rules.BudgetsOver(pod), rs.budgets.UsedUp) {
		return nil
	}
	return &refusals[0]
}
