package engine

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/schedule"
	"github.com/tenure-project/tenure/core/internal/view"
)

// decide sums up each node, now that it is known which ones start, and picks the Candidates.
func (s *step) decide() {
	var candidates []contender
	for _, m := range s.members {
		if !m.held() {
			continue
		}
		if m.idle() && m.starts == nil {
			s.completeBlockers(m)
			if m.candidate = candidateReason(m); m.candidate != nil {
				candidates = append(candidates, s.contender(m, m.candidate))
			}
		}
		if m.candidate == nil && m.starts == nil && !m.underway() && s.warnsOff(m) {
			m.decision.Taint = corev1.TaintEffectPreferNoSchedule
		}
		s.sumUp(m)
	}
	s.chooseTaints(candidates)
}

// completeBlockers names everything that blocks each reason, as the step leaves the budgets.
func (s *step) completeBlockers(m *member) {
	for i := range m.due {
		f := &m.due[i]
		f.BlockedBy = append(f.BlockedBy, s.sharedBlockers(m, f)...)
		if i == 0 && s.options.Preview {
			s.checkRoomToo(m, f)
		}
		for _, blocker := range f.BlockedBy {
			s.wake(blocker.Until)
		}
	}
}

// maxRoomChecks bounds the work of a preview in which thousands of nodes are blocked.
const maxRoomChecks = 100

// checkRoomToo tells a person that lifting the other blockers would not be enough. The engine itself has no need to know.
func (s *step) checkRoomToo(m *member, f *Finding) {
	if f.lacksRoom() || f.Reason.Consolidates() || f.Mode == v1alpha1.Forceful || s.roomChecks == maxRoomChecks {
		return
	}
	s.roomChecks++
	s.model().SetUse(m.node.Name, schedule.NoRoom)
	r := s.findRoom(m, f)
	r.undo()
	s.model().SetUse(m.node.Name, s.useOf(m))
	if why := r.obstacle(); why != "" {
		s.lackedRoom(m, f, why)
	}
}

// warnsOff reports whether a sick node gets the soft taint. The scheduler sees only that it is Ready, and would send it the pods of every drain.
func (s *step) warnsOff(m *member) bool {
	// A node that has just turned Ready is sick only by its last verdict. Neither that nor a pause adds the taint, or lifts it.
	return m.sick() && m.node.Ready() && s.candidacyOf(m, v1alpha1.Unhealthy).taint != "" &&
		(!m.paused() && !m.verdicts.Repair.Outdated || m.node.Marks.CandidateReason == v1alpha1.Unhealthy)
}

// candidateReason is the first reason that the node is due for, and neither vetoed, held nor kept.
func candidateReason(m *member) *Finding {
	for i := range m.due {
		f := &m.due[i]
		// A pause adds no taint, but is no reason to lift one.
		tainted := m.node.Marks.CandidateReason == f.Reason
		if f.asksCandidateHook() && !slices.ContainsFunc(f.BlockedBy, func(b Blocker) bool { return b.keeps && (b.Kind != Paused || !tainted) }) {
			return f
		}
	}
	return nil
}

func (s *step) sumUp(m *member) {
	d := &m.decision
	d.Node, d.Pool, d.Deadline = m.node.Name, m.pool.name, view.TimeOf(m.status.Deadline)
	var reported *Finding
	switch {
	case m.starts != nil:
		d.Decision, reported = v1alpha1.Start, m.starts
		d.Deadline = cmp.Or(d.Deadline, view.TimeOf(stamp(s.deadlineFor(m, m.starts))))
	case m.underway():
		holds := d.BlockedBy
		slices.SortStableFunc(holds, compareBlockers)
		d.Decision, d.Finding, reported = v1alpha1.InProgress, m.current(), m.dueFor(m.status.Reason)
		d.BlockedBy = slices.CompactFunc(holds, func(a, b Blocker) bool { return compareBlockers(a, b) == 0 })
	case m.removedByOther():
		d.Decision, d.Finding = v1alpha1.InProgress, Finding{Why: "another controller is removing it"}
	case m.status.Phase == v1alpha1.Launching:
		d.Decision, d.Finding = v1alpha1.Keep, Finding{Why: m.status.Why}
	case len(m.due) > 0:
		d.Decision, reported = v1alpha1.Blocked, &m.due[0]
	case len(m.foreseen) > 0:
		d.Decision, reported = v1alpha1.Wait, &m.foreseen[0]
		for i := range m.foreseen {
			if m.foreseen[i].At.Before(reported.At) {
				reported = &m.foreseen[i]
			}
		}
	default:
		d.Decision, d.Finding = v1alpha1.Keep, Finding{}
	}
	if reported != nil && d.Decision != v1alpha1.InProgress {
		d.Finding = *reported
	}
	for _, findings := range [][]Finding{m.due, m.foreseen} {
		for i := range findings {
			if &findings[i] != reported {
				d.Others = append(d.Others, findings[i])
			}
		}
	}
}

// chooseTaints gives each Candidate its policies' taint. NoSchedule takes capacity away, so the budget limits it.
func (s *step) chooseTaints(candidates []contender) {
	hard := func(c contender) bool { return c.node.Marks.CandidateEffect == corev1.TaintEffectNoSchedule }
	slices.SortFunc(candidates, func(a, b contender) int { return cmp.Or(compareTrueFirst(hard(a), hard(b)), startingOrder(a, b)) })
	given := map[*pool]int{}
	for _, c := range candidates {
		effect := s.candidacyOf(c.member, c.finding.Reason).taint
		if effect == corev1.TaintEffectNoSchedule {
			// Its share of the budget depends on the others that want it.
			c.busy = true
			taint := view.Marks{CandidateReason: c.finding.Reason, CandidateEffect: effect}.Taints()[0]
			if given[c.pool] < s.allowanceOf(c.pool, c.finding.Reason).nodes && !schedule.KeepsDaemonOff(s.view, c.node, taint) {
				given[c.pool]++
			} else {
				effect = corev1.TaintEffectPreferNoSchedule
			}
		}
		if c.pool.paused && !hard(c) {
			effect = c.node.Marks.CandidateEffect
		}
		c.decision.Taint = effect
	}
}
