package view

import (
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
)

// Each of these comes before the controller's reason for lacking a right, in a pool's Warning condition.
const (
	NoRestartsWarning = "one-replica Deployments are evicted, with downtime, since "
	NoSteeringWarning = "pods are not steered to the nodes that are launched for them, so more nodes are needed, since "
)

// AdoptReportedDenials takes the controller's rights from the pools' warnings. It is how a plan learns of them.
func (c *Cluster) AdoptReportedDenials() {
	c.DenyRestarts(c.reportedAfter(NoRestartsWarning))
	c.DenySteering(c.reportedAfter(NoSteeringWarning))
}

func (c *Cluster) reportedAfter(prefix string) string {
	for _, pool := range c.Pools() {
		warning := meta.FindStatusCondition(pool.Status.Conditions, v1alpha1.ConditionWarning)
		if warning == nil {
			continue
		}
		// The condition has a line for each warning, and the reason of only the first.
		for line := range strings.SplitSeq(warning.Message, "\n") {
			if why, found := strings.CutPrefix(line, prefix); found {
				return why
			}
		}
	}
	return ""
}

// ForgetDeployments removes them all, for when they are no longer watched.
func (c *Cluster) ForgetDeployments() {
	for key := range c.Deployments.byKey {
		c.DeleteDeployment(key)
	}
}
