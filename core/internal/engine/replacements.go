package engine

import (
	"slices"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/view"
)

// replacementsOf lists the launches for this node that are on their way or in service.
func (s *step) replacementsOf(m *member) []*v1alpha1.Tenure {
	if m.tenure == nil {
		return nil
	}
	return slices.DeleteFunc(s.view.Replacements(m.tenure.Name), func(tenure *v1alpha1.Tenure) bool {
		status := &tenure.Status
		going := status.Phase.Underway() && status.Action != v1alpha1.Reboot || status.Phase == v1alpha1.Retired
		return going || turnedDown(status) || s.progressOf(tenure.Name).fruitless
	})
}

func allReady(replacements []*v1alpha1.Tenure) bool {
	return len(replacements) > 0 &&
		!slices.ContainsFunc(replacements, func(tenure *v1alpha1.Tenure) bool { return tenure.Status.Phase == v1alpha1.Launching })
}

// replaced returns the Tenure that the member was launched to replace, while that node is still there.
func (s *step) replaced(m *member) *v1alpha1.Tenure {
	if m.status.Launch == nil || m.status.Launch.Replaces == "" || m.status.Launch.Kept {
		return nil
	}
	if old := s.view.Tenure(m.status.Launch.Replaces); old != nil && old.Status.Phase != v1alpha1.Retired {
		return old
	}
	return nil
}

// standsIn reports whether the member is kept for a node that has yet to go.
func (s *step) standsIn(m *member) bool { return s.replaced(m) != nil }

// findSurplus finds a replacement whose node is staying after all, or that was given up and launched again.
func (s *step) findSurplus(m *member) {
	record, old := m.status.Launch, s.replaced(m)
	if record == nil || record.Replaces == "" || m.status.Phase == v1alpha1.Launching {
		return
	}
	m.busy = m.busy || old != nil
	f := Finding{Reason: v1alpha1.Underutilized, Action: v1alpha1.Remove, Mode: v1alpha1.Graceful, Grace: noGrace, surplus: true}
	if s.empty(m.node) {
		f.Reason = v1alpha1.Empty
	}
	switch {
	case m.surplusLaunch():
		f.Why = "it is surplus: its launch failed, so it replaces nothing"
	case old != nil && s.staying(old):
		f.Why = "it is surplus: " + old.Status.NodeName + ", which it was to replace, is staying"
	default:
		return
	}
	s.add(m, f)
}

// staying reports whether a node is known to have no reason left to be replaced.
func (s *step) staying(tenure *v1alpha1.Tenure) bool {
	m := s.memberFor(tenure)
	if m == nil || !m.idle() || m.verdicts == nil || !m.pool.polled {
		return false
	}
	unsure := m.verdicts.Repair.Outdated || m.verdicts.Expiration.Outdated || m.toldFailure != "" ||
		m.pool.consolidates() && (s.consolidation.plannedAt.IsZero() || s.consolidation.groupOf[m.node.Name] != nil)
	return !unsure && !slices.ContainsFunc(m.due, func(f Finding) bool { return f.Action == v1alpha1.Replace })
}

// makeGood sees to the replacement of a node that went ahead of it, and frees its slot in the budget once that is Ready.
func (s *step) makeGood(m *member) {
	status, p := &m.status, m.pool
	retired := status.Phase == v1alpha1.Retired
	if !status.Retirement.ReplacementOwed || !retired && status.Phase != v1alpha1.Terminating {
		return
	}
	like, replacements := status.Retirement.Like, s.replacementsOf(m)
	refill := p.capabilities.Refills && !status.Retirement.Shrink
	var paid bool
	switch {
	case !m.enforced():
		paid = true
	case len(replacements) > 0:
		paid = allReady(replacements)
	case like == nil:
		// The pool launches for whichever of its pods are left pending.
		paid = retired && s.inPhaseFor(m, 2*maxBatch*s.waits.Batch) && !s.leftPodsPending(m)
	case m.progress.noRefill || !p.capabilities.LaunchLike:
		paid = true
	case p.paused && status.Reason != v1alpha1.Interrupted || s.refusal(p, like) != "":
	case retired && refill:
		// The group may have acted before we learnt that the instance was dead.
		s.launch(launch{pool: p, like: like, refillSince: view.TimeOf(status.Retirement.StartedAt).Add(-2 * s.waits.Poll)}, m, forPods)
	case retired || status.Mode == v1alpha1.Forceful && !refill:
		s.launch(launch{pool: p, like: like}, m, forPods)
	}
	if paid {
		status.Retirement.ReplacementOwed = false
		if retired {
			status.Retirement.Like, status.Retirement.Displaced = nil, nil
		}
	}
}

// leftPodsPending reports whether a pod that was made while the node went still waits for a launch.
// If the drain noted whose pods it moved, only those count: another workload may always have a queue.
func (s *step) leftPodsPending(m *member) bool {
	from, to := view.TimeOf(m.status.Retirement.StartedAt), view.TimeOf(m.status.TerminatedAt).Add(time.Minute)
	return slices.ContainsFunc(s.pendingPods(), func(pod *view.Pod) bool {
		displaced := m.status.Retirement.Displaced
		own := len(displaced) == 0 || displaced[controllerOf(pod)] > 0
		return own && !pod.CreatedAt.Before(from) && !pod.CreatedAt.After(to) && !s.pending.hopeless(pod.Key)
	})
}

// owing returns a node of the pool that went ahead of its replacement; one with none on its way, if there is such.
func (s *step) owing(p *pool) *member {
	var found *member
	for _, m := range s.members {
		if m.pool == p && m.tenure != nil && m.status.Retirement.ReplacementOwed && m.status.Retirement.Like == nil {
			if found = m; len(s.replacementsOf(m)) == 0 {
				break
			}
		}
	}
	return found
}
