package promise

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/simulator/apiserver"
	"github.com/tenure-project/tenure/core/internal/view"
)

// amounts are CPU in thousandths, memory, pods, and all devices together. Telling more apart would only make room scarcer, so this errs on Tenure's side.
type amounts [4]int64

func amountsOf(list corev1.ResourceList, pods int64) amounts {
	var devices int64
	for name, quantity := range list {
		if strings.Contains(string(name), "/") {
			devices += quantity.Value()
		}
	}
	return amounts{list.Cpu().MilliValue(), list.Memory().Value(), pods, devices}
}

func requestsOf(pod *corev1.Pod) amounts {
	return amountsOf(resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{}), 1)
}

func (a *amounts) add(other amounts, sign int64) {
	for i := range a {
		a[i] += sign * other[i]
	}
}

// podLedger keeps the sums that judging room needs.
type podLedger struct {
	loads map[string]*load
	bound map[view.Key]loadChange
	// moved holds each owner's recent evictions, whose successors take room too.
	moved map[view.Key][]eviction
	// remoteDevices means that some device is not one node's own. Claims are then not counted.
	remoteDevices bool
	// withRoom names the nodes on which room was last found.
	withRoom []string
	// leftAt is when a pod last left a node.
	leftAt time.Time
}

type eviction struct {
	at time.Time
	by int
}

// load is what is on one node.
type load struct {
	requested amounts
	// recent are the latest changes to it, oldest first.
	recent      []loadChange
	attachments []attachment
}

type loadChange struct {
	at       time.Time
	requests amounts
}

func newPodLedger() podLedger {
	return podLedger{loads: map[string]*load{}, bound: map[view.Key]loadChange{}, moved: map[view.Key][]eviction{}}
}

func (l *podLedger) on(node string) *load {
	if l.loads[node] == nil {
		l.loads[node] = &load{}
	}
	return l.loads[node]
}

func (l *podLedger) boundAt(pod *corev1.Pod) time.Time { return l.bound[apiserver.KeyOf(pod)].at }

func takesRoom(pod *corev1.Pod) bool {
	return pod != nil && pod.Spec.NodeName != "" && !apiserver.Finished(pod)
}

func (l *podLedger) note(before, after *corev1.Pod, needsOf func(*corev1.Pod) amounts, now time.Time) {
	if takesRoom(before) == takesRoom(after) {
		return
	}
	pod := cmp.Or(after, before)
	load := l.on(pod.Spec.NodeName)
	if !takesRoom(after) {
		load.requested.add(l.bound[apiserver.KeyOf(pod)].requests, -1)
		delete(l.bound, apiserver.KeyOf(pod))
		l.leftAt = now
		return
	}
	change := loadChange{now, needsOf(pod)}
	l.bound[apiserver.KeyOf(pod)] = change
	load.grow(change)
}

func (l *load) grow(change loadChange) {
	l.requested.add(change.requests, 1)
	for len(l.recent) > 0 && change.at.Sub(l.recent[0].at) > remembered {
		l.recent = l.recent[1:]
	}
	l.recent = append(l.recent, change)
}

// least is no more than what was requested of the node at any time since the horizon.
func (l *load) least(horizon time.Time) amounts {
	requested := l.requested
	for _, change := range slices.Backward(l.recent) {
		if change.at.Before(horizon) {
			break
		}
		requested.add(change.requests, -1)
	}
	return requested
}

// mustAwaitRoom reports whether the pod may leave only once it has Ready room.
func (c *evictionChecker) mustAwaitRoom(pod *corev1.Pod, tenure *v1alpha1.Tenure, from *node, by *apiserver.Caller) bool {
	launchFirst := c.pools[tenure.Spec.Pool].always(c.tenureRecords[tenure.UID].startedBy.Horizon, launchesFirst)
	downSince := by.Horizon
	if owes(tenure) {
		downSince = c.tenureRecords[tenure.UID].startedBy.Horizon // It went ahead while it was down, and has come back.
	}
	return launchFirst && (tenure.Status.Action != v1alpha1.Reboot || plannedReboot(tenure) && !c.maySitOut(pod, by.Horizon)) && !c.forced(pod, from.machine, by.Horizon, roomMargin) &&
		!c.mayBeDown(from, downSince) && !c.leaving(tenure, by.Horizon)
}

// checkRoom requires room for the pod, and for each replica evicted so recently that its replacement may not be bound yet.
func (c *evictionChecker) checkRoom(pod *corev1.Pod, tenure *v1alpha1.Tenure, from *node, by *apiserver.Caller) {
	owner, status := metav1.GetControllerOfNoCopy(pod), tenure.Status
	if owner == nil || !c.mustAwaitRoom(pod, tenure, from, by) {
		return
	}
	key := view.Key{Namespace: pod.Namespace, Name: owner.Name}
	recent := slices.DeleteFunc(c.pods.moved[key], func(e eviction) bool { return e.at.Before(by.Horizon) || e.by != by.Controller })
	c.pods.moved[key] = append(recent, eviction{c.now(), by.Controller})
	needed := int64(len(recent) + 1)
	if len(pod.Spec.Volumes) > 0 {
		needed = 1 // Siblings with disks are bound to zones of their own.
	}
	neighbours := c.neighbourhoodOf(pod, by.Horizon)
	found := c.countRoom(pod, from, by.Horizon, needed, func(n *node) bool { return neighbours.allow(n) && !c.sickOrDue(n, tenure, by) })
	if found >= needed {
		return
	}
	promise, nodes := Room, "Ready nodes"
	if c.countRoom(pod, from, by.Horizon, needed, neighbours.allow) >= needed {
		promise, nodes = BadNodes, "the nodes that are neither sick nor due"
	} else if status.Mode == v1alpha1.Forceful {
		promise = Applications
	}
	c.violated(promise, from.machine.name(), "its pod %s was evicted when %d like it needed room, and %s had room for %d", apiserver.KeyOf(pod), needed, nodes, found)
}

func anyNode(*node) bool { return true }

// sickOrDue reports whether the controller knew a node to be sick or due, so that a pod that moved there would have to move again.
func (c *evictionChecker) sickOrDue(n *node, leaving *v1alpha1.Tenure, by *apiserver.Caller) bool {
	_, p := n.machine.tenure()
	due := p != nil && p.always(by.Horizon, func(t *v1alpha1.Tenure) bool {
		return in(t, v1alpha1.Candidate) && (t.Status.Reason == v1alpha1.Expired || t.Status.Reason == v1alpha1.Drifted)
	})
	if due && p.latest().Status.Launch != nil && p.latest().Status.Launch.Replaces == leaving.Name {
		// When a node has to go, its pods may move to a replacement that is already due. For a routine expiry or drift they may not.
		due = leaving.Status.Reason != v1alpha1.Unhealthy && leaving.Status.Reason != v1alpha1.Requested && leaving.Status.Mode != v1alpha1.Forceful
	}
	if due && p.latest().Status.Launch != nil && leaving.Status.Mode == v1alpha1.Forceful {
		// Nodes that are forced together share their replacements.
		due = !disrupting(c.api.Tenures.Named(p.latest().Status.Launch.Replaces))
	}
	// The step that finds a node no longer due may use it at once, before that is stored.
	due = due && c.undisturbed(c.poolRecord(p.latest().Spec.Pool), by.Horizon.Add(-time.Minute)) && (n.machine.Drift != "" || c.verdicts.expired(n))
	due = due || p != nil && p.latest() != nil && (p.latest().Status.Launch == nil || p.latest().Status.Launch.Replaces == "") &&
		n.always(by.Horizon, func(object *corev1.Node) bool { return asked(object, v1alpha1.Replace) != "" }) && c.holds(p.latest().Spec.Pool, n, by.Horizon)
	return due || c.verdicts.sick(by.Controller, n, by.Horizon.Add(-promptly))
}

// countRoom counts, up to enough, how many pods like this one may have had room on other nodes since the horizon.
func (c *evictionChecker) countRoom(pod *corev1.Pod, except *node, horizon time.Time, enough int64, usable func(*node) bool) (found int64) {
	requests, affinity, zones := c.successorRequests(pod), nodeaffinity.GetRequiredNodeAffinity(pod), c.volumeSelectors(pod)
	accepts := func(object *corev1.Node) bool {
		if !apiserver.NodeReady(object) || object.Spec.Unschedulable || tainted(object, v1alpha1.TaintRetiring) || !tolerates(pod, object.Spec.Taints...) {
			return false
		}
		selected, _ := affinity.Match(object)
		return selected && matchesAll(zones, object)
	}
	roomOn := func(name string) int64 {
		if n := c.nodes[name]; n != nil && n != except {
			for object := range n.since(horizon) {
				if object == nil {
					continue
				}
				if fit := fits(requests, object, c.pods.on(name).least(horizon)); fit > 0 && accepts(object) && usable(n) {
					return fit
				}
			}
		}
		return 0
	}
	for _, name := range c.pods.withRoom {
		if found += roomOn(name); found >= enough {
			return enough
		}
	}
	// Looking for more than is needed spares the next evictions a search of the whole cluster.
	const plenty = 4
	found, c.pods.withRoom = 0, nil
	for name := range c.nodes {
		if fit := roomOn(name); fit > 0 {
			found, c.pods.withRoom = found+fit, append(c.pods.withRoom, name)
		}
		if found >= plenty*enough {
			break
		}
	}
	return min(found, enough)
}

func fits(requests amounts, node *corev1.Node, taken amounts) int64 {
	free, most := amountsOf(node.Status.Allocatable, node.Status.Allocatable.Pods().Value()), int64(math.MaxInt32)
	free.add(taken, -1)
	for i, each := range requests {
		if each > 0 {
			most = min(most, max(0, free[i])/each)
		}
	}
	return most
}

func (c *observer) volumeSelectors(pod *corev1.Pod) []*nodeaffinity.LazyErrorNodeSelector {
	var selectors []*nodeaffinity.LazyErrorNodeSelector
	for _, spec := range pod.Spec.Volumes {
		if spec.PersistentVolumeClaim == nil {
			continue
		}
		claim := c.api.Claims.Get(view.Key{Namespace: pod.Namespace, Name: spec.PersistentVolumeClaim.ClaimName})
		if claim == nil {
			continue
		}
		if volume := c.api.Volumes.Named(claim.Spec.VolumeName); volume != nil && volume.Spec.NodeAffinity != nil && volume.Spec.NodeAffinity.Required != nil {
			selectors = append(selectors, nodeaffinity.NewLazyErrorNodeSelector(volume.Spec.NodeAffinity.Required))
		}
	}
	return selectors
}

func matchesAll(selectors []*nodeaffinity.LazyErrorNodeSelector, node *corev1.Node) bool {
	return !slices.ContainsFunc(selectors, func(selector *nodeaffinity.LazyErrorNodeSelector) bool {
		matched, _ := selector.Match(node)
		return !matched
	})
}

func tolerates(pod *corev1.Pod, taints ...corev1.Taint) bool {
	_, barred := helpers.FindMatchingUntoleratedTaint(klog.Background(), taints, pod.Spec.Tolerations, func(taint *corev1.Taint) bool {
		return taint.Effect != corev1.TaintEffectPreferNoSchedule
	}, false)
	return !barred
}
