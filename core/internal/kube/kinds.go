package kube

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/internal/textfile"
)

// newList leaves pools untyped, so that one which does not decode cannot fail the list of them all.
func newList(kind view.Kind) client.ObjectList {
	name := kind.GroupVersion().WithKind(kind.Kind + "List")
	var list runtime.Object = &unstructured.UnstructuredList{}
	if kind != view.PoolKind {
		list, _ = known.New(name) // It fails only for a type that it lacks.
	}
	list.GetObjectKind().SetGroupVersionKind(name)
	return list.(client.ObjectList)
}

// Change is an edit to the view, for the goroutine that owns it to make.
type Change func(*view.Cluster, time.Time)

// changesFor returns the changes that add an object and remove it. Neither
// keeps hold of a whole Pod, Node or Deployment.
func changesFor(object client.Object) (set, remove Change) {
	key, uid := view.Key{Namespace: object.GetNamespace(), Name: object.GetName()}, object.GetUID()
	object.SetManagedFields(nil)
	switch o := object.(type) {
	case *corev1.Pod:
		pod := view.NewPod(o)
		return func(c *view.Cluster, now time.Time) { c.SetPod(pod, now) },
			func(c *view.Cluster, now time.Time) { c.DeletePod(key, uid, now) }
	case *corev1.Node:
		node := view.NewNode(o)
		return func(c *view.Cluster, now time.Time) { c.SetNode(node, now) },
			func(c *view.Cluster, _ time.Time) { c.DeleteNode(key.Name, uid) }
	case *appsv1.Deployment:
		deployment := view.NewDeployment(o)
		return func(c *view.Cluster, _ time.Time) { c.SetDeployment(deployment) },
			func(c *view.Cluster, _ time.Time) { c.DeleteDeployment(key) }
	case *appsv1.ReplicaSet:
		return templateChanges(view.NewReplicaSetTemplate(o))
	case *appsv1.StatefulSet:
		return templateChanges(view.NewStatefulSetTemplate(o))
	case *unstructured.Unstructured:
		pool, undecodable := decodePool(o)
		return func(c *view.Cluster, _ time.Time) { c.SetPool(pool, undecodable) },
			func(c *view.Cluster, _ time.Time) { c.DeletePool(key.Name) }
	default:
		return func(c *view.Cluster, now time.Time) { c.Set(object, now) },
			func(c *view.Cluster, now time.Time) { c.Delete(object, now) }
	}
}

func templateChanges(key view.TemplateKey, template *view.Template) (set, remove Change) {
	return func(c *view.Cluster, _ time.Time) { c.SetTemplate(key, template) },
		func(c *view.Cluster, _ time.Time) { c.SetTemplate(key, nil) }
}

// decodePool returns as much of a stored pool as can be read, and what is wrong
// with the rest. A field from a newer release is a fault: it may be a safeguard.
func decodePool(stored *unstructured.Unstructured) (*v1alpha1.TenurePool, error) {
	pool := &v1alpha1.TenurePool{}
	stored.SetManagedFields(nil)
	if err := convert(stored.Object["metadata"], &pool.ObjectMeta); err != nil {
		pool.Name = stored.GetName()
		return pool, err
	}
	_ = convert(stored.Object["status"], &pool.Status) // The controller writes it anew.
	spec, _ := stored.Object["spec"].(map[string]any)
	var faults []error
	for _, name := range slices.Sorted(maps.Keys(spec)) {
		field, err := json.Marshal(map[string]any{name: spec[name]})
		faults = append(faults, err, textfile.DecodeStrictAt("spec", field, &pool.Spec))
	}
	return pool, errors.Join(faults...)
}

func convert(from, into any) error {
	data, err := json.Marshal(from)
	return errors.Join(err, json.Unmarshal(data, into))
}
