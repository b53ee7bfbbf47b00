package kubelet

import (
	"context"
	"errors"
	"sync"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"
)

// Pods are indexed by their node: all of them, those with claims, and the storage drivers.
const (
	indexNode      = "node"
	indexClaimants = "claimants"
	indexDrivers   = "drivers"
)

func (f *Fleet) watch() error {
	core, all := f.client.CoreV1().RESTClient(), fields.Everything()
	f.nodes = newStore(core, "nodes", all, &corev1.Node{})
	f.pods = newStore(core, "pods", fields.OneTermNotEqualSelector("spec.nodeName", ""), &corev1.Pod{})
	f.claims = newStore(core, "persistentvolumeclaims", all, &corev1.PersistentVolumeClaim{})
	f.volumes = newStore(core, "persistentvolumes", all, &corev1.PersistentVolume{})
	f.attachments = newStore(f.client.StorageV1().RESTClient(), "volumeattachments", all, &storagev1.VolumeAttachment{})
	return errors.Join(
		f.pods.informer.AddIndexers(cache.Indexers{
			indexNode:      byNode(func(*corev1.Pod) bool { return true }),
			indexClaimants: byNode(hasClaims),
			indexDrivers:   byNode(isDriver),
		}),
		f.nodes.onChange(func(node *corev1.Node) {
			f.nodeLoop.add(node.Name)
			f.deviceLoop.add(node.Name)
			f.wakePods(indexNode, node.Name)
		}),
		f.pods.onChange(f.podChanged),
		f.claims.onChange(func(claim *corev1.PersistentVolumeClaim) { f.claimLoop.add(keyOf(claim)) }),
		f.volumes.onChange(func(volume *corev1.PersistentVolume) { f.volumeLoop.add(volume.Name) }),
		f.attachments.onChange(func(attachment *storagev1.VolumeAttachment) { f.attachmentLoop.add(attachment.Name) }),
	)
}

func (f *Fleet) podChanged(pod *corev1.Pod) {
	f.podLoop.add(keyOf(pod))
	if isDriver(pod) {
		f.edit(pod.Spec.NodeName, func(k *kubelet) { k.hadDriver = true })
		f.wakePods(indexClaimants, pod.Spec.NodeName)
	}
	if isDriver(pod) || hasClaims(pod) {
		f.nodeLoop.add(pod.Spec.NodeName)
	}
}

func byNode(wanted func(*corev1.Pod) bool) cache.IndexFunc {
	return func(item any) ([]string, error) {
		if pod := item.(*corev1.Pod); wanted(pod) {
			return []string{pod.Spec.NodeName}, nil
		}
		return nil, nil
	}
}

type object interface {
	runtime.Object
	metav1.Object
}

func keyOf(o object) string { return cache.MetaObjectToName(o).String() }

// store is a typed informer. What it returns is shared, and must be copied to be edited.
type store[T object] struct {
	informer cache.SharedIndexInformer
}

func newStore[T object](client cache.Getter, resource string, selector fields.Selector, example T) store[T] {
	source := cache.NewListWatchFromClient(client, resource, metav1.NamespaceAll, selector)
	return store[T]{cache.NewSharedIndexInformer(source, example, 0, cache.Indexers{})}
}

func (s store[T]) get(key string) (T, bool) {
	item, _, _ := s.informer.GetStore().GetByKey(key) // A store in memory does not fail.
	found, ok := item.(T)
	return found, ok
}

func (s store[T]) by(index, value string) []T {
	items, _ := s.informer.GetIndexer().ByIndex(index, value) // It fails only for an unknown index.
	found := make([]T, len(items))
	for i, item := range items {
		found[i] = item.(T)
	}
	return found
}

// onChange calls changed with each object that is added, updated or deleted.
func (s store[T]) onChange(changed func(T)) error {
	handle := func(item any) {
		if missed, ok := item.(cache.DeletedFinalStateUnknown); ok {
			item = missed.Obj
		}
		changed(item.(T))
	}
	_, err := s.informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: handle, UpdateFunc: func(_, item any) { handle(item) }, DeleteFunc: handle,
	})
	// Managed fields are a third of a pod, and the server keeps them when an update has none.
	return errors.Join(err, s.informer.SetTransform(func(item any) (any, error) {
		item.(T).SetManagedFields(nil)
		return item, nil
	}))
}

// runInformers reports whether they all filled before ctx ended.
func runInformers(ctx context.Context, running *sync.WaitGroup, informers ...cache.SharedIndexInformer) bool {
	var synced []cache.InformerSynced
	for _, informer := range informers {
		running.Go(func() { informer.RunWithContext(ctx) })
		synced = append(synced, informer.HasSynced)
	}
	return cache.WaitForCacheSync(ctx.Done(), synced...)
}
