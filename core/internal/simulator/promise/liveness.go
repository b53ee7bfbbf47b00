package promise

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/simulator/apiserver"
	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/sdk"
)

// quietFor is how long Tenure must have written nothing to count as at rest.
const quietFor = time.Hour

// Ending is what the checks of liveness need to be told.
type Ending struct {
	// Controller numbers the one that runs.
	Controller int
	// Excuses are the kinds of blocker that it gives for each node. They are checked, and not believed.
	Excuses map[string][]string
	// Offerings lists what a pool's provider has.
	Offerings func(pool string) []providers.Offering
}

// AtRest is for the end of a run whose faults stopped long ago.
func (c *Checker) AtRest(ending Ending) {
	if quiet := c.now().Sub(c.writes.last); quiet < quietFor {
		c.broke(Liveness, "the cluster", "it has not come to rest: %s came %s before the end", c.writes.lastOn, quiet.Round(time.Second))
	}
	for _, tenure := range c.api.Tenures.List() {
		if (underway(tenure) || in(tenure, v1alpha1.Launching)) && !paused(c.api.Pools.Named(tenure.Spec.Pool)) {
			c.broke(Liveness, subject(tenure), "it is still %s", tenure.Status.Phase)
		}
	}
	for _, pool := range c.api.Pools.List() {
		if !enforcing(pool) {
			continue
		}
		for _, object := range c.api.Nodes.List() {
			if n := c.nodes[object.Name]; c.holds(pool.Name, n, c.now()) {
				c.checkSettled(pool, n, ending)
			}
		}
		for _, pod := range c.api.Pods.List() {
			if pod.Spec.NodeName == "" && c.launchable(pod, pool, ending.Offerings(pool.Name)) {
				c.broke(Liveness, apiserver.KeyOf(pod).String(), "it is pending, though pool %s could launch a node for it", pool.Name)
			}
		}
	}
}

func (c *Checker) checkSettled(pool *v1alpha1.TenurePool, n *node, ending Ending) {
	object := n.latest()
	tenure, _ := n.machine.tenure()
	if tenure == nil {
		c.broke(Liveness, object.Name, "it has no Tenure")
		return
	}
	reason, excuses := c.due(pool, n, ending.Controller), ending.Excuses[object.Name]
	if reason != "" && !underway(tenure) && !slices.ContainsFunc(excuses, func(kind string) bool { return c.blocks(kind, pool, n, tenure, ending) }) {
		c.broke(Liveness, object.Name, "it is due (%s), and of its blockers %v none is true", reason, excuses)
	}
}

// unreplaced counts the retirements that keep their slot because a limit leaves pods with no node.
func (c *Checker) unreplaced(pool *v1alpha1.TenurePool) int {
	pending := slices.ContainsFunc(c.api.Pods.List(), func(pod *corev1.Pod) bool { return pod.Spec.NodeName == "" })
	if !pending || pool.Spec.Launch == nil || len(pool.Spec.Launch.Limits) == 0 {
		return 0
	}
	count := 0
	for _, tenure := range c.api.Tenures.List() {
		if tenure.Spec.Pool == pool.Name && in(tenure, v1alpha1.Retired) && tenure.Status.Retirement.ReplacementOwed {
			count++
		}
	}
	return count
}

// due returns a reason for which the node should have gone, if there is one.
func (c *Checker) due(pool *v1alpha1.TenurePool, n *node, controller int) v1alpha1.Reason {
	object, now := n.latest(), c.now().Unix()
	var repairs []sdk.RepairVerdict
	for _, last := range c.lastAnswers(controller, pool, object.Name, sdk.HookRepair) {
		repairs = append(repairs, last.Repair...)
	}
	unhealthy := slices.ContainsFunc(repairs, func(v sdk.RepairVerdict) bool {
		overruled := v.Fallback && slices.ContainsFunc(repairs, func(other sdk.RepairVerdict) bool { return other.Condition == v.Condition && !other.Fallback })
		return v.Action != sdk.Ignore && v.At <= now && !overruled
	})
	expired := slices.ContainsFunc(c.lastAnswers(controller, pool, object.Name, sdk.HookExpiration), func(last answer) bool {
		return slices.ContainsFunc(last.Expiration, func(v sdk.ExpirationVerdict) bool { return v.At <= now })
	})
	drifts := pool.Spec.Drift.Mode != v1alpha1.DriftNever && (pool.Spec.Drift.Mode != "" || pool.Spec.Launch != nil)
	switch {
	case n.machine.State != providers.Running:
		return v1alpha1.Interrupted
	case object.Annotations[v1alpha1.AnnotationRetire] != "" || object.DeletionTimestamp != nil:
		return v1alpha1.Requested
	case unhealthy:
		return v1alpha1.Unhealthy
	case expired:
		return v1alpha1.Expired
	case drifts && n.machine.Drift != "":
		return v1alpha1.Drifted
	default:
		return ""
	}
}

// blocks reports whether a kind of blocker truly holds a node. Restraint and CatchUp wait for other work, so at rest they cannot.
func (c *Checker) blocks(kind string, pool *v1alpha1.TenurePool, n *node, tenure *v1alpha1.Tenure, ending Ending) bool {
	object, now := n.latest(), c.now()
	anyPod := func(holds func(*corev1.Pod) bool) bool {
		return slices.ContainsFunc(c.api.PodsOn(object.Name), func(pod *corev1.Pod) bool { return pod.DeletionTimestamp == nil && holds(pod) })
	}
	switch kind {
	case "Paused":
		return paused(pool)
	case "DoNotRepair":
		return object.Annotations[v1alpha1.AnnotationDoNotRepair] == "true"
	case "DoNotDisrupt":
		return object.Annotations[v1alpha1.AnnotationDoNotDisrupt] == "true" || anyPod(func(pod *corev1.Pod) bool { return Marked(pod, now) })
	case "PodDisruptionBudget":
		return anyPod(func(pod *corev1.Pod) bool {
			_, refusal := c.api.Admit(pod)
			return refusal != nil
		})
	case "NoController":
		return anyPod(func(pod *corev1.Pod) bool { return apiserver.OwnerKind(pod) == "" })
	case "BackOff":
		return tenure.Status.BackOff != nil && tenure.Status.BackOff.Until.After(now)
	case "Budget":
		census := c.censusFor(tenure, &apiserver.Caller{Horizon: now, DecidedAt: now})
		return census.disruptedBeside(tenure)+c.unreplaced(pool) >= allowance(pool, tenure.Status.Reason, len(census.counted), now)
	case "Policy", "PolicyError":
		return slices.ContainsFunc(c.lastAnswers(ending.Controller, pool, object.Name, sdk.HookCandidate), func(last answer) bool {
			return last.Err != nil || slices.ContainsFunc(last.Candidate, func(v sdk.CandidateVerdict) bool { return v.Hold || v.NotBefore > now.Unix() })
		})
	case "NoRoom":
		if pool.Spec.Launch == nil {
			return c.replacements(tenure) >= likeReplacements
		}
		return anyPod(func(pod *corev1.Pod) bool {
			return !apiserver.PartOfNode(pod) && !c.launchable(pod, pool, ending.Offerings(pool.Name))
		})
	default:
		return false
	}
}

// likeReplacements is how many nodes a pool that only adopts launches for one retirement, if other pods keep taking their room.
const likeReplacements = 3

func (c *Checker) replacements(old *v1alpha1.Tenure) (count int) {
	for _, tenure := range c.api.Tenures.List() {
		if launch := tenure.Status.Launch; launch != nil && launch.Replaces == old.Name && !in(tenure, v1alpha1.Retired) {
			count++
		}
	}
	return count
}

// daemonsTake is more than the daemons of any generated scenario ask of a node.
var daemonsTake = amounts{500, 1 << 30, 5}

// launchable reports whether a pool could surely launch a node for a pod. Limits, and constraints on other pods, leave that in doubt.
func (c *Checker) launchable(pod *corev1.Pod, pool *v1alpha1.TenurePool, offerings []providers.Offering) bool {
	launch := pool.Spec.Launch
	if launch == nil || len(launch.Limits) > 0 || len(pod.Spec.TopologySpreadConstraints) > 0 || !tolerates(pod, launch.Taints...) ||
		cmp.Or(pod.Spec.Affinity, &corev1.Affinity{}).PodAffinity != nil {
		return false
	}
	selectors := c.volumeSelectors(pod)
	if len(launch.Requirements) > 0 {
		terms := []corev1.NodeSelectorTerm{{MatchExpressions: launch.Requirements}}
		selectors = append(selectors, nodeaffinity.NewLazyErrorNodeSelector(&corev1.NodeSelector{NodeSelectorTerms: terms}))
	}
	return slices.ContainsFunc(offerings, func(offering providers.Offering) bool {
		node := &corev1.Node{Status: corev1.NodeStatus{Allocatable: offering.Allocatable}}
		node.Labels = labels.Merge(labels.Merge(offering.Labels, launch.Labels), labels.Set{v1alpha1.LabelPool: pool.Name})
		selected, _ := nodeaffinity.GetRequiredNodeAffinity(pod).Match(node)
		return selected && !offering.ByRequest && matchesAll(selectors, node) && fits(requestsOf(pod), node, daemonsTake) > 0
	})
}
