package view

import (
	"fmt"
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// Selector finds pods by their labels and namespace.
type Selector struct {
	// ID is the same for selectors that were written alike.
	ID string

	labels     labels.Selector
	namespaces []string
	// namespaceLabels finds more namespaces, unless it is nil.
	namespaceLabels labels.Selector
	// anchors are the requirements that name their values, by which an index can find a match.
	anchors []anchor
}

type anchor struct {
	key    string
	values []string
}

// NewSelector parses one. A selector that is nil, or that the API server would refuse, finds nothing.
func NewSelector(pods *metav1.LabelSelector, namespaces []string, namespaceLabels *metav1.LabelSelector) *Selector {
	s := &Selector{labels: parseSelector(pods), namespaces: slices.Compact(slices.Sorted(slices.Values(namespaces)))}
	requirements, selectable := s.labels.Requirements()
	if !selectable {
		return &Selector{labels: s.labels}
	}
	s.ID = fmt.Sprintf("%s in %q", s.labels, s.namespaces)
	if namespaceLabels != nil {
		s.namespaceLabels = parseSelector(namespaceLabels)
		s.ID += fmt.Sprintf(" and %s/%t", s.namespaceLabels, s.namespaceLabels.Empty())
	}
	for _, requirement := range requirements {
		if operator := requirement.Operator(); operator == selection.In || operator == selection.Equals {
			s.anchors = append(s.anchors, anchor{requirement.Key(), requirement.Values().List()})
		}
	}
	return s
}

func parseSelector(selector *metav1.LabelSelector) labels.Selector {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return labels.Nothing()
	}
	return parsed
}

// Selects reports whether the selector finds pods of that shape.
func (c *Cluster) Selects(s *Selector, shape *Shape) bool {
	return s.labels.Matches(labels.Set(shape.Labels)) && c.selectsNamespace(s, shape.Namespace)
}

func (c *Cluster) selectsNamespace(s *Selector, namespace string) bool {
	if listed := slices.Contains(s.namespaces, namespace); listed || s.namespaceLabels == nil {
		return listed
	}
	if known := c.Namespaces[namespace]; known != nil && known.Labels[corev1.LabelMetadataName] != "" {
		return s.namespaceLabels.Matches(labels.Set(known.Labels))
	} else if known != nil {
		return s.namespaceLabels.Matches(labels.Merge(known.Labels, labels.Set{corev1.LabelMetadataName: namespace}))
	}
	return s.namespaceLabels.Matches(labels.Set{corev1.LabelMetadataName: namespace})
}

// SelectorIndex finds, among many selectors, the few that may match a shape.
type SelectorIndex[T comparable] map[slot][]T

// slot has no namespace for a selector that may reach any, and no key for one without anchors.
type slot struct{ namespace, key, value string }

// Add indexes a value by its selector.
func (x SelectorIndex[T]) Add(s *Selector, value T) {
	load := func(slots []slot) (sum int) {
		for _, at := range slots {
			sum += len(x[at])
		}
		return sum
	}
	for _, at := range slices.MinFunc(s.slotChoices(), func(a, b []slot) int { return load(a) - load(b) }) {
		x[at] = append(x[at], value)
	}
}

func (x SelectorIndex[T]) remove(s *Selector, value T) {
	for _, at := range slices.Concat(s.slotChoices()...) {
		if x[at] = slices.DeleteFunc(x[at], func(v T) bool { return v == value }); len(x[at]) == 0 {
			delete(x, at)
		}
	}
}

// slotChoices lists the ways to index the selector. In each, a shape that it selects is in exactly one slot.
func (s *Selector) slotChoices() [][]slot {
	namespaces, anchors := s.namespaces, s.anchors
	if s.namespaceLabels != nil {
		namespaces = []string{""}
	}
	if len(anchors) == 0 {
		anchors = []anchor{{values: []string{""}}}
	}
	slotChoices := make([][]slot, len(anchors))
	for i, a := range anchors {
		for _, namespace := range namespaces {
			for _, value := range a.values {
				slotChoices[i] = append(slotChoices[i], slot{namespace, a.key, value})
			}
		}
	}
	return slotChoices
}

// Candidates yields each value whose selector finds the shape, and some others, in no order.
func (x SelectorIndex[T]) Candidates(shape *Shape) iter.Seq[T] {
	return func(yield func(T) bool) {
		if len(x) == 0 {
			return
		}
		visit := func(key, value string) bool {
			for _, namespace := range [...]string{"", shape.Namespace} {
				for _, v := range x[slot{namespace, key, value}] {
					if !yield(v) {
						return false
					}
				}
			}
			return true
		}
		for key, value := range shape.Labels {
			if key != "" && !visit(key, value) {
				return
			}
		}
		visit("", "")
	}
}
