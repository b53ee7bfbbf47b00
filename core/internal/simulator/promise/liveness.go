package promise

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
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
	// Excuses are the kinds of blocker that the engine gives for each node. The checker verifies each.
	Excuses map[string][]string
	// Offerings lists what a pool's provider has.
	Offerings func(pool string) []providers.Offering
}

// AtRest is for the end of a run whose faults stopped long ago.
func (c *Checker) AtRest(ending Ending) { livenessChecker{c}.check(ending) }

// livenessChecker reads every other part, to judge whether all that was due has been done.
type livenessChecker struct{ *Checker }

func (c livenessChecker) check(ending Ending) {
	if quiet := c.now().Sub(c.writes.last); quiet < quietFor && !c.retrying() {
		c.violated(Liveness, "the cluster", "it has not come to rest: %s came %s before the end", c.writes.lastOn, quiet.Round(time.Second))
	}
	for _, tenure := range c.api.Tenures.List() {
		if (underway(tenure) || in(tenure, v1alpha1.Launching)) && !paused(c.pools[tenure.Spec.Pool].latest()) && !c.mayStillRun(tenure) && !c.mayStayKept(tenure) {
			c.violated(Liveness, subject(tenure), "it is still %s", tenure.Status.Phase)
		}
	}
	for _, pool := range c.api.Pools.List() {
		if !enforcing(pool) {
			continue
		}
		for _, object := range c.api.Nodes.List() {
			if n := c.nodes[object.Name]; c.holds(pool.Name, n, c.now()) {
				c.checkNothingDue(pool, n, ending)
			}
		}
		if c.failing(pool.Name, catchUp) {
			continue
		}
		c.checkFloorsMet(pool, ending)
		for _, pod := range c.api.Pods.List() {
			if pod.Spec.NodeName == "" && c.launchable(pod, pool, ending.Offerings(pool.Name)) {
				c.violated(Liveness, apiserver.KeyOf(pod).String(), "it is pending, though pool %s could launch a node for it", pool.Name)
			}
		}
	}
}

// catchUp is how long the work that a back-off held up may take once that is over.
const catchUp = 2 * time.Hour

// retrying reports whether Tenure has cause to be writing still: a back-off may end at any time, and a slow budget paces a roll.
func (c livenessChecker) retrying() bool {
	for name := range c.poolRecords {
		if c.failing(name, catchUp) || c.hasExtendedDrain(name) {
			return true
		}
	}
	return slices.ContainsFunc(c.api.Tenures.List(), c.backsOff)
}

// backsOff reports whether a node has been called off again and again, and its back-off is running or has just ended.
func (c livenessChecker) backsOff(tenure *v1alpha1.Tenure) bool {
	backOff := tenure.Status.BackOff
	return backOff != nil && len(c.tenureRecords[tenure.UID].callOffs) > 1 && c.now().Sub(backOff.Until.Time) < quietFor
}

// mayStillRun reports whether a launch or a retirement has a true reason not to be over.
func (c livenessChecker) mayStillRun(tenure *v1alpha1.Tenure) bool {
	p := c.tenureRecords[tenure.UID]
	if p.drainExtended() && (c.pdbs.mayExtend(p) || c.mayAwaitLateRoom(tenure, p)) {
		return true
	}
	waitsForRoom := in(tenure, v1alpha1.Replacing, v1alpha1.Draining) && c.failing(tenure.Spec.Pool, 0)
	begun := p.startedAt
	if in(tenure, v1alpha1.Launching) {
		begun = tenure.CreationTimestamp.Time
	}
	return waitsForRoom || c.now().Sub(begun) < catchUp && c.retrying()
}

func (c livenessChecker) checkNothingDue(pool *v1alpha1.TenurePool, n *node, ending Ending) {
	object := n.latest()
	tenure, _ := n.machine.tenure()
	if tenure == nil {
		c.violated(Liveness, object.Name, "it has no Tenure")
		return
	}
	c.checkRequestCleared(n, tenure)
	reason, blockers := c.verdicts.due(pool, n, ending.Controller), ending.Excuses[object.Name]
	c.checkStoredBlockers(tenure, blockers)
	if tenure.Status.Reason == v1alpha1.Empty && slices.Equal(blockers, []string{"Budget"}) && !c.budgets.budgetIsFull(pool, tenure) {
		c.violated(Ends, object.Name, "it is empty, and waits for a budget that only nodes that are not Ready take up")
	}
	if reason != "" && !underway(tenure) && !slices.ContainsFunc(blockers, func(kind string) bool { return c.blocks(kind, pool, n, tenure, ending) }) {
		c.violated(Liveness, object.Name, "it is due (%s), and of its blockers %v none is true", reason, blockers)
	}
}

// checkStoredBlockers holds a Tenure to naming the kinds of blocker that the engine has, once nothing has been written for a long time.
func (c livenessChecker) checkStoredBlockers(tenure *v1alpha1.Tenure, kinds []string) {
	stored := sets.New[string]()
	for _, b := range tenure.Status.BlockedBy {
		stored.Insert(b.Kind)
	}
	if c.now().Sub(c.writes.last) >= quietFor && !underway(tenure) && !stored.Equal(sets.New(kinds...)) {
		c.violated(Ends, subject(tenure), "its Tenure names the blockers %v, but they are %v", sets.List(stored), kinds)
	}
}

// due returns a reason for which the node should have gone, if there is one.
func (c *verdictChecker) due(pool *v1alpha1.TenurePool, n *node, controller int) v1alpha1.Reason {
	object, now := n.latest(), c.now().Unix()
	unhealthy := slices.ContainsFunc(standing(c.lastAnswers(controller, pool, object.Name, sdk.HookRepair)), func(v sdk.RepairVerdict) bool { return v.At <= now })
	expired := slices.ContainsFunc(c.lastAnswers(controller, pool, object.Name, sdk.HookExpiration), func(last answer) bool {
		return slices.ContainsFunc(last.Expiration, func(v sdk.ExpirationVerdict) bool { return v.At <= now })
	})
	drifts := pool.Spec.Drift.Mode != v1alpha1.DriftNever && (pool.Spec.Drift.Mode != "" || pool.Spec.Launch != nil)
	switch {
	case n.machine.State != providers.Running:
		return v1alpha1.Interrupted
	case requested(object) || object.DeletionTimestamp != nil:
		return v1alpha1.Requested
	case n.machine.Maintenance != nil:
		return v1alpha1.Scheduled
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

// daemonsTake is more than the daemons of any generated scenario ask of a node.
var daemonsTake = amounts{500, 1 << 30, 5}

func dependsOnOthers(pod *corev1.Pod) bool {
	affinity := cmp.Or(pod.Spec.Affinity, &corev1.Affinity{})
	// A new node always has a hostname of its own, but may have to share any other domain.
	apart := cmp.Or(affinity.PodAntiAffinity, &corev1.PodAntiAffinity{}).RequiredDuringSchedulingIgnoredDuringExecution
	return len(pod.Spec.TopologySpreadConstraints) > 0 || affinity.PodAffinity != nil || namesClaim(pod) ||
		slices.ContainsFunc(apart, func(term corev1.PodAffinityTerm) bool { return term.TopologyKey != corev1.LabelHostname })
}

// launchable reports whether a pool could surely launch a node for a pod. Limits, and constraints on other pods, leave that in doubt.
func (c livenessChecker) launchable(pod *corev1.Pod, pool *v1alpha1.TenurePool, offerings []providers.Offering) bool {
	launch := pool.Spec.Launch
	if launch == nil || limited(pool) || dependsOnOthers(pod) || c.pods.remoteDevices && len(pod.Spec.ResourceClaims) > 0 || !tolerates(pod, launch.Taints...) {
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
		if c.shownBy(pool.Name, offering.InstanceType) {
			c.agents.serve(node)
		}
		selected, _ := nodeaffinity.GetRequiredNodeAffinity(pod).Match(node)
		taken := daemonsTake
		taken.add(published(offering), -1)
		return selected && !offering.ByRequest && tolerates(pod, offering.Taints...) && matchesAll(selectors, node) && fits(c.needsOf(pod), node, taken) > 0
	})
}

// blocks reports whether a blocker that the engine gave for a node is really there.
func (c livenessChecker) blocks(kind string, pool *v1alpha1.TenurePool, n *node, tenure *v1alpha1.Tenure, ending Ending) bool {
	object, now := n.latest(), c.now()
	pods := slices.DeleteFunc(c.api.PodsOn(object.Name), func(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil })
	switch kind {
	case "Paused":
		return paused(c.pools[pool.Name].latest())
	case "DoNotRepair":
		return markOn(object, doNotRepair) != ""
	case "DoNotDisrupt":
		return markOn(object, doNotDisrupt) != "" || slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return Marked(pod, now) })
	case "Maintenance":
		return mayBeInMaintenance(object) || c.mayBeLeftToKarpenter(n, now)
	case "PodDisruptionBudget":
		return slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return c.blockedByPDB(pod, pool.Name) })
	case "Rollout":
		return slices.ContainsFunc(pods, c.evictions.awaitsRollout)
	case "LastReplica":
		return c.evictions.holdsLastReplica(pods)
	case "RunsToCompletion":
		return slices.ContainsFunc(pods, c.evictions.losesWork)
	case "Gang":
		return slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return len(c.gangmates(pod)) > 0 })
	case "LocalVolume":
		return c.storage.dataOn(object, now) != ""
	case "SharedClaim":
		return slices.ContainsFunc(pods, c.sharesClaim)
	case "NoController":
		return slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return apiserver.OwnerKind(pod) == "" })
	case "RebootFailed":
		return c.failedReboot(pool.Name, now) != ""
	case "BackOff":
		return c.inBackOff(tenure)
	case "Budget":
		return c.budgets.budgetIsFull(pool, tenure)
	case "Restraint", "CatchUp":
		if c.budgets.unreplaced(pool) > 0 {
			return true
		}
		// These wait for other retirements. At the end of a run, only a back-off or a PodDisruptionBudget can still be delaying those.
		return c.failing(pool.Name, 0) || c.hasExtendedDrain(pool.Name)
	case "Policy", "PolicyError":
		return c.verdicts.held(ending.Controller, pool, n, tenure.Status.Reason)
	case "NoRoom":
		return c.lacksRoom(pool, tenure, slices.DeleteFunc(pods, apiserver.PartOfNode), ending)
	default:
		return false
	}
}

// inBackOff reports whether a back-off is running, and will end in time.
func (c *observer) inBackOff(tenure *v1alpha1.Tenure) bool {
	backOff := tenure.Status.BackOff
	longest := longestBackOff
	if backOff != nil && backOff.Gate != "" {
		longest = longestGateBackOff
	} else if backOff != nil && backOff.Refused {
		longest = day
	}
	return backOff != nil && backOff.Until.After(c.now()) && backOff.Until.Sub(c.now()) <= longest+c.leeway()
}

// blockedByPDB reports whether a pod's budget refuses, or may have nothing to spare beyond what other drains need of it.
func (c livenessChecker) blockedByPDB(pod *corev1.Pod, pool string) bool {
	if _, refusal := c.api.Admit(pod); refusal != nil && !c.evictions.restartable(pod, pool, c.now()) && !c.evictions.awaitsOperator(pod, c.now()) {
		return true
	}
	for _, budget := range c.api.BudgetsOver(pod) {
		for _, f := range c.poolRecords {
			for p := range f.underway {
				if slices.Contains(p.budgets, apiserver.KeyOf(budget)) {
					return true
				}
			}
		}
	}
	return false
}

func (c *budgetChecker) budgetIsFull(pool *v1alpha1.TenurePool, tenure *v1alpha1.Tenure) bool {
	now := c.now()
	count := c.countFor(tenure, &apiserver.Caller{Horizon: now, DecidedAt: now})
	taken := len(count.beside(tenure, func(*v1alpha1.Tenure) bool { return true }))
	return taken+c.unreplaced(pool) >= allowance(pool, tenure.Status.Reason, len(count.counted), now) || c.waitsForDomainOrPause(pool, tenure, count)
}

// unreplaced counts the nodes that have gone, and that a limit or a launch that fails leaves with no replacement.
func (c *budgetChecker) unreplaced(pool *v1alpha1.TenurePool) (count int) {
	pending := slices.ContainsFunc(c.api.Pods.List(), func(pod *corev1.Pod) bool { return pod.Spec.NodeName == "" })
	if pending && limited(pool) || c.failing(pool.Name, 0) {
		for p := range c.poolRecord(pool.Name).owing {
			if !disrupting(p.latest()) {
				count++
			}
		}
	}
	return count
}

func (c livenessChecker) lacksRoom(pool *v1alpha1.TenurePool, tenure *v1alpha1.Tenure, pods []*corev1.Pod, ending Ending) bool {
	switch {
	case c.failing(pool.Name, 0) || limited(pool) && len(pods) > 0 || c.inBackOff(tenure) || c.awaitsMinimum(pool, ending):
		return true
	case tenure.Status.Reason != v1alpha1.Unhealthy && c.launches.atSurgeLimit(pool.Name):
		return true
	case tenure.Status.Mode == v1alpha1.Eventual || tenure.Status.Mode == v1alpha1.Forceful:
		// The deadline forces a pod that fits nowhere, unless a new node has shown that a roll would strand it.
		if tenure.Status.Mode == v1alpha1.Forceful || tenure.Status.Reason == v1alpha1.Unhealthy {
			return false
		}
		pods = slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return !c.newNodeLacked(pod, pool.Name) })
	}
	return slices.ContainsFunc(pods, func(pod *corev1.Pod) bool {
		// A drain that goes ahead of its replacement cannot wait for a pod's successor.
		w := c.workloads[WorkloadOf(pod)]
		if pool.Spec.Replacement == v1alpha1.TerminateFirst && (len(c.api.BudgetsOver(pod)) > 0 || w != nil && w.pods > 1) {
			return true
		}
		if pool.Spec.Launch != nil && !raisesGroup(pool) {
			return !c.launchable(pod, pool, ending.Offerings(pool.Name))
		}
		return !c.fitsOnCopy(pod)
	})
}

// fitsOnCopy reports whether a pod could surely run on a new node like its own.
func (c livenessChecker) fitsOnCopy(pod *corev1.Pod) bool {
	fresh := c.api.Nodes.Named(pod.Spec.NodeName).DeepCopy()
	fresh.Name += "-twin"
	fresh.Labels = labels.Merge(fresh.Labels, labels.Set{corev1.LabelHostname: fresh.Name})
	c.agents.serve(fresh)
	selected, _ := nodeaffinity.GetRequiredNodeAffinity(pod).Match(fresh)
	return selected && !dependsOnOthers(pod) && matchesAll(c.volumeSelectors(pod), fresh)
}

func (c *observer) hasExtendedDrain(pool string) bool {
	for p := range c.poolRecord(pool).underway {
		if p.drainExtended() {
			return true
		}
	}
	return false
}
