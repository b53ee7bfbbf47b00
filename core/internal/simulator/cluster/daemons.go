package cluster

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"github.com/tenure-project/tenure/core/internal/simulator/apiserver"
)

// daemonTolerations are those that the DaemonSet controller adds to its pods.
var daemonTolerations = []corev1.Toleration{
	{Key: corev1.TaintNodeNotReady, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute},
	{Key: corev1.TaintNodeUnreachable, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute},
	{Key: corev1.TaintNodeUnschedulable, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule},
}

// runDaemonsOn gives a node the DaemonSet pods that it lacks. They skip the scheduler, and so never wait for room.
func (c *Cluster) runDaemonsOn(name string) {
	node := c.API.Nodes.Named(name)
	for _, w := range c.daemons {
		if node == nil || w.onNode[name] != nil || !admits(node, w.template) {
			continue
		}
		if c.full() {
			return
		}
		object := *w.template
		object.Name, object.Status = w.nextName(), corev1.PodStatus{Phase: corev1.PodPending}
		object.Spec.Tolerations = slices.Concat(object.Spec.Tolerations, daemonTolerations)
		c.bind(&object, name)
		w.onNode[name] = c.createPod(&object, w, w.budgets)
	}
}

func admits(node *corev1.Node, pod *corev1.Pod) bool {
	if selected, _ := nodeaffinity.GetRequiredNodeAffinity(pod).Match(node); !selected {
		return false
	}
	_, barred := helpers.FindMatchingUntoleratedTaint(klog.Background(), node.Spec.Taints, pod.Spec.Tolerations, func(taint *corev1.Taint) bool {
		// The pod is bound at once, so that it has its room before others take it.
		return taint.Effect != corev1.TaintEffectPreferNoSchedule && !strings.HasPrefix(taint.Key, "node.kubernetes.io/")
	}, false)
	return !barred
}

// storageWorksOn reports whether a node can mount and unmount volumes.
func (c *Cluster) storageWorksOn(node string) bool {
	return c.kubeletOf(node).reporting() && !slices.ContainsFunc(c.daemons, func(w *workload) bool {
		driver := w.onNode[node]
		return w.storageRole && (driver == nil || !driver.active() || !apiserver.PodReady(driver.object))
	})
}
