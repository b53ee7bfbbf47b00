package promise

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/simulator/apiserver"
)

// Releasing says that only `tenure release` acts from now on.
func (c *Checker) Releasing() { c.releasing, c.releasedFrom = true, c.now() }

// Released is for a release that has reported success. Nothing of Tenure's may be left, but for a request that was made while it ran.
func (c *Checker) Released() {
	c.checkGatesReleased()
	for _, object := range c.api.Nodes.List() {
		n := c.nodes[object.Name]
		if tainted(object, v1alpha1.TaintRetiring) || tainted(object, v1alpha1.TaintCandidate) || tainted(object, v1alpha1.TaintReserved) ||
			(n.cordonedByTenure || n.excludedByTenure) && !n.handedOver() ||
			slices.Contains(object.Finalizers, v1alpha1.Finalizer) || n.always(c.releasedFrom, func(o *corev1.Node) bool { return o != nil && hasRequestAnnotation(o) }) {
			c.violated(NoLeftovers, object.Name, "it still has a mark of Tenure's after a release")
		}
	}
	for _, tenure := range c.api.Tenures.List() {
		if !in(tenure, v1alpha1.Retired) {
			c.violated(NoLeftovers, subject(tenure), "its Tenure is still %s after a release", tenure.Status.Phase)
		}
	}
}

// checkReleaseWrite holds a release to ending only what was launched as a replacement, and runs no pods.
func (c *Checker) checkReleaseWrite(before, after *v1alpha1.Tenure) {
	if !underway(after) || underway(before) {
		return
	}
	if launch := after.Status.Launch; launch == nil || launch.Replaces == "" || !in(after, v1alpha1.Terminating) {
		c.violated(FailSafe, subject(after), "a release began to retire it, though it is no replacement")
	}
	if slices.ContainsFunc(c.api.PodsOn(after.Status.NodeName), func(pod *corev1.Pod) bool {
		return !apiserver.PartOfNode(pod) && !apiserver.Finished(pod) && !toleratesRetirement(pod)
	}) {
		c.violated(FailSafe, subject(after), "a release is ending it, though it runs pods")
	}
}
