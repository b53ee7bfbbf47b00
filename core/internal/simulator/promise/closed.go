package promise

import (
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/simulator/apiserver"
	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/sdk"
)

const (
	// launchAwaited is the longest that a pod may be pending beside a closed node that has room for it.
	launchAwaited = 5 * time.Minute
	// openAfterRefusal is how long no node of a pool may be closed after the cloud refused it a launch.
	openAfterRefusal = time.Hour
)

var oversizedTaint = corev1.Taint{Key: v1alpha1.TaintCandidate, Value: "Oversized", Effect: corev1.TaintEffectNoSchedule}

// closed reports whether the node is closed to new pods as oversized.
func closed(object *corev1.Node) bool {
	return object != nil && slices.Contains(object.Spec.Taints, oversizedTaint)
}

// watchClosed looks again until the node is open. It last had a reason to be closed at reasonAt.
func (c *Checker) watchClosed(n *node, reasonAt time.Time) {
	n.closureWatched = true
	c.checkBy(c.now().Add(marksLinger/2), func() {
		if n.closureWatched = false; !closed(n.latest()) {
			return
		}
		why := c.whyOpen(n)
		if why == "" || !c.unhindered(reasonAt) {
			reasonAt = c.now()
		}
		if c.now().Sub(reasonAt) > marksLinger+c.leeway() {
			c.violated(NoLeftovers, n.name, "it is closed to new pods as oversized, though %s", why)
			return
		}
		c.watchClosed(n, reasonAt)
	})
}

// whyOpen says why the node may not be closed, if there is a reason.
func (c *Checker) whyOpen(n *node) string {
	tenure, _ := n.machine.tenure()
	switch {
	case tenure == nil:
		return "it has no Tenure"
	case underway(tenure):
		return ""
	}
	if c.pools[tenure.Spec.Pool] == nil || !mayBeWorking(c.pools[tenure.Spec.Pool].latest()) {
		return "its pool is paused, deleted or only observes"
	}
	object, pool, f := n.latest(), c.pools[tenure.Spec.Pool].latest(), c.poolRecord(tenure.Spec.Pool)
	pods := slices.DeleteFunc(c.api.PodsOn(n.name), func(pod *corev1.Pod) bool { return !active(pod) || apiserver.PartOfNode(pod) })
	refusedAt := f.launches.refusedAt
	switch {
	case pool.Spec.Launch == nil || pool.Spec.Consolidation.When == v1alpha1.WhenNever:
		return "its pool does not both launch and consolidate"
	case !c.mayBeTainted(n, pool):
		return "its policies ask for no taint"
	case c.now().Sub(refusedAt) < openAfterRefusal-promptly-c.leeway() && c.undisturbed(f, refusedAt.Add(-promptly)):
		return "a launch was refused within the hour"
	case c.atLimit(pool, object):
		return "its pool's limits allow no other node of its size"
	case slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return !runsOnce(pod) }):
		return "it has a pod that is no job"
	case !c.costsMoreThan(pods, n, pool):
		return "its jobs would cost about as much on nodes of their own"
	default:
		return c.keptOff(object)
	}
}

func (c *Checker) mayBeTainted(n *node, pool *v1alpha1.TenurePool) bool {
	answers := c.verdicts.lastAnswers(c.leader, pool, n.name, sdk.HookCandidate)
	return c.now().Before(n.answeredBy) || slices.ContainsFunc(answers, func(last answer) bool {
		return slices.ContainsFunc(last.Candidate, func(v sdk.CandidateVerdict) bool {
			return v.Taint == sdk.TaintNoSchedule || v.Taint == sdk.TaintPreferNoSchedule
		})
	})
}

func (c *Checker) atLimit(pool *v1alpha1.TenurePool, object *corev1.Node) bool {
	for name, limit := range pool.Spec.Launch.Limits {
		size := func(of *corev1.Node) resource.Quantity {
			if name == v1alpha1.LimitNodes {
				return *resource.NewQuantity(1, resource.DecimalSI)
			}
			return of.Status.Allocatable[name].DeepCopy()
		}
		total := size(object)
		for _, other := range c.nodes {
			if other.latest() != nil && c.holds(pool.Name, other, c.now()) {
				total.Add(size(other.latest()))
			}
		}
		if total.Cmp(limit) > 0 {
			return true
		}
	}
	return false
}

// costsMoreThan reports whether the node costs more than a node for each job, and one more. It counts no daemons, which errs on Tenure's side.
func (c *Checker) costsMoreThan(jobs []*corev1.Pod, n *node, pool *v1alpha1.TenurePool) bool {
	if len(jobs) == 0 {
		return true
	}
	var price, alone float64
	offerings := c.offerings(pool.Name)
	for _, offering := range offerings {
		if offering.InstanceType == n.machine.Choice.InstanceType {
			price = max(price, offering.Price)
		}
	}
	for _, job := range jobs {
		cheapest, requests := price, requestsOf(job)
		for _, offering := range offerings {
			if offering.Price < cheapest && holdsAlone(offering, requests) {
				cheapest = offering.Price
			}
		}
		alone += cheapest
	}
	return price > alone+alone/float64(len(jobs))
}

func holdsAlone(offering providers.Offering, requests amounts) bool {
	return fits(requests, &corev1.Node{Status: corev1.NodeStatus{Allocatable: offering.Allocatable}}, amounts{}) > 0
}

// keptOff names a DaemonSet, or a pod that has waited too long, which only the taint keeps off the node.
func (c *Checker) keptOff(object *corev1.Node) string {
	others := slices.DeleteFunc(slices.Clone(object.Spec.Taints), func(taint corev1.Taint) bool { return taint == oversizedTaint })
	barred := func(pod *corev1.Pod) bool {
		selected, _ := nodeaffinity.GetRequiredNodeAffinity(pod).Match(object)
		return selected && tolerates(pod, others...) && !tolerates(pod, oversizedTaint)
	}
	for _, set := range c.api.DaemonSets.List() {
		if !c.runsOn(set, object) && barred(&corev1.Pod{Spec: set.Spec.Template.Spec}) {
			return fmt.Sprintf("DaemonSet %s has no pod on it", set.Name)
		}
	}
	if c.unbound == 0 {
		return ""
	}
	for _, pod := range c.api.Pods.List() {
		overdue := pod.Spec.NodeName == "" && active(pod) && len(pod.Spec.SchedulingGates) == 0 && c.now().Sub(pod.CreationTimestamp.Time) > launchAwaited
		if overdue && barred(pod) && !namesClaim(pod) && hasEachResource(object, pod) && fits(c.needsOf(pod), object, c.pods.on(object.Name).requested) > 0 {
			return fmt.Sprintf("%s would fit on it, and has been pending for over %s", apiserver.KeyOf(pod), launchAwaited)
		}
	}
	return ""
}

func (c *Checker) runsOn(set *appsv1.DaemonSet, object *corev1.Node) bool {
	return slices.ContainsFunc(c.api.PodsOn(object.Name), func(pod *corev1.Pod) bool {
		return len(pod.OwnerReferences) > 0 && pod.OwnerReferences[0].Name == set.Name && pod.Namespace == set.Namespace
	})
}

// hasEachResource tells kinds of device apart, which amounts do not.
func hasEachResource(object *corev1.Node, pod *corev1.Pod) bool {
	for name, quantity := range resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{}) {
		if quantity.Cmp(object.Status.Allocatable[name]) > 0 {
			return false
		}
	}
	return true
}
