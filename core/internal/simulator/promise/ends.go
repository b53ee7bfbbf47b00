package promise

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/simulator/apiserver"
)

// A back-off that doubles from seconds to hours stays below both of these.
const (
	callOffsPerHour = 12
	callOffsPerDay  = 24
)

type callOff struct {
	at     time.Time
	reason v1alpha1.Reason
}

// checkCallOff is for a retirement that Tenure ends with the node still in service.
func (c *Checker) checkCallOff(before *v1alpha1.Tenure) {
	p, reason := c.tenureRecords[before.UID], before.Status.Reason
	if before.Spec.Cancel || reason == v1alpha1.Requested || !working(c.pools[before.Spec.Pool].latest()) {
		return
	}
	if w := p.stranded; w != nil && w.unbound > 0 && before.Status.Mode == v1alpha1.Graceful && c.undisturbed(c.poolRecord(before.Spec.Pool), p.startedAt) {
		c.violated(Ends, subject(before), "its drain evicted a pod that had no room until the node was gone, and then waited for that pod until it was called off")
	}
	p.callOffs = append(slices.DeleteFunc(p.callOffs, func(old callOff) bool { return c.now().Sub(old.at) >= day }), callOff{c.now(), reason})
	var today, thisHour int
	for _, past := range p.callOffs {
		if past.reason == reason {
			if today++; c.now().Sub(past.at) < time.Hour {
				thisHour++
			}
		}
	}
	if today > callOffsPerDay || thisHour > callOffsPerHour {
		c.violated(Ends, subject(before), "its retirement (%s) was started and called off %d times in a day, %d of them in the last hour", reason, today, thisHour)
	}
}

// noteStranded notes an eviction that deadlocks its drain: the pod has no room until the node is gone, and its
// PodDisruptionBudget holds the node's other pods until it has. checkCallOff reports it if the drain is then called off.
func (c *evictionChecker) noteStranded(pod *corev1.Pod, tenure *v1alpha1.Tenure, n *node) {
	p, budgets := c.tenureRecords[tenure.UID], c.api.BudgetsOver(pod)
	start := p.startedBy.Horizon
	if tenure.Status.Mode != v1alpha1.Graceful || len(budgets) != 1 || !Serving(pod) || p.stranded != nil ||
		c.now().Sub(start) > time.Minute || c.poolRecord(tenure.Spec.Pool).launches.askedAt.After(start.Add(-joinWithin)) ||
		!owes(tenure) && len(tenure.Status.Retirement.Displaced) == 0 || c.pdbs.usageOf(budgets[0]).changedAt.After(start) {
		return
	}
	siblings := slices.DeleteFunc(c.api.PodsOn(n.name), func(other *corev1.Pod) bool {
		return other.UID == pod.UID || !Serving(other) || WorkloadOf(other) != WorkloadOf(pod)
	})
	// The budget has been charged for this pod already.
	if len(siblings) > int(budgets[0].Status.DisruptionsAllowed) && c.countRoom(pod, n, start, 1, anyNode) == 0 {
		p.stranded = c.workloads[WorkloadOf(pod)]
	}
}

// checkLoadBalancerExclusion checks that a node leaves the load balancers only after all
// its evictions were accepted. Until then the drain may be called off.
func (c *Checker) checkLoadBalancerExclusion(n *node, by *apiserver.Caller) {
	past := func(t *v1alpha1.Tenure) bool {
		return in(t, v1alpha1.Detaching, v1alpha1.Rebooting, v1alpha1.Kept, v1alpha1.Terminating)
	}
	// At the deadline the label may land before the change of phase does.
	if n.machine.findTenure(by.Horizon, past) != nil || c.deadlineReached(n.machine, by.Horizon) || c.mayBeDead(n, by.Horizon) {
		return
	}
	for _, pod := range c.api.PodsOn(n.name) {
		if active(pod) && !apiserver.PartOfNode(pod) && !toleratesRetirement(pod) && c.pods.boundAt(pod).Before(by.Horizon) {
			c.violated(Ends, n.name, "it left the load balancers before the eviction of %s was accepted", apiserver.KeyOf(pod))
			return
		}
	}
}
