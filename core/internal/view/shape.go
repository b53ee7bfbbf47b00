package view

import (
	"crypto/sha256"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	resourcehelper "k8s.io/component-helpers/resource"
)

// Shape is all that decides where a pod may run, but for its claims. Pods that
// are alike share one, so it can be compared by address and worked on once.
type Shape struct {
	Key       ShapeKey
	Namespace string
	Labels    map[string]string
	// Requests are as the scheduler counts them, with one of Pods.
	Requests Resources
	// Spec has only the fields that the scheduler's constraints read.
	Spec *corev1.PodSpec
	// Bound counts the unfinished pods of this shape on each node.
	Bound map[string]int

	users   int
	budgets budgetMatches
}

// ShapeKey is the same for equal shapes, in any process.
type ShapeKey [16]byte

// NewShape makes a shape of the pod's own, which SetPod swaps for the shared one.
func NewShape(pod *corev1.Pod) *Shape {
	requests := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{UseStatusResources: true})
	shape := &Shape{
		Namespace: pod.Namespace, Labels: pod.Labels, Requests: ResourcesOf(requests),
		Spec: &corev1.PodSpec{
			NodeSelector: pod.Spec.NodeSelector, Affinity: pod.Spec.Affinity, Tolerations: pod.Spec.Tolerations,
			TopologySpreadConstraints: pod.Spec.TopologySpreadConstraints, SchedulerName: pod.Spec.SchedulerName,
		},
	}
	if shape.Namespace == "" {
		shape.Namespace = metav1.NamespaceDefault
	}
	shape.Requests.Pods = 1
	identity := corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: shape.Namespace, Labels: pod.Labels}, Spec: *shape.Spec}
	identity.Spec.Overhead = requests
	// The protobuf form sorts its maps, and cannot fail for a Pod.
	encoded, _ := identity.Marshal()
	sum := sha256.Sum256(encoded)
	shape.Key = ShapeKey(sum[:len(shape.Key)])
	return shape
}

type shapeIndex map[ShapeKey]*Shape

func newShapeIndex() shapeIndex { return shapeIndex{} }

func (x shapeIndex) acquire(pod *Pod) {
	shared := x[pod.Shape.Key]
	if shared == nil {
		own := *pod.Shape
		own.Bound, own.users, own.budgets = map[string]int{}, 0, budgetMatches{}
		shared = &own
		x[own.Key] = shared
	}
	pod.Shape = shared
	shared.users++
	if pod.Node != "" && !pod.Finished() {
		shared.Bound[pod.Node]++
	}
}

func (x shapeIndex) release(pod *Pod) {
	shape := pod.Shape
	if pod.Node != "" && !pod.Finished() {
		if shape.Bound[pod.Node]--; shape.Bound[pod.Node] == 0 {
			delete(shape.Bound, pod.Node)
		}
	}
	if shape.users--; shape.users == 0 {
		delete(x, shape.Key)
	}
}
