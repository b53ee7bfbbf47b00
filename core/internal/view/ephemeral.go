package view

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// EphemeralVolume is a generic ephemeral volume. Its claim is made for one pod, and ends with it.
type EphemeralVolume struct {
	Name string
	// Claim is the claim as it would be made, but for its name.
	Claim *corev1.PersistentVolumeClaim
}

// ClaimName names the pod's claim for this volume.
func (v EphemeralVolume) ClaimName(pod *Pod) string { return pod.Name + "-" + v.Name }

func ephemeralVolumesOf(spec *corev1.PodSpec) (volumes []EphemeralVolume) {
	for i := range spec.Volumes {
		if source := spec.Volumes[i].Ephemeral; source != nil && source.VolumeClaimTemplate != nil {
			template := source.VolumeClaimTemplate
			claim := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Annotations: template.Annotations}, Spec: template.Spec}
			volumes = append(volumes, EphemeralVolume{spec.Volumes[i].Name, claim})
		}
	}
	return volumes
}

func (v EphemeralVolume) appendTo(encoded []byte) []byte {
	claim, _ := v.Claim.Marshal() // It cannot fail for a claim.
	return appendText(appendText(encoded, v.Name), string(claim))
}
