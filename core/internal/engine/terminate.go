package engine

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/providers"
)

func (s *step) beginTermination(m *member) {
	retirement := &m.status.Retirement
	replacements := s.replacementsOf(m)
	if retirement.Like != nil {
		like := *retirement.Like
		like.Group = cmp.Or(s.forProvider(m).Group, like.Group)
		retirement.Like = &like
		retirement.ReplacementOwed = m.pool.capabilities.LaunchLike && !allReady(replacements)
	} else if len(replacements) > 0 && !allReady(replacements) {
		retirement.ReplacementOwed = true
	}
	retirement.Shrink = retirement.Like == nil && m.status.Action != v1alpha1.Reboot || len(replacements) > 0
	m.status.PausedAt = nil
	s.enter(m, v1alpha1.Terminating)
}

func terminateKey(providerID string) callKey { return callKey{call: Terminate, subject: providerID} }

// terminating ends the instance and, only once that is confirmed, its pods and its Node.
func (s *step) terminating(m *member) {
	state, progress := s.view.Instance(m.status.ProviderID).State, m.progress
	// A group that was raised for a replacement must hear of the end even of an instance that has gone.
	if state != providers.Gone && state != providers.Terminating || !progress.terminateAsked && m.pool.capabilities.Refills {
		if m.paused() && state != providers.Gone {
			m.decision.Next = "the pool is paused"
			return
		}
		request := providers.TerminateRequest{Pool: m.pool.forProvider, Node: s.forProvider(m), Shrink: m.status.Retirement.Shrink}
		s.terminate(m.pool, request, func(err error) { progress.terminateAsked = progress.terminateAsked || err == nil })
		m.decision.Next = "waiting for the provider to confirm that the instance is gone"
		if err := s.lastError(terminateKey(m.status.ProviderID)); err != nil {
			m.decision.Next = "the instance could not be terminated: " + err.Error()
		}
		return
	}
	if state != providers.Gone {
		m.decision.Next = "waiting for the provider to confirm that the instance is gone"
		return
	}
	m.decision.Next = "deleting the Node"
	if m.node == nil {
		m.status.TerminatedAt = stamp(s.now)
		s.retire(m)
	} else if s.clearPods(m) && s.freeVolumes(m) && !m.node.Marks.Finalizer {
		s.deleteNode(m.node)
	}
}

func (e *Engine) terminate(p *pool, request providers.TerminateRequest, done func(error)) {
	tell(e, call{callKey: terminateKey(request.Node.ProviderID), provider: p.provider, urgent: true, rest: e.waits.Poll},
		func(ctx context.Context, provider providers.Provider) error { return provider.Terminate(ctx, request) },
		func(err error) {
			p.terminateErr = err
			done(err)
		})
}

// clearPods force-deletes what is left on a node whose instance is gone, and reports whether that is done.
func (s *step) clearPods(m *member) bool {
	progress, done := m.progress, true
	for _, pod := range s.view.PodsOn(m.node.Name) {
		// A DaemonSet would only put its pod back; those, and finished pods, go with the Node.
		if uid, cleared := progress.cleared[pod.Key]; !pod.Workload() || cleared && uid == pod.UID || cameBack(m, pod) && len(progress.cleared) > 0 {
			continue
		}
		done = false
		s.deletePod(pod, 0, func(err error) {
			if err == nil || apierrors.IsNotFound(err) {
				if progress.cleared == nil {
					progress.cleared = map[view.Key]types.UID{}
				}
				progress.cleared[pod.Key] = pod.UID
			}
		})
	}
	return done
}

// freeVolumes has Kubernetes detach what a dead kubelet never unmounted, and reports whether that is done or has had
// its time. Without the taint a volume stays for six minutes more; with it on a live machine, data would be lost.
func (s *step) freeVolumes(m *member) bool {
	if len(s.view.AttachmentsOn(m.node.Name)) == 0 {
		return true
	}
	m.progress.freeingSince = Earliest(m.progress.freeingSince, s.now)
	if !m.node.HasTaint(corev1.TaintNodeOutOfService) {
		s.editNode(m.node, true, func(node *corev1.Node) {
			taint := corev1.Taint{Key: corev1.TaintNodeOutOfService, Value: "nodeshutdown", Effect: corev1.TaintEffectNoExecute}
			node.Spec.Taints = append(slices.DeleteFunc(slices.Clone(node.Spec.Taints), func(t corev1.Taint) bool { return t.MatchTaint(&taint) }), taint)
		})
	}
	return s.reached(m.progress.freeingSince.Add(forcedDetach))
}

func (e *Engine) deleteNode(node *view.Node) {
	name, uid := node.Name, node.UID
	command(e, call{callKey: callKey{call: DeleteNode, subject: name}, urgent: true},
		func(ctx context.Context, world World) error { return world.Cluster.DeleteNode(ctx, name, uid) },
		func(err error) {
			// Someone else's finalizer may keep the Node a while, but it is no longer ours.
			if err == nil || apierrors.IsNotFound(err) {
				e.view.Bury(uid, e.now)
				e.view.DeleteNode(name, uid)
			}
		})
}

func (s *step) retire(m *member) {
	s.enter(m, v1alpha1.Retired)
	m.status.Decision, m.status.Episodes, m.status.BackOff, m.status.PausedAt = "", nil, nil, nil
	if !m.status.Retirement.ReplacementOwed {
		m.status.Retirement.Like, m.status.Retirement.Displaced = nil, nil
	}
}

// withoutNode closes the Tenure of a node that something else deleted. Its
// instance is ended only if the engine was draining it for that already.
func (s *step) withoutNode(m *member) {
	draining := (m.status.Phase == v1alpha1.Draining || m.status.Phase == v1alpha1.Detaching) && m.status.Action != v1alpha1.Reboot
	deadline := view.TimeOf(m.status.Deadline)
	m.progress.nodeMissingSince = cmp.Or(m.progress.nodeMissingSince, s.now)
	// A kubelet may register again, and the watch on Nodes may be behind that on Tenures.
	giveUpAt := m.progress.nodeMissingSince.Add(s.waits.Poll)
	if !deadline.IsZero() && m.status.Action != v1alpha1.Reboot && !m.paused() {
		giveUpAt, draining = Earliest(giveUpAt, deadline.Add(-deadlineLead)), true
	}
	switch {
	case !s.reached(giveUpAt):
	case draining && m.enforced():
		s.beginTermination(m)
	case m.status.Phase == v1alpha1.Draining || m.status.Phase == v1alpha1.Detaching:
		s.callOff(m, "its Node was deleted")
	default:
		status := &m.status
		status.Reason, status.Action, status.Mode, status.DueAt, status.Deadline, status.DecidedBy = "", "", "", nil, nil, nil
		status.Why, status.Retirement = "something else removed its Node", v1alpha1.Retirement{}
		s.retire(m)
	}
}
