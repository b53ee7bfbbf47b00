package cluster

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenure-project/tenure/core/internal/simulator/agenda"
	"github.com/tenure-project/tenure/core/internal/simulator/apiserver"
	"github.com/tenure-project/tenure/core/internal/simulator/scenario"
	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/providers/sim"
)

// kubelet is a machine's kubelet, and also what the node lifecycle controller makes of it.
type kubelet struct {
	*Cluster
	machine sim.Machine
	alarm   *agenda.Alarm

	// registering is set from a boot until the Node exists: a kubelet registers only as it starts.
	registering bool
	// registeredAt is zero for a node that was there from the start.
	registeredAt  time.Time
	startupTaints []corev1.Taint
	// awaited are the agents that have yet to serve its Node, and served those that have.
	awaited, served []*scenario.Agent
	// quietSince is zero while it reports.
	quietSince time.Time

	silences []*scenario.Silence
	faults   []*scenario.Fault
	// latent are the faults of its image that have yet to show.
	latent []*scenario.BadImage
	// noDrivers means that it publishes no slices.
	noDrivers bool
	// osImage names its image, if that is a bad one.
	osImage string
	// misreports counts the faults by which the cloud lists it as gone.
	misreports int
	// cleared are the faults that have ended since the last report.
	cleared []*scenario.Fault
}

func (c *Cluster) kubeletFor(machine sim.Machine) *kubelet {
	k := c.kubelets[machine.ID]
	if k != nil {
		return k
	}
	k = &kubelet{Cluster: c}
	k.alarm = c.agenda.NewAlarm(k.sync)
	c.kubelets[machine.ID] = k
	if pool := c.API.Pools.Named(machine.Pool); pool != nil && pool.Spec.Launch != nil {
		k.startupTaints = pool.Spec.Launch.StartupTaints
	}
	for _, image := range c.images {
		if machine.Pool == "" || image.Pool != "" && image.Pool != machine.Pool {
			continue
		}
		k.osImage = "Linux with a fault " + string(image.Type)
		switch {
		case image.NoDrivers:
			k.noDrivers = true
		case image.After > 0:
			k.latent = append(k.latent, image)
		default:
			k.faults = append(k.faults, &image.Fault)
		}
	}
	return k
}

// kubeletOf returns the kubelet behind a node's name, or nil.
func (c *Cluster) kubeletOf(name string) *kubelet {
	if node := c.API.Nodes.Named(name); node != nil {
		return c.kubelets[apiserver.MachineOf(node)]
	}
	return nil
}

func (k *kubelet) follow(machine sim.Machine) {
	booted := machine.BootID != k.machine.BootID
	if booted && k.machine.BootID != "" {
		k.silences = slices.DeleteFunc(k.silences, func(s *scenario.Silence) bool { return s.CuredByReboot })
		k.clear(func(fault *scenario.Fault) bool { return fault.CuredByReboot })
		for _, pod := range k.API.PodsOn(machine.Node.Name) {
			k.pods[apiserver.KeyOf(pod)].restart()
		}
	}
	k.machine, k.registering = machine, k.registering || booted
	k.alarm.Within(0)
}

func (k *kubelet) clear(ended func(*scenario.Fault) bool) {
	for _, fault := range k.faults {
		if ended(fault) {
			k.cleared = append(k.cleared, fault)
		}
	}
	k.faults = slices.DeleteFunc(k.faults, ended)
}

func (k *kubelet) reporting() bool { return k != nil && k.machine.Up && len(k.silences) == 0 }

func (k *kubelet) sync() {
	node := k.API.Nodes.Named(k.machine.Node.Name)
	switch {
	case node != nil && apiserver.MachineOf(node) == k.machine.ID:
		k.registering = false
		if k.reporting() {
			k.report(node)
		} else {
			k.monitor(node)
		}
	case !k.registering || !k.reporting():
	case node != nil:
		k.alarm.Within(networkUp) // The name is still another machine's.
	default:
		k.register()
	}
}

func (k *kubelet) register() {
	node := *k.machine.Node
	node.UID, node.DeletionTimestamp, node.Finalizers = "", nil, nil
	if apiserver.Unnamed(k.machine.ID) {
		node.Spec.ProviderID = ""
	}
	if !k.populating {
		node.CreationTimestamp, k.registeredAt = metav1.Time{}, k.agenda.Now()
	}
	k.registering = false
	k.awaitAgents(&node)
	k.describe(&node)
	k.API.Nodes.Put(&node)
	k.publishDevices(&node)
	k.wakePodsOn(node.Name)
}

func (k *kubelet) report(node *corev1.Node) {
	if !k.quietSince.IsZero() {
		k.quietSince = time.Time{}
		k.wakePodsOn(node.Name)
	}
	k.showLatentFaults()
	k.update(node, k.describe)
	k.publishDevices(node)
}

func (k *kubelet) showLatentFaults() {
	k.latent = slices.DeleteFunc(k.latent, func(image *scenario.BadImage) bool {
		shows := k.alarm.Reached(k.registeredAt.Add(time.Duration(image.After)))
		if shows {
			k.faults = append(k.faults, &image.Fault)
			k.OnEvent(FaultShows, k.machine.Node.Name)
		}
		return shows
	})
}

// monitor is the control plane's view of a kubelet that does not report.
func (k *kubelet) monitor(node *corev1.Node) {
	k.quietSince = cmp.Or(k.quietSince, k.agenda.Now())
	if !k.alarm.Reached(k.quietSince.Add(nodeMonitorGrace)) {
		return
	}
	k.update(node, func(node *corev1.Node) {
		k.setCondition(node, corev1.NodeReady, corev1.ConditionUnknown, "NodeStatusUnknown", "Kubelet stopped posting node status.")
		taintByReadiness(node)
	})
	// The cloud's own controller removes the Node of an instance that has gone.
	if k.machine.State == providers.Gone && k.alarm.Reached(k.machine.GoneAt.Add(nodeMonitorGrace)) {
		k.API.RequestNodeDeletion(node)
	}
}

func (k *kubelet) update(node *corev1.Node, edit func(*corev1.Node)) {
	next := *node
	edit(&next)
	if equality.Semantic.DeepEqual(&next.Status, &node.Status) && equality.Semantic.DeepEqual(next.Spec.Taints, node.Spec.Taints) && maps.Equal(next.Labels, node.Labels) {
		return
	}
	k.API.Nodes.Put(&next)
	if apiserver.NodeReady(node) != apiserver.NodeReady(&next) {
		k.wakePodsOn(node.Name)
	}
}

// describe brings a shallow copy of the node up to date.
func (k *kubelet) describe(node *corev1.Node) {
	node.Status.NodeInfo.BootID = k.machine.BootID
	node.Status.NodeInfo.OSImage = cmp.Or(k.osImage, node.Status.NodeInfo.OSImage)
	node.Status.Allocatable = k.machine.Node.Status.Allocatable
	if k.alarm.Reached(k.registeredAt.Add(agentsUp)) {
		node.Spec.Taints = slices.DeleteFunc(slices.Clone(node.Spec.Taints), func(taint corev1.Taint) bool {
			return slices.ContainsFunc(k.startupTaints, func(startup corev1.Taint) bool { return startup.MatchTaint(&taint) })
		})
	} else {
		node.Status.Allocatable = maps.Clone(node.Status.Allocatable)
		maps.DeleteFunc(node.Status.Allocatable, isDevice)
	}
	if len(k.machine.Devices) > 0 {
		node.Status.Allocatable, node.Status.Capacity = k.listed(node.Status.Allocatable), k.listed(node.Status.Capacity)
	}
	k.runAgents(node)

	ready := &scenario.Fault{Type: corev1.NodeReady, Status: scenario.Status(corev1.ConditionTrue), Reason: "KubeletReady"}
	if !k.alarm.Reached(k.registeredAt.Add(networkUp)) {
		ready = &scenario.Fault{Type: corev1.NodeReady, Status: scenario.Status(corev1.ConditionFalse), Reason: "KubeletNotReady"}
	}
	// If several faults set one condition, the last wins.
	var words []*scenario.Fault
	for _, fault := range k.cleared {
		words = append(words, healed(fault))
	}
	words, k.cleared = append(append(words, ready), k.faults...), nil
	for i, word := range words {
		if !slices.ContainsFunc(words[i+1:], func(later *scenario.Fault) bool { return later.Type == word.Type }) {
			k.setCondition(node, word.Type, corev1.ConditionStatus(word.Status), word.Reason, word.Message)
		}
	}
	taintByReadiness(node)
}

func isDevice[V any](name corev1.ResourceName, _ V) bool { return strings.Contains(string(name), "/") }

func healed(fault *scenario.Fault) *scenario.Fault {
	status := corev1.ConditionTrue
	if fault.Status == scenario.Status(corev1.ConditionTrue) {
		status = corev1.ConditionFalse
	}
	return &scenario.Fault{Type: fault.Type, Status: scenario.Status(status), Reason: "Healthy"}
}

// setCondition resets the time on a new reason too, as some node agents do.
func (k *kubelet) setCondition(node *corev1.Node, conditionType corev1.NodeConditionType, status corev1.ConditionStatus, reason, message string) {
	old := apiserver.Condition(node, conditionType)
	if old.Status == status && (old.Reason == reason || conditionType == corev1.NodeReady) {
		return
	}
	next := corev1.NodeCondition{Type: conditionType, Status: status, Reason: reason, Message: message, LastTransitionTime: k.API.Timestamp()}
	if k.populating && !node.CreationTimestamp.IsZero() {
		next.LastTransitionTime = node.CreationTimestamp
	}
	others := slices.DeleteFunc(slices.Clone(node.Status.Conditions), func(c corev1.NodeCondition) bool { return c.Type == conditionType })
	node.Status.Conditions = append(others, next)
}

func taintByReadiness(node *corev1.Node) {
	wanted := map[corev1.ConditionStatus]string{
		corev1.ConditionFalse: corev1.TaintNodeNotReady, corev1.ConditionUnknown: corev1.TaintNodeUnreachable,
	}[apiserver.Condition(node, corev1.NodeReady).Status]
	node.Spec.Taints = slices.DeleteFunc(slices.Clone(node.Spec.Taints), func(taint corev1.Taint) bool {
		return taint.Key != wanted && (taint.Key == corev1.TaintNodeNotReady || taint.Key == corev1.TaintNodeUnreachable)
	})
	if wanted != "" && !slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == wanted }) {
		node.Spec.Taints = append(node.Spec.Taints,
			corev1.Taint{Key: wanted, Effect: corev1.TaintEffectNoSchedule}, corev1.Taint{Key: wanted, Effect: corev1.TaintEffectNoExecute})
	}
}
