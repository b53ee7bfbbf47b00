package promise

import (
	"time"

	corev1 "k8s.io/api/core/v1"
)

const (
	karpenterRebooting = "karpenter.sh/rebooting"
	// karpenterGets is how long a node with that taint is left alone.
	karpenterGets = time.Hour
)

func rebootedByKarpenter(object *corev1.Node) bool {
	return object != nil && tainted(object, karpenterRebooting)
}

// leftToKarpenter reports whether the node's taint is surely too young to be taken for stuck.
// A controller that missed the gap between two taints takes them for one, so the node must have had no earlier one.
func (c *observer) leftToKarpenter(n *node) bool {
	return c.now().Sub(n.firstKarpenterReboot) < karpenterGets-c.leeway()
}

// mayBeLeftToKarpenter reports whether a controller may still be waiting for a reboot of Karpenter's, or was at some time since.
func (c *observer) mayBeLeftToKarpenter(n *node, since time.Time) bool {
	began := n.lastKarpenterReboot
	return !began.IsZero() && (since.Sub(began) < karpenterGets+promptly+c.leeway() || !c.unhindered(began))
}

func (n *node) noteKarpenterReboot(before, after *corev1.Node, now time.Time) {
	if rebootedByKarpenter(before) || !rebootedByKarpenter(after) {
		return
	}
	if n.lastKarpenterReboot = now; n.firstKarpenterReboot.IsZero() {
		n.firstKarpenterReboot = now
	}
}
