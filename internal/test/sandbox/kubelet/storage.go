package kubelet

import (
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/volume"
)

const (
	// detachDelay is how long a VolumeAttachment outlasts its deletion, at most.
	detachDelay       = 2 * time.Second
	finalizerAttached = "sandbox.tenure.sh/attached"
)

// provision makes a volume for a claim of any CSI driver, in the zone of the node that the scheduler chose.
func (f *Fleet) provision(ctx context.Context, key string) (time.Duration, error) {
	claim, exists := f.claims.get(key)
	if !exists || claim.Spec.VolumeName != "" || claim.Spec.StorageClassName == nil {
		return 0, nil
	}
	driver := claim.Annotations[volume.AnnStorageProvisioner]
	if driver == "" || strings.HasPrefix(driver, "kubernetes.io/") {
		return 0, nil
	}
	class, err := f.client.StorageV1().StorageClasses().Get(ctx, *claim.Spec.StorageClassName, metav1.GetOptions{})
	if err != nil {
		return 0, err
	}
	name := "pvc-" + string(claim.UID)
	_, err = f.client.CoreV1().PersistentVolumes().Create(ctx, &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{volume.AnnDynamicallyProvisioned: driver}},
		Spec: corev1.PersistentVolumeSpec{
			Capacity:                      claim.Spec.Resources.Requests,
			AccessModes:                   claim.Spec.AccessModes,
			VolumeMode:                    claim.Spec.VolumeMode,
			StorageClassName:              class.Name,
			PersistentVolumeReclaimPolicy: *class.ReclaimPolicy,
			ClaimRef:                      &corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID},
			NodeAffinity:                  f.zoneOf(claim.Annotations[volume.AnnSelectedNode]),
			PersistentVolumeSource: corev1.PersistentVolumeSource{
				CSI: &corev1.CSIPersistentVolumeSource{Driver: driver, VolumeHandle: name},
			},
		},
	}, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		return 0, nil
	}
	return 0, err
}

func (f *Fleet) zoneOf(nodeName string) *corev1.VolumeNodeAffinity {
	node, exists := f.nodes.get(nodeName)
	if !exists || node.Labels[corev1.LabelTopologyZone] == "" {
		return nil
	}
	inZone := corev1.NodeSelectorRequirement{
		Key: corev1.LabelTopologyZone, Operator: corev1.NodeSelectorOpIn, Values: []string{node.Labels[corev1.LabelTopologyZone]},
	}
	return &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{
		NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{inZone}}},
	}}
}

// reclaim deletes a provisioned volume whose claim has gone.
func (f *Fleet) reclaim(ctx context.Context, name string) (time.Duration, error) {
	v, exists := f.volumes.get(name)
	if !exists || v.DeletionTimestamp != nil || v.Spec.CSI == nil ||
		v.Status.Phase != corev1.VolumeReleased || v.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimDelete {
		return 0, nil
	}
	return 0, f.client.CoreV1().PersistentVolumes().Delete(ctx, name, metav1.DeleteOptions{})
}

// attach answers the attach-detach controller, as a CSI attacher does.
func (f *Fleet) attach(ctx context.Context, name string) (_ time.Duration, err error) {
	cached, exists := f.attachments.get(name)
	if !exists {
		return 0, nil
	}
	attachment, attachments := cached.DeepCopy(), f.client.StorageV1().VolumeAttachments()
	held := slices.Index(attachment.Finalizers, finalizerAttached)
	switch deleted := attachment.DeletionTimestamp; {
	case deleted != nil && held >= 0:
		if left := detachDelay - time.Since(deleted.Time); left > 0 {
			return left, nil
		}
		attachment.Finalizers = slices.Delete(attachment.Finalizers, held, held+1)
		_, err = attachments.Update(ctx, attachment, metav1.UpdateOptions{})
	case deleted == nil && held < 0:
		attachment.Finalizers = append(attachment.Finalizers, finalizerAttached)
		_, err = attachments.Update(ctx, attachment, metav1.UpdateOptions{})
	case deleted == nil && !attachment.Status.Attached:
		attachment.Status.Attached = true
		_, err = attachments.UpdateStatus(ctx, attachment, metav1.UpdateOptions{})
	}
	return 0, err
}
