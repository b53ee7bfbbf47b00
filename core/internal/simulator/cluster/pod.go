package cluster

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"
	helpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/tenure-project/tenure/core/internal/simulator/agenda"
	"github.com/tenure-project/tenure/core/internal/simulator/apiserver"
)

// pod is a pod's life on its node.
type pod struct {
	*Cluster
	// object is nil once the pod has gone.
	object   *corev1.Pod
	priority int32
	owner    *workload
	budgets  []*budget
	mounts   []*volume
	alarm    *agenda.Alarm
	// Each time is zero until its wait begins.
	readyAt, stopAt, collectAt time.Time
}

var podUnready = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionFalse}}

func (c *Cluster) createPod(object *corev1.Pod, owner *workload, budgets []*budget) *pod {
	p := &pod{Cluster: c, priority: helpers.PodPriority(object), owner: owner, budgets: budgets}
	p.alarm = c.agenda.NewAlarm(p.sync)
	c.pods[apiserver.KeyOf(object)] = p
	if object.Spec.NodeName == "" {
		c.unbound = append(c.unbound, p)
	}
	c.API.Pods.Put(object)
	p.makeClaims()
	return p
}

func (c *Cluster) noticePod(before, after *corev1.Pod) {
	key := apiserver.KeyOf(cmp.Or(after, before))
	p := c.pods[key]
	p.object = after
	for _, b := range p.budgets {
		b.count(p, before, -1)
		b.count(p, after, 1)
	}
	if after == nil || after.DeletionTimestamp != nil || apiserver.Finished(after) {
		p.owner.lost(cmp.Or(after, before), after == nil)
	}
	if r := p.owner.rollout; r != nil && r.previous != nil {
		p.owner.alarm.Within(reaction)
	}
	if o := p.owner.operator; o != nil {
		o.turn.Within(handOver)
	}
	if after == nil || after.Spec.NodeName == "" || apiserver.Finished(after) {
		c.wakeScheduler()
	}
	if after == nil {
		delete(c.pods, key)
		if ended := c.state.Pod(key); len(ended.MadeClaims)+len(ended.Shape.Spec.ResourceClaims) > 0 {
			c.agenda.After(reaction, func() { c.releaseClaims(ended) })
		}
		p.unmount(before.Spec.NodeName)
		c.releaseEphemeral(before)
	} else if after.Spec.NodeName != "" {
		p.alarm.Within(0)
	}
}

func (c *Cluster) wakePodsOn(node string) {
	for _, object := range c.API.PodsOn(node) {
		c.pods[apiserver.KeyOf(object)].alarm.Within(0)
	}
}

func (p *pod) node() string { return p.object.Spec.NodeName }

// active reports whether the pod counts towards its workload's size.
func (p *pod) active() bool {
	return p.object != nil && p.object.DeletionTimestamp == nil && !apiserver.Finished(p.object)
}

// restart is what a reboot does to a pod.
func (p *pod) restart() {
	p.readyAt = time.Time{}
	p.alarm.Within(0)
}

func (p *pod) sync() {
	if p.object == nil || p.node() == "" {
		return
	}
	now, node := p.agenda.Now(), p.API.Nodes.Named(p.node())
	if node == nil {
		if p.collectAt = cmp.Or(p.collectAt, now.Add(podGCQuarantine)); p.alarm.Reached(p.collectAt) {
			p.API.Pods.Remove(p.object)
		}
		return
	}
	p.collectAt = time.Time{}
	live := p.kubelets[apiserver.MachineOf(node)].reporting()
	switch {
	case countsForGang(p.object):
	case apiserver.Finished(p.object):
		p.API.Pods.Remove(p.object)
	case p.object.DeletionTimestamp != nil && live:
		p.stopAt = cmp.Or(p.stopAt, now.Add(p.owner.shutdown))
		if p.alarm.Reached(p.stopAt) || p.alarm.Reached(p.object.DeletionTimestamp.Time) {
			p.API.Pods.Remove(p.object)
		}
	case !apiserver.NodeReady(node):
		p.handleNodeNotReady(node)
	case live:
		p.run(node)
	}
}

func (p *pod) run(node *corev1.Node) {
	if !p.mount(node) {
		return
	}
	p.readyAt = cmp.Or(p.readyAt, p.agenda.Now().Add(p.takes(p.owner.startup)))
	switch started := p.alarm.Reached(p.readyAt); {
	case !started:
		p.setStatus(p.object.Status.Phase, false)
	case p.owner.runFor > 0 && p.alarm.Reached(p.readyAt.Add(p.owner.runFor)):
		p.owner.replicas--
		p.setStatus(corev1.PodSucceeded, false)
	default:
		p.setStatus(corev1.PodRunning, !p.owner.neverReady && !p.failsToStart())
	}
}

func (p *pod) setStatus(phase corev1.PodPhase, ready bool) {
	if p.object.Status.Phase == phase && apiserver.PodReady(p.object) == ready {
		return
	}
	p.API.Pods.Edit(p.object, func(object *corev1.Pod) {
		if object.Status.Phase, object.Status.Conditions = phase, podUnready; ready {
			since := p.API.Timestamp()
			// The pods that a run begins with are Ready at once, but must still show how long they take to start.
			if started := object.Status.StartTime; started != nil && !since.After(started.Time) {
				since.Time = started.Add(p.owner.startup)
			}
			object.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: since}}
		}
	})
}

// handleNodeNotReady is what the control plane does with a pod on a node that is not Ready.
func (p *pod) handleNodeNotReady(node *corev1.Node) {
	p.setStatus(p.object.Status.Phase, false)
	if p.object.DeletionTimestamp != nil || apiserver.PartOfNode(p.object) || p.outages > 0 {
		return
	}
	ready, tolerated := apiserver.Condition(node, corev1.NodeReady), defaultToleration
	key := corev1.TaintNodeNotReady
	if ready.Status == corev1.ConditionUnknown {
		key = corev1.TaintNodeUnreachable
	}
	for _, toleration := range p.object.Spec.Tolerations {
		if toleration.Key != key && toleration.Key != "" || toleration.Effect != corev1.TaintEffectNoExecute && toleration.Effect != "" {
			continue
		}
		if toleration.TolerationSeconds == nil {
			return
		}
		tolerated = time.Duration(min(*toleration.TolerationSeconds, 1<<31)) * time.Second
	}
	since := ready.LastTransitionTime.Time
	if bound := p.object.Status.StartTime; bound != nil && bound.After(since) {
		since = bound.Time
	}
	if p.alarm.Reached(since.Add(max(tolerated, time.Second))) {
		p.API.RequestPodDeletion(p.object, apiserver.GraceSeconds(p.object))
	}
}

// TenurePod returns a pod that a controller could start in, if there is one, and whether the scenario has it run in a pod.
func (c *Cluster) TenurePod() (pod *corev1.Pod, needed bool) {
	if c.tenure == nil {
		return nil, false
	}
	for _, p := range c.tenure.members {
		if p.active() && apiserver.PodReady(p.object) && c.Runs(p.object) {
			return p.object, true
		}
	}
	return nil, true
}

// Runs reports whether a pod that was running still is, and has not been told to stop.
func (c *Cluster) Runs(object *corev1.Pod) bool {
	p, k := c.pods[apiserver.KeyOf(object)], c.kubeletOf(object.Spec.NodeName)
	return p != nil && p.active() && p.object.UID == object.UID && k != nil && k.machine.Up
}
