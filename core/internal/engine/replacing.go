package engine

import (
	"slices"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
)

// withdrawn says why the retirement is no longer wanted by those who may stop it in any phase, if that is so.
func (s *step) withdrawn(m *member) string {
	switch {
	case !m.enforced():
		return "its pool only observes"
	case m.tenure.Spec.Pool != m.pool.name:
		return "it moved to another pool"
	case m.tenure.Spec.Cancel && m.status.Reason != v1alpha1.Interrupted:
		m.status.BackOff = &v1alpha1.BackOff{Until: *stamp(s.now.Add(cancelLasts)), Cancelled: true}
		return "it was cancelled"
	case m.status.Reason == v1alpha1.Requested && m.dueFor(v1alpha1.Requested) == nil && m.admitted == nil &&
		(m.status.Phase == v1alpha1.Replacing || m.status.Retirement.StartedAt != nil):
		return "the request was withdrawn"
	default:
		return ""
	}
}

// reconsider says why a retirement that has evicted nothing yet should be called off, if it should, and whether that is for want of room.
func (s *step) reconsider(m *member) (why string, noRoom bool) {
	current := m.current()
	switch {
	case m.removedByOther() && m.status.Deadline == nil:
		return "another controller is removing it", false
	case m.outdated(&current):
		return "", false
	case s.reasonEnded(m, &current):
		return "its reason has ended", false
	case current.Mode == v1alpha1.Forceful:
		return "", false
	case m.pool.fault != nil:
		return "its pool is not valid", false
	case s.allowanceFor(m, current.Reason).nodes == 0:
		return "its budget has dropped to zero", false
	}
	blockers := vetoes(m.node, current.Reason, m.mayBeBroken())
	if current.Mode == v1alpha1.Graceful {
		blockers = slices.DeleteFunc(s.standingBlockers(m, &current), func(b Blocker) bool { return b.Kind == Paused })
	}
	if len(blockers) > 0 {
		return "it is blocked: " + blockers[0].String(), false
	}
	return m.room.obstacle(), true
}

// cleared reports whether the condition of the repair under way is absent just now.
func (m *member) cleared(current *Finding) bool {
	// New wording, even with a later time, is the same fault.
	_, ailing := m.ailments[current.condition]
	return current.Reason == v1alpha1.Unhealthy && current.condition != "" && !ailing && (!m.status.Retirement.RebootFailed || m.node.Ready())
}

func (s *step) reasonEnded(m *member, current *Finding) bool {
	due := m.dueFor(current.Reason)
	switch {
	case current.Reason == v1alpha1.Unhealthy && current.condition != "":
		return m.cleared(current) && s.reached(s.view.ChangedAt(m.node, current.condition).Add(s.waits.Proof))
	case current.Reason.Consolidates():
		stillWanted := m.pool.when == v1alpha1.WhenEmptyOrUnderutilized || m.pool.when == v1alpha1.WhenEmpty && current.Reason == v1alpha1.Empty
		surplus := slices.ContainsFunc(m.due, func(f Finding) bool { return f.surplus })
		return !surplus && (!stillWanted || s.standsIn(m)) || current.Reason == v1alpha1.Empty && !s.empty(m.node)
	case current.Reason == v1alpha1.Drifted && due == nil:
		// After a restart the provider has yet to be asked.
		return m.pool.polled || m.pool.drift == v1alpha1.DriftNever
	case current.Reason == v1alpha1.Interrupted:
		return due == nil && m.pool.polled
	default:
		return due == nil || strength(due.Mode) < strength(current.Mode)
	}
}

// callOff ends a retirement or a reboot with the node still in service. Its marks follow from the phase.
func (s *step) callOff(m *member, why string) {
	s.settle(m, v1alpha1.RepairMoot)
	s.backInService(m, "called off, since "+why)
	s.launches = slices.DeleteFunc(s.launches, func(l PlannedLaunch) bool { return m.node != nil && l.Replaces == m.node.Name })
	s.replan()
}

func (s *step) backInService(m *member, why string) {
	s.enter(m, v1alpha1.Active)
	m.status.Retirement, m.status.Deadline, m.status.PausedAt = v1alpha1.Retirement{}, nil, nil
	m.justActive, m.note = true, why
	for i := range m.due {
		m.due[i].BlockedBy = append(m.due[i].BlockedBy, s.backOff(m, &m.due[i])...)
	}
}

// replacing waits for room, and then begins the drain.
func (s *step) replacing(m *member) {
	current := m.current()
	switch {
	case m.outdated(&current) && current.Mode != v1alpha1.Forceful:
		m.decision.Next = "waiting for its policies"
		return
	case m.cleared(&current):
		m.decision.Next = "waiting to see whether " + current.condition + " stays clear"
		return
	case current.Mode != v1alpha1.Forceful && current.Action == v1alpha1.Replace && purposeOf(current.Reason) == forRoll && s.sickNewNode(m.pool) != nil:
		m.decision.Next = "waiting to see whether a new node stays sick"
		return
	case m.room.waits() && !m.room.ready():
		m.decision.Next = "waiting for room for its pods to be Ready"
		return
	case current.Mode == v1alpha1.Graceful && (s.candidatesUntainted() || !s.podsConfirmed(m)):
		m.decision.Next = "waiting for the taint to settle"
		return
	}
	s.enter(m, v1alpha1.Draining)
	m.status.Retirement.DrainStartedAt = stamp(s.now)
	s.recordDisruptions(m)
	m.status.Retirement.ReplacementOwed = m.room.goesAhead()
	if current.Action == v1alpha1.Reboot || m.room != nil && m.room.order == v1alpha1.TerminateFirst {
		m.status.Retirement.Displaced = map[string]int32{}
		for _, pod := range s.needingRoom(m) {
			m.status.Retirement.Displaced[controllerOf(pod)]++
		}
	}
	if current.Mode == v1alpha1.Eventual {
		m.status.Deadline = stamp(s.now.Add(current.Grace))
	}
}

// candidatesUntainted reports whether a Candidate still lacks its taint, so that an evicted pod could land on a node that goes next.
func (s *step) candidatesUntainted() bool {
	for _, name := range s.tainting {
		if s.lastError(markKey(name)) == nil {
			return true
		}
	}
	return false
}
