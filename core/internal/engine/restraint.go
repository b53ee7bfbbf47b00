package engine

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/view"
)

// Many nodes failing alike often means that the fault is not in the nodes, so
// repairs must earn their pace. Restraint stores nothing of its own: it is worked
// out from the repair records on Tenures, and so can never disagree with them.

// laneKey is the kind of failure that one width applies to, within a pool.
type laneKey struct{ zone, condition string }

type lane struct {
	unproven    view.Set
	width       int
	pausedUntil time.Time
}

// restraint is one pool's.
type restraint struct {
	lanes map[laneKey]*lane
}

// laneEvent is a repair's start or its outcome, or the failure of one of its launches.
type laneEvent struct {
	at time.Time
	// open is the change in the number of unproven repairs.
	open    int
	outcome v1alpha1.RepairOutcome
}

func unproven(status *v1alpha1.TenureStatus) bool {
	return status.Repair != nil && status.Repair.Outcome == ""
}

func (s *step) restraintOf(p *pool) *restraint {
	t := s.tallyOf(p)
	if t.restraint != nil {
		return t.restraint
	}
	t.restraint = &restraint{lanes: map[laneKey]*lane{}}
	events := map[laneKey][]laneEvent{}
	for _, name := range s.repairs.Sorted() {
		tenure := s.view.Tenure(name)
		if tenure == nil || tenure.Spec.Pool != p.name || tenure.Status.Repair == nil {
			continue
		}
		repair := tenure.Status.Repair
		key := laneKey{tenure.Status.Zone, repair.Condition}
		events[key] = append(events[key], laneEvent{at: repair.StartedAt.UTC(), open: 1})
		if repair.Outcome == "" {
			t.restraint.lane(key).unproven.Add(name)
		} else {
			events[key] = append(events[key], laneEvent{at: view.TimeOf(repair.SettledAt), open: -1, outcome: repair.Outcome})
		}
		for _, replacement := range s.view.Replacements(name) {
			if at := view.TimeOf(replacement.Status.Launch.FailedAt); !at.IsZero() {
				events[key] = append(events[key], laneEvent{at: at, outcome: v1alpha1.RepairFailed})
			}
		}
	}
	for _, m := range s.members {
		// A repair whose record was filled in by this step is not in the view yet.
		if m.pool == p && m.node != nil && m.underway() && unproven(&m.status) {
			t.restraint.lane(laneKey{m.node.Zone(), m.status.Repair.Condition}).unproven.Add(m.tenure.Name)
		}
	}
	for key, history := range events {
		t.restraint.lane(key).replay(history, s.now, s.waits)
	}
	return t.restraint
}

func (r *restraint) lane(key laneKey) *lane {
	if r.lanes[key] == nil {
		r.lanes[key] = &lane{unproven: view.Set{}, width: 1}
	}
	return r.lanes[key]
}

func (l *lane) replay(history []laneEvent, now time.Time, waits Waits) {
	slices.SortStableFunc(history, func(a, b laneEvent) int { return a.at.Compare(b.at) })
	var open, proven, failures int
	var last time.Time
	for _, event := range append(history, laneEvent{at: now}) {
		if open == 0 && event.at.Sub(last) >= waits.RestraintReset {
			l.width, proven, failures = 1, 0, 0
		}
		open, last = open+event.open, event.at
		switch event.outcome {
		case v1alpha1.RepairProven:
			if failures, proven = 0, proven+1; proven >= l.width {
				l.width, proven = 2*l.width, 0
			}
		case v1alpha1.RepairFailed:
			l.width, proven, failures = 1, 0, failures+1
			l.pausedUntil = event.at.Add(waits.pauseAfter(failures))
		}
	}
}

func (w Waits) pauseAfter(failures int) time.Duration {
	return doubled(w.FailurePause, failures, 10*w.FailurePause)
}

func (s *step) restrained(m *member, f *Finding) []Blocker {
	l := s.restraintOf(m.pool).lane(laneKey{m.node.Zone(), f.condition})
	blocker := Blocker{Kind: Restraint, Name: m.pool.name}
	taken := len(l.unproven)
	if l.unproven.Has(tenureName(m)) {
		taken--
	}
	switch {
	case s.now.Before(l.pausedUntil):
		blocker.Until, blocker.Why = l.pausedUntil, fmt.Sprintf("a replacement for %s has just failed", f.condition)
	case taken >= l.width:
		blocker.Why = fmt.Sprintf("%d of %s in zone %q may be under repair until one is proven", l.width, f.condition, m.node.Zone())
	default:
		return nil
	}
	return []Blocker{blocker}
}

// settleRepair records what came of a repair, once that is known.
func (s *step) settleRepair(m *member) {
	if !unproven(&m.status) {
		return
	}
	if outcome := s.repairOutcome(m); outcome != "" {
		s.settle(m, outcome)
	}
}

func (s *step) settle(m *member, outcome v1alpha1.RepairOutcome) {
	if unproven(&m.status) {
		repair := *m.status.Repair
		repair.Outcome, repair.SettledAt = outcome, stamp(s.now)
		m.status.Repair = &repair
	}
}

func (s *step) repairOutcome(m *member) v1alpha1.RepairOutcome {
	condition := m.status.Repair.Condition
	switch {
	case !m.enforced():
		return v1alpha1.RepairMoot
	case m.node != nil && !m.underway():
		// It was rebooted. If the fault is back, the next repair takes over.
		if _, ailing := m.ailments[condition]; ailing || !m.node.Ready() {
			return v1alpha1.RepairMoot
		}
		return s.proof(m, condition, view.TimeOf(m.status.PhaseSince))
	case m.status.Phase == v1alpha1.Replacing || m.status.Retirement.ReplacementOwed || m.underway() && m.status.Action == v1alpha1.Reboot:
		return ""
	}
	replacements := s.replacementsOf(m)
	if len(replacements) == 0 && !m.underway() {
		return v1alpha1.RepairMoot
	}
	var outcome v1alpha1.RepairOutcome
	for _, tenure := range replacements {
		fresh := s.nodes[tenure.Status.NodeName]
		if fresh == nil || !fresh.held() || tenure.Status.Phase == v1alpha1.Launching {
			return ""
		}
		// A fault may show while a node boots, so it has until it is due, or as long as a launch has.
		if dueAt, ailing := fresh.ailments[condition]; ailing || !fresh.node.Ready() {
			if s.reached(Earliest(dueAt, latest(tenure.Status.Launch.RequestedAt.UTC(), fresh.node.CreatedAt).Add(s.waits.Launch))) {
				return v1alpha1.RepairFailed
			}
			return ""
		}
		if outcome = s.proof(fresh, condition, fresh.node.CreatedAt); outcome == "" {
			return ""
		}
	}
	return outcome
}

// proof judges a node that is Ready and free of the condition now, and has been watched since the given time.
func (s *step) proof(m *member, condition string, since time.Time) v1alpha1.RepairOutcome {
	since = latest(since, m.node.ReadyCondition().Since)
	for _, c := range s.view.Conditions(m.node) {
		if c.Type == condition {
			since = latest(since, cmp.Or(c.Reported, since))
		}
	}
	switch {
	case m.verdicts == nil || m.verdicts.Repair.Outdated || !s.reached(since.Add(s.waits.Proof)):
		return ""
	case mightName(m.verdicts.Repair, condition):
		// A failing plugin must not speed repairs up.
		return v1alpha1.RepairMoot
	default:
		return v1alpha1.RepairProven
	}
}
