package lifecycle

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/internal/call"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/providers"
)

// forcedDetach is how long a Node is kept after its instance has gone, so that its volumes can detach.
const forcedDetach = 30 * time.Second

// freeVolumes adds the out-of-service taint, so that Kubernetes detaches what a dead kubelet never unmounted. It reports whether
// that is done or has timed out. Without the taint a volume stays six minutes more. On a live machine the taint would lose data.
func (m terminating) freeVolumes() bool {
	if len(m.view.AttachmentsOn(m.Node.Name)) == 0 {
		return true
	}
	m.progress.freeingSince = clock.Earliest(m.progress.freeingSince, m.clock.Now())
	if !m.Node.HasTaint(corev1.TaintNodeOutOfService) {
		m.Store.EditNode(m.Member, call.ClassOf(&m.Status), call.NodeEdit{OutOfService: true})
	}
	return m.clock.Reached(m.progress.freeingSince.Add(forcedDetach))
}

// needsFinalizer reports whether Tenure's finalizer is to keep the Node: while an instance of its own runs, and for freeVolumes.
// Karpenter, or a cloud controller, deletes the Node as soon as the instance has gone, which would leave nothing to taint.
func (m terminating) needsFinalizer() bool {
	has, attached := m.Node.Marks.Finalizer, len(m.view.AttachmentsOn(m.Node.Name)) > 0
	switch since := m.progress.freeingSince; {
	case m.view.Instance(m.Status.ProviderID).State == providers.Gone:
		return has && attached && m.Node.Deleting && (since.IsZero() || !m.clock.Reached(since.Add(forcedDetach)))
	case !m.Pool.Capabilities.Refills:
		// The pool may have been deleted, and then Launched cannot be trusted. So the finalizer stays as it is.
		return has
	case has:
		return attached && !m.letsNodeGo
	default:
		return attached && m.Node.OtherFinalizer && !m.Paused()
	}
}

// boundNodeHold gives up a group's Node that only Tenure still keeps, once the provider has had its chance to confirm the instance's end.
// Karpenter's provider cannot if it has no access to EC2, and Karpenter keeps the claim for as long as the Node is there.
func (m terminating) boundNodeHold() {
	if m.Node == nil || !m.Node.Marks.Finalizer || m.Node.OtherFinalizer || !m.Pool.Capabilities.Refills {
		return
	}
	m.progress.heldAloneSince = clock.Earliest(m.progress.heldAloneSince, m.clock.Now())
	m.letsNodeGo = m.clock.Reached(m.progress.heldAloneSince.Add(forcedDetach)) && m.Instances.LookAgain(m.Member)
}
