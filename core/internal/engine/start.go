package engine

import (
	"cmp"
	"slices"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/view"
)

// contender is a node and one of its due reasons.
type contender struct {
	*member
	finding *Finding
	// urgency, cost and coarseness order those of one rank.
	urgency, cost, coarseness float64
}

// largePool is the size from which consolidation drains the largest pods first. A large plan leaves
// so little room to spare that by its end the scheduler has cut that into slivers, which fit only small pods.
const largePool = 50

func (s *step) contender(m *member, f *Finding) contender {
	c := contender{member: m, finding: f}
	switch f.Reason {
	case v1alpha1.Unhealthy:
		c.urgency = float64(f.priority) + s.now.Sub(f.At).Minutes()
	case v1alpha1.Expired:
		c.urgency = -float64(f.At.Unix())
	case v1alpha1.Drifted:
		c.urgency = -float64(s.view.CreatedAt(m.node).Unix())
	case v1alpha1.Underutilized:
		if g := s.consolidation.groupOf[m.node.Name]; g != nil && len(m.pool.members) >= largePool {
			c.coarseness = g.coarseness
		}
	}
	if f.asksCandidateHook() {
		c.cost = s.candidacyOf(m, f.Reason).cost
	}
	return c
}

func startingOrder(a, b contender) int {
	return cmp.Or(a.finding.rank()-b.finding.rank(), cmp.Compare(b.urgency, a.urgency), cmp.Compare(a.cost, b.cost),
		cmp.Compare(b.coarseness, a.coarseness), cmp.Compare(a.node.Name, b.node.Name))
}

// contenders lists, in starting order, the due reasons that are wanted.
func (s *step) contenders(wanted func(*member, *Finding) bool) []contender {
	var all []contender
	for _, m := range s.members {
		for i := range m.due {
			if wanted(m, &m.due[i]) {
				all = append(all, s.contender(m, &m.due[i]))
			}
		}
	}
	slices.SortFunc(all, startingOrder)
	return all
}

// admitForceful charges the Forceful nodes first. They wait for no budget, so every other node must see them in it.
func (s *step) admitForceful() {
	for _, c := range s.contenders(func(m *member, f *Finding) bool {
		return f.Mode == v1alpha1.Forceful && len(f.BlockedBy) == 0 && (m.idle() || m.underway() && m.status.Phase != v1alpha1.Terminating)
	}) {
		if c.admitted != nil {
			continue
		}
		late := s.late(c.finding) && (!c.underway() || c.status.Mode != v1alpha1.Forceful)
		if !c.underway() || c.status.Mode != v1alpha1.Forceful {
			if c.finding.BlockedBy = s.forcefulBlockers(c.member, c.finding); len(c.finding.BlockedBy) > 0 {
				continue
			}
		}
		c.admitted = c.finding
		s.tallyOf(c.pool).charge(c.member, slotUse{reason: c.finding.Reason, catchingUp: late})
	}
}

// forcefulBlockers hold a Forceful expiry only where no guarantee is at stake: it is ahead of its time, past it, or never had any.
func (s *step) forcefulBlockers(m *member, f *Finding) []Blocker {
	switch {
	case f.early():
		return slices.Concat(s.overBudget(m, f), s.badNodeBlockers(m, f), s.jobsThatMayFinish(m.node))
	case s.late(f):
		return append(s.overCatchUp(m), s.badNodeBlockers(m, f)...)
	case m.status.Launch != nil && m.status.Launch.BornDue:
		return s.badNodeBlockers(m, f)
	default:
		return nil
	}
}

// sharedBlockers are those that depend on what the pool's other nodes are doing.
func (s *step) sharedBlockers(m *member, f *Finding) []Blocker {
	if f.Mode == v1alpha1.Forceful {
		return nil
	}
	blockers := append(s.overBudget(m, f), s.badNodeBlockers(m, f)...)
	if f.Reason == v1alpha1.Unhealthy {
		blockers = append(blockers, s.restrained(m, f)...)
	}
	if len(blockers)+len(f.BlockedBy) == 0 && !m.underway() {
		return s.budgetsInUse(m)
	}
	return blockers
}

// startDue starts each node for the first of its reasons that nothing blocks. A blocked node holds up no other.
func (s *step) startDue(ranks []int) {
	for _, c := range s.contenders(func(m *member, f *Finding) bool { return m.idle() && slices.Contains(ranks, f.rank()) }) {
		m, f := c.member, c.finding
		if m.starts != nil || m.undecided || len(f.BlockedBy) > 0 || len(s.sharedBlockers(m, f)) > 0 {
			continue
		}
		if why := s.obstacleToStronger(m, f); why != "" {
			s.lackedRoom(m, f, why)
			continue
		}
		r := s.findRoom(m, f)
		forceful := f.Mode == v1alpha1.Forceful
		if why := r.obstacle(); why != "" && !forceful {
			r.undo()
			s.lackedRoom(m, f, why)
			continue
		}
		s.keepRoom(m, r)
		m.starts = f
		s.charge(m, f)
		if m.admitted == nil {
			s.claimBudgets(m)
		}
		m.undecided = m.outdated(f) || r.waits() && r.unsure && !forceful || m.justActive || m.unsettled || m.tenure == nil && !s.options.Preview
		if !m.undecided && m.enforced() {
			s.begin(m, f)
		}
	}
}

// obstacleToStronger says why there is no room for a stronger mode that a Graceful retirement would take
// on, at once or as soon as a slot is free. Starting all the same would only get it called off, and started again.
func (s *step) obstacleToStronger(m *member, f *Finding) string {
	for i := range m.due {
		stronger := &m.due[i]
		held := slices.ContainsFunc(stronger.BlockedBy, func(b Blocker) bool { return b.Kind != NoRoom })
		if f.Mode != v1alpha1.Graceful || stronger.Mode != v1alpha1.Eventual || held {
			continue
		}
		r := s.findRoom(m, stronger)
		if r.undo(); r.obstacle() != "" {
			return r.obstacle()
		}
	}
	return ""
}

func (s *step) charge(m *member, f *Finding) {
	s.tallyOf(m.pool).charge(m, slotUse{reason: f.Reason, catchingUp: s.late(f)})
	if f.Reason == v1alpha1.Unhealthy {
		s.restraintOf(m.pool).lane(laneKey{m.node.Zone(), f.condition}).unproven.Add(tenureName(m))
	}
}

func (s *step) begin(m *member, f *Finding) {
	s.settle(m, v1alpha1.RepairMoot)
	m.status.Retirement = v1alpha1.Retirement{StartedAt: stamp(s.now)}
	m.status.Deadline, m.status.Action = nil, f.Action
	s.enter(m, v1alpha1.Replacing)
	s.takeOn(m, f)
	m.status.PausedAt = nil
	m.progress.drainProgress = drainProgress{}
}

// takeOn makes the finding the reason of the retirement under way. A deadline only ever moves earlier.
func (s *step) takeOn(m *member, f *Finding) {
	status := &m.status
	if status.Mode != v1alpha1.Forceful || status.Deadline == nil {
		status.Retirement.CatchingUp = s.late(f)
	}
	if f.Action == v1alpha1.Replace {
		status.Action = v1alpha1.Replace
	}
	if status.Action == v1alpha1.Replace && m.pool.launch == nil && status.Retirement.Like == nil {
		status.Retirement.Like = s.likenessOf(m)
	}
	if f.Reason == v1alpha1.Unhealthy && !unproven(status) {
		status.Repair = &v1alpha1.RepairRecord{Condition: f.condition, StartedAt: *stamp(s.now)}
	}
	status.Decision, status.Reason, status.Mode = v1alpha1.InProgress, f.Reason, f.Mode
	status.DueAt, status.DecidedBy, status.Why = stamp(cmp.Or(f.At, s.now)), f.DecidedBy, f.Why
	status.Retirement.GracePeriodSeconds = new(int64(f.Grace / time.Second))
	status.Deadline = stamp(Earliest(view.TimeOf(status.Deadline), s.deadlineFor(m, f)))
}

// deadlineFor is the deadline that a finding sets if it is taken on now, and zero if it sets none yet.
func (s *step) deadlineFor(m *member, f *Finding) time.Time {
	drainStart := view.TimeOf(m.status.Retirement.DrainStartedAt)
	switch {
	case f.Reason == v1alpha1.Interrupted:
		return latest(f.goneAt, s.now)
	case f.early():
		// A round that starts late is cut short, by half at most, so that the next can start on time.
		return Earliest(latest(f.At.Add(f.Grace), s.now.Add(f.Grace/2)), f.latestAt.Add(f.Grace))
	case f.Mode == v1alpha1.Forceful && !f.At.IsZero() && !s.late(f):
		deadline := f.At.Add(f.Grace)
		if pausedAt := m.status.PausedAt; pausedAt != nil {
			// It was due during a pause, which moves its deadline back as it does any other.
			deadline = deadline.Add(s.now.Sub(latest(pausedAt.UTC(), f.At)))
		}
		return latest(deadline, s.now)
	case f.Mode == v1alpha1.Forceful:
		return s.now.Add(f.Grace)
	case f.Mode == v1alpha1.Graceful || drainStart.IsZero():
		return time.Time{}
	case drainStart.Add(f.Grace).After(s.now):
		return drainStart.Add(f.Grace)
	default:
		return s.now.Add(f.Grace)
	}
}

// current is the retirement under way, as a finding.
func (m *member) current() Finding {
	status := &m.status
	f := Finding{
		Reason: status.Reason, Action: cmp.Or(status.Action, v1alpha1.Replace), Mode: cmp.Or(status.Mode, v1alpha1.Graceful),
		At: view.TimeOf(status.DueAt), Grace: graceOf(status.Retirement.GracePeriodSeconds), DecidedBy: status.DecidedBy, Why: status.Why,
	}
	if f.Grace == noGrace {
		f.Grace = m.pool.graceWith(noGrace)
	}
	if status.Repair != nil {
		f.condition = status.Repair.Condition
	}
	return f
}

// strengthen takes on a stronger mode, a stronger action or an earlier deadline that has come due, and reports whether it did.
func (s *step) strengthen(m *member) bool {
	current := m.current()
	for i := range m.due {
		f := &m.due[i]
		if m.outdated(f) || !s.supersedes(m, f, &current) {
			continue
		}
		if m.status.Phase == v1alpha1.Rebooting {
			s.enter(m, v1alpha1.Replacing)
		}
		if f.Mode != current.Mode {
			s.charge(m, f)
		}
		s.takeOn(m, f)
		return true
	}
	return false
}

func (s *step) supersedes(m *member, f, current *Finding) bool {
	if f.Mode == v1alpha1.Forceful {
		if f != m.admitted && (current.Mode != v1alpha1.Forceful || len(f.BlockedBy) > 0) {
			return false
		}
		if current.Mode != v1alpha1.Forceful || f.Reason == v1alpha1.Interrupted && current.Reason != v1alpha1.Interrupted {
			return true
		}
		// The stored deadline may have been moved back by a pause, which the same finding must not undo.
		sooner := f.Reason != current.Reason || f.Reason == v1alpha1.Interrupted ||
			cmp.Or(f.At, current.At).Add(f.Grace).Before(current.At.Add(current.Grace))
		return sooner && stamp(s.deadlineFor(m, f)).Before(m.status.Deadline)
	}
	if f.Mode != v1alpha1.Eventual || len(f.BlockedBy) > 0 || m.status.Phase == v1alpha1.Rebooting {
		return false
	}
	if current.Mode == v1alpha1.Graceful {
		return len(s.sharedBlockers(m, f)) == 0
	}
	return current.Mode == v1alpha1.Eventual && f.Reason == current.Reason &&
		(f.Grace.Truncate(time.Second) < current.Grace || f.Action == v1alpha1.Replace && current.Action == v1alpha1.Reboot)
}
