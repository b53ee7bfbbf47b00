package lifecycle

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/engine/drain"
	"github.com/tenure-project/tenure/core/internal/engine/workloads"
	"github.com/tenure-project/tenure/core/internal/view"
)

// retiring handles the phases from Replacing to Rebooting.
type retiring struct{ *node }

// deadlineLead is how early a deadline is acted on, so that the write and the call are done by then.
const deadlineLead = time.Second

func (m retiring) advance() {
	m.Drainer.NoteMarks(m.Member)
	m.noteRequestedKeep()
	if why, cancelled := m.withdrawn(); why != "" {
		if cancelled {
			m.Status.BackOff = &v1alpha1.BackOff{Until: *clock.Stamp(m.clock.Now().Add(cancelBackOff)), Cancelled: true}
		}
		m.callOff(why)
		return
	}
	if m.followMaintenance() || m.followPause() || m.strengthen() {
		return
	}
	if m.AwaitsProvider(new(m.Current())) {
		m.next = askingAgain
		return
	}
	if m.Status.Phase == v1alpha1.Replacing {
		if why, noRoom := m.reconsider(); why != "" {
			m.backOff(why, noRoom)
			m.callOff(why)
			return
		}
	}
	if m.Paused() {
		m.followGates()
		m.next = m.WhyPaused()
		return
	}
	if later := m.Drainer.LaterDeadline(m.Member, m.waitsOnTenure); later != nil {
		m.Status.Deadline = later
		return
	}
	if m.followGates() || m.recordDeferral() || m.replaceIfStranded() {
		return
	}
	m.launchReplacements()
	switch deadline := m.Status.Deadline; {
	case m.Status.Phase == v1alpha1.Rebooting:
		m.rebooting()
	case m.Status.Phase == v1alpha1.Replacing && m.Status.Action == v1alpha1.Reboot:
		m.replacing()
	case deadline != nil && m.clock.Reached(deadline.Add(-deadlineLead)):
		m.endDrain()
	case m.Status.Phase == v1alpha1.Replacing:
		m.replacing()
	case m.Status.Phase == v1alpha1.Draining:
		m.follow(m.Drainer.Drain(m.Member, m.Rooms.ForDrain(m.Member), m.stop()))
		m.next += m.deferralNote()
	default:
		m.detaching()
	}
}

// followPause records the start of a pause, and at its end moves the retirement's times back by its length. It reports whether the Tenure changed.
func (m retiring) followPause() bool {
	status := &m.Status
	if m.Paused() == (status.PausedAt != nil) {
		return false
	}
	if m.Paused() {
		status.PausedAt, m.next = m.clock.Stamp(), m.WhyPaused()
		// The pause may have begun while no controller ran. Its pods must get that time too.
		if pause := m.Pool.Pause; pause != nil {
			status.PausedAt = clock.Stamp(clock.Earliest(m.clock.Now(), clock.Latest(pause.Since.Time, view.TimeOf(status.PhaseSince))))
		}
		return true
	}
	paused := m.clock.Stamp().Sub(status.PausedAt.Time)
	for _, t := range []**metav1.Time{&status.Deadline, &status.PhaseSince, &status.Retirement.DrainStartedAt} {
		if *t != nil {
			*t = clock.Stamp((*t).Add(paused))
		}
	}
	m.delayGate(paused)
	// Findings that fell due during the pause are applied now, since their deadlines are worked out from PausedAt.
	m.strengthen()
	status.PausedAt = nil
	m.Drainer.Resume(m.Member)
	return true
}

// replacing begins the drain once every gate is open.
func (m retiring) replacing() {
	current, room := m.Current(), m.Rooms.Of(m.Member)
	for _, gate := range gatesBeforeDrain {
		if m.next = gate(m, &current); m.next != "" {
			return
		}
	}
	m.enter(v1alpha1.Draining)
	m.recordAsked()
	retirement := &m.Status.Retirement
	retirement.DrainStartedAt, retirement.ReplacementOwed = m.clock.Stamp(), room.GoesAhead()
	m.recordDisruptions()
	if current.Action == v1alpha1.Reboot && !current.PlannedReboot() || room.TerminatesFirst() {
		retirement.Displaced = map[string]int32{}
		for _, pod := range m.rules.NeedingRoom(m.Node, &m.Status) {
			retirement.Displaced[workloads.ControllerOf(pod)]++
		}
	}
	if current.Mode == v1alpha1.Eventual {
		m.Status.Deadline = clock.Stamp(m.clock.Now().Add(current.Grace))
	}
}

func (m retiring) follow(result drain.Result) {
	m.next, m.holds, m.leaveBalancers = result.Next, result.Holds, result.LeaveBalancers
	switch result.State {
	case drain.Done:
		if m.Status.Phase == v1alpha1.Draining {
			m.enter(v1alpha1.Detaching)
		} else {
			m.endDrain()
		}
	case drain.GoesAhead:
		m.Status.Retirement.ReplacementOwed = true
	case drain.LastWave:
		// Times are stored to the second, so the wave begins on the next one.
		m.Status.Retirement.LastWaveAt = clock.Stamp(m.clock.Now().Add(time.Second))
	case drain.Restarts:
		m.recordRestarts(result.Restarts)
	case drain.Stuck:
		m.Status.BackOff = nextBackOff(m.Status.BackOff, m.clock.Waits.StuckDrain, maxBackOff*m.clock.Waits.StuckDrain, m.clock.Now())
		m.callOff(m.whyStuck(result.Holds))
	case drain.Held:
		m.callOffHeld(result.Holds[0])
	case drain.PodsLanded:
		m.enter(v1alpha1.Draining)
	}
}

// endDrain goes on to the reboot, the keep or the termination, even if pods are left.
func (m retiring) endDrain() {
	if m.Status.Action == v1alpha1.Reboot {
		m.beginReboot()
	} else if !m.beginKeep() {
		m.beginTermination()
	}
}

// recordDisruptions notes how healthy each PodDisruptionBudget is as the drain begins, to tell later when it has recovered.
func (m retiring) recordDisruptions() {
	disruptions := slices.Clone(m.Status.Disruptions)
	for _, budget := range m.rules.BudgetsAtStake(m.Node) {
		disruptions = append(disruptions, v1alpha1.Disruption{
			Namespace: budget.Namespace, Name: budget.Name, Healthy: budget.Healthy, OnNode: m.rules.ServingUnder(budget, m.Node), At: *m.clock.Stamp(),
		})
	}
	m.Status.Disruptions = disruptions
}

// forgetDisruptions drops the records of budgets that have recovered, so that a later fault is not blamed on this drain.
func (m *node) forgetDisruptions() {
	if len(m.Status.Disruptions) == 0 || m.Retiring() && !m.Kept() {
		return
	}
	m.Status.Disruptions = slices.DeleteFunc(slices.Clone(m.Status.Disruptions), func(d v1alpha1.Disruption) bool {
		return !m.rules.Recovering(d) || m.clock.Reached(d.At.Add(workloads.SuccessorsAwaitedFor))
	})
}

// awaitsSuccessors reports whether the pod's eviction is refused only because the successors of pods that Tenure evicted are not Ready yet.
func (m retiring) awaitsSuccessors(pod *view.Pod) bool {
	budgets := m.rules.BudgetsOver(pod)
	if len(budgets) != 1 || !pod.Serving() || !m.Admission.UsedUp(budgets[0]) {
		return false
	}
	// A pending successor may get room only once this node has rebooted or gone. Waiting for it would never end.
	noRoomComing := m.Status.Action == v1alpha1.Reboot || m.Status.Retirement.ReplacementOwed
	covered := func(other *view.Pod) bool { return slices.Contains(m.view.BudgetsOver(other), budgets[0]) }
	if noRoomComing && slices.ContainsFunc(m.Pending.PendingPods(), covered) {
		return false
	}
	return !slices.ContainsFunc(m.Rooms.Coming(m.Node), func(other *view.Pod) bool { return covered(other) && m.Pending.HeldBy(other, m.Node) })
}
