package engine

import (
	"context"
	"maps"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/providers"
)

// mark brings each node's marks in line with its phase. They are worked out afresh each time, so none outlasts its reason.
func (s *step) mark() {
	s.tainting = nil
	for _, m := range s.members {
		if m.node == nil {
			continue
		}
		// The marks of a retirement follow what is stored.
		if m.unsettled || m.underway() != m.decision.Phase.Underway() || m.pool != nil && s.mayBeLaunching(m) {
			m.busy = true
			continue
		}
		marks, labels := s.marksOf(m), missingLabels(m)
		if m.node.Bears(marks) && len(labels) == 0 {
			continue
		}
		m.busy = true
		if marks.CandidateEffect != "" && m.node.Marks.CandidateEffect == "" {
			s.tainting = append(s.tainting, m.node.Name)
		}
		if len(marks.Shield) == 0 && !s.unshield(m) {
			marks.Shield = m.node.Marks.Shield
		}
		if !m.node.Bears(marks) || len(labels) > 0 {
			s.editNode(m.node, m.underway() || marks.CandidateEffect != "" || m.node.Marks.Retiring, func(node *corev1.Node) {
				marks.ApplyTo(node)
				if len(labels) > 0 {
					all := maps.Clone(labels)
					maps.Copy(all, node.Labels)
					node.Labels = all
				}
			})
		}
	}
}

func (s *step) marksOf(m *member) view.Marks {
	status, has := &m.status, m.node.Marks
	if m.pool == nil || !m.enforced() && status.Phase != v1alpha1.Terminating {
		return view.Marks{}
	}
	gone := status.Phase == v1alpha1.Terminating && s.view.Instance(status.ProviderID).State == providers.Gone
	marks := view.Marks{Finalizer: m.launched() && !gone}
	if status.Phase == v1alpha1.Terminating && !gone {
		// Its pool may be gone, and with it the knowledge that it was launched.
		marks.Finalizer = has.Finalizer
	}
	if m.underway() && status.Action != v1alpha1.Reboot && status.Action != v1alpha1.Remove || s.standsIn(m) {
		marks.Shield = m.pool.capabilities.Shield
	}
	switch {
	case m.underway():
		marks.Retiring, marks.Unbalanced = true, has.Unbalanced || m.unbalance || status.Phase == v1alpha1.Terminating && s.live(m.node)
		// The cordon waits for the drain to be stored, so that one patch carries the drain's other marks too.
		marks.Cordon = m.decision.Phase != v1alpha1.Replacing || has.Cordon
		if m.paused() {
			marks.Retiring, marks.Unbalanced, marks.Cordon = has.Retiring, has.Unbalanced, has.Cordon
			if !has.Retiring {
				marks.CandidateReason, marks.CandidateEffect = has.CandidateReason, has.CandidateEffect
			}
		}
	case status.Phase == v1alpha1.Launching && m.tenure != nil && !failedAt(&m.tenure.Status).IsZero() && !m.paused():
		marks.Retiring = true
	case s.standsAsItIs(m):
		marks.CandidateReason, marks.CandidateEffect = has.CandidateReason, has.CandidateEffect
	case m.decision.Taint != "" && m.candidate != nil:
		marks.CandidateReason, marks.CandidateEffect = m.candidate.Reason, m.decision.Taint
	case m.decision.Taint != "":
		marks.CandidateReason, marks.CandidateEffect = v1alpha1.Unhealthy, m.decision.Taint
	}
	return marks
}

// standsAsItIs reports whether too little is known just now to make a node a Candidate, or to stop it being one.
func (s *step) standsAsItIs(m *member) bool {
	v, reason := m.verdicts, m.node.Marks.CandidateReason
	return m.idle() && (m.undecided || v == nil || v.Candidate.Outdated || v.Expiration.Outdated ||
		reason == v1alpha1.Drifted && m.candidate == nil && !m.pool.polled && m.pool.instancesErr == nil ||
		reason.Consolidates() && m.candidate == nil && m.pool.when != v1alpha1.WhenNever && s.consolidation.plannedAt.IsZero() && m.pool.describeErr == nil && m.pool.fault == nil)
}

// unshield has the provider undo its own part of a shield before the node's goes, and reports whether that is done.
func (s *step) unshield(m *member) bool {
	provider := s.options.Providers[m.status.Provider]
	if len(m.node.Marks.Shield) == 0 || m.status.Launch == nil || m.progress.unshielded || provider == nil || len(provider.Capabilities().Shield) == 0 {
		return true
	}
	progress, pool, node := m.progress, ProviderPool(s.view, m.tenure.Spec.Pool), s.forProvider(m)
	tell(s.Engine, call{callKey: callKey{call: Unshield, subject: node.Name}, provider: m.status.Provider},
		func(ctx context.Context, provider providers.Provider) error {
			return provider.Unshield(ctx, pool, node)
		},
		func(err error) { progress.unshielded = err == nil })
	return false
}

func markKey(node string) callKey { return callKey{call: EditNode, subject: node} }

func (e *Engine) editNode(node *view.Node, urgent bool, edit func(*corev1.Node)) {
	name, uid := node.Name, node.UID
	request(e, call{callKey: markKey(name), urgent: urgent},
		func(ctx context.Context, world World) (*corev1.Node, error) {
			return world.Cluster.EditNode(ctx, name, uid, edit)
		},
		func(edited *corev1.Node, err error) {
			// The watch may have shown its deletion meanwhile.
			if held := e.view.Node(name); err == nil && held != nil && held.UID == uid {
				e.view.SetNode(view.NewNode(edited), e.now)
			}
		})
}
