package promise

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/simulator/apiserver"
	"github.com/tenure-project/tenure/sdk"
)

// blocks reports whether a kind of blocker truly holds a node at rest.
func (c *Checker) blocks(kind string, pool *v1alpha1.TenurePool, n *node, tenure *v1alpha1.Tenure, ending Ending) bool {
	object, now := n.latest(), c.now()
	pods := slices.DeleteFunc(c.api.PodsOn(object.Name), func(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil })
	switch kind {
	case "Paused":
		return paused(pool)
	case "DoNotRepair":
		return markOn(object, doNotRepair) != ""
	case "DoNotDisrupt":
		return markOn(object, doNotDisrupt) != "" || slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return Marked(pod, now) })
	case "Maintenance":
		return mayBeInMaintenance(object)
	case "PodDisruptionBudget":
		return slices.ContainsFunc(pods, c.heldByBudget)
	case "LastReplica":
		return c.holdsLastReplica(pods)
	case "RunsToCompletion":
		return slices.ContainsFunc(pods, c.losesWork)
	case "LocalVolume":
		return c.dataOn(object, now) != ""
	case "NoController":
		return slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return apiserver.OwnerKind(pod) == "" })
	case "BackOff":
		return c.heldBack(tenure)
	case "Budget":
		return c.budgetIsFull(pool, tenure)
	case "Restraint", "CatchUp":
		if c.unreplaced(pool) > 0 {
			return true
		}
		// These wait for other work, which at rest only a back-off or a budget can be holding up.
		return c.failing(pool.Name, 0) || c.hasOvertime(pool.Name)
	case "Policy", "PolicyError":
		return slices.ContainsFunc(c.lastAnswers(ending.Controller, pool, object.Name, sdk.HookCandidate), func(last answer) bool {
			return last.Err != nil || slices.ContainsFunc(last.Candidate, func(v sdk.CandidateVerdict) bool { return v.Hold || v.NotBefore > now.Unix() })
		})
	case "NoRoom":
		return c.lacksRoom(pool, tenure, slices.DeleteFunc(pods, apiserver.PartOfNode), ending)
	default:
		return false
	}
}

// heldBack reports whether a back-off is running, and will end within hours.
func (c *Checker) heldBack(tenure *v1alpha1.Tenure) bool {
	backOff := tenure.Status.BackOff
	return backOff != nil && backOff.Until.After(c.now()) && backOff.Until.Sub(c.now()) <= longestBackOff+c.leeway()
}

// heldByBudget reports whether a pod's budget refuses, or may have nothing to spare beyond what other drains need of it.
func (c *Checker) heldByBudget(pod *corev1.Pod) bool {
	if _, refusal := c.api.Admit(pod); refusal != nil {
		return true
	}
	for _, budget := range c.api.BudgetsOver(pod) {
		for _, f := range c.fleets {
			for p := range f.underway {
				if slices.Contains(p.budgets, apiserver.KeyOf(budget)) {
					return true
				}
			}
		}
	}
	return false
}

func (c *Checker) budgetIsFull(pool *v1alpha1.TenurePool, tenure *v1alpha1.Tenure) bool {
	now := c.now()
	census := c.censusFor(tenure, &apiserver.Caller{Horizon: now, DecidedAt: now})
	taken := len(census.beside(tenure, func(*v1alpha1.Tenure) bool { return true }))
	return taken+c.unreplaced(pool) >= allowance(pool, tenure.Status.Reason, len(census.counted), now)
}

// unreplaced counts the nodes that have gone, and that a limit or a launch that fails leaves with no replacement.
func (c *Checker) unreplaced(pool *v1alpha1.TenurePool) (count int) {
	pending := slices.ContainsFunc(c.api.Pods.List(), func(pod *corev1.Pod) bool { return pod.Spec.NodeName == "" })
	if pending && limited(pool) || c.failing(pool.Name, 0) {
		for p := range c.fleet(pool.Name).owing {
			if !disrupting(p.latest()) {
				count++
			}
		}
	}
	return count
}

func (c *Checker) lacksRoom(pool *v1alpha1.TenurePool, tenure *v1alpha1.Tenure, pods []*corev1.Pod, ending Ending) bool {
	switch {
	case c.failing(pool.Name, 0) || limited(pool) && len(pods) > 0 || c.heldBack(tenure):
		return true
	case tenure.Status.Reason != v1alpha1.Unhealthy && c.overgrown(pool.Name):
		return true
	case tenure.Status.Mode == v1alpha1.Eventual || tenure.Status.Mode == v1alpha1.Forceful:
		return false // The deadline forces a pod that fits nowhere.
	}
	return slices.ContainsFunc(pods, func(pod *corev1.Pod) bool {
		// A drain that goes ahead of its replacement cannot wait for a pod's successor.
		w := c.workloads[WorkloadOf(pod)]
		if pool.Spec.Replacement == v1alpha1.TerminateFirst && (len(c.api.BudgetsOver(pod)) > 0 || w != nil && w.pods > 1) {
			return true
		}
		if pool.Spec.Launch != nil {
			return !c.launchable(pod, pool, ending.Offerings(pool.Name))
		}
		return !c.fitsOnTwin(pod)
	})
}

// fitsOnTwin reports whether a pod could surely run on a new node like its own.
func (c *Checker) fitsOnTwin(pod *corev1.Pod) bool {
	twin := c.api.Nodes.Named(pod.Spec.NodeName).DeepCopy()
	twin.Name += "-twin"
	twin.Labels = labels.Merge(twin.Labels, labels.Set{corev1.LabelHostname: twin.Name})
	selected, _ := nodeaffinity.GetRequiredNodeAffinity(pod).Match(twin)
	return selected && !dependsOnOthers(pod) && matchesAll(c.volumeSelectors(pod), twin)
}

func (c *Checker) hasOvertime(pool string) bool {
	for p := range c.fleet(pool).underway {
		if p.inOvertime() {
			return true
		}
	}
	return false
}
