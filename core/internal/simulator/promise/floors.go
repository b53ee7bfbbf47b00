package promise

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/simulator/apiserver"
	"github.com/tenure-project/tenure/providers"
)

// This file checks a pool's minNodes and spare room: consolidation takes neither away, nothing is launched
// for a minimum that is met, and at rest both are met. Each entry of spare room is judged by itself.

// minNodesOf is the least that the pool has asked for since the horizon.
func (c *observer) minNodesOf(pool string, horizon time.Time) (least, most int) {
	var asked []int
	for version := range c.pools[pool].since(horizon) {
		if asked = append(asked, 0); version != nil && version.Spec.Launch != nil {
			asked[len(asked)-1] = int(version.Spec.Launch.MinNodes)
			if limit, found := version.Spec.Launch.Limits[v1alpha1.LimitNodes]; found {
				asked[len(asked)-1] = min(asked[len(asked)-1], int(limit.Value()))
			}
		}
	}
	if len(asked) == 0 {
		return 0, 0
	}
	return slices.Min(asked), slices.Max(asked)
}

func inService(tenure *v1alpha1.Tenure) bool {
	return tenure == nil || in(tenure, v1alpha1.Active, v1alpha1.Candidate)
}

// mayServe lists the pool's nodes that may have been Ready and in service since the horizon.
func (c *observer) mayServe(pool string, horizon time.Time) (nodes []*node) {
	for _, n := range c.nodes {
		_, p := n.machine.tenure()
		if c.mayHold(pool, n, horizon) && (p == nil || p.ever(horizon, inService)) &&
			n.ever(horizon, func(object *corev1.Node) bool { return object != nil && apiserver.NodeReady(object) }) {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

func (c *Checker) checkFloors(before, after *v1alpha1.Tenure, by *apiserver.Caller) {
	switch {
	case before == nil && after.Status.Launch != nil && after.Status.Launch.For != "":
		c.checkFloorLaunch(after, by.Horizon)
	case in(before, v1alpha1.Replacing) && in(after, v1alpha1.Draining) && consolidates(after) && !givenUp(after) && c.nodeOf(after) != nil:
		c.checkFloorsStay(after, c.nodeOf(after), by.Horizon)
	}
}

// checkFloorsStay is for a node that consolidation begins to drain.
func (c *Checker) checkFloorsStay(tenure *v1alpha1.Tenure, going *node, horizon time.Time) {
	pool := c.pools[tenure.Spec.Pool].latest()
	if pool == nil || pool.Spec.Launch == nil || pool.Spec.Launch.MinNodes == 0 && len(pool.Spec.Launch.Spare) == 0 {
		return
	}
	others := slices.DeleteFunc(c.mayServe(pool.Name, horizon), func(n *node) bool { return n == going })
	if least, _ := c.minNodesOf(pool.Name, horizon); len(others) < least {
		c.violated(Floors, going.name, "consolidation drains it, which leaves %d Ready nodes of a minNodes of %d", len(others), least)
	}
	// Under limits, spare room gives way to pods.
	if limited(pool) || !c.poolRecord(pool.Name).editedAt.Before(horizon) {
		return
	}
	for i, spare := range pool.Spec.Launch.Spare {
		var left int64
		for _, n := range others {
			if object := n.latest(); object == nil {
				left = int64(spare.Pods)
			} else {
				left += spareOn(spare, object, c.pods.on(n.name).least(horizon))
			}
		}
		if left < int64(spare.Pods) && open(pool, going.latest(), v1alpha1.TaintRetiring, v1alpha1.TaintCandidate) && spareOn(spare, going.latest(), c.pods.on(going.name).requested) > 0 {
			c.violated(Floors, going.name, "consolidation drains it, which leaves room for %d of the %d pods of spare[%d]", left, spare.Pods, i)
		}
	}
}

// spareOn counts the spare pods that fit on a node.
func spareOn(spare v1alpha1.Spare, object *corev1.Node, taken amounts) int64 {
	if !labels.SelectorFromSet(spare.NodeSelector).Matches(labels.Set(object.Labels)) {
		return 0
	}
	return fits(amountsOf(spare.Requests, 1), object, taken)
}

// open reports whether the node takes pods that tolerate the pool's taints, and those of the given keys.
func open(pool *v1alpha1.TenurePool, object *corev1.Node, keys ...string) bool {
	return object != nil && apiserver.NodeReady(object) && !object.Spec.Unschedulable && !slices.ContainsFunc(object.Spec.Taints, func(taint corev1.Taint) bool {
		own := slices.ContainsFunc(pool.Spec.Launch.Taints, func(other corev1.Taint) bool { return other.MatchTaint(&taint) })
		return taint.Effect != corev1.TaintEffectPreferNoSchedule && !own && !slices.Contains(keys, taint.Key)
	})
}

// checkFloorLaunch is for a launch that no pod needs. It is judged a moment later, when the rest of its step has been stored too.
func (c *Checker) checkFloorLaunch(launch *v1alpha1.Tenure, horizon time.Time) {
	pool := launch.Spec.Pool
	if !c.pools[pool].ever(horizon, mayBeWorking) {
		c.violated(HandsOff, launch.Name, "it was launched for %s, though pool %s is paused or only observes", launch.Status.Launch.For, pool)
	}
	if launch.Status.Launch.For != v1alpha1.MinimumSize {
		return
	}
	c.agenda.After(promptly, func() {
		_, most := c.minNodesOf(pool, horizon)
		size := 0
		for _, tenure := range c.api.Tenures.List() {
			if tenure.Spec.Pool == pool && tenure.UID != launch.UID && c.surelyCounted(tenure, horizon) {
				size++
			}
		}
		if size >= most && c.unhindered(horizon) {
			c.violated(Floors, launch.Name, "it was launched for a minNodes of %d, though the pool had %d", most, size)
		}
	})
}

// surelyCounted reports whether the Tenure has had a Ready node in service, or a machine on its way, all the time since the horizon.
func (c *Checker) surelyCounted(tenure *v1alpha1.Tenure, horizon time.Time) bool {
	m := c.machines[tenure.Status.ProviderID]
	if m == nil || c.mayBeShifted(m.Choice.Zone, horizon) || m.State != providers.Running && m.State != providers.Pending || !c.misinformedAt.Before(horizon.Add(-time.Hour)) {
		return false
	}
	return c.tenureRecords[tenure.UID].always(horizon, func(t *v1alpha1.Tenure) bool {
		return t != nil && !givenUp(t) && (in(t, v1alpha1.Launching) || inService(t) && c.holds(t.Spec.Pool, m.node, horizon) && m.node.readyThroughout(horizon))
	})
}

// checkFloorsMet is for a pool at rest whose launches work.
func (c livenessChecker) checkFloorsMet(pool *v1alpha1.TenurePool, ending Ending) {
	if pool.Spec.Launch == nil || paused(c.pools[pool.Name].latest()) {
		return
	}
	serving := c.mayServe(pool.Name, c.now())
	if least, _ := c.minNodesOf(pool.Name, c.now()); len(serving) < least && c.couldLaunch(pool, v1alpha1.Spare{}, ending) {
		c.violated(Floors, "pool "+pool.Name, "it rests with %d Ready nodes of a minNodes of %d", len(serving), least)
	}
	if limited(pool) && (c.unbound > 0 || slices.ContainsFunc(serving, func(n *node) bool { return slices.Contains(ending.Excuses[n.name], "NoRoom") })) {
		return
	}
	for i, spare := range pool.Spec.Launch.Spare {
		var room int64
		for _, n := range serving {
			if open(pool, n.latest()) {
				room += spareOn(spare, n.latest(), c.pods.on(n.name).requested)
			}
		}
		if room < int64(spare.Pods) && c.couldLaunch(pool, spare, ending) {
			c.violated(Floors, "pool "+pool.Name, "it rests with room for %d of the %d pods of spare[%d]", room, spare.Pods, i)
		}
	}
}

// couldLaunch reports whether the pool could surely launch a node with room for such a pod, within its limits.
func (c livenessChecker) couldLaunch(pool *v1alpha1.TenurePool, spare v1alpha1.Spare, ending Ending) bool {
	pod := &corev1.Pod{Spec: corev1.PodSpec{
		NodeSelector: spare.NodeSelector, Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
		Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: spare.Requests}}},
	}}
	unlimited := pool.DeepCopy()
	unlimited.Spec.Launch.Limits = nil
	return c.launchable(pod, unlimited, slices.DeleteFunc(slices.Clone(ending.Offerings(pool.Name)), func(o providers.Offering) bool { return c.passesLimits(pool, o) }))
}

// passesLimits reports whether one more node of the offering would.
func (c livenessChecker) passesLimits(pool *v1alpha1.TenurePool, offering providers.Offering) bool {
	for name, limit := range pool.Spec.Launch.Limits {
		use := func(allocatable corev1.ResourceList) int64 {
			if quantity := allocatable[name]; name != v1alpha1.LimitNodes {
				return quantity.MilliValue()
			}
			return 1000
		}
		total := use(offering.Allocatable)
		for _, object := range c.api.Nodes.List() {
			if c.selects(pool, object) {
				total += use(object.Status.Allocatable)
			}
		}
		if total > limit.MilliValue() {
			return true
		}
	}
	return false
}

// awaitsMinimum reports whether a node that goes must first be made up for, and the pool's limits leave no launch for that.
func (c livenessChecker) awaitsMinimum(pool *v1alpha1.TenurePool, ending Ending) bool {
	least, _ := c.minNodesOf(pool.Name, c.now())
	return least > 0 && len(c.mayServe(pool.Name, c.now())) <= least && !c.couldLaunch(pool, v1alpha1.Spare{}, ending)
}
