//go:build e2e

package schedule_test

import (
	"fmt"
	"slices"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenure-project/tenure/core/internal/schedule"
	fx "github.com/tenure-project/tenure/core/internal/schedule/fixture"
	"github.com/tenure-project/tenure/core/internal/view"
)

const (
	besideDaemons      = "arriving node, daemons known by template"
	besideKnownDaemons = "arriving node, daemons known by their pods"

	daemonSets = 4
	firstPort  = 9000
)

// compareArrival has Kubernetes run DaemonSets on a node that the model knows only as arriving. It then asks about
// pods that take all the room that is left and a little more, and about pods that want the daemons' host ports.
func (c *comparison) compareArrival(turn uint64) {
	hasSibling := turn%2 == 0
	node, cluster, kind := c.random.DaemonNode(turn), fx.View(fx.Namespaces[0], fx.Namespaces[1]), besideDaemons
	if hasSibling {
		sibling := node.DeepCopy()
		sibling.Name, sibling.Labels[fx.Host], kind = node.Name+"-before", node.Name+"-before", besideKnownDaemons
		fx.Set(cluster, c.create(c.T, sibling))
	}
	c.create(c.T, node)
	// The first set suits every node, so its pods show that the controller has seen them.
	everywhere := &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Namespace: fx.Namespaces[0].Name, Name: node.Name}}
	everywhere.Spec.Selector, everywhere.Spec.Template = fx.App(node.Name), fx.TemplateOf(fx.Pod("", node.Name, fx.Size(10, 16), tolerateAll))
	sets := []*appsv1.DaemonSet{everywhere}
	fx.Set(cluster, c.create(c.T, everywhere).DeepCopyObject())
	await(c.T, "the DaemonSet controller has seen the nodes", func() bool {
		return c.reread(c.T, everywhere) && int(everywhere.Status.DesiredNumberScheduled) == len(cluster.Nodes())+1
	})
	uses := append([]string{kind}, c.random.Uses[node.Name]...)
	for i := range int32(daemonSets) {
		set := c.create(c.T, c.random.DaemonSet(firstPort+i, hasSibling)).(*appsv1.DaemonSet)
		fx.Set(cluster, set.DeepCopy())
		sets, uses = append(sets, set), append(uses, c.random.Uses[set.Name]...)
	}
	free := view.ResourcesOf(node.Status.Allocatable)
	for _, pod := range c.awaitDaemons(sets) {
		if pod.Spec.NodeName == node.Name {
			free = free.Minus(view.ResourcesOf(resourcehelper.PodRequests(&pod, resourcehelper.PodResourcesOptions{})))
		} else {
			fx.Set(cluster, &pod)
		}
	}

	arriving := []schedule.Arriving{{Name: node.Name, Labels: node.Labels, Taints: node.Spec.Taints, Allocatable: view.ResourcesOf(node.Status.Allocatable)}}
	for _, a := range c.agree(c.probesFor(free), func(a answer) []string {
		fx.Set(cluster, a.pod)
		pod := cluster.Pod(view.Key{Namespace: a.pod.Namespace, Name: a.pod.Name})
		out := schedule.New(cluster, nil, arriving).Place(schedule.Request{Pods: []*view.Pod{pod}, Hint: func(*view.Pod) string { return node.Name }})
		if room := out.Placed[pod.Key].Room; (room == node.Name) != a.allowed.Has(node.Name) {
			return []string{fmt.Sprintf("with %q on %s, the model places it on %q", uses, node.Name, room)}
		}
		return nil
	}) {
		c.seen.count(a.allowed.Has(node.Name), uses...)
	}
	for _, kind := range []client.Object{&appsv1.DaemonSet{}, &corev1.Pod{}, &corev1.Node{}} {
		c.deleteAll(c.T, kind)
	}
}

// awaitDaemons returns the pods of the sets once all are bound.
func (c *comparison) awaitDaemons(sets []*appsv1.DaemonSet) (all []corev1.Pod) {
	for _, set := range sets {
		var pods corev1.PodList
		await(c.T, "the pods of "+set.Name+" are bound", func() bool {
			c.reread(c.T, set)
			require.NoError(c, c.client.List(c.Context(), &pods, client.InNamespace(set.Namespace), client.MatchingLabels(set.Spec.Selector.MatchLabels)))
			return set.Status.ObservedGeneration > 0 && len(pods.Items) == int(set.Status.DesiredNumberScheduled) &&
				!slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool { return pod.Spec.NodeName == "" })
		})
		all = append(all, pods.Items...)
	}
	return all
}

func (c *comparison) probesFor(free view.Resources) (probes []*corev1.Pod) {
	add := func(requests corev1.ResourceList, ports ...corev1.ContainerPort) {
		pod := fx.Pod(fmt.Sprint(c.random.Name, "-filler-", len(probes)), "filler", requests, tolerateAll)
		pod.Namespace, pod.Spec.Containers[0].Ports = fx.Namespaces[0].Name, ports
		probes = append(probes, pod)
	}
	add(fx.Size(free.MilliCPU, free.Memory>>20))
	add(fx.Size(free.MilliCPU+1, 0))
	add(fx.Size(0, free.Memory>>20+1))
	for i := range int32(daemonSets) {
		add(nil, corev1.ContainerPort{ContainerPort: 80, HostPort: firstPort + i})
	}
	return probes
}

func tolerateAll(pod *corev1.Pod) {
	pod.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
}
