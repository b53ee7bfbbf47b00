package promise

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/internal/simulator/apiserver"
	"github.com/tenure-project/tenure/providers"
)

// briefOutage is how long a node can be not Ready, or silent, with its pods still running.
const briefOutage = 5 * time.Minute

func silent(object *corev1.Node) bool {
	return object != nil && apiserver.Condition(object, corev1.NodeReady).Status == corev1.ConditionUnknown
}

func unready(object *corev1.Node) bool { return object != nil && !apiserver.NodeReady(object) }

// mayBeDead reports whether a controller with that horizon may have found the instance ended, or the kubelet silent for minutes.
// Ready=False is written by a kubelet that runs, so it is never dead.
func (c *observer) mayBeDead(n *node, horizon time.Time) bool {
	return c.mayHaveLasted(n, horizon, silent)
}

// mayBeDown is like mayBeDead, and counts Ready=False too.
func (c *observer) mayBeDown(n *node, horizon time.Time) bool {
	return c.mayHaveLasted(n, horizon, unready)
}

func (c *observer) mayHaveLasted(n *node, horizon time.Time, bad func(*corev1.Node) bool) bool {
	if n == nil || n.machine.State != providers.Running {
		return true
	}
	// A controller that holds an old version takes it to be true until now.
	held := true
	for _, v := range slices.Backward(n.versions) {
		switch {
		case v.object == nil && held:
			return true
		case bad(v.object):
			if c.now().Sub(apiserver.Condition(v.object, corev1.NodeReady).LastTransitionTime.Time) >= briefOutage-c.leeway() {
				return true
			}
		case !held:
			return false
		}
		if held && v.since.Before(horizon) {
			// Older versions matter only while the node was bad in them too, which makes the outage longer.
			if held = false; !bad(v.object) {
				return false
			}
		}
	}
	return false
}
