//go:build e2e

package schedule_test

import (
	"slices"
	"time"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fx "github.com/tenure-project/tenure/core/internal/schedule/fixture"
)

// What a node's pods can be like.
const (
	terminating = "node has a terminating pod"
	finished    = "node has a finished pod"
	resizing    = "node has a pod being resized"
	antiAffine  = "node has a pod with anti-affinity"
)

// mirror is how far the API server and the view have caught up.
type mirror struct {
	// supported is how much of the random cluster's Support has been added.
	supported int
	claims    []resourcev1.ResourceClaim
}

// resident is a running pod.
type resident struct {
	pod *corev1.Pod
	// successor is what its controller would make in its place.
	successor *corev1.Pod
	// kind is what there is to learn from moving it.
	kind string
}

func (c *comparison) add(objects ...runtime.Object) {
	for _, object := range objects {
		fx.Set(c.view, c.create(c.T, object.(client.Object)))
	}
}

func (c *comparison) addSupport() {
	c.add(c.random.Support[c.supported:]...)
	c.supported = len(c.random.Support)
}

// rereadClaims brings the view up to date with the claims that Kubernetes makes, allocates and deletes.
func (c *comparison) rereadClaims() {
	var devices resourcev1.ResourceClaimList
	var volumes corev1.PersistentVolumeClaimList
	require.NoError(c, c.client.List(c.Context(), &devices))
	require.NoError(c, c.client.List(c.Context(), &volumes))
	for i := range c.claims {
		c.view.Delete(&c.claims[i], time.Time{})
	}
	c.claims = devices.Items
	for i := range devices.Items {
		fx.Set(c.view, &devices.Items[i])
	}
	for i := range volumes.Items {
		fx.Set(c.view, &volumes.Items[i])
	}
}

func (c *comparison) anyNode() string { return c.view.Nodes()[c.random.IntN(len(c.view.Nodes()))].Name }

func (c *comparison) noteOn(node, use string) { c.random.Uses[node] = append(c.random.Uses[node], use) }

// put binds the pod to some node, whatever the scheduler would say.
func (c *comparison) put(pod *corev1.Pod, kind string) resident {
	c.addSupport()
	r := resident{pod: pod, successor: pod.DeepCopy(), kind: kind}
	pod.Spec.NodeName = c.anyNode()
	c.create(c.T, pod)
	return r
}

func (c *comparison) addResidents(perNode int) {
	for _, pod := range pods(c.random.IntN(perNode*len(c.view.Nodes())+3), c.random.Pod) {
		r, uses := c.put(pod, moved), c.random.Uses[pod.Name]
		if state := c.settle(pod); state != "" {
			c.noteOn(pod.Spec.NodeName, state)
		} else if !slices.Contains(uses, "unbound claim") {
			c.residents = append(c.residents, r)
		}
		if fx.Set(c.view, pod); slices.Contains(uses, "pod anti-affinity") {
			c.noteOn(pod.Spec.NodeName, antiAffine)
		}
	}
	switch c.random.IntN(3) {
	case 0:
		c.addEphemeralResident()
	case 1:
		c.addResizedResident()
	}
}

// settle leaves some bound pods terminating, finished or halfway through a resize, and says which.
func (c *comparison) settle(pod *corev1.Pod) string {
	switch state := c.random.IntN(10); {
	case state == 0:
		require.NoError(c, c.client.Delete(c.Context(), pod, client.GracePeriodSeconds(3600)))
		c.reread(c.T, pod)
		return terminating
	case state == 1:
		pod.Status.Phase = corev1.PodSucceeded
		require.NoError(c, c.client.Status().Update(c.Context(), pod))
		return finished
	case state == 2 && pod.Spec.Resources == nil:
		c.reportRunning(pod, fx.Size(1500, 1024))
		return resizing
	default:
		return ""
	}
}

func (c *comparison) reportRunning(pod *corev1.Pod, actual corev1.ResourceList) {
	pod.Status.Phase, pod.Status.ContainerStatuses = corev1.PodRunning, []corev1.ContainerStatus{{
		Name: "main", AllocatedResources: actual, Resources: &corev1.ResourceRequirements{Requests: actual},
		State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}},
	}}
	require.NoError(c, c.client.Status().Update(c.Context(), pod))
}

// addEphemeralResident adds a pod whose volume no other node can reach.
func (c *comparison) addEphemeralResident() {
	r := c.put(c.random.EphemeralPod(), movedEphemeral)
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: r.pod.Namespace, Name: r.pod.Name + "-" + r.pod.Spec.Volumes[0].Name}}
	await(c.T, "the pod has its claim", func() bool { return c.reread(c.T, claim) })
	c.add(fx.BindLocally(claim, r.pod.Spec.NodeName))
	require.NoError(c, c.client.Update(c.Context(), claim))
	fx.Set(c.view, claim, r.pod)
	// With immediate binding, the successor would wait for a provisioner, and none runs here.
	if !slices.Contains(c.random.Uses[r.pod.Name], fx.ImmediateBinding) {
		c.residents = append(c.residents, r)
	}
}

// addResizedResident adds a ReplicaSet's pod that has been shrunk in place.
func (c *comparison) addResizedResident() {
	name := c.random.Name + "-resized"
	pod := fx.Pod(name+"-0", name, fx.Size(1500, 1024))
	pod.Namespace = fx.Namespaces[0].Name
	set := &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: name}, Spec: appsv1.ReplicaSetSpec{Selector: fx.App(name), Template: fx.TemplateOf(pod)},
	}
	c.add(set)
	pod.OwnerReferences[0].UID = set.UID
	r, small := c.put(pod, movedResized), fx.Size(100, 1024)
	pod.Spec.Containers[0].Resources.Requests = small
	require.NoError(c, c.client.SubResource("resize").Update(c.Context(), pod))
	c.reportRunning(pod, small)
	fx.Set(c.view, pod)
	c.residents = append(c.residents, r)
}

// addDeviceHolders has the scheduler itself allocate devices to some pods, on nodes that the model allows.
func (c *comparison) addDeviceHolders() {
	holders := pods(len(c.view.Nodes())-1, c.random.DevicePod)
	if c.random.IntN(2) == 0 {
		holders = append(c.random.SharingPods(), holders...)
	}
	c.addSupport()
	for _, pod := range holders {
		if allowed := sets.List(c.allowedAsPending(pod)); len(allowed) > 0 {
			c.addDeviceHolder(pod, allowed[c.random.IntN(len(allowed))])
		}
	}
}

func (c *comparison) addDeviceHolder(pod *corev1.Pod, node string) {
	r := resident{pod: pod, successor: pod.DeepCopy(), kind: movedDevices}
	if slices.Contains(c.random.Uses[pod.Name], "shared resource claim") {
		r.kind = movedSharing
	}
	c.bind(c.T, pod, node)
	fx.Set(c.view, pod)
	c.rereadClaims()
	c.residents = append(c.residents, r)
}
