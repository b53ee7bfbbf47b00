package schedule

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	volumehelper "k8s.io/component-helpers/storage/volume"

	"github.com/tenure-project/tenure/core/internal/view"
)

// requireEphemeral adds what the ephemeral volumes need whose claims are yet to be made. It returns the pod's other claims.
func (b *volumeBinder) requireEphemeral(s *storage, pod *view.Pod, volumes []view.EphemeralVolume) (others []string) {
	others = pod.Claims
	for _, v := range volumes {
		name := v.ClaimName(pod)
		present, waiting := b.cluster.Claims[view.Key{Namespace: pod.Namespace, Name: name}], pod.Node == "" && !pod.Expected
		if waiting && present != nil && !madeForAnother(present, pod) {
			continue
		}
		others = slices.DeleteFunc(slices.Clone(others), func(other string) bool { return other == name })
		claim := *v.Claim
		claim.Namespace, claim.Name = pod.Namespace, name
		b.requireNew(s, pod, &claim, present, waiting)
	}
	return others
}

// madeForAnother finds the claim of an earlier pod of the same name, which a StatefulSet's pod waits to see deleted.
func madeForAnother(claim *corev1.PersistentVolumeClaim, pod *view.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(claim)
	return owner != nil && pod.UID != "" && owner.UID != pod.UID
}

// requireNew adds what a claim will need once it is made. present is the claim that has its name now, if any.
func (b *volumeBinder) requireNew(s *storage, pod *view.Pod, claim, present *corev1.PersistentVolumeClaim, waiting bool) {
	name := b.classNameOfNew(claim, present)
	var disk *corev1.PersistentVolume
	if present != nil {
		disk = b.cluster.Volumes[present.Spec.VolumeName]
	}
	class := b.cluster.StorageClasses[name]
	switch {
	case class != nil && waiting && !waitsForPod(class):
		// The volume will be made wherever its driver likes, and the pod must follow it.
		s.refuse(claim.Name, "is not bound yet")
	case class != nil && class.Provisioner != volumehelper.NotSupportedProvisioner:
		s.require(b.provisionable(class, b.supplyFor(claim, name).volumes))
		s.volumes = append(s.volumes, volume{driverOf(class), "new claim " + claim.Namespace + "/" + claim.Name})
	case len(b.cluster.StorageClasses) > 0 || disk != nil && (disk.Spec.Local != nil || disk.Spec.HostPath != nil):
		b.requireAvailable(s, claim, name)
	case disk == nil:
		// The dump has left storage out.
		s.require(b.presentZone(pod))
	case volumeOf(disk).driver != "":
		s.volumes = append(s.volumes, volume{volumeOf(disk).driver, "new claim " + claim.Namespace + "/" + claim.Name})
	}
}

// classNameOfNew is the class that the claim names, or else the one that admission will give it.
func (b *volumeBinder) classNameOfNew(claim, present *corev1.PersistentVolumeClaim) string {
	if volumehelper.PersistentVolumeClaimHasClass(claim) {
		return volumehelper.GetPersistentVolumeClaimClass(claim)
	}
	defaults := slices.DeleteFunc(slices.Collect(maps.Values(b.cluster.StorageClasses)), func(class *storagev1.StorageClass) bool {
		return class.Annotations["storageclass.kubernetes.io/is-default-class"] != "true" && class.Annotations["storageclass.beta.kubernetes.io/is-default-class"] != "true"
	})
	switch {
	case len(defaults) > 0:
		return slices.MinFunc(defaults, func(a, b *storagev1.StorageClass) int {
			return cmp.Or(b.CreationTimestamp.Compare(a.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
		}).Name
	case present != nil:
		return volumehelper.GetPersistentVolumeClaimClass(present)
	default:
		return ""
	}
}
