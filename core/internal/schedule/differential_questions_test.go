//go:build e2e

package schedule_test

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenure-project/tenure/core/internal/schedule"
	fx "github.com/tenure-project/tenure/core/internal/schedule/fixture"
	"github.com/tenure-project/tenure/core/internal/view"
)

const (
	nominated      = "node has a nominated pod"
	promised       = "devices promised to another pod"
	moved          = "successor"
	movedEphemeral = "successor with an ephemeral volume"
	movedResized   = "successor of a resized pod"
	movedDevices   = "successor with devices"
	movedSharing   = "successor with a shared resource claim"

	// urgent is the PriorityClass of nominated pods.
	urgent = "urgent"
)

func (c *comparison) inView(pod *corev1.Pod) *view.Pod {
	return c.view.Pod(view.Key{Namespace: pod.Namespace, Name: pod.Name})
}

// places reports whether the model puts a pod of the view on the node, when asked to place it along with the others.
func places(m *schedule.Model, pod *view.Pod, node string, others ...*view.Pod) bool {
	return m.Place(schedule.Request{Pods: append(others, pod), Hint: func(*view.Pod) string { return node }}).Placed[pod.Key].Room == node
}

// allowed lists the nodes on which a new model places the pod.
func (c *comparison) allowed(pod *view.Pod, others ...*view.Pod) view.Set {
	allowed := view.Set{}
	for _, node := range c.view.Nodes() {
		if places(schedule.New(c.view, nil, nil), pod, node.Name, others...) {
			allowed.Insert(node.Name)
		}
	}
	return allowed
}

// with has the pod in the view until the result is called.
func (c *comparison) with(pod *corev1.Pod) (remove func()) {
	fx.Set(c.view, pod)
	return func() { c.view.Delete(pod, time.Time{}) }
}

func (c *comparison) allowedAsPending(pod *corev1.Pod, others ...*view.Pod) view.Set {
	defer c.with(pod)()
	return c.allowed(c.inView(pod), others...)
}

func differences(when string, allowed view.Set, a answer) []string {
	if maps.Equal(allowed, a.allowed) {
		return nil
	}
	return []string{fmt.Sprintf("%s, the model allows %v", when, sets.List(allowed))}
}

func (c *comparison) comparePending(probes []*corev1.Pod) []answer {
	answers := c.agree(probes, func(a answer) []string {
		found := differences("while it is pending", c.allowedAsPending(a.pod), a)
		// Under another name, it has none of the claims that Kubernetes makes from templates.
		early := a.created.DeepCopy()
		early.Name, early.UID = early.Name+"-early", early.UID+"-early"
		found = append(found, differences("before its claims are made", c.allowedAsPending(early), a)...)

		defer c.with(a.pod)()
		if picked := schedule.NewScheduler(c.view).Pick(c.inView(a.pod)); !a.allowed.Has(picked) && (picked != "" || len(a.allowed) > 0) {
			found = append(found, fmt.Sprintf("the model picks %q", picked))
		}
		return found
	})
	for i, a := range answers {
		for _, node := range c.view.Nodes() {
			c.seen.count(a.allowed.Has(node.Name), slices.Concat(c.random.Uses[probes[i].Name], c.random.Uses[node.Name])...)
		}
	}
	return answers
}

// compareBesideNominee nominates a pod for a node, and asks again about some pods that were allowed there. It leaves out those
// with rules about other pods: the model answers those for when the nominee has been bound, and the scheduler for now.
func (c *comparison) compareBesideNominee(probes []*corev1.Pod, before []answer) {
	node, again := c.view.Node(c.anyNode()), []*corev1.Pod{}
	for i, pod := range probes {
		if len(again) < 4 && before[i].allowed.Has(node.Name) && pod.Spec.Affinity == nil && pod.Spec.TopologySpreadConstraints == nil {
			again = append(again, pod)
		}
	}
	if len(again) == 0 {
		return
	}
	c.forgetQuestions(c.T)
	free := node.Allocatable.Minus(c.view.Requested(node.Name))
	nominee := fx.Pod(c.random.Name+"-nominee", "nominee", fx.Size(max(free.MilliCPU-200, 100), 0), tolerateAll)
	nominee.Namespace, nominee.Spec.PriorityClassName = fx.Namespaces[0].Name, urgent
	nominee = c.ask(c.T, []*corev1.Pod{nominee}, c.random.NeverQueued)[0].pod
	nomination := fmt.Appendf(nil, `{"status": {"nominatedNodeName": %q}}`, node.Name)
	require.NoError(c, c.client.Status().Patch(c.Context(), nominee, client.RawPatch(types.MergePatchType, nomination)))
	nominee.Spec.SchedulerName = ""
	defer c.with(nominee)()

	for _, a := range c.agree(again, func(a answer) []string {
		return differences("beside a pod nominated for "+node.Name, c.allowedAsPending(a.pod, c.inView(nominee)), a)
	}) {
		c.seen.count(a.allowed.Has(node.Name), nominated)
	}
}

// compareBesidePromise has the model promise a node's devices to one pod, and say which others still fit there.
// The scheduler then binds that pod, and is asked about the others.
func (c *comparison) compareBesidePromise(probes []*corev1.Pod, before []answer) {
	var node string
	var rivals []*corev1.Pod
	for _, candidate := range c.view.Nodes() {
		var allowed []*corev1.Pod
		for i, pod := range probes {
			if before[i].allowed.Has(candidate.Name) {
				allowed = append(allowed, pod)
			}
		}
		if len(allowed) > len(rivals) {
			node, rivals = candidate.Name, allowed
		}
	}
	if len(rivals) < 2 {
		return
	}
	c.forgetQuestions(c.T)
	first, rivals := rivals[0].DeepCopy(), rivals[1:min(len(rivals), 6)]
	var fits []bool
	removeFirst := c.with(first)
	for _, pod := range rivals {
		remove := c.with(pod)
		m := schedule.New(c.view, nil, nil)
		fits = append(fits, places(m, c.inView(first), node) && places(m, c.inView(pod), node))
		remove()
	}
	removeFirst()
	c.addDeviceHolder(first, node)
	for _, a := range c.agree(rivals, func(a answer) []string {
		if want := fits[slices.Index(rivals, a.asked)]; want != a.allowed.Has(node) {
			return []string{fmt.Sprintf("once %s, with %q, is promised %s, the model says %t", first.Name, c.random.Uses[first.Name], node, want)}
		}
		return nil
	}) {
		c.seen.count(a.allowed.Has(node), promised)
	}
}

// compareMoves moves one pod of each kind. It asks the model about the running pod, and
// then cordons its node, deletes it, and asks the scheduler about its successor.
func (c *comparison) compareMoves() {
	done := view.Set{}
	for _, r := range slices.Backward(c.residents) {
		if done.Has(r.kind) || c.inView(r.pod) == nil || c.keepsDistantDevices(r.pod) || c.sharesExclusiveVolume(r.pod) {
			continue
		}
		done.Insert(r.kind)
		c.forgetQuestions(c.T)
		// A claim keeps its devices until all of the node's pods that share it have gone, as they will in a drain.
		sharers := c.sharersOf(r.pod)
		allowed, tooSmall := c.allowed(c.inView(r.pod)), c.tooSmallFor(append(sharers, r.pod))
		c.cordon(r.pod.Spec.NodeName)
		for _, pod := range append(sharers, r.pod) {
			c.evict(pod)
		}
		a := c.agree([]*corev1.Pod{r.successor}, func(a answer) []string {
			// The model looks ahead, and gives the first of them no node that the others could not follow it to.
			if len(sharers) > 0 {
				a.allowed = a.allowed.Difference(tooSmall)
			}
			return differences("as a "+r.kind+" from "+r.pod.Spec.NodeName, allowed, a)
		})[0]
		for _, node := range c.view.Nodes() {
			if !node.Cordoned {
				c.seen.count(a.allowed.Has(node.Name), r.kind)
			}
		}
	}
}

// sharersOf lists the other pods of this one's node that name one of its resource claims.
func (c *comparison) sharersOf(pod *corev1.Pod) (sharers []*corev1.Pod) {
	shared := func(claim corev1.PodResourceClaim) bool {
		return claim.ResourceClaimName != nil && slices.ContainsFunc(pod.Spec.ResourceClaims, func(own corev1.PodResourceClaim) bool {
			return ptr.Equal(own.ResourceClaimName, claim.ResourceClaimName)
		})
	}
	for _, r := range c.residents {
		if other := r.pod; other != pod && c.inView(other) != nil && other.Spec.NodeName == pod.Spec.NodeName && slices.ContainsFunc(other.Spec.ResourceClaims, shared) {
			sharers = append(sharers, other)
		}
	}
	return sharers
}

// keepsDistantDevices reports whether the pod names a claim whose devices several nodes can reach. In a drain the
// successor is there before the pod has gone, so it keeps them. Here it would get new ones.
func (c *comparison) keepsDistantDevices(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.ResourceClaims, func(ref corev1.PodResourceClaim) bool {
		return ref.ResourceClaimName != nil && !view.TiedToNode(c.view.Devices.Claims[view.Key{Namespace: pod.Namespace, Name: *ref.ResourceClaimName}])
	})
}

// sharesExclusiveVolume reports whether another bound pod has one of this pod's ReadWriteOncePod claims. Only the fixture can bring that about.
func (c *comparison) sharesExclusiveVolume(pod *corev1.Pod) bool {
	own := c.inView(pod)
	return slices.ContainsFunc(own.Claims, func(name string) bool {
		claim := c.view.Claims[view.Key{Namespace: own.Namespace, Name: name}]
		return claim != nil && slices.Contains(claim.Spec.AccessModes, corev1.ReadWriteOncePod) && c.view.AnyPod(func(other *view.Pod) bool {
			return other != own && other.Node != "" && other.Namespace == own.Namespace && slices.Contains(other.Claims, name)
		})
	})
}

// tooSmallFor lists the nodes that lack the space for all of these small pods.
func (c *comparison) tooSmallFor(pods []*corev1.Pod) view.Set {
	nodes := view.Set{}
	for _, node := range c.view.Nodes() {
		free, need := node.Allocatable.Minus(c.view.Requested(node.Name)), view.Resources{}
		for _, pod := range pods {
			need = need.Plus(c.inView(pod).Shape.Requests)
		}
		if need.MilliCPU > max(free.MilliCPU, 0) || need.Pods > free.Pods {
			nodes.Insert(node.Name)
		}
	}
	return nodes
}

func (c *comparison) cordon(name string) {
	node := &corev1.Node{}
	node.Name = name
	if c.reread(c.T, node); !node.Spec.Unschedulable {
		node.Spec.Unschedulable = true
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule})
		require.NoError(c, c.client.Update(c.Context(), node))
		fx.Set(c.view, node)
	}
}

func (c *comparison) evict(pod *corev1.Pod) {
	require.NoError(c, c.client.Delete(c.Context(), pod, client.GracePeriodSeconds(0)))
	c.view.Delete(pod, time.Time{})
	if made := pod.Status.ExtendedResourceClaimStatus; made != nil {
		// Only the garbage collector would free this one, and it does not run here.
		claim := &resourcev1.ResourceClaim{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: made.ResourceClaimName}}
		require.NoError(c, client.IgnoreNotFound(c.client.Delete(c.Context(), claim)))
	}
	await(c.T, "no claim is reserved for "+pod.Name, func() bool {
		reserved := slices.ContainsFunc(c.claims, func(claim resourcev1.ResourceClaim) bool {
			return slices.ContainsFunc(claim.Status.ReservedFor, func(user resourcev1.ResourceClaimConsumerReference) bool { return user.UID == pod.UID })
		})
		if reserved {
			c.rereadClaims()
		}
		return !reserved
	})
}
