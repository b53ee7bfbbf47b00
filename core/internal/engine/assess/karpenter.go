package assess

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/internal/karpenterapi"
)

// karpenterRebootsWithin is ample for a drain, and for the 20 minutes that Karpenter gives a node to come back.
// A taint that stays longer was left behind, and must not keep a node from repair for good.
const karpenterRebootsWithin = time.Hour

// followKarpenterReboot finds out whether Karpenter is rebooting the node, and until when the node is left to it.
func (as *Assessor) followKarpenterReboot(m *fleet.Member) {
	reboot := m.Status.KarpenterReboot
	at := slices.IndexFunc(m.Node.Taints, func(taint corev1.Taint) bool { return taint.Key == karpenterapi.TaintRebooting })
	switch tainted := at >= 0; {
	case tainted && (reboot == nil || reboot.BootedAt != nil):
		added := cmp.Or(m.Node.Taints[at].TimeAdded, as.clock.Stamp())
		reboot = &v1alpha1.KarpenterReboot{StartedAt: *clock.Stamp(clock.Earliest(added.Time, as.clock.Now()))}
	case reboot == nil:
		return
	case !tainted && reboot.BootedAt == nil:
		reboot = &v1alpha1.KarpenterReboot{StartedAt: reboot.StartedAt, BootedAt: as.clock.Stamp()}
	}
	until := reboot.StartedAt.Add(karpenterRebootsWithin).UTC()
	if reboot.BootedAt != nil && m.Node.Ready() {
		// The fault from before the reboot shows until the node's agents have started again.
		until = clock.Earliest(until, clock.Latest(reboot.BootedAt.UTC(), m.Node.ReadyCondition().Reported).Add(as.clock.Waits.Proof))
	}
	switch {
	case as.clock.Now().Before(until):
		m.KarpenterReboot, m.LeftToKarpenterUntil, m.RecheckAt = reboot, until, clock.Earliest(m.RecheckAt, until)
	case reboot.BootedAt == nil:
		// The record outlasts the wait, or a taint that has stuck would be taken for a new reboot.
		m.KarpenterReboot = reboot
	}
}
