package promise

import (
	"cmp"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/simulator/apiserver"
	"github.com/tenure-project/tenure/sdk"
)

// This file tells consolidation's own doing from a change of load, and sees to it that no pod moves twice between two changes.

const (
	// succeededWithin is how soon after a pod has gone its controller makes the next, if it still wants one.
	succeededWithin = time.Minute
	// joinsWithin is how long a new node's kubelet and agents go on writing to it.
	joinsWithin = time.Minute
)

// restChecker checks that under constant load consolidation comes to rest, and moves no pod twice.
type restChecker struct {
	*observer
	// constantSince is the last change of load. During a fault of the cloud it is when that ends.
	constantSince time.Time
	// draining counts consolidation's drains, and drainedAt is when the last ended. seriesSince is when they began to follow each other closely.
	draining               int
	drainedAt, seriesSince time.Time
	lineages               map[types.UID]*lineage
	// vacancies are the moved pods that have no successor yet.
	vacancies map[Workload][]*lineage
	stances   map[answerKey]stance
	holds     holds
	lulls     lulls
}

// lineage is what a pod hands on to its successor.
type lineage struct {
	// pod is the latest of them, and empty while that has yet to be made.
	pod types.UID
	// movedAt and movedFrom are of consolidation's last move, and plannedAt is when its series of drains began.
	movedAt, plannedAt time.Time
	movedFrom          *node
	// moving lasts until the successor is Ready.
	moving bool
	// load is nil until a pod is bound.
	load *poolLoad
}

// stance is what a plugin says of a node, less the times, which consolidation's own moves put off.
type stance struct {
	fails, holds bool
	cost         float64
}

func newRestChecker(o *observer) *restChecker {
	return &restChecker{
		observer: o, constantSince: o.now(),
		lineages: map[types.UID]*lineage{}, vacancies: map[Workload][]*lineage{}, stances: map[answerKey]stance{},
	}
}

// CloudChanged says that the cloud is not as it was, for this long or from now on.
func (c *Checker) CloudChanged(length time.Duration) { c.rest.changedUntil(c.now().Add(length)) }

func (c *restChecker) changed() { c.changedUntil(c.now()) }

func (c *restChecker) changedUntil(at time.Time) {
	if at.After(c.constantSince) {
		c.constantSince = at
	}
}

// notice must follow the checker's own record of the change.
func (c *restChecker) notice(change apiserver.Change) {
	switch change.Object().(type) {
	case *corev1.Pod:
		if before, after := apiserver.Sides[*corev1.Pod](change); !apiserver.PartOfNode(cmp.Or(after, before)) {
			c.noticePod(before, after, change.By != nil)
		}
	case *appsv1.Deployment:
		before, after := apiserver.Sides[*appsv1.Deployment](change)
		c.noticeDeployment(before, after, change.By != nil)
	case *corev1.Node:
		if before, after := apiserver.Sides[*corev1.Node](change); change.By == nil && !c.followsFromTenure(cmp.Or(after, before)) {
			c.changed()
		}
	case *v1alpha1.TenurePool:
		if change.By == nil {
			c.changed()
		}
	case *v1alpha1.Tenure:
		before, after := apiserver.Sides[*v1alpha1.Tenure](change)
		if change.By == nil || goesForOtherReason(before) != goesForOtherReason(after) {
			c.changed()
		}
		if c.noticeDrain(before, after); after != nil {
			c.noticeRetirement(before, after)
		}
	}
}

// goesForOtherReason returns the phase of a node that is due or going for anything but consolidation, or "".
func goesForOtherReason(tenure *v1alpha1.Tenure) v1alpha1.Phase {
	if tenure == nil || consolidates(tenure) || !underway(tenure) && tenure.Status.Decision != v1alpha1.Blocked {
		return ""
	}
	return tenure.Status.Phase
}

func consolidates(tenure *v1alpha1.Tenure) bool {
	return tenure != nil && (tenure.Status.Reason == v1alpha1.Empty || tenure.Status.Reason == v1alpha1.Underutilized)
}

// followsFromTenure reports whether someone else's write to a Node is only the result of a launch or a termination.
func (c *restChecker) followsFromTenure(object *corev1.Node) bool {
	m := c.machine(apiserver.MachineOf(object))
	return m.toldToTerminate || m.Pool != "" && c.now().Sub(m.node.joinedAt) < joinsWithin
}

// beingConsolidated returns the node of that name if consolidation is draining it, or else nil.
func (c *restChecker) beingConsolidated(name string) *node {
	if n := c.nodes[name]; n != nil {
		if tenure, _ := n.machine.tenure(); underway(tenure) && consolidates(tenure) {
			return n
		}
	}
	return nil
}

func (c *restChecker) noticePod(before, after *corev1.Pod, byTenure bool) {
	pod := cmp.Or(after, before)
	if before == nil {
		c.lineages[pod.UID] = c.lineageOfNew(pod)
	}
	l := c.lineages[pod.UID]
	removed := active(before) && !active(after)
	switch from := c.beingConsolidated(pod.Spec.NodeName); {
	case l.pod != pod.UID:
		// It has been moved, and is on its way out.
	case removed && from != nil && (byTenure || operated(pod) && !apiserver.Finished(pod)):
		c.move(pod, l, from)
	case byTenure && !removed:
	case l.moving && !removed:
		if l.moving = !Serving(after); !l.moving {
			c.hold(l.movedFrom, l.movedAt, c.now())
		}
	default:
		c.changed()
		c.count(l, after)
	}
	if takesRoom(after) && !takesRoom(before) {
		c.holdForMarks(after)
	}
	if after == nil {
		delete(c.lineages, pod.UID)
		c.awaitSuccessor(WorkloadOf(pod), l)
	}
}

// lineageOfNew takes a new pod for the successor of its workload's oldest vacancy. Under constant
// load each new pod is some moved pod's successor, so it makes no difference whose.
func (c *restChecker) lineageOfNew(pod *corev1.Pod) *lineage {
	workload := WorkloadOf(pod)
	if len(c.vacancies[workload]) == 0 {
		return &lineage{pod: pod.UID}
	}
	l := c.vacancies[workload][0]
	c.closeVacancy(workload, l)
	l.pod = pod.UID
	return l
}

func (c *restChecker) closeVacancy(workload Workload, l *lineage) {
	if c.vacancies[workload] = slices.DeleteFunc(c.vacancies[workload], func(other *lineage) bool { return other == l }); len(c.vacancies[workload]) == 0 {
		delete(c.vacancies, workload)
	}
}

// awaitSuccessor is for a pod that has gone. If it was moved and gets no successor, its workload has shrunk.
func (c *restChecker) awaitSuccessor(workload Workload, l *lineage) {
	if l.pod != "" {
		return
	}
	movedAt := l.movedAt
	c.agenda.After(succeededWithin, func() {
		if l.pod == "" && l.movedAt.Equal(movedAt) {
			c.closeVacancy(workload, l)
			c.changed()
			c.count(l, nil)
		}
	})
}

func (c *restChecker) move(pod *corev1.Pod, l *lineage, from *node) {
	// A pod that tolerates the taint may land on a node that is already draining. It has then not found its place yet.
	tenure, _ := from.machine.tenure()
	began := tenure.Status.Retirement.DrainStartedAt
	cameBack := began != nil && !pod.CreationTimestamp.Before(began) && tolerates(pod, corev1.Taint{Key: v1alpha1.TaintRetiring, Effect: corev1.TaintEffectNoSchedule})
	if l.plannedAt.After(c.constantSince) && !cameBack {
		c.violated(Rest, apiserver.KeyOf(pod).String(), "consolidation moved it off %s, and had moved it off %s %s before, though the load has been constant for %s",
			from.name, l.movedFrom.name, c.now().Sub(l.movedAt).Round(time.Second), c.now().Sub(c.constantSince).Round(time.Second))
	}
	l.pod, l.movedAt, l.plannedAt, l.movedFrom, l.moving = "", c.now(), c.seriesSince, from, true
	c.vacancies[WorkloadOf(pod)] = append(c.vacancies[WorkloadOf(pod)], l)
}

func (c *restChecker) noticeDeployment(before, after *appsv1.Deployment, byTenure bool) {
	if byTenure {
		name, pod := Restarted(c.api, after)
		if from := c.beingConsolidated(name); from != nil && pod != nil && c.lineages[pod.UID].pod == pod.UID {
			c.move(pod, c.lineages[pod.UID], from)
		}
		return
	}
	if before == nil || after == nil || maps.Equal(before.Spec.Template.Annotations, after.Spec.Template.Annotations) {
		return
	}
	// Someone has undone a restart. The old pod stays, and Tenure backs off for a week.
	c.changed()
	c.hold(nil, c.now(), c.now().Add(7*day))
	if _, pod := Restarted(c.api, before); pod != nil && c.lineages[pod.UID].pod != pod.UID {
		c.lineages[pod.UID] = &lineage{pod: pod.UID}
		c.count(c.lineages[pod.UID], pod)
	}
}

// count has a pod count towards its pool's load from its binding until its end. A move leaves it counted where it was.
func (c *restChecker) count(l *lineage, pod *corev1.Pod) {
	switch placed := active(pod) && takesRoom(pod); {
	case placed && l.load == nil:
		l.load = &poolLoad{requests: c.pods.bound[apiserver.KeyOf(pod)].requests}
		for name, pool := range c.pools {
			if n := c.nodes[pod.Spec.NodeName]; n != nil && c.selects(pool.latest(), n.latest()) {
				l.load.pool = max(l.load.pool, name)
			}
		}
		c.lulls.add(*l.load, 1, c.now())
	case !placed && l.load != nil:
		c.lulls.add(*l.load, -1, c.now())
		l.load = nil
	}
}

func (c *restChecker) noticeAnswer(key answerKey, said Answer) {
	now := stance{fails: said.Err != nil}
	for _, v := range said.Candidate {
		if len(v.Reasons) == 0 || slices.Contains(v.Reasons, sdk.Empty) || slices.Contains(v.Reasons, sdk.Underutilized) {
			now.holds, now.cost = now.holds || v.Hold, now.cost+v.Cost
			c.hold(c.nodes[key.node], c.now(), time.Unix(v.NotBefore, 0))
		}
	}
	// The same answer to another process is no change.
	key.controller = 0
	if last, asked := c.stances[key]; asked && last != now {
		c.changed()
	}
	c.stances[key] = now
}
