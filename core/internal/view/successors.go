package view

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// A pod that is moved is not copied: its controller makes a new one from a template, and admission then changes that. The running
// pod shows what admission does, and the template what has been resized or edited since. A successor is taken to need both.

type cachedSuccessor struct {
	of    *Template
	shape *Shape
}

// SuccessorShape returns the shape that needs room if the pod is to run on another node, and whose Fresh is how much.
// That is the pod's own if it has no node yet, or its template asks for nothing more. It has the pod's labels.
func (c *Cluster) SuccessorShape(pod *Pod) *Shape {
	if pod.Node == "" || len(c.templates) == 0 {
		return pod.Shape
	}
	t, cached := c.templateOf(pod), &pod.Shape.successor
	if t == nil {
		return pod.Shape
	}
	if cached.of != t {
		*cached = cachedSuccessor{t, t.successorOf(pod.Shape)}
	}
	return cmp.Or(cached.shape, pod.Shape)
}

// Successor returns a pending pod that stands for the one that will take this one's place.
func (c *Cluster) Successor(pod *Pod) *Pod {
	next := *pod
	next.Shape, next.Expected, next.ranOn = c.SuccessorShape(pod), true, c.systemOfNode(pod.Node)
	next.Node, next.Nominated, next.GoneBy = "", "", time.Time{}
	return &next
}

// successorOf returns nil if the shape will do.
func (t *Template) successorOf(shape *Shape) *Shape {
	requests, rules := shape.Fresh, shape.Rules
	if parts := largerParts(shape.parts, t.parts); !reflect.DeepEqual(parts, shape.parts) {
		requests = sumOf(parts).AtLeast(requests)
	}
	revision := shape.Labels[appsv1.ControllerRevisionHashLabelKey]
	if known := revision != "" && t.revision != ""; t.rules != nil && (!known || revision != t.revision) {
		rules = t.rules.over(shape, known || t.mayBeAhead)
	}
	if t.node != "" {
		rules = rules.onlyOn(t.node)
	}
	if rules == shape.Rules && reflect.DeepEqual(requests, shape.Fresh) {
		return nil
	}
	key := digest(requests.AppendTo(slices.Concat(shape.Key[:], rules.identity[:])))
	return &Shape{Key: key, Namespace: shape.Namespace, Labels: shape.Labels, Requests: requests, Fresh: requests, Rules: rules}
}

// over lays a template's rules over a pod's. What the template says nothing of stays, since admission may have added it.
// Tolerations are the exception if the template is newer than the pod: to keep one that has been dropped would promise too much.
func (r *Rules) over(pod *Shape, newer bool) *Rules {
	own, laid, spec := pod.Rules, *pod.Rules, *pod.Spec
	laid.Spec, laid.terms, laid.shapes = &spec, nil, 0
	spec.NodeSelector, spec.Affinity = selectorOver(r.Spec, own.Spec), affinityOver(r.Spec, own.Spec)
	if spec.OS = cmp.Or(r.Spec.OS, spec.OS); newer {
		spec.Tolerations = slices.DeleteFunc(slices.Clone(spec.Tolerations), func(t corev1.Toleration) bool {
			return !addedByKubernetes(t, pod) && !slices.ContainsFunc(r.Spec.Tolerations, func(kept corev1.Toleration) bool { return kept.MatchToleration(&t) })
		})
	}
	spec.Tolerations = laidOver(r.Spec.Tolerations, spec.Tolerations, func(a, b corev1.Toleration) bool { return a.MatchToleration(&b) })
	spec.TopologySpreadConstraints = laidOver(r.Spec.TopologySpreadConstraints, spec.TopologySpreadConstraints,
		func(a, b corev1.TopologySpreadConstraint) bool { return a.TopologyKey == b.TopologyKey })
	spec.ResourceClaims = laidOver(r.Spec.ResourceClaims, spec.ResourceClaims, func(a, b corev1.PodResourceClaim) bool { return a.Name == b.Name })
	laid.HostPorts = laidOver(r.HostPorts, own.HostPorts, HostPort.Clashes)
	laid.Features = laidOver(r.Features, own.Features, func(a, b string) bool { return a == b })
	laid.Ephemeral = laidOver(r.Ephemeral, own.Ephemeral, func(a, b EphemeralVolume) bool { return a.Name == b.Name })
	laid.Unmodelled = cmp.Or(own.Unmodelled, r.Unmodelled)

	same := laid
	if same.terms, same.shapes = own.terms, own.shapes; reflect.DeepEqual(&same, own) {
		return own
	}
	laid.identity = digest(slices.Concat(own.identity[:], r.identity[:]))
	return &laid
}

// onlyOn returns the rules of a pod that is made on that node, whatever it requires of nodes.
func (r *Rules) onlyOn(node string) *Rules {
	tied, spec, affinity := *r, *r.Spec, ptr.Deref(r.Spec.Affinity, corev1.Affinity{})
	affinity.NodeAffinity = &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: OnlyNode(node)}
	tied.Spec, spec.Affinity, tied.terms, tied.shapes, tied.identity = &spec, &affinity, nil, 0, digest(appendText(slices.Clone(r.identity[:]), node))
	return &tied
}

// OnlyNode selects the node of that name.
func OnlyNode(name string) *corev1.NodeSelector {
	return &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
		MatchFields: []corev1.NodeSelectorRequirement{{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{name}}},
	}}}
}

// laidOver returns the pod's values, each replaced by the template's that is about the same thing, and then the template's others.
func laidOver[T any](template, pod []T, same func(a, b T) bool) []T {
	laid, replaced := slices.Clone(pod), make([]bool, len(pod))
next:
	for _, value := range template {
		for i := range pod {
			if !replaced[i] && same(value, pod[i]) {
				laid[i], replaced[i] = value, true
				continue next
			}
		}
		laid = append(laid, value)
	}
	return laid
}

// addedByKubernetes reports whether the API server's own admission gives such a toleration to a pod of this shape.
func addedByKubernetes(t corev1.Toleration, pod *Shape) bool {
	return strings.HasPrefix(t.Key, "node.kubernetes.io/") || pod.Fresh.Others[corev1.ResourceName(t.Key)] > 0
}

// selectorOver leaves out the pod's labels of which the template's node affinity now speaks.
func selectorOver(template, pod *corev1.PodSpec) map[string]string {
	selector := maps.Clone(pod.NodeSelector)
	if required := requiredNodes(template); required != nil && !reflect.DeepEqual(required, requiredNodes(pod)) {
		maps.DeleteFunc(selector, func(key, _ string) bool { return speaksOf(required, key) })
	}
	if selector == nil {
		return template.NodeSelector
	}
	maps.Copy(selector, template.NodeSelector)
	return selector
}

func affinityOver(template, pod *corev1.PodSpec) *corev1.Affinity {
	laid, newer := ptr.Deref(pod.Affinity, corev1.Affinity{}), ptr.Deref(template.Affinity, corev1.Affinity{})
	for key, value := range template.NodeSelector {
		if pod.NodeSelector[key] != value && speaksOf(requiredNodes(pod), key) {
			laid.NodeAffinity = nil
		}
	}
	laid.NodeAffinity = cmp.Or(newer.NodeAffinity, laid.NodeAffinity)
	laid.PodAffinity, laid.PodAntiAffinity = cmp.Or(newer.PodAffinity, laid.PodAffinity), cmp.Or(newer.PodAntiAffinity, laid.PodAntiAffinity)
	if laid == (corev1.Affinity{}) && pod.Affinity == nil {
		return nil
	}
	return &laid
}

func requiredNodes(spec *corev1.PodSpec) *corev1.NodeSelector {
	if spec.Affinity == nil || spec.Affinity.NodeAffinity == nil {
		return nil
	}
	return spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
}

func speaksOf(selector *corev1.NodeSelector, label string) bool {
	return selector != nil && slices.ContainsFunc(selector.NodeSelectorTerms, func(term corev1.NodeSelectorTerm) bool {
		return slices.ContainsFunc(term.MatchExpressions, func(r corev1.NodeSelectorRequirement) bool { return r.Key == label })
	})
}
