package promise

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/simulator/apiserver"
)

// newFor is how long a node must work to prove its image.
const newFor = time.Hour

func expiresOrDrifts(tenure *v1alpha1.Tenure) bool {
	return tenure != nil && (tenure.Status.Reason == v1alpha1.Expired || tenure.Status.Reason == v1alpha1.Drifted) && tenure.Status.Action == v1alpha1.Replace
}

// checkProbation checks that a roll gives up no proven node while the image that it has brought in is untried.
func (c *Checker) checkProbation(tenure *v1alpha1.Tenure, n *node, by *apiserver.Caller) {
	if !expiresOrDrifts(tenure) || c.now().Sub(n.bornAt) < newFor+2*joinWithin+c.leeway() || !n.unhealthyAt.IsZero() ||
		!n.readyThroughout(by.Horizon) || !c.inUse(n.name, by.Horizon) {
		return
	}
	for _, other := range c.api.Tenures.List() {
		launch, fresh := other.Status.Launch, c.nodeOf(other)
		if launch == nil || launch.ReadyAt == nil || givenUp(other) || !in(other, v1alpha1.Active) || fresh == nil || fresh.latest() == nil {
			continue
		}
		old := c.api.Tenures.Named(launch.Replaces)
		known := other.Status.PhaseSince.Add(promptly+c.leeway()).Before(by.Horizon) && c.unhindered(fresh.joinedAt)
		if known && other.Spec.Pool == tenure.Spec.Pool && old != nil && old.Spec.Pool == tenure.Spec.Pool && in(old, v1alpha1.Terminating, v1alpha1.Retired) && expiresOrDrifts(old) &&
			fresh.latest().DeletionTimestamp == nil && c.untried(fresh.latest().Status.NodeInfo.OSImage) {
			c.violated(BadNodes, n.name, "its retirement began, though no node with the image of the new node %s has lasted an hour", fresh.name)
		}
	}
}

func (c *observer) untried(image string) bool {
	return image != "" && !slices.ContainsFunc(c.api.Nodes.List(), func(node *corev1.Node) bool {
		return node.Status.NodeInfo.OSImage == image && c.now().Sub(node.CreationTimestamp.Time) > newFor-c.leeway()
	})
}
