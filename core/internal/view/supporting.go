package view

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
)

// Kind is one that the view holds.
type Kind struct {
	schema.GroupVersionKind
	Namespaced bool
	// Empty is to be copied, and never changed.
	Empty runtime.Object
}

// The kinds that some callers need by themselves.
var (
	PoolKind   = Kind{v1alpha1.GroupVersion.WithKind("TenurePool"), false, &v1alpha1.TenurePool{}}
	TenureKind = Kind{v1alpha1.GroupVersion.WithKind("Tenure"), false, &v1alpha1.Tenure{}}
	NodeKind   = Kind{corev1.SchemeGroupVersion.WithKind("Node"), false, &corev1.Node{}}
	// DeploymentKind is optional too. Without it Tenure evicts the pods that it would have restarted.
	DeploymentKind = Kind{appsv1.SchemeGroupVersion.WithKind("Deployment"), true, &appsv1.Deployment{}}
)

// Kinds lists all that Tenure reads, from a cluster or from files.
var Kinds = slices.Concat([]Kind{DeploymentKind}, RequiredKinds, OptionalKinds)

// OptionalKinds are read where the cluster serves them and Tenure's role allows it.
var OptionalKinds = []Kind{
	{appsv1.SchemeGroupVersion.WithKind("ReplicaSet"), true, &appsv1.ReplicaSet{}},
	{appsv1.SchemeGroupVersion.WithKind("StatefulSet"), true, &appsv1.StatefulSet{}},
	{resourcev1.SchemeGroupVersion.WithKind("ResourceClaim"), true, &resourcev1.ResourceClaim{}},
	{resourcev1.SchemeGroupVersion.WithKind("ResourceClaimTemplate"), true, &resourcev1.ResourceClaimTemplate{}},
	{resourcev1.SchemeGroupVersion.WithKind("ResourceSlice"), false, &resourcev1.ResourceSlice{}},
	{resourcev1.SchemeGroupVersion.WithKind("DeviceClass"), false, &resourcev1.DeviceClass{}},
	{resourcev1.SchemeGroupVersion.WithKind("DeviceTaintRule"), false, &resourcev1.DeviceTaintRule{}},
}

// RequiredKinds are those without which Tenure does not run.
var RequiredKinds = []Kind{
	PoolKind, TenureKind, NodeKind,
	{corev1.SchemeGroupVersion.WithKind("Pod"), true, &corev1.Pod{}},
	{corev1.SchemeGroupVersion.WithKind("Namespace"), false, &corev1.Namespace{}},
	{corev1.SchemeGroupVersion.WithKind("PersistentVolume"), false, &corev1.PersistentVolume{}},
	{corev1.SchemeGroupVersion.WithKind("PersistentVolumeClaim"), true, &corev1.PersistentVolumeClaim{}},
	{appsv1.SchemeGroupVersion.WithKind("DaemonSet"), true, &appsv1.DaemonSet{}},
	{policyv1.SchemeGroupVersion.WithKind("PodDisruptionBudget"), true, &policyv1.PodDisruptionBudget{}},
	{storagev1.SchemeGroupVersion.WithKind("CSINode"), false, &storagev1.CSINode{}},
	{storagev1.SchemeGroupVersion.WithKind("StorageClass"), false, &storagev1.StorageClass{}},
	{storagev1.SchemeGroupVersion.WithKind("VolumeAttachment"), false, &storagev1.VolumeAttachment{}},
}

// Supporting holds the kinds that only the scheduler model reads much of. They are few, so they are kept whole.
type Supporting struct {
	DaemonSets     map[Key]*appsv1.DaemonSet
	Claims         map[Key]*corev1.PersistentVolumeClaim
	Volumes        map[string]*corev1.PersistentVolume
	StorageClasses map[string]*storagev1.StorageClass
	CSINodes       map[string]*storagev1.CSINode
	Namespaces     map[string]*corev1.Namespace
	Devices        Devices
	// Revision grows when a claim, a volume, a storage class, a CSINode, a namespace or anything of Devices changes.
	Revision int

	daemonTemplates map[Key]*Shape
	templates       map[TemplateKey]*Template
	// localVolumes has the volumes that may be disks of one node, under each name by which they know it.
	localVolumes index[string]
}

func newSupporting() Supporting {
	return Supporting{
		DaemonSets: map[Key]*appsv1.DaemonSet{}, Claims: map[Key]*corev1.PersistentVolumeClaim{},
		Volumes: map[string]*corev1.PersistentVolume{}, StorageClasses: map[string]*storagev1.StorageClass{},
		CSINodes: map[string]*storagev1.CSINode{}, Namespaces: map[string]*corev1.Namespace{},
		daemonTemplates: map[Key]*Shape{}, templates: map[TemplateKey]*Template{}, localVolumes: index[string]{}, Devices: newDevices(),
	}
}

func (c *Cluster) setOther(object runtime.Object, exists bool) {
	switch o := object.(type) {
	case *policyv1.PodDisruptionBudget:
		if c.budgets.set(o, exists) {
			c.changed(func(changes *Changes) { changes.Blocking = true })
		}
	case *storagev1.VolumeAttachment:
		if c.attachments.set(o, exists); c.CSINodes[o.Spec.NodeName] != nil {
			// It counts against the node's attach limit.
			c.Revision++
		}
	case *appsv1.DaemonSet:
		setOrDelete(c.DaemonSets, keyOf(o), o, exists)
		setOrDelete(c.daemonTemplates, keyOf(o), templateShape(o), exists)
	default:
		if !c.setRevised(object, exists) {
			return
		}
	}
	c.changed(func(changes *Changes) { changes.Other = true })
}

// setRevised reports whether the object is of a kind that Revision counts.
func (c *Cluster) setRevised(object runtime.Object, exists bool) bool {
	switch o := object.(type) {
	case *corev1.PersistentVolumeClaim:
		c.noteScratch(c.Claims[keyOf(o)] != nil && scratch(c.Claims[keyOf(o)].Annotations), exists && scratch(o.Annotations))
		setOrDelete(c.Claims, keyOf(o), o, exists)
	case *corev1.PersistentVolume:
		c.indexVolume(o.Name, index[string].remove)
		setOrDelete(c.Volumes, o.Name, o, exists)
		c.indexVolume(o.Name, index[string].add)
	case *storagev1.StorageClass:
		c.noteScratch(c.StorageClasses[o.Name] != nil && scratch(c.StorageClasses[o.Name].Annotations), exists && scratch(o.Annotations))
		setOrDelete(c.StorageClasses, o.Name, o, exists)
	case *storagev1.CSINode:
		setOrDelete(c.CSINodes, o.Name, o, exists)
	case *corev1.Namespace:
		setOrDelete(c.Namespaces, o.Name, o, exists)
		c.notePause(o, exists)
	default:
		if !c.setDevices(object, exists) {
			return false
		}
	}
	c.Revision++
	return true
}

func setOrDelete[K comparable, V any](in map[K]V, key K, value V, exists bool) {
	if exists {
		in[key] = value
	} else {
		delete(in, key)
	}
}

func keyOf(object metav1.Object) Key {
	return Key{cmp.Or(object.GetNamespace(), metav1.NamespaceDefault), object.GetName()}
}
