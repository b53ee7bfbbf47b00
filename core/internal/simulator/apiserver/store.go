// Package apiserver is a Kubernetes API server in memory: the truth of a simulation.
//
// A stored object is never changed. Each write stores a shallow copy, so an
// edit must replace the maps and slices that it changes.
package apiserver

import (
	"maps"
	"slices"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/view"
)

// Object is an object of any kind.
type Object interface {
	runtime.Object
	metav1.Object
}

// Caller describes a call of Tenure's.
type Caller struct {
	// Call names the method of the Cluster or the Provider.
	Call string
	// Controller numbers the process.
	Controller int
	DecidedAt  time.Time
	// Horizon is the time before which the controller had heard of every change.
	Horizon time.Time
}

// Change is one write.
type Change struct {
	// Old is nil for a creation, and New for a deletion.
	Old, New Object
	// By is nil unless Tenure made the write.
	By *Caller
}

// Object is the object as it is now, or as it last was.
func (c Change) Object() Object {
	if c.New != nil {
		return c.New
	}
	return c.Old
}

// Sides returns both sides of a change to an object of type P.
func Sides[P Object](c Change) (before, after P) {
	before, _ = c.Old.(P)
	after, _ = c.New.(P)
	return before, after
}

// Server holds every object.
type Server struct {
	Nodes          Table[corev1.Node, *corev1.Node]
	Pods           Table[corev1.Pod, *corev1.Pod]
	Pools          Table[v1alpha1.TenurePool, *v1alpha1.TenurePool]
	Tenures        Table[v1alpha1.Tenure, *v1alpha1.Tenure]
	Budgets        Table[policyv1.PodDisruptionBudget, *policyv1.PodDisruptionBudget]
	Attachments    Table[storagev1.VolumeAttachment, *storagev1.VolumeAttachment]
	Claims         Table[corev1.PersistentVolumeClaim, *corev1.PersistentVolumeClaim]
	Volumes        Table[corev1.PersistentVolume, *corev1.PersistentVolume]
	StorageClasses Table[storagev1.StorageClass, *storagev1.StorageClass]
	CSINodes       Table[storagev1.CSINode, *storagev1.CSINode]
	DaemonSets     Table[appsv1.DaemonSet, *appsv1.DaemonSet]
	Deployments    Table[appsv1.Deployment, *appsv1.Deployment]
	ReplicaSets    Table[appsv1.ReplicaSet, *appsv1.ReplicaSet]
	StatefulSets   Table[appsv1.StatefulSet, *appsv1.StatefulSet]
	Namespaces     Table[corev1.Namespace, *corev1.Namespace]

	DeviceClasses          Table[resourcev1.DeviceClass, *resourcev1.DeviceClass]
	DeviceTaintRules       Table[resourcev1.DeviceTaintRule, *resourcev1.DeviceTaintRule]
	ResourceSlices         Table[resourcev1.ResourceSlice, *resourcev1.ResourceSlice]
	ResourceClaims         Table[resourcev1.ResourceClaim, *resourcev1.ResourceClaim]
	ResourceClaimTemplates Table[resourcev1.ResourceClaimTemplate, *resourcev1.ResourceClaimTemplate]

	// Jobs are those of gates. The controller does not watch them, so Objects leaves them out.
	Jobs Table[batchv1.Job, *batchv1.Job]
	// CronJobOf returns the CronJob that a gate names, or nil if there is none.
	CronJobOf func(gate string) *batchv1.CronJob

	// Caller is set for the length of each call of Tenure's.
	Caller *Caller
	// OnEviction is told of each eviction that is asked for, before any budget is. It must not write.
	OnEviction func(*corev1.Pod)
	// RefusesTolerations, unless nil, is an admission webhook on the updates of pods.
	RefusesTolerations func(pod view.Key) bool
	// NamespaceGone, unless nil, reports whether the pod has outlived its namespace.
	NamespaceGone func(pod view.Key) bool
	// ProtectedDeployments are those that Tenure is forbidden to restart.
	ProtectedDeployments map[view.Key]bool

	now       func() time.Time
	version   uint64
	tables    []table
	watchers  []func(Change)
	podsOn    map[string]map[view.Key]*corev1.Pod
	selectors map[string][]budgetSelector
}

type table interface {
	attach(*Server)
	objects() []Object
}

// New returns a server with no objects.
func New(now func() time.Time) *Server {
	s := &Server{now: now, podsOn: map[string]map[view.Key]*corev1.Pod{}, selectors: map[string][]budgetSelector{}}
	s.OnEviction, s.ProtectedDeployments = func(*corev1.Pod) {}, map[view.Key]bool{}
	s.tables = []table{
		&s.Namespaces, &s.StorageClasses, &s.Volumes, &s.Claims, &s.CSINodes, &s.DaemonSets, &s.Deployments, &s.ReplicaSets, &s.StatefulSets,
		&s.Pools, &s.Tenures, &s.Nodes, &s.Budgets, &s.Pods, &s.Attachments,
		&s.DeviceClasses, &s.DeviceTaintRules, &s.ResourceSlices, &s.ResourceClaimTemplates, &s.ResourceClaims,
	}
	for _, t := range s.tables {
		t.attach(s)
	}
	s.Jobs.attach(s)
	s.Watch(s.index)
	return s
}

// Watch has notice called during every later write. It must not write in turn.
func (s *Server) Watch(notice func(Change)) { s.watchers = append(s.watchers, notice) }

// Objects lists everything that is stored.
func (s *Server) Objects() []Object {
	var all []Object
	for _, t := range s.tables {
		all = append(all, t.objects()...)
	}
	return all
}

// Timestamp is the present as it is stored: to the second.
func (s *Server) Timestamp() metav1.Time { return metav1.NewTime(s.now().Truncate(time.Second)) }

// PodsOn lists the pods bound to a node, by namespace and name.
func (s *Server) PodsOn(node string) []*corev1.Pod { return sorted(s.podsOn[node]) }

func (s *Server) index(change Change) {
	switch change.Object().(type) {
	case *corev1.Pod:
		before, after := Sides[*corev1.Pod](change)
		if after == nil {
			if delete(s.podsOn[before.Spec.NodeName], KeyOf(before)); len(s.podsOn[before.Spec.NodeName]) == 0 {
				delete(s.podsOn, before.Spec.NodeName)
			}
		} else if node := after.Spec.NodeName; node != "" {
			if s.podsOn[node] == nil {
				s.podsOn[node] = map[view.Key]*corev1.Pod{}
			}
			s.podsOn[node][KeyOf(after)] = after
		}
	case *policyv1.PodDisruptionBudget:
		s.indexBudget(Sides[*policyv1.PodDisruptionBudget](change))
	}
}

func (s *Server) publish(before, after Object) {
	s.version++
	if after != nil {
		after.SetResourceVersion(strconv.FormatUint(s.version, 10))
	}
	for _, notice := range s.watchers {
		notice(Change{before, after, s.Caller})
	}
}

// KeyOf names an object within its kind.
func KeyOf(object metav1.Object) view.Key {
	return view.Key{Namespace: object.GetNamespace(), Name: object.GetName()}
}

func sorted[V any](byKey map[view.Key]V) []V {
	keys, values := slices.AppendSeq(make([]view.Key, 0, len(byKey)), maps.Keys(byKey)), make([]V, 0, len(byKey))
	slices.SortFunc(keys, view.CompareKeys)
	for _, key := range keys {
		values = append(values, byKey[key])
	}
	return values
}

// Table holds the objects of one kind.
type Table[T any, P interface {
	*T
	Object
}] struct {
	server *Server
	byKey  map[view.Key]P
}

func (t *Table[T, P]) attach(s *Server) { t.server, t.byKey = s, map[view.Key]P{} }

func (t *Table[T, P]) objects() []Object {
	var all []Object
	for _, object := range t.List() {
		all = append(all, object)
	}
	return all
}

// Get returns the object with that key, or nil.
func (t *Table[T, P]) Get(key view.Key) P { return t.byKey[key] }

// Named returns the cluster-scoped object of that name, or nil.
func (t *Table[T, P]) Named(name string) P { return t.byKey[view.Key{Name: name}] }

// List returns every object, by namespace and name.
func (t *Table[T, P]) List() []P { return sorted(t.byKey) }

// Put stores a copy of the object, and returns it. A new one is given the UID and the creation time that it lacks.
func (t *Table[T, P]) Put(object P) P {
	copied := *object
	stored, key := P(&copied), KeyOf(object)
	if stored.GetUID() == "" {
		stored.SetUID(types.UID("uid-" + strconv.FormatUint(t.server.version+1, 10)))
	}
	if stored.GetCreationTimestamp().Time.IsZero() {
		stored.SetCreationTimestamp(t.server.Timestamp())
	}
	var before Object
	if old, exists := t.byKey[key]; exists {
		before = old
	}
	t.byKey[key] = stored
	t.server.publish(before, stored)
	return stored
}

// Edit stores a changed shallow copy of a stored object, and returns it.
func (t *Table[T, P]) Edit(object P, edit func(P)) P {
	before := t.byKey[KeyOf(object)]
	copied := *before
	after := P(&copied)
	edit(after)
	t.byKey[KeyOf(object)] = after
	t.server.publish(before, after)
	return after
}

// Remove ends a stored object at once, whatever its finalizers or its grace period.
func (t *Table[T, P]) Remove(object P) {
	before := t.byKey[KeyOf(object)]
	delete(t.byKey, KeyOf(object))
	t.server.publish(before, nil)
}
