// Package podcensus finds the signs that a dump lacks some of its cluster's pods.
package podcensus

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/tenure-project/tenure/internal/manifest"
)

// NoPods is what Missing says of a dump that has nodes and no pod at all.
const NoPods = "the dump has no pods"

// kubectl lists one kind after another, so a controller's count may be a little ahead of the pods in the dump.
// Up to skewPods may be missing, or one in skewShare if that is more.
const (
	skewPods  = 2
	skewShare = 20
)

var builtInNamespaces = []string{metav1.NamespaceDefault, metav1.NamespaceSystem, metav1.NamespacePublic, corev1.NamespaceNodeLease}

// Census counts a dump's pods, and the pods that its other objects speak of.
type Census struct {
	nodes, pods int
	// realNodes means that a kubelet wrote a node's status. People who write nodes by hand leave out the system's pods, and owners.
	realNodes bool
	// These are the namespaces that are listed, that have pods, that have any object, and in which an object reports Ready pods.
	listed, withPods, withObjects, running sets.Set[string]
	// ready is what each controller reports, and owned how many of its pods the dump has.
	ready, owned map[controller]int
}

type controller struct{ kind, namespace, name string }

// New returns an empty one.
func New() *Census {
	return &Census{
		listed: sets.New[string](), withPods: sets.New[string](), withObjects: sets.New[string](), running: sets.New[string](),
		ready: map[controller]int{}, owned: map[controller]int{},
	}
}

// Blank returns an object to decode into, or nil for a kind that says nothing of pods.
func Blank(object manifest.Object) metav1.Object {
	switch object.Group() + "/" + object.Kind {
	case "/Node":
		return &corev1.Node{}
	case "/Namespace":
		return &corev1.Namespace{}
	case "/Pod":
		return &corev1.Pod{}
	case "policy/PodDisruptionBudget":
		return &policyv1.PodDisruptionBudget{}
	case "apps/Deployment":
		return &appsv1.Deployment{}
	case "apps/ReplicaSet":
		return &appsv1.ReplicaSet{}
	case "apps/StatefulSet":
		return &appsv1.StatefulSet{}
	case "apps/DaemonSet":
		return &appsv1.DaemonSet{}
	default:
		return nil
	}
}

// Add takes an object of any kind.
func (c *Census) Add(object metav1.Object) {
	namespace := cmp.Or(object.GetNamespace(), metav1.NamespaceDefault)
	reports := func(kind string, ready int32) {
		if c.withObjects.Insert(namespace); ready > 0 {
			c.running.Insert(namespace)
		}
		if kind != "" {
			c.ready[controller{kind, namespace, object.GetName()}] = int(ready)
		}
	}
	switch o := object.(type) {
	case *corev1.Node:
		c.nodes, c.realNodes = c.nodes+1, c.realNodes || o.Status.DaemonEndpoints.KubeletEndpoint.Port != 0
	case *corev1.Namespace:
		c.listed.Insert(o.Name)
	case *corev1.Pod:
		c.addPod(namespace, o)
	case *policyv1.PodDisruptionBudget:
		reports("", o.Status.CurrentHealthy)
	case *appsv1.Deployment:
		reports("Deployment", o.Status.ReadyReplicas)
	case *appsv1.ReplicaSet:
		reports("ReplicaSet", o.Status.ReadyReplicas)
	case *appsv1.StatefulSet:
		reports("StatefulSet", o.Status.ReadyReplicas)
	case *appsv1.DaemonSet:
		reports("DaemonSet", o.Status.NumberReady)
	}
}

func (c *Census) addPod(namespace string, pod *corev1.Pod) {
	c.pods++
	c.withPods.Insert(namespace)
	c.withObjects.Insert(namespace)
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil {
		return
	}
	if c.owned[controller{owner.Kind, namespace, owner.Name}]++; owner.Kind == "ReplicaSet" {
		// A Deployment's ReplicaSets have its name and a hash.
		c.owned[controller{"Deployment", namespace, strings.TrimSuffix(owner.Name, "-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey])}]++
	}
}

// Missing says why the dump is taken to lack pods. It is empty if nothing shows that.
func (c *Census) Missing(info manifest.ClusterInfo) string {
	having, lacking := sets.List(c.withPods), sets.List(c.running.Difference(c.withPods))
	// Pods beyond those of its own lists come from a second dump, which may well be complete.
	switch onlyInfo := info.Namespaces > 0 && info.Pods >= c.pods; {
	case c.nodes == 0:
		return ""
	case c.pods == 0:
		return NoPods
	case len(lacking) > 0:
		return fmt.Sprintf("the dump lacks the pods of namespace %.63s", lacking[0])
	case onlyInfo && info.CutShort():
		return "the dump was cut short before its last namespaces"
	case onlyInfo && !info.AllNamespaces(), !onlyInfo && c.realNodes && c.ofSomeNamespaces(having):
		return "the dump has the pods of only " + namespacesText(having)
	case c.realNodes:
		return c.shortfall()
	default:
		return ""
	}
}

// ofSomeNamespaces reports whether it looks like the output of kubectl get without -A.
func (c *Census) ofSomeNamespaces(having []string) bool {
	system := func(namespace string) bool {
		return namespace == metav1.NamespaceSystem || strings.HasPrefix(namespace, "openshift-")
	}
	// Only a new cluster has nothing outside kube-system.
	isNew := len(c.listed) > 0 && sets.New(builtInNamespaces...).IsSuperset(c.listed)
	return !slices.ContainsFunc(having, system) || len(c.withObjects) == 1 && !isNew
}

// shortfall names the controller that lacks the most pods, if those of its kind lack more than skew explains.
func (c *Census) shortfall() string {
	ready, lacking := map[string]int{}, map[string]int{}
	lacks := func(k controller) int { return max(c.ready[k]-c.owned[k], 0) }
	for k, n := range c.ready {
		ready[k.kind], lacking[k.kind] = ready[k.kind]+n, lacking[k.kind]+lacks(k)
	}
	var short []controller
	for k := range c.ready {
		if lacking[k.kind] > max(skewPods, ready[k.kind]/skewShare) {
			short = append(short, k)
		}
	}
	if len(short) == 0 {
		return ""
	}
	worst := slices.MinFunc(short, func(a, b controller) int {
		return cmp.Or(lacks(b)-lacks(a), cmp.Compare(a.kind, b.kind), cmp.Compare(a.namespace, b.namespace), cmp.Compare(a.name, b.name))
	})
	return fmt.Sprintf("the dump has %d of the %d Ready pods of %s %.63s/%.253s", c.owned[worst], c.ready[worst], worst.kind, worst.namespace, worst.name)
}

func namespacesText(names []string) string {
	if len(names) > 2 {
		return fmt.Sprintf("%d namespaces", len(names))
	}
	return fmt.Sprintf("%.140s", strings.Join(names, " and "))
}
