package promise

import (
	"cmp"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/simulator/apiserver"
	"github.com/tenure-project/tenure/core/internal/view"
)

// This file checks the pods that move by a restart of their Deployment, or through their operator.

// Restarted returns the node that a write restarts the Deployment to leave, and the Deployment's running pod there, if it has one.
func Restarted(api *apiserver.Server, deployment *appsv1.Deployment) (node string, pod *corev1.Pod) {
	node, _, _ = strings.Cut(deployment.Spec.Template.Annotations[v1alpha1.AnnotationMovedFrom], " ")
	for _, pod := range api.PodsOn(node) {
		if active(pod) && WorkloadOf(pod) == (Workload{deployment.Namespace, "ReplicaSet", deployment.Name}) {
			return node, pod
		}
	}
	return node, nil
}

func (c *evictionChecker) noticeDeployment(before, after *appsv1.Deployment, by *apiserver.Caller) {
	if by != nil {
		c.checkRestart(before, after, by)
	}
	c.deployedAt[apiserver.KeyOf(after)] = c.now()
}

func rollingOut(d *appsv1.Deployment) bool {
	return d.Status.ObservedGeneration < d.Generation || d.Status.Replicas > d.Status.UpdatedReplicas
}

// surges reports whether a rollout now would have a new pod Ready before the only old one stops.
func surges(d *appsv1.Deployment) bool {
	update := cmp.Or(d.Spec.Strategy.RollingUpdate, &appsv1.RollingUpdateDeployment{})
	none := func(value *intstr.IntOrString, roundUp bool) bool {
		pods, _ := intstr.GetScaledValueFromIntOrPercent(value, 1, roundUp)
		return pods == 0
	}
	return *cmp.Or(d.Spec.Replicas, new(int32(1))) == 1 && !d.Spec.Paused && !rollingOut(d) && d.Spec.Strategy.Type != appsv1.RecreateDeploymentStrategyType &&
		(update.MaxUnavailable == nil || none(update.MaxUnavailable, false)) && (update.MaxSurge == nil || !none(update.MaxSurge, true))
}

func forbids(budget *policyv1.PodDisruptionBudget) bool {
	return budget.Spec.MaxUnavailable != nil && strings.TrimSuffix(budget.Spec.MaxUnavailable.String(), "%") == "0"
}

// checkRestart relies on the write's precondition: before is the very object that the controller judged.
func (c *evictionChecker) checkRestart(before, after *appsv1.Deployment, by *apiserver.Caller) {
	name, action := apiserver.KeyOf(after).String(), "Deployment "+after.Name+" was restarted"
	nodeName, pod := Restarted(c.api, after)
	if !surges(before) {
		c.violated(Applications, name, "it was restarted, though it is not at rest with one replica and a strategy that adds a pod first")
	}
	n := c.nodes[nodeName]
	if n == nil || pod == nil {
		return // They have gone since the controller last heard.
	}
	tenure := n.machine.findTenure(by.Horizon, draining)
	if tenure == nil {
		c.violated(Outlasts, name, "it was restarted with no drain of %s stored", nodeName)
		return
	}
	c.checkHandsOff(tenure, by, action)
	c.verdicts.checkHolds(tenure, n, by, true, action)
	move := departure{apiserver.KeyOf(after), nodeName}
	switch {
	case Marked(pod, by.DecidedAt.Add(c.skew)) || slices.ContainsFunc(c.api.BudgetsOver(pod), forbids):
		c.violated(Protection, nodeName, "%s, though a mark or a budget protects its pod %s", action, pod.Name)
	case c.pools[tenure.Spec.Pool].always(by.Horizon, optsOut(pod)):
		c.violated(Applications, name, "it was restarted, though its pod or its pool has opted out")
	case c.now().Sub(c.restartedAt[move]) < day && (c.podRecords[pod.UID].restarted || cameBack(pod)):
		c.violated(Ends, name, "it was restarted twice in a day to leave %s, and has not been away", nodeName)
	case c.countRoom(pod, n, by.Horizon, 1, anyNode) == 0:
		c.violated(Room, nodeName, "%s with no Ready room for a second pod", action)
	}
	c.checkOperatorsFirst(pod, n, by)
	record := c.podRecords[pod.UID]
	record.restarted, c.restartedAt[move] = true, c.now()
	c.podRecords[pod.UID] = record
}

// departure is a Deployment, and a node that it was restarted to leave.
type departure struct {
	deployment view.Key
	node       string
}

func cameBack(pod *corev1.Pod) bool {
	return strings.HasPrefix(pod.Annotations[v1alpha1.AnnotationMovedFrom], pod.Spec.NodeName+" ")
}

// optsOut returns a test of whether the pod is not to be restarted in a pool.
func optsOut(pod *corev1.Pod) func(*v1alpha1.TenurePool) bool {
	return func(pool *v1alpha1.TenurePool) bool {
		if wanted, marked := pod.Annotations[v1alpha1.AnnotationMove]; marked && !strings.EqualFold(wanted, string(v1alpha1.Ask)) {
			return !strings.EqualFold(wanted, string(v1alpha1.Restart))
		}
		return pool == nil || pool.Spec.Drain.SingleReplica == v1alpha1.Evict
	}
}

func (c *evictionChecker) deploymentOf(pod *corev1.Pod) *appsv1.Deployment {
	if w := WorkloadOf(pod); w.Kind == "ReplicaSet" {
		return c.api.Deployments.Get(view.Key{Namespace: w.Namespace, Name: w.Name})
	}
	return nil
}

// RestartRefused says that the API server has refused to restart a Deployment. For an hour its pod may be evicted instead.
func (c *Checker) RestartRefused(deployment view.Key) { c.evictions.refusedAt[deployment] = c.now() }

// restartable reports whether the controller must have known, since the horizon, that a restart would move the pod with no downtime.
func (c *evictionChecker) restartable(pod *corev1.Pod, pool string, horizon time.Time) bool {
	d := c.deploymentOf(pod)
	if d == nil || !surges(d) || !Serving(pod) || len(pod.Spec.Volumes) > 0 || namesClaim(pod) || c.pods.remoteDevices && len(pod.Spec.ResourceClaims) > 0 || d.OwnerReferences != nil || slices.ContainsFunc(c.api.BudgetsOver(pod), forbids) {
		return false
	}
	key := apiserver.KeyOf(d)
	if horizon.Sub(c.refusedAt[key]) < time.Hour+c.leeway() {
		return false
	}
	return (!cameBack(pod) || !toleratesRetirement(pod)) && !c.api.ProtectedDeployments[key] && c.deployedAt[key].Before(horizon) && c.podRecords[pod.UID].servingAt.Before(horizon) &&
		!c.pools[pool].ever(horizon, optsOut(pod))
}

// checkOnlyReplica is for a pod that is evicted with no deadline forcing it. A drain that waits for room could have restarted it.
func (c *evictionChecker) checkOnlyReplica(pod *corev1.Pod, tenure *v1alpha1.Tenure, n *node, by *apiserver.Caller) {
	if c.restartable(pod, tenure.Spec.Pool, by.Horizon) && c.mustAwaitRoom(pod, tenure, n, by) {
		c.violated(Applications, n.name, "its pod %s was evicted, though a restart of its Deployment would have had no downtime", apiserver.KeyOf(pod))
	}
}

// awaitsRollout reports whether the pod's Deployment is rolling out, or was lately restarted in vain.
func (c *evictionChecker) awaitsRollout(pod *corev1.Pod) bool {
	d := c.deploymentOf(pod)
	return d != nil && (rollingOut(d) || c.now().Sub(c.restartedAt[departure{apiserver.KeyOf(d), pod.Spec.NodeName}]) <= 7*day+c.leeway())
}

// operated reports whether the pod has an operator to ask.
func operated(pod *corev1.Pod) bool {
	if wanted, marked := pod.Annotations[v1alpha1.AnnotationMove]; marked {
		return strings.EqualFold(wanted, string(v1alpha1.Ask))
	}
	owner := metav1.GetControllerOfNoCopy(pod)
	return owner != nil && !slices.Contains([]string{"", "v1", "apps/v1", "batch/v1"}, owner.APIVersion)
}

// awaitsOperator reports whether the pod's budget has allowed nothing since the horizon, with all its pods healthy.
func (c *evictionChecker) awaitsOperator(pod *corev1.Pod, horizon time.Time) bool {
	budgets := c.api.BudgetsOver(pod)
	if len(budgets) != 1 || !operated(pod) || !Serving(pod) || !c.podRecords[pod.UID].servingAt.Before(horizon) {
		return false
	}
	status := budgets[0].Status
	return status.DisruptionsAllowed == 0 && status.CurrentHealthy >= max(status.ExpectedPods, status.DesiredHealthy) && c.pdbs.usageOf(budgets[0]).changedAt.Before(horizon)
}

// checkOperatorsFirst is for a pod that a Graceful drain moves. If an operator may still refuse, the pod may have moved for nothing.
func (c *evictionChecker) checkOperatorsFirst(pod *corev1.Pod, n *node, by *apiserver.Caller) {
	tenure, p := n.machine.tenure()
	if tenure == nil || operated(pod) || !p.always(by.Horizon, func(t *v1alpha1.Tenure) bool { return underway(t) && t.Status.Mode == v1alpha1.Graceful }) {
		return
	}
	for _, other := range c.api.PodsOn(n.name) {
		if c.awaitsOperator(other, p.startedBy.Horizon) {
			c.violated(Ends, n.name, "its pod %s was moved before the operator of %s had let that pod go", apiserver.KeyOf(pod), apiserver.KeyOf(other))
		}
	}
}
