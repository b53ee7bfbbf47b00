package view

import (
	"reflect"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// Template is what Tenure needs of the pod template of a ReplicaSet or a StatefulSet.
type Template struct {
	parts []part
	// rules is nil if the template cannot have changed since its pods were made.
	rules *Rules
	// node is set if the template names the one node of its pods.
	node string
	// revision is the label of the pods that were made from it, if that is known.
	revision string
	// mayBeAhead is set if pods of an earlier template can run on indefinitely.
	mayBeAhead bool
	// from is the first ordinal that is made from it. A partition keeps those below on an earlier template.
	from int
}

// TemplateKey names the controller that has a template.
type TemplateKey struct {
	Namespace string
	Owner
}

// NewReplicaSetTemplate makes the compact form. That is nil for a ReplicaSet that makes no pod, as most do not.
// It reads nothing else, so it may run on any goroutine.
func NewReplicaSetTemplate(set *appsv1.ReplicaSet) (TemplateKey, *Template) {
	key := TemplateKey{keyOf(set).Namespace, Owner{"ReplicaSet", set.Name}}
	if ptr.Deref(set.Spec.Replicas, 1) == 0 {
		return key, nil
	}
	t := &Template{parts: partsOf(&set.Spec.Template.Spec), node: set.Spec.Template.Spec.NodeName}
	// A Deployment makes a new ReplicaSet for each new template.
	if metav1.GetControllerOfNoCopy(set) == nil && set.Generation != 1 {
		t.rules, t.mayBeAhead = rulesOfTemplate(&set.Spec.Template, key.Namespace), set.Generation > 1
	}
	return key, t
}

// NewStatefulSetTemplate is NewReplicaSetTemplate for a StatefulSet.
func NewStatefulSetTemplate(set *appsv1.StatefulSet) (TemplateKey, *Template) {
	key := TemplateKey{keyOf(set).Namespace, Owner{"StatefulSet", set.Name}}
	if ptr.Deref(set.Spec.Replicas, 1) == 0 {
		return key, nil
	}
	strategy, status := set.Spec.UpdateStrategy, &set.Status
	t := &Template{
		parts: partsOf(&set.Spec.Template.Spec), rules: rulesOfTemplate(&set.Spec.Template, key.Namespace), node: set.Spec.Template.Spec.NodeName,
		mayBeAhead: strategy.Type == appsv1.OnDeleteStatefulSetStrategyType,
	}
	if status.ObservedGeneration >= set.Generation {
		t.revision = status.UpdateRevision
	}
	if update := strategy.RollingUpdate; update != nil && ptr.Deref(update.Partition, 0) > 0 && (t.revision == "" || t.revision != status.CurrentRevision) {
		t.mayBeAhead, t.from = true, int(ptr.Deref(set.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start)+int(*update.Partition)
	}
	return key, t
}

func rulesOfTemplate(template *corev1.PodTemplateSpec, namespace string) *Rules {
	return newRules(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Labels: template.Labels}, Spec: template.Spec}, namespace)
}

// SetTemplate adds or updates a template, and removes it if it is nil.
func (c *Cluster) SetTemplate(key TemplateKey, t *Template) {
	old := c.templates[key]
	if old.equals(t) {
		return
	}
	setOrDelete(c.templates, key, t, t != nil)
	c.changed(func(changes *Changes) {
		changes.Other, changes.Blocking = true, changes.Blocking || old != nil && t != nil
	})
}

func (t *Template) equals(other *Template) bool {
	if t == nil || other == nil {
		return t == other
	}
	sameRules := t.rules == other.rules || t.rules != nil && other.rules != nil && t.rules.identity == other.rules.identity
	return sameRules && t.node == other.node && t.revision == other.revision && t.mayBeAhead == other.mayBeAhead && t.from == other.from && reflect.DeepEqual(t.parts, other.parts)
}

// templateOf returns the template from which the pod's successor would be made, or nil if that is not known.
func (c *Cluster) templateOf(pod *Pod) *Template {
	t := c.templates[TemplateKey{pod.Namespace, pod.Owner}]
	if t != nil && t.from > 0 {
		if ordinal, _ := strconv.Atoi(strings.TrimPrefix(pod.Name, pod.Owner.Name+"-")); ordinal < t.from {
			return nil
		}
	}
	return t
}
