package view

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/providers"
)

// borrowedCordon stands for spec.unschedulable in the list of borrowed marks.
const borrowedCordon = "cordon"

// Marks is all that Tenure puts on a node. The engine says which it wants, so
// none outlasts its reason, and the zero value removes them all.
type Marks struct {
	// CandidateReason and CandidateEffect make the candidate taint, if they are set.
	CandidateReason v1alpha1.Reason
	CandidateEffect corev1.TaintEffect
	Retiring        bool
	Finalizer       bool
	// Reserved is the value of the taint that a node registered with. It can be changed and lifted, but not put back.
	Reserved Reservation
	// Gate is the label that names the gate which the node waits at.
	Gate string

	// Other controllers set these too, so Tenure records that it set them, in the same write.
	// One that someone else has set is neither taken over nor removed.
	Cordon bool
	// OutOfBalancers is the label that takes the node out of external load balancers.
	OutOfBalancers bool
	// Shield is the annotations that keep another autoscaler away.
	Shield map[string]string
}

// MarksOf reads the marks that are Tenure's.
func MarksOf(node *corev1.Node) Marks {
	marks := Marks{Finalizer: slices.Contains(node.Finalizers, v1alpha1.Finalizer), Gate: node.Labels[v1alpha1.LabelGate]}
	for _, taint := range node.Spec.Taints {
		switch taint.Key {
		case v1alpha1.TaintRetiring:
			marks.Retiring = true
		case v1alpha1.TaintReserved:
			marks.Reserved = cmp.Or(Reservation(taint.Value), NewlyRegistered)
		case v1alpha1.TaintCandidate:
			marks.CandidateReason, marks.CandidateEffect = v1alpha1.Reason(taint.Value), taint.Effect
		}
	}
	borrowed, found := node.Annotations[providers.AnnotationBorrowed]
	if !found {
		return marks
	}
	for key := range strings.SplitSeq(borrowed, ",") {
		_, labelled := node.Labels[key]
		value, annotated := node.Annotations[key]
		switch {
		case key == borrowedCordon && node.Spec.Unschedulable:
			marks.Cordon = true
		case key == corev1.LabelNodeExcludeBalancers && labelled:
			marks.OutOfBalancers = true
		case annotated:
			marks.shield(key, value)
		default:
			// Someone removed the mark. Our record of it must go too, or their next cordon would be mistaken for ours.
			marks.shield(providers.AnnotationBorrowed, borrowed)
		}
	}
	return marks
}

func (m *Marks) shield(key, value string) {
	if m.Shield == nil {
		m.Shield = map[string]string{}
	}
	m.Shield[key] = value
}

// ApplyTo makes these the node's only marks. It copies what it changes, so the node may share its maps and slices.
func (m Marks) ApplyTo(node *corev1.Node) {
	old := MarksOf(node)
	if !old.Equal(Marks{}) {
		old.removeFrom(node)
	}
	if old.Reserved == "" {
		m.Reserved = ""
	}
	if m.Equal(Marks{}) {
		return
	}
	node.Spec.Taints = slices.Concat(node.Spec.Taints, m.Taints())
	// The API server refuses a new finalizer on a Node that is being deleted.
	if m.Finalizer && (old.Finalizer || node.DeletionTimestamp == nil) {
		node.Finalizers = append(slices.Clone(node.Finalizers), v1alpha1.Finalizer)
	}
	if m.Gate != "" {
		node.Labels = labels.Merge(node.Labels, labels.Set{v1alpha1.LabelGate: m.Gate})
	}
	var borrowed []string
	if m.Cordon && !node.Spec.Unschedulable {
		node.Spec.Unschedulable = true
		borrowed = append(borrowed, borrowedCordon)
	}
	if m.OutOfBalancers && addAbsent(&node.Labels, corev1.LabelNodeExcludeBalancers, "true") {
		borrowed = append(borrowed, corev1.LabelNodeExcludeBalancers)
	}
	for _, key := range slices.Sorted(maps.Keys(m.Shield)) {
		if key != providers.AnnotationBorrowed && addAbsent(&node.Annotations, key, m.Shield[key]) {
			borrowed = append(borrowed, key)
		}
	}
	if len(borrowed) > 0 {
		addAbsent(&node.Annotations, providers.AnnotationBorrowed, strings.Join(borrowed, ","))
	}
}

func (m Marks) removeFrom(node *corev1.Node) {
	node.Spec.Taints = slices.DeleteFunc(slices.Clone(node.Spec.Taints), func(taint corev1.Taint) bool {
		return taint.Key == v1alpha1.TaintRetiring || taint.Key == v1alpha1.TaintCandidate || taint.Key == v1alpha1.TaintReserved
	})
	node.Finalizers = slices.DeleteFunc(slices.Clone(node.Finalizers), func(name string) bool { return name == v1alpha1.Finalizer })
	node.Labels, node.Annotations = maps.Clone(node.Labels), maps.Clone(node.Annotations)
	if m.Cordon {
		node.Spec.Unschedulable = false
	}
	if m.OutOfBalancers {
		delete(node.Labels, corev1.LabelNodeExcludeBalancers)
	}
	for key := range m.Shield {
		delete(node.Annotations, key)
	}
	delete(node.Labels, v1alpha1.LabelGate)
	delete(node.Annotations, providers.AnnotationBorrowed)
}

func addAbsent(to *map[string]string, key, value string) bool {
	if _, found := (*to)[key]; found {
		return false
	}
	grown := map[string]string{key: value}
	maps.Copy(grown, *to)
	*to = grown
	return true
}

// Taints lists the taints among the marks.
func (m Marks) Taints() []corev1.Taint {
	var taints []corev1.Taint
	if m.CandidateEffect != "" {
		taints = append(taints, corev1.Taint{Key: v1alpha1.TaintCandidate, Value: string(m.CandidateReason), Effect: m.CandidateEffect})
	}
	if m.Retiring {
		taints = append(taints, corev1.Taint{Key: v1alpha1.TaintRetiring, Effect: corev1.TaintEffectNoSchedule})
	}
	if m.Reserved != "" {
		taints = append(taints, m.Reserved.Taint())
	}
	return taints
}

// Equal reports whether both are the same marks.
func (m Marks) Equal(other Marks) bool {
	return m.CandidateReason == other.CandidateReason && m.CandidateEffect == other.CandidateEffect &&
		m.Retiring == other.Retiring && m.Finalizer == other.Finalizer && m.Cordon == other.Cordon && m.Gate == other.Gate &&
		m.OutOfBalancers == other.OutOfBalancers && m.Reserved == other.Reserved && maps.Equal(m.Shield, other.Shield)
}

// Bears reports whether applying the marks to the node would change nothing.
func (n *Node) Bears(marks Marks) bool {
	_, excluded := n.Labels[corev1.LabelNodeExcludeBalancers]
	marks.OutOfBalancers = marks.OutOfBalancers && !excluded
	marks.Cordon = marks.Cordon && !n.Cordoned
	marks.Finalizer = marks.Finalizer && (n.Marks.Finalizer || !n.Deleting)
	marks.Shield = maps.Clone(marks.Shield)
	maps.DeleteFunc(marks.Shield, func(key, _ string) bool {
		_, foreign := n.Annotations[key]
		return foreign || key == providers.AnnotationBorrowed
	})
	return marks.Equal(n.Marks)
}
