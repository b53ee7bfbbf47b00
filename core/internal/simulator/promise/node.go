package promise

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/simulator/agenda"
	"github.com/tenure-project/tenure/core/internal/simulator/apiserver"
	"github.com/tenure-project/tenure/providers"
)

// node is what was seen of one machine's Node.
type node struct {
	history[corev1.Node]
	name    string
	machine *machine
	// predecessor is the earlier node with the same name, if there was one.
	predecessor *node
	// cordonedByTenure and excludedByTenure record who set these marks, which the Node itself does not show.
	cordonedByTenure, excludedByTenure bool
	marksAlarm                         *agenda.Alarm
	// changedAt is when its marks or its phase last changed.
	changedAt time.Time
	// bornAt is when the Node says that it was made, and joinedAt when it was first seen.
	bornAt, joinedAt time.Time
	// unhealthyAt is when a plugin last named a repair for it, or failed to say.
	unhealthyAt time.Time
	// firstKarpenterReboot and lastKarpenterReboot are when it got the taint of such a reboot.
	firstKarpenterReboot, lastKarpenterReboot time.Time
	// keepAdvisedAt is when a plugin last asked that its instance be kept.
	keepAdvisedAt time.Time
	// answeredBy is when the controller has surely received the plugin's next answer, or timed out waiting for it.
	answeredBy time.Time
	// unhealthyAnswers lists the plugins' current answers that name a repair or failed. It is empty for a healthy node.
	unhealthyAnswers []answerKey
	episodes         []*episode
	silenceWatched   bool
	closureWatched   bool
}

func (c *Checker) noticeNode(before, after *corev1.Node, by *apiserver.Caller) {
	object := cmp.Or(after, before)
	m := c.machine(apiserver.MachineOf(object))
	if m.node == nil {
		m.node = &node{name: object.Name, machine: m, predecessor: c.nodes[object.Name], bornAt: object.CreationTimestamp.Time, joinedAt: c.now()}
		m.node.marksAlarm = c.agenda.NewAlarm(func() { c.checkMarks(m.node) })
	}
	n := m.node
	n.add(c.now(), after)
	c.nodes[object.Name] = n
	c.budgets.recount(n)
	c.watchDate(n, before, after)
	n.noteKarpenterReboot(before, after, c.now())
	c.noticeReservation(n, before, after)
	if closed(after) && !n.closureWatched {
		c.watchClosed(n, c.now())
	}
	if silent(after) {
		c.budgets.watchSilence(n)
	}
	if after == nil {
		c.agenda.After(remembered, func() {
			if c.nodes[object.Name] == n && n.latest() == nil {
				delete(c.nodes, object.Name)
			}
		})
	}
	if by != nil {
		c.checkNodeWrite(n, before, after, by)
	}
	if after == nil || before == nil {
		n.cordonedByTenure, n.excludedByTenure = false, false
		return
	}
	if before.Spec.Unschedulable != after.Spec.Unschedulable {
		n.cordonedByTenure = after.Spec.Unschedulable && by != nil
	}
	if excluded(before) != excluded(after) {
		n.excludedByTenure = excluded(after) && by != nil
	}
	if by != nil {
		c.watchMarks(n)
	}
}

func excluded(object *corev1.Node) bool {
	_, labelled := object.Labels[corev1.LabelNodeExcludeBalancers]
	return labelled
}

func tainted(object *corev1.Node, key string) bool {
	return slices.ContainsFunc(object.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == key })
}

// markedSick reports whether the candidate taint is the one that keeps pods off a node with a fault.
func markedSick(object *corev1.Node) bool {
	return slices.Contains(object.Spec.Taints, corev1.Taint{Key: v1alpha1.TaintCandidate, Value: string(v1alpha1.Unhealthy), Effect: corev1.TaintEffectPreferNoSchedule})
}

// markedAboutToGo reports whether the candidate taint is the soft one of a node that is about to go for the reason that it names.
func (c *Checker) markedAboutToGo(n *node) bool {
	object := n.latest()
	marked := func(reason v1alpha1.Reason) bool {
		return slices.Contains(object.Spec.Taints, corev1.Taint{Key: v1alpha1.TaintCandidate, Value: string(reason), Effect: corev1.TaintEffectPreferNoSchedule})
	}
	lately := func(test func(*corev1.Node) bool) bool { return n.ever(c.now().Add(-marksLinger-c.leeway()), test) }
	switch {
	case marked(v1alpha1.Expired):
		return c.verdicts.mayExpireBy(n, c.now().Add(time.Hour+c.leeway()))
	case marked(v1alpha1.Requested):
		return lately(requested) || object.DeletionTimestamp != nil
	case marked(v1alpha1.Empty), marked(v1alpha1.Underutilized):
		// It waits for a hold, the window or the load, none of which outlasts the time in which consolidation must rest.
		n.marksAlarm.Within(restsWithin)
		return c.rest.whyLate() == ""
	case marked(v1alpha1.Reason(v1alpha1.SpareRoom)):
		return c.mayHoldSpare(n)
	case marked(v1alpha1.Interrupted):
		return n.machine.Notice != nil || c.mayKnowOfMaintenance(n.machine, c.now().Add(-marksLinger))
	case marked(v1alpha1.Scheduled):
		return c.mayKnowOfMaintenance(n.machine, c.now().Add(-marksLinger))
	default:
		return marked("Maintenance") && (lately(mayBeInMaintenance) || c.mayBeLeftToKarpenter(n, c.now().Add(-marksLinger)))
	}
}

// mayHoldSpare reports whether the node's pool has lately had spare room, and the node has lately been empty.
func (c *Checker) mayHoldSpare(n *node) bool {
	since := c.now().Add(-marksLinger - c.leeway())
	tenure, _ := n.machine.tenure()
	keepsSpare := func(pool *v1alpha1.TenurePool) bool {
		return pool != nil && pool.Spec.Launch != nil && len(pool.Spec.Launch.Spare) > 0
	}
	return tenure != nil && c.pools[tenure.Spec.Pool].ever(since, keepsSpare) && !slices.ContainsFunc(c.api.PodsOn(n.name), func(pod *corev1.Pod) bool {
		return active(pod) && !apiserver.PartOfNode(pod) && pod.Status.StartTime != nil && pod.Status.StartTime.Time.Before(since)
	})
}

func (c *Checker) checkNodeWrite(n *node, before, after *corev1.Node, by *apiserver.Caller) {
	tenure, _ := n.machine.tenure()
	if after == nil || before.DeletionTimestamp == nil && after.DeletionTimestamp != nil {
		// Letting go of a Node that someone deleted is no deletion, if no enforcing pool holds it.
		released := by.Call == "EditNode" && !c.enforced(before, by.Horizon)
		if n.machine.State != providers.Gone && !released {
			c.violated(GoneFirst, before.Name, "the Node was deleted while its instance was %s", n.machine.State)
		}
		return
	}
	if before.Spec.Unschedulable && !after.Spec.Unschedulable && !n.cordonedByTenure && before.Annotations[providers.AnnotationBorrowed] == "" {
		c.violated(NoLeftovers, before.Name, "someone else's cordon was lifted")
	}
	if hardTaint(after) != "" && hardTaint(before) == "" {
		c.budgets.checkHardTaint(n, by)
	}
	if excluded(after) && !excluded(before) {
		c.checkLoadBalancerExclusion(n, by)
	}
	for _, key := range []string{v1alpha1.TaintCandidate, v1alpha1.TaintRetiring} {
		// A release taints a replacement while it sees whether that is empty.
		if tainted(after, key) && !tainted(before, key) && tenure != nil && (!c.releasing || tenure.Status.Launch == nil) {
			c.checkHandsOff(tenure, by, "it was tainted "+key)
		}
	}
}

func (c *observer) enforced(object *corev1.Node, horizon time.Time) bool {
	for _, pool := range c.pools {
		if pool.always(horizon, func(p *v1alpha1.TenurePool) bool { return enforcing(p) && c.selects(p, object) }) {
			return true
		}
	}
	return false
}

// marksLinger is how long a mark may outlast its reason.
const marksLinger = 30 * time.Second

func (c *Checker) watchMarks(n *node) {
	n.changedAt = c.now()
	n.marksAlarm.Within(marksLinger)
}

func (c *Checker) checkMarks(n *node) {
	object := n.latest()
	if object == nil || !n.marksAlarm.Reached(n.changedAt.Add(marksLinger)) || !n.marksAlarm.Reached(c.hinderedUntil.Add(recovery)) {
		return
	}
	tenure, _ := n.machine.tenure()
	if underway(tenure) || markedSick(object) && !n.marksAlarm.Reached(n.answeredBy.Add(marksLinger)) {
		return
	}
	var left string
	switch {
	case tainted(object, v1alpha1.TaintRetiring):
		left = "the taint " + v1alpha1.TaintRetiring
	case tainted(object, v1alpha1.TaintCandidate) && !closed(object) && !in(tenure, v1alpha1.Candidate) && (!markedSick(object) || len(n.unhealthyAnswers) == 0) && !c.markedAboutToGo(n):
		left = "the taint " + v1alpha1.TaintCandidate
	case n.excludedByTenure:
		left = "the label " + corev1.LabelNodeExcludeBalancers
	case n.cordonedByTenure:
		left = "the cordon"
	default:
		return
	}
	c.violated(NoLeftovers, object.Name, "it still has %s, though its phase is %q", left, phaseOf(tenure))
}

// writeLedger counts Tenure's writes since anything else happened.
type writeLedger struct {
	byObject map[string]int
	last     time.Time
	lastOn   string
}

// maxWrites is more writes to one object than any retirement needs, retries and all.
const maxWrites = 40

func (w *writeLedger) reset() { w.byObject = nil }

func (c *Checker) countWrite(change apiserver.Change) {
	if change.By == nil {
		c.writes.reset()
		return
	}
	if extended(apiserver.Sides[*v1alpha1.Tenure](change)) {
		return // A drain that waits for a budget moves its deadline back a little at a time. Promise 8 judges that.
	}
	if c.writes.byObject == nil {
		c.writes.byObject = map[string]int{}
	}
	if before, after := apiserver.Sides[*v1alpha1.Tenure](change); before != nil && after != nil && before.Status.Phase != after.Status.Phase {
		// A pool's status counts its nodes, so each change of phase is news to it.
		delete(c.writes.byObject, after.Spec.Pool)
		if backOff := after.Status.BackOff; underway(before) && backOff != nil && backOff.Until.Sub(c.now()) > time.Hour {
			// A try that comes hours later is another retirement. Promise 15 limits how many there are.
			delete(c.writes.byObject, after.Name)
			delete(c.writes.byObject, after.Status.NodeName)
		}
	}
	name := change.Object().GetName()
	c.writes.last, c.writes.lastOn = c.now(), change.By.Call+" "+name
	if change.By.Call == "EvictPod" {
		return // Each eviction of a large drain draws on the same PodDisruptionBudget.
	}
	if c.now().Before(c.hinderedUntil) {
		return // Two leaders may undo each other's writes, and a lost reply is followed by the same write again.
	}
	if c.writes.byObject[name]++; c.writes.byObject[name] == maxWrites {
		c.violated(NoLeftovers, name, "it was written %d times (last by %s) while nothing else happened", maxWrites, change.By.Call)
	}
}
