package cluster

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenure-project/tenure/core/internal/simulator/agenda"
	"github.com/tenure-project/tenure/core/internal/simulator/apiserver"
	"github.com/tenure-project/tenure/core/internal/simulator/scenario"
	"github.com/tenure-project/tenure/core/internal/view"
)

// workload is a controller of pods. A job is one for each of its runs.
type workload struct {
	*Cluster
	kind     scenario.Kind
	name     string
	template *corev1.Pod
	budgets  []*budget
	behaviour

	// replicas is the size; of a job, the pods that have yet to succeed.
	replicas int
	// created numbers the pods, and runs a job's runs.
	created, runs int
	members       []*pod
	// startOn holds the nodes that the first pods are dealt out to.
	startOn []string
	// dumped holds a StatefulSet's pods from a dump, each of which has claims of its own.
	dumped map[string]*corev1.Pod
	// onNode holds a DaemonSet's pods.
	onNode map[string]*pod
	alarm  *agenda.Alarm
	// rollout is set if it has a Deployment, and operator if it has one of those.
	rollout  *rollout
	operator *operator
}

// behaviour is what a workload's pods do that their spec does not say.
type behaviour struct {
	startup, shutdown, runFor time.Duration
	neverReady, storageRole   bool
	refusesTolerations        bool
	namespaceGone             bool
	disk                      scenario.Volume
	refusedOn                 []string
}

func (c *Cluster) newWorkload(kind scenario.Kind, name string, template *corev1.Pod, does behaviour) *workload {
	w := &workload{Cluster: c, kind: kind, name: name, template: template, budgets: c.budgetsOver(template), behaviour: does}
	w.alarm = c.agenda.NewAlarm(w.sync)
	if kind == scenario.DaemonSet {
		w.onNode = map[string]*pod{}
		c.daemons = append(c.daemons, w)
	}
	return w
}

func ownedBy(template *corev1.Pod, kind scenario.Kind, name string) *corev1.Pod {
	owner := metav1.OwnerReference{APIVersion: "apps/v1", Kind: string(kind), Name: name, Controller: new(true)}
	switch kind {
	case scenario.Pod:
		return template
	case scenario.Deployment:
		owner.Kind = "ReplicaSet"
	case scenario.Job, scenario.CronJob:
		owner.APIVersion, owner.Kind = "batch/v1", "Job"
	}
	owned := *template
	owned.OwnerReferences = []metav1.OwnerReference{owner}
	return &owned
}

// Scale sets a workload's size, or starts a run of a job. It fails if there is no such workload.
func (c *Cluster) Scale(scale scenario.Scale) (Undo, bool) {
	id, found := scale.ID(slices.Sorted(maps.Keys(c.workloads)))
	if !found {
		return nil, false
	}
	w := c.workloads[id]
	before := w.replicas
	w.scale(*scale.Replicas, 0)
	return func() { w.scale(before, 0) }, true
}

func (w *workload) scale(replicas int, runFor time.Duration) {
	if w.kind == scenario.CronJob || w.kind == scenario.Job && w.runFor+runFor > 0 {
		w.runs++
		name := fmt.Sprintf("%s-%d", w.name, w.runs)
		run := w.newWorkload(scenario.Job, name, ownedBy(w.template, scenario.Job, name), w.behaviour)
		run.runFor, run.startOn = cmp.Or(runFor, w.runFor), w.startOn
		w = run
	}
	w.replicas = replicas
	w.alarm.Within(0)
	for _, b := range w.budgets {
		b.alarm.Within(0)
	}
}

// lost tells the workload that a pod of its has ended or is ending.
func (w *workload) lost(object *corev1.Pod, gone bool) {
	if w.kind != scenario.DaemonSet {
		w.alarm.Within(w.takes(reaction))
	} else if node := object.Spec.NodeName; gone {
		delete(w.onNode, node)
		w.agenda.After(reaction, func() { w.runDaemonsOn(node) })
	}
}

func (w *workload) sync() {
	switch w.kind {
	case scenario.DaemonSet:
	case scenario.StatefulSet:
		w.syncOrdinals()
	case scenario.Pod:
		for w.created < w.replicas && !w.Overflowed {
			w.add(w.nextName(), w.template)
		}
	default:
		if w.rollout != nil {
			w.syncRollout()
			return
		}
		w.members = slices.DeleteFunc(w.members, func(p *pod) bool { return !p.active() })
		w.resize(w.members, w.replicas, w.template)
	}
}

// resize is a ReplicaSet's work, on those of the members that are its own.
func (w *workload) resize(pods []*pod, replicas int, template *corev1.Pod) {
	for missing := replicas - len(pods); missing > 0 && !w.Overflowed; missing-- {
		w.add(w.nextName(), template)
	}
	if surplus := len(pods) - replicas; surplus > 0 {
		w.scaleDown(pods, surplus)
	}
}

func (w *workload) nextName() string {
	for {
		w.created++
		name := w.name + "-" + strconv.Itoa(w.created)
		if w.pods[view.Key{Namespace: w.template.Namespace, Name: name}] == nil {
			return name
		}
	}
}

// full reports whether one more pod would be too many, which ends the run.
func (c *Cluster) full() bool {
	c.Overflowed = c.Overflowed || len(c.pods) >= scenario.MaxPods
	return c.Overflowed
}

func (w *workload) add(name string, template *corev1.Pod) {
	if w.full() {
		return
	}
	object := *template
	object.Name, object.Status = name, corev1.PodStatus{Phase: corev1.PodPending}
	if w.populating && len(w.startOn) > 0 {
		w.bind(&object, w.startOn[len(w.members)%len(w.startOn)])
	}
	p := w.createPod(&object, w, w.budgets)
	if w.members = append(w.members, p); p.node() != "" {
		p.allocate(p.node())
	}
}

// scaleDown removes pods in a ReplicaSet's order: unbound, then unready, then those on crowded nodes, then the newest.
func (w *workload) scaleDown(pods []*pod, surplus int) {
	crowd := map[string]int{}
	for _, p := range pods {
		crowd[p.node()]++
	}
	progress := func(p *pod) int {
		switch {
		case p.node() == "":
			return 0
		case !apiserver.PodReady(p.object):
			return 1
		default:
			return 2
		}
	}
	victims := slices.Clone(pods)
	slices.Reverse(victims)
	slices.SortStableFunc(victims, func(a, b *pod) int {
		return cmp.Or(cmp.Compare(progress(a), progress(b)), cmp.Compare(crowd[b.node()], crowd[a.node()]))
	})
	for _, p := range victims[:surplus] {
		w.API.RequestPodDeletion(p.object, apiserver.GraceSeconds(p.object))
	}
}

// syncOrdinals manages a StatefulSet's pods in parallel. A pod is recreated only once the old one of that name has gone.
func (w *workload) syncOrdinals() {
	w.members = slices.DeleteFunc(w.members, func(p *pod) bool { return p.object == nil })
	for _, p := range w.members {
		ordinal, _ := strconv.Atoi(strings.TrimPrefix(p.object.Name, w.name+"-"))
		if ordinal >= w.replicas && p.active() {
			w.API.RequestPodDeletion(p.object, apiserver.GraceSeconds(p.object))
		}
	}
	for ordinal := range w.replicas {
		name := w.name + "-" + strconv.Itoa(ordinal)
		if w.pods[view.Key{Namespace: w.template.Namespace, Name: name}] != nil {
			continue
		}
		template := cmp.Or(w.dumped[name], w.template)
		if w.disk != "" {
			template = w.withClaim(template, "data-"+name, w.disk)
		}
		w.add(name, template)
	}
}
