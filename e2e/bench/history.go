package main

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/e2e/internal/harness"
	"github.com/tenure-project/tenure/internal/test/sandbox"
)

// history is what the watches have shown. Its times are those at which they showed it.
type history struct {
	pods  map[string]*podLife
	nodes map[string]*nodeLife
	// fleet has an entry for each node that came or went.
	fleet []fleetSize
	// alive, bound and running leave out the pods that are terminating.
	alive, bound int
	running      map[string]int
	// fewestRunning is by app, since the stage began.
	fewestRunning map[string]int
	// availability has the apps that are Deployments.
	availability map[string]*availability
	err          error
}

// availability follows an app whose size changes. Pods that have yet to start after a scale-up are not missing.
type availability struct {
	wanted int
	// expected is how many running pods it has had, and still wants.
	expected int
	// least is the smallest share of those that has been running.
	least float64
}

func (a *availability) note(running int) {
	if a.expected = min(a.wanted, max(a.expected, running)); a.expected > 0 {
		a.least = min(a.least, float64(running)/float64(a.expected))
	}
}

// want must be called before an app is scaled. It reports whether that is a new size.
func (h *history) want(app string, replicas int) bool {
	a := h.availability[app]
	if a == nil {
		a = &availability{least: 1}
		h.availability[app] = a
	}
	changed := a.wanted != replicas
	a.wanted = replicas
	return changed
}

type podLife struct {
	app, node                         string
	created, bound, terminating, gone time.Time
	running, wasUnschedulable         bool
}

type nodeLife struct {
	price                float64
	created, ready, gone time.Time
	// fenced is when something other than Kubernetes first kept pods off it.
	fenced time.Time
}

type fleetSize struct {
	at    time.Time
	nodes int
	price float64
}

func newHistory() *history {
	return &history{
		pods: map[string]*podLife{}, nodes: map[string]*nodeLife{}, fleet: []fleetSize{{}},
		running: map[string]int{}, fewestRunning: map[string]int{}, availability: map[string]*availability{},
	}
}

func (h *history) notePod(pod *corev1.Pod, gone bool, now time.Time) {
	life := h.pods[pod.Name]
	if life == nil {
		life = &podLife{app: pod.Labels[labelApp], created: now}
		h.pods[pod.Name] = life
	} else {
		h.count(life, -1)
	}
	life.node, life.running = pod.Spec.NodeName, pod.Status.Phase == corev1.PodRunning
	life.wasUnschedulable = life.wasUnschedulable || slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodScheduled && c.Reason == corev1.PodReasonUnschedulable
	})
	if life.node != "" {
		life.bound = cmp.Or(life.bound, now)
	}
	if gone || pod.DeletionTimestamp != nil {
		life.terminating = cmp.Or(life.terminating, now)
	}
	if gone {
		life.gone = now
	}
	h.count(life, 1)
	h.fewestRunning[life.app] = min(h.fewestRunning[life.app], h.running[life.app])
	if a := h.availability[life.app]; a != nil {
		a.note(h.running[life.app])
	}
}

func (h *history) count(life *podLife, sign int) {
	if !life.terminating.IsZero() {
		return
	}
	h.alive += sign
	if life.node != "" {
		h.bound += sign
	}
	if life.running {
		h.running[life.app] += sign
	}
}

func (h *history) noteNode(node *corev1.Node, gone bool, now time.Time) {
	life := h.nodes[node.Name]
	if life == nil {
		price, err := priceOf(node)
		h.err = cmp.Or(h.err, err)
		life = &nodeLife{price: price, created: now}
		h.nodes[node.Name] = life
		h.resize(1, price, now)
	}
	if sandbox.Schedulable(node) {
		life.ready = cmp.Or(life.ready, now)
	}
	if slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool {
		return t.Effect == corev1.TaintEffectNoSchedule && !strings.HasPrefix(t.Key, "node.kubernetes.io/")
	}) {
		life.fenced = cmp.Or(life.fenced, now)
	}
	if gone {
		life.gone = now
		h.resize(-1, -life.price, now)
	}
}

func (h *history) resize(nodes int, price float64, now time.Time) {
	size := h.size()
	h.fleet = append(h.fleet, fleetSize{at: now, nodes: size.nodes + nodes, price: size.price + price})
}

func (h *history) size() fleetSize { return h.fleet[len(h.fleet)-1] }

// allRun reports whether each Deployment has just its replicas, all running.
func (h *history) allRun(deployments []deployment) bool {
	return h.alive == countPods(deployments) && !slices.ContainsFunc(deployments, func(d deployment) bool { return h.running[d.name] != d.replicas })
}

// fellTo returns when the price was first that low.
func (h *history) fellTo(price float64, since time.Time) (time.Time, bool) {
	for _, size := range h.fleet {
		if size.at.After(since) && size.price <= price {
			return size.at, true
		}
	}
	return time.Time{}, false
}

// target returns the pod that a request tries to evict or delete, unless that was going anyway.
func (h *history) target(r harness.Request) (*podLife, bool) {
	life := h.pods[r.Object.Name]
	removes := r.Object.Resource == "pods" && (r.Object.Subresource == "eviction" || r.Verb == "delete")
	return life, removes && life != nil && (life.terminating.IsZero() || life.terminating.After(r.At))
}

// evicted returns the pods that the requests removed, and when.
func (h *history) evicted(requests []harness.Request) map[*podLife]time.Time {
	pods := map[*podLife]time.Time{}
	for _, r := range requests {
		if life, ok := h.target(r); ok && r.Response.Code/100 == 2 {
			pods[life] = cmp.Or(pods[life], r.At)
		}
	}
	return pods
}

// mostDraining counts a node from the first try to evict one of its pods until the last of them has gone.
func (h *history) mostDraining(requests []harness.Request) int {
	type drain struct{ from, until time.Time }
	drains := map[string]drain{}
	for _, r := range requests {
		if life, ok := h.target(r); ok {
			d := drains[life.node]
			d.from = cmp.Or(d.from, r.At)
			if gone := cmp.Or(life.gone, time.Now()); gone.After(d.until) {
				d.until = gone
			}
			drains[life.node] = d
		}
	}
	most := 0
	for _, starting := range drains {
		count := 0
		for _, d := range drains {
			if !d.from.After(starting.from) && d.until.After(starting.from) {
				count++
			}
		}
		most = max(most, count)
	}
	return most
}
