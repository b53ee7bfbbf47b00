package view

import (
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
)

// DenialWarning comes before the controller's reason for restarting no Deployment, in a pool's Warning condition.
const DenialWarning = "one-replica Deployments are evicted, with downtime, since "

// ReportedDenial returns that reason, if any pool has it. It is how a plan learns of the controller's rights.
func (c *Cluster) ReportedDenial() string {
	for _, pool := range c.Pools() {
		warning := meta.FindStatusCondition(pool.Status.Conditions, v1alpha1.ConditionWarning)
		if warning == nil {
			continue
		}
		// The condition has a line for each warning, and the reason of only the first.
		for line := range strings.SplitSeq(warning.Message, "\n") {
			if why, found := strings.CutPrefix(line, DenialWarning); found {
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
