package promise

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/simulator/apiserver"
)

const (
	// reservedAtMost is how long a node that is Ready may stay reserved, and untracedAtMost one that no Tenure names yet.
	reservedAtMost = 2*time.Minute + marksLinger
	untracedAtMost = time.Minute
	// lookEvery is how often a reserved node's reason is checked.
	lookEvery = 5 * time.Second
)

// noticeReservation follows each node that registers with the taint, and holds Tenure to never putting it on.
func (c *Checker) noticeReservation(n *node, before, after *corev1.Node) {
	switch {
	case after == nil || !tainted(after, v1alpha1.TaintReserved):
	case before == nil:
		c.watchReservation(n, c.now(), c.now())
	case !tainted(before, v1alpha1.TaintReserved):
		c.violated(NoLeftovers, n.name, "it was reserved after it had been open")
	}
}

// watchReservation looks again until the taint has gone. It last had a reason at reasonAt, and the node could not take pods at startingAt.
func (c *Checker) watchReservation(n *node, reasonAt, startingAt time.Time) {
	c.checkBy(c.now().Add(lookEvery), func() {
		object := n.latest()
		if object == nil || !tainted(object, v1alpha1.TaintReserved) {
			return
		}
		tenure, _ := n.machine.tenure()
		lack := c.lackOfReason(tenure)
		if lack == "" || tenure == nil && c.now().Sub(n.joinedAt) < untracedAtMost {
			reasonAt = c.now()
		}
		if !apiserver.NodeReady(object) || c.agents.unserved(object) {
			startingAt = c.now()
		}
		switch {
		case c.now().Sub(reasonAt) > marksLinger:
			c.violated(NoLeftovers, n.name, "it still has the taint %s, though %s", v1alpha1.TaintReserved, lack)
		case c.now().Sub(startingAt) > reservedAtMost:
			c.violated(NoLeftovers, n.name, "it has been Ready for over %s, and still has the taint %s", reservedAtMost, v1alpha1.TaintReserved)
		default:
			c.watchReservation(n, reasonAt, startingAt)
		}
	})
}

func (c *Checker) lackOfReason(tenure *v1alpha1.Tenure) string {
	switch {
	case !in(tenure, v1alpha1.Launching):
		return "it is not launching"
	case c.pools[tenure.Spec.Pool] == nil || !mayBeWorking(c.pools[tenure.Spec.Pool].latest()):
		return "its pool is paused, deleted or only observes"
	case c.unbound == 0:
		return "no pod is pending"
	default:
		return ""
	}
}

func (c *Checker) countUnbound(before, after *corev1.Pod) {
	if before != nil && before.Spec.NodeName == "" {
		c.unbound--
	}
	if after != nil && after.Spec.NodeName == "" {
		c.unbound++
	}
}
