package kubelet

import (
	"context"
	"time"

	resourcev1 "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/tenure-project/tenure/providers"
)

// driverDelay is how long a node is Ready before its drivers publish their devices.
const driverDelay = 3 * time.Second

func (k *kubelet) driversRemaining() time.Duration {
	return max(0, readyDelay+driverDelay-time.Since(k.upSince))
}

// publishDevices plays a node's drivers for dynamic resource allocation.
func (f *Fleet) publishDevices(ctx context.Context, name string) (time.Duration, error) {
	k, live := f.live(name)
	node, exists := f.nodes.get(name)
	if !live || !exists || len(k.Devices) == 0 {
		return 0, nil
	}
	slices := f.client.ResourceV1().ResourceSlices()
	if left := k.driversRemaining(); left > 0 {
		// A kubelet that starts removes the slices of its last boot.
		own := metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector(resourcev1.ResourceSliceSelectorNodeName, name).String()}
		return left, slices.DeleteCollection(ctx, metav1.DeleteOptions{}, own)
	}
	for _, slice := range providers.Slices(name, k.Devices) {
		// Kubernetes removes it with its owner.
		slice.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: name, UID: node.UID, Controller: new(true)}}
		if _, err := slices.Create(ctx, slice, metav1.CreateOptions{}); err != nil && !apierrors.IsAlreadyExists(err) {
			return 0, err
		}
	}
	return 0, nil
}
