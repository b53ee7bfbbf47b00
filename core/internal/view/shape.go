package view

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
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
	// Fresh is what a successor would request: less than Requests while a resize downwards is under way.
	Fresh Resources
	*Rules
	// Bound counts the unfinished pods of this shape on each node.
	Bound map[string]PodCount

	// parts are what Fresh adds up, and successor is the last answer of SuccessorShape.
	parts     []part
	successor cachedSuccessor

	users int
	// annotations and owner are those of its first pod, which replicas can share.
	annotations map[string]string
	owner       Owner
	budgets     budgetMatches
}

// PodCount counts pods in two ways: affinity counts All, and topology spread only the Live ones, which are not terminating.
type PodCount struct{ All, Live int32 }

// Plus returns the sum.
func (p PodCount) Plus(other PodCount) PodCount {
	return PodCount{p.All + other.All, p.Live + other.Live}
}

// Times returns a multiple.
func (p PodCount) Times(n int32) PodCount { return PodCount{n * p.All, n * p.Live} }

// Count is what the pod adds to the counts of its node.
func (p *Pod) Count() PodCount {
	switch {
	case p.Node == "" || p.Finished():
		return PodCount{}
	case p.Terminating():
		return PodCount{All: 1}
	default:
		return PodCount{All: 1, Live: 1}
	}
}

// ShapeKey is the same for equal shapes, in any process.
type ShapeKey [16]byte

func digest(encoded []byte) ShapeKey {
	sum := sha256.Sum256(encoded)
	return ShapeKey(sum[:len(ShapeKey{})])
}

// NewShape makes a shape of the pod's own, which SetPod swaps for the shared one.
func NewShape(pod *corev1.Pod) *Shape {
	shape := &Shape{Namespace: cmp.Or(pod.Namespace, metav1.NamespaceDefault), Labels: pod.Labels}
	shape.Rules = newRules(pod, shape.Namespace)
	shape.Fresh, shape.parts = requestsOf(pod, false), partsOf(&pod.Spec)
	shape.Requests = shape.Fresh
	if len(pod.Status.ContainerStatuses)+len(pod.Status.InitContainerStatuses) > 0 && !runsAsSpecified(pod) {
		shape.Requests = requestsOf(pod, true)
	}
	encoded := append(make([]byte, 0, 512), shape.identity[:]...)
	encoded = shape.Fresh.AppendTo(shape.Requests.AppendTo(encoded))
	encoded = appendParts(encoded, shape.parts)
	for _, key := range slices.Sorted(maps.Keys(pod.Labels)) {
		encoded = appendText(appendText(encoded, key), pod.Labels[key])
	}
	shape.Key = digest(encoded)
	return shape
}

// runsAsSpecified reports whether the status surely adds nothing to the requests. That is usual, and far quicker to see than to add up.
func runsAsSpecified(pod *corev1.Pod) bool {
	status := &pod.Status
	return status.Resources == nil && status.AllocatedResources == nil && !resourcehelper.IsPodResizeInfeasible(pod) &&
		statusMatchesSpec(pod.Spec.Containers, status.ContainerStatuses) && statusMatchesSpec(pod.Spec.InitContainers, status.InitContainerStatuses)
}

func statusMatchesSpec(containers []corev1.Container, statuses []corev1.ContainerStatus) bool {
	for i := range statuses {
		status, at := &statuses[i], 0
		for at < len(containers) && containers[at].Name != status.Name {
			at++
		}
		same := func(actual corev1.ResourceList) bool {
			return actual == nil || at < len(containers) && maps.EqualFunc(actual, containers[at].Resources.Requests, resource.Quantity.Equal)
		}
		if !same(status.AllocatedResources) || status.Resources != nil && !same(status.Resources.Requests) {
			return false
		}
	}
	return true
}

func requestsOf(pod *corev1.Pod, actual bool) Resources {
	requests := ResourcesOf(resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{
		UseStatusResources: actual, InPlacePodLevelResourcesVerticalScalingEnabled: actual,
	}))
	requests.Pods = 1
	return requests
}

// AppendTo appends bytes that are the same for equal amounts, and only for those.
func (r Resources) AppendTo(encoded []byte) []byte {
	for _, amount := range [...]int64{r.MilliCPU, r.Memory, r.Pods, int64(len(r.Others))} {
		encoded = binary.AppendVarint(encoded, amount)
	}
	if len(r.Others) > 0 {
		for _, name := range slices.Sorted(maps.Keys(r.Others)) {
			encoded = binary.AppendVarint(appendText(encoded, string(name)), r.Others[name])
		}
	}
	return encoded
}

func appendText(encoded []byte, text string) []byte {
	return append(binary.AppendUvarint(encoded, uint64(len(text))), text...)
}

// InView reports whether a pod of the view has this very shape.
func (s *Shape) InView() bool { return s.users > 0 }
