package harness

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/component-helpers/resource"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/internal/test/sandbox"
	"github.com/tenure-project/tenure/internal/test/sandbox/kubelet"
	"github.com/tenure-project/tenure/providers/sim"
)

const (
	// earliness allows for times that are kept in whole seconds, and for the engine's lead on a deadline.
	earliness = 3 * time.Second
	// Lateness is how long a busy machine may keep the controller from acting.
	Lateness = 10 * time.Second
)

// brokenPromises checks every moment of the record. It shares no code with the engine.
func (r record) brokenPromises() []string {
	p := r.replay(func(p *replay, e event) {
		switch object := cmp.Or(e.new, e.old).(type) {
		case *v1alpha1.Tenure:
			if old, _ := e.old.(*v1alpha1.Tenure); e.new != nil {
				p.checkTenure(cmp.Or(old, &v1alpha1.Tenure{}), object)
			}
		case *corev1.Pod:
			if e.old != nil && e.old.GetDeletionTimestamp() == nil && object.DeletionTimestamp != nil && !kubelet.Finished(object) {
				p.checkRemoval(object)
			}
		case *appsv1.Deployment:
			if e.restarts() {
				p.checkRestart(object)
			}
		case nil:
			p.checkCall(e.call, e.machine)
		}
	})
	p.checkRequests()
	for _, tenure := range p.tenures {
		if phase := tenure.Status.Phase; phase == v1alpha1.Draining || phase == v1alpha1.Detaching {
			p.checkNotLate(tenure)
		}
	}
	return p.broken
}

func disrupted(tenure *v1alpha1.Tenure) bool {
	return slices.Contains([]v1alpha1.Phase{v1alpha1.Replacing, v1alpha1.Draining, v1alpha1.Detaching, v1alpha1.Rebooting}, tenure.Status.Phase)
}

func (p *replay) checkTenure(old, tenure *v1alpha1.Tenure) {
	was, is := old.Status, tenure.Status
	if !disrupted(old) && disrupted(tenure) && is.Mode != v1alpha1.Forceful {
		p.checkBudget(tenure)
	}
	// The end of a keep is a deadline, but for an instance that has been drained.
	if is.Mode == v1alpha1.Graceful && is.Deadline != nil && (is.Retirement.Keep == nil || is.Retirement.Keep.Since == nil) {
		p.breaks(2, "%s is Graceful, and has a deadline", is.NodeName)
	}
	if is.Phase == v1alpha1.Rebooting && was.Phase != is.Phase {
		p.reboots[is.ProviderID]++
	}
	// A reboot ends its drain, and one that fails begins another.
	sameDrain := disrupted(old) && disrupted(tenure) && was.Action == is.Action && is.Phase != v1alpha1.Rebooting
	postponed := was.Retirement.MaintenanceAt.Before(is.Retirement.MaintenanceAt)
	if sameDrain && was.Deadline != nil && !postponed && !p.everPaused[tenure.Spec.Pool] && (is.Deadline == nil || was.Deadline.Before(is.Deadline)) {
		p.breaks(8, "the deadline of %s moved from %v to %v", is.NodeName, was.Deadline, is.Deadline)
	}
}

// checkBudget leaves out what could only make the budget smaller: windows, and nodes that are Forceful or not Ready.
func (p *replay) checkBudget(starting *v1alpha1.Tenure) {
	pool, reason := p.pools[starting.Spec.Pool], starting.Status.Reason
	if pool == nil {
		return
	}
	size, others := 0, 0
	for _, tenure := range p.tenures {
		if tenure.Spec.Pool != pool.Name || tenure.Status.Phase == v1alpha1.Retired {
			continue
		}
		size++
		counts := reason != v1alpha1.Unhealthy || tenure.Status.Reason == reason
		if tenure != starting && disrupted(tenure) && counts && tenure.Status.Mode != v1alpha1.Forceful {
			others++
		}
	}
	// The pool's other Tenures may be written just after this one.
	size = max(size, len(p.nodesOf(pool)))

	var limits []int
	for _, budget := range pool.Spec.Budgets {
		if budget.Schedule != "" {
			limits = append(limits, size)
		} else if len(budget.Reasons) == 0 || slices.Contains(budget.Reasons, reason) {
			limits = append(limits, scaled(*budget.Nodes, size))
		}
	}
	if limits == nil {
		limits = []int{scaled(intstr.FromString("10%"), size)}
	}
	if others >= slices.Min(limits) {
		p.breaks(1, "%s started beside %d others, under a budget of %d", starting.Status.NodeName, others, slices.Min(limits))
	}
}

func scaled(nodes intstr.IntOrString, size int) int {
	count, _ := intstr.GetScaledValueFromIntOrPercent(new(intstr.Parse(nodes.String())), size, true) // The CRD has checked it.
	return count
}

func (p *replay) nodesOf(pool *v1alpha1.TenurePool) []*corev1.Node {
	selector, err := metav1.LabelSelectorAsSelector(pool.Spec.NodeSelector)
	var nodes []*corev1.Node
	for _, node := range p.nodes {
		if node.Labels[v1alpha1.LabelPool] == pool.Name || err == nil && selector.Matches(labels.Set(node.Labels)) {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// pressed reports whether the deadline is no more than lead away.
func (p *replay) pressed(tenure *v1alpha1.Tenure, lead time.Duration) bool {
	return tenure.Status.Deadline != nil && tenure.Status.Deadline.Sub(p.now) <= lead+earliness
}

func protected(pod *corev1.Pod) bool {
	return pod.Annotations[v1alpha1.AnnotationDoNotDisrupt] == "true"
}

func daemon(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOf(pod)
	return owner != nil && owner.Kind == "DaemonSet"
}

// checkRemoval looks at a pod that has just been told to end.
func (p *replay) checkRemoval(pod *corev1.Pod) {
	request, byTenure := p.removalOf(pod)
	node := p.nodes[pod.Spec.NodeName]
	if !byTenure || node == nil {
		return
	}
	tenure := p.tenureOf(node.Spec.ProviderID)
	grace := time.Duration(*pod.Spec.TerminationGracePeriodSeconds) * time.Second
	if phase := tenure.Status.Phase; phase == v1alpha1.Terminating || phase == v1alpha1.Retired || p.pressed(tenure, grace) {
		return
	}
	if daemon(pod) {
		if pod.Annotations[kubelet.AnnotationStorageDriver] == "true" && sandbox.Ready(node) && p.attachedTo(node.Name) {
			p.breaks(5, "the storage driver of %s was stopped with a volume attached", node.Name)
		}
		return
	}
	// Only an eviction asks the PodDisruptionBudget.
	if protected(pod) || !request.evicts() {
		p.breaks(2, "pod %s was forced off %s (%s), with the deadline at %v", pod.Name, node.Name, request, tenure.Status.Deadline)
	}
	if p.restarted[pod.UID] && sandbox.Ready(node) {
		p.breaks(11, "pod %s was evicted from %s, though a restart was moving it", pod.Name, node.Name)
	}
	p.checkRoom(pod, node, tenure)
}

func (p *replay) checkRoom(pod *corev1.Pod, node *corev1.Node, tenure *v1alpha1.Tenure) {
	pool := p.pools[tenure.Spec.Pool]
	if pool != nil && cmp.Or(pool.Spec.Replacement, v1alpha1.LaunchFirst) == v1alpha1.LaunchFirst &&
		tenure.Status.Mode != v1alpha1.Forceful && tenure.Status.Action != v1alpha1.Reboot && sandbox.Ready(node) && !p.hasRoom(pod) {
		p.breaks(3, "pod %s was moved from %s with no Ready room for it", pod.Name, node.Name)
	}
}

// hasRoom asks only about the node selector and CPU, which is all that the stories' pods compete by.
func (p *replay) hasRoom(pod *corev1.Pod) bool {
	cpu := func(pod *corev1.Pod) int64 {
		requests := resource.PodRequests(pod, resource.PodResourcesOptions{})
		return requests.Cpu().MilliValue()
	}
	for _, node := range p.nodes {
		if !sandbox.Ready(node) || node.Spec.Unschedulable || !labels.SelectorFromSet(pod.Spec.NodeSelector).Matches(labels.Set(node.Labels)) {
			continue
		}
		free := node.Status.Allocatable.Cpu().MilliValue()
		for _, other := range p.podsOn(node.Name) {
			free -= cpu(other)
		}
		if free >= cpu(pod) {
			return true
		}
	}
	return false
}

func (p *replay) checkCall(call string, m sim.Machine) {
	tenure, name := p.tenureOf(m.ID), m.Node.Name
	switch {
	case call == callLaunch:
		p.checkLaunch(m)
	case call == callReboot && m.Reboots > p.reboots[m.ID]:
		p.breaks(7, "%s was rebooted %d times, with %d on record", name, m.Reboots, p.reboots[m.ID])
	case call == callTerminate && m.Terminations == 1 && p.nodes[name] != nil:
		p.checkTermination(p.nodes[name], tenure)
	}
}

func (p *replay) checkLaunch(m sim.Machine) {
	recorded, alike := false, 0
	for _, tenure := range p.tenures {
		recorded = recorded || strings.Contains(m.Token, string(tenure.UID))
		launch, phase := tenure.Status.Launch, tenure.Status.Phase
		if launch != nil && launch.Like != nil && launch.Like.ProviderID == m.Like && launch.FailedAt == nil && phase == v1alpha1.Launching {
			alike++
		}
	}
	if !recorded {
		p.breaks(7, "%s was launched before its Tenure was written", m.Node.Name)
	}
	if alike > 1 {
		p.breaks(7, "%s has %d replacements launching", m.Like, alike)
	}
}

func (p *replay) checkTermination(node *corev1.Node, tenure *v1alpha1.Tenure) {
	if tenure.Status.Phase != v1alpha1.Terminating {
		p.breaks(9, "%s was terminated, though its Tenure's phase is %q", node.Name, tenure.Status.Phase)
	}
	p.checkNotLate(tenure)
	if !sandbox.Ready(node) || p.pressed(tenure, 0) || tenure.Status.Reason == v1alpha1.Interrupted {
		return
	}
	if p.attachedTo(node.Name) {
		p.breaks(5, "%s was terminated with a volume attached", node.Name)
	}
	for _, pod := range p.podsOn(node.Name) {
		// A pod that tolerates the taint is evicted once, and may come back.
		tolerant := slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool { return t.Key == "" || t.Key == v1alpha1.TaintRetiring })
		if !daemon(pod) && (protected(pod) || !tolerant) {
			p.breaks(2, "%s was terminated under pod %s, with the deadline at %v", node.Name, pod.Name, tenure.Status.Deadline)
		}
	}
}

func (p *replay) checkNotLate(tenure *v1alpha1.Tenure) {
	deadline := tenure.Status.Deadline
	if deadline == nil || p.everPaused[tenure.Spec.Pool] {
		return
	}
	// A controller that was down gets its time from when it came back.
	from := deadline.Time
	for _, outage := range p.outages {
		if outage.After(from) && outage.Before(p.now.Add(Lateness)) {
			from = outage
		}
	}
	if p.now.Sub(from) > Lateness {
		p.breaks(4, "%s was not told to terminate by %v", tenure.Status.NodeName, deadline)
	}
}

func (p *replay) checkRequests() {
	nodeOfPod := map[string]string{}
	for _, e := range p.events {
		if pod, ok := e.new.(*corev1.Pod); ok {
			nodeOfPod[string(pod.UID)] = pod.Spec.NodeName
		}
	}
	for _, r := range p.requests {
		var node string
		switch o := r.Options; {
		case strings.HasSuffix(r.Object.APIGroup, ".example.com"): // A plugin's read, which the shipped roles do not cover.
		case r.Response.Code == http.StatusForbidden && slices.Contains(p.withheld, r.Object.Resource):
		case r.Response.Code == http.StatusForbidden && strings.Contains(r.Response.Message, " cannot "):
			p.broken = append(p.broken, "the shipped role lacks a permission: "+r.Response.Message)
		case strings.Contains(r.Response.Message, "ValidatingAdmissionPolicy 'tenure"):
			p.broken = append(p.broken, "the shipped admission policy refuses the controller: "+r.Response.Message)
		case r.deletes("nodes"):
			node = r.Object.Name
		case r.deletes("pods") && o.GracePeriodSeconds != nil && *o.GracePeriodSeconds == 0:
			if o.Preconditions == nil || o.Preconditions.UID == nil {
				p.breaks(6, "%s has no UID precondition, and could hit a pod on another node", r)
			} else {
				node = nodeOfPod[string(*o.Preconditions.UID)]
			}
		}
		if m, known := p.machineOf(node); known && (m.GoneAt.IsZero() || r.At.Before(m.GoneAt)) {
			p.breaks(6, "%s came before the instance of %s was gone", r, node)
		}
	}
}

// leftovers lists what is wrong at the end of the record, and that a running controller must soon put right.
func (r record) leftovers() []string {
	p := r.replay(func(*replay, event) {})
	for _, m := range r.machines {
		if m.Token != "" && m.TerminatedAt.IsZero() && p.nodes[m.Node.Name] == nil && p.tenureOf(m.ID).Status.Phase != v1alpha1.Launching {
			p.breaks(7, "instance %s has leaked", m.ID)
		}
	}
	for _, node := range p.nodes {
		// A cordon by itself may be a person's.
		marks := slices.DeleteFunc(Marks(node), func(mark string) bool {
			return mark == "cordoned" || mark == softTaint && (sick(node) || p.keptForSpare(node))
		})
		if phase := p.tenureOf(node.Spec.ProviderID).Status.Phase; len(marks) > 0 && (phase == "" || phase == v1alpha1.Active || phase == v1alpha1.Retired) {
			p.breaks(10, "%s is %v for no reason", node.Name, marks)
		}
	}
	return p.broken
}

// softTaint steers pods away from a node that is sick, in any phase.
const softTaint = "tainted " + v1alpha1.TaintCandidate + ":" + string(corev1.TaintEffectPreferNoSchedule)

// keptForSpare reports whether the node is tainted for spare room, is empty, and has a pool that keeps some.
func (p *replay) keptForSpare(node *corev1.Node) bool {
	pool := p.pools[p.tenureOf(node.Spec.ProviderID).Spec.Pool]
	return slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Value == string(v1alpha1.SpareRoom) }) &&
		pool != nil && pool.Spec.Launch != nil && len(pool.Spec.Launch.Spare) > 0 &&
		!slices.ContainsFunc(p.podsOn(node.Name), func(pod *corev1.Pod) bool { return !daemon(pod) })
}

func sick(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return (c.Status == corev1.ConditionTrue) != strings.HasSuffix(string(c.Type), "Ready")
	})
}
