package engine

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/admit"
	"github.com/tenure-project/tenure/core/internal/engine/capacity"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/view"
)

// decide sums up each node, now that it is known which ones start, and picks the Candidates.
func (e *Engine) decide() {
	var candidates []admit.Contender
	moving := e.podsAreMoving()
	e.consolidation.NoteRooms(e.rooms.Kept)
	for _, m := range e.fleet.Members {
		if !m.InPool() {
			continue
		}
		d := &decision.Node{Node: m.Node.Name, Pool: m.Pool.Name, Phase: m.StoredPhase, Deadline: view.TimeOf(m.Status.Deadline)}
		starts := e.admission.Starting(m)
		if m.InService() && starts == nil {
			e.completeBlockers(m)
			if f := candidateReason(m); f != nil {
				d.CandidateFor, candidates = f.Reason, append(candidates, e.admission.Contender(m, f))
			}
		}
		if d.TaintFor = d.CandidateFor; d.CandidateFor == "" && starts == nil && !m.Retiring() {
			if d.TaintFor = e.softTaintFor(m, moving); d.TaintFor != "" {
				d.Taint = corev1.TaintEffectPreferNoSchedule
			}
		}
		e.sumUp(d, m, starts)
		d.Gates = e.lifecycle.Gates(m, &d.Finding)
		d.Keeping = e.lifecycle.Keeping(m, &d.Finding)
		if e.options.Preview && d.Reason != "" && d.Decision != v1alpha1.Wait {
			d.Moves = e.rooms.Moves(m, d.Mode)
		}
		e.decisions[d.Node] = d
	}
	if e.options.Preview {
		for name, floors := range e.consolidation.Floors() {
			e.decisions[name].NeededFor = floors
		}
	}
	e.chooseTaints(candidates)
	e.closeOversized()
}

// completeBlockers adds the blockers that depend on other nodes, now that this step's starts have taken their slots.
func (e *Engine) completeBlockers(m *fleet.Member) {
	for i := range m.Due {
		f := &m.Due[i]
		f.Block(e.admission.Blockers(m, f)...)
		if i == 0 && e.options.Preview {
			if why, cause := e.rooms.ObstacleIfUnblocked(m, f); why != "" {
				e.lackedRoom(m, f, why, cause)
			}
		}
		for _, blocker := range f.BlockedBy {
			e.clock.Wake(blocker.Until)
		}
	}
}

// softTaintFor returns the reason for which a node that is no Candidate gets the PreferNoSchedule taint, if it does.
// The scheduler sees only that it is Ready, and would send it evicted pods, or break up its spare room.
func (e *Engine) softTaintFor(m *fleet.Member, podsAreMoving bool) v1alpha1.Reason {
	wanted := func(reason v1alpha1.Reason) bool { return e.assessor.CandidacyOf(m, reason).Taint != "" }
	has, later := m.Node.Marks.CandidateReason, e.consolidation.GoesLater(m)
	switch {
	case m.Faulted() && m.Node.Ready() && wanted(v1alpha1.Unhealthy) && (!m.Paused() && !m.Verdicts.Repair.Outdated || has == v1alpha1.Unhealthy):
		// While the verdict is outdated, as when the node has just turned Ready, or the pool is paused, the taint is neither added nor lifted.
		return v1alpha1.Unhealthy
	case m.AboutToGoFor != "" && wanted(m.AboutToGoFor) && (podsAreMoving && !m.Paused() || has == m.AboutToGoFor):
		// It stays once it is on, or each drain would cost two more writes.
		return m.AboutToGoFor
	case later != "" && wanted(later) && (podsAreMoving && !m.Paused() || has.Consolidates()):
		return later
	case e.model.KeptEmpty(m) && wanted(v1alpha1.Underutilized) && (!m.Paused() || has == capacity.KeptForSpare):
		return capacity.KeptForSpare
	default:
		return ""
	}
}

// podsAreMoving reports whether a retirement is evicting pods, or is about to.
func (e *Engine) podsAreMoving() bool {
	return slices.ContainsFunc(e.fleet.Members, func(m *fleet.Member) bool {
		underway := m.Enforced() && (m.StoredPhase == v1alpha1.Replacing || m.StoredPhase == v1alpha1.Draining)
		return m.InPool() && (underway || e.options.Preview && e.admission.Starting(m) != nil) && !e.fleet.Rules.Empty(m.Node)
	})
}

// candidateReason returns the first due finding that makes the node a Candidate: the candidate hook applies, and no blocker keeps the node.
func candidateReason(m *fleet.Member) *decision.Finding {
	for i := range m.Due {
		f := &m.Due[i]
		// A pause adds no taint, but is no reason to lift one.
		tainted := m.Node.Marks.CandidateReason == f.Reason
		if f.AsksCandidateHook() && !slices.ContainsFunc(f.BlockedBy, func(b decision.Blocker) bool { return b.Keeps && (b.Kind != decision.Paused || !tainted) }) {
			return f
		}
	}
	return nil
}

func (e *Engine) sumUp(d *decision.Node, m *fleet.Member, starts *decision.Finding) {
	next, holds := e.lifecycle.Awaited(m)
	d.Next = next
	var reported *decision.Finding
	switch {
	case starts != nil:
		d.Decision, reported = v1alpha1.Start, starts
		d.Deadline = cmp.Or(d.Deadline, view.TimeOf(clock.Stamp(e.lifecycle.DeadlineFor(m, starts))))
	case m.Retiring():
		d.Decision, d.Finding, reported = v1alpha1.InProgress, m.Current(), m.DueFor(m.Status.Reason)
		d.BlockedBy = decision.Distinct(holds)
	case m.RemovedByOther():
		d.Decision, d.Finding = v1alpha1.InProgress, decision.Finding{Why: "another controller is removing it"}
	case m.Status.Phase == v1alpha1.Launching:
		d.Decision, d.Finding = v1alpha1.Keep, decision.Finding{Why: m.Status.Why}
	case len(m.Due) > 0:
		d.Decision, reported = v1alpha1.Blocked, &m.Due[0]
	case len(m.Upcoming) > 0:
		d.Decision, reported = v1alpha1.Wait, &m.Upcoming[0]
		for i := range m.Upcoming {
			if m.Upcoming[i].At.Before(reported.At) {
				reported = &m.Upcoming[i]
			}
		}
	default:
		d.Decision, d.Finding = v1alpha1.Keep, decision.Finding{}
	}
	if reported != nil && d.Decision != v1alpha1.InProgress {
		d.Finding = *reported
	}
	if refused := e.store.RefusedFor(m); len(refused) > 0 && (d.Decision == v1alpha1.Blocked || d.Decision == v1alpha1.InProgress) {
		d.BlockedBy = slices.Concat(refused, d.BlockedBy)
	}
	for _, findings := range [][]decision.Finding{m.Due, m.Upcoming} {
		for i := range findings {
			if &findings[i] != reported {
				d.Others = append(d.Others, findings[i])
			}
		}
	}
}
