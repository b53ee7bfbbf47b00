package cluster

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	volumehelper "k8s.io/component-helpers/storage/volume"

	"github.com/tenure-project/tenure/core/internal/view"
)

// claimOf names the claim behind one of a pod's volumes. The name is empty if it has none.
func claimOf(pod *corev1.Pod, spec *corev1.Volume) view.Key {
	key := view.Key{Namespace: pod.Namespace}
	if spec.PersistentVolumeClaim != nil {
		key.Name = spec.PersistentVolumeClaim.ClaimName
	} else if spec.Ephemeral != nil && spec.Ephemeral.VolumeClaimTemplate != nil {
		key.Name = pod.Name + "-" + spec.Name
	}
	return key
}

// claimEphemeral gives a pod that has just been bound a claim for each ephemeral volume, and an available volume if its node has one.
// The others are provisioned as they are mounted.
func (p *pod) claimEphemeral() {
	for i := range p.object.Spec.Volumes {
		spec := &p.object.Spec.Volumes[i]
		key := claimOf(p.object, spec)
		if spec.Ephemeral == nil || key.Name == "" || p.API.Claims.Get(key) != nil {
			continue
		}
		owner := metav1.OwnerReference{APIVersion: "v1", Kind: "Pod", Name: p.object.Name, UID: p.object.UID, Controller: new(true)}
		claim := &corev1.PersistentVolumeClaim{
			ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name, OwnerReferences: []metav1.OwnerReference{owner}},
			Spec:       spec.Ephemeral.VolumeClaimTemplate.Spec,
		}
		if disk, _ := volumehelper.FindMatchingVolume(claim, p.API.Volumes.List(), p.API.Nodes.Named(p.node()), nil, true, false); disk != nil {
			claim.Spec.VolumeName, claim.Status.Phase = disk.Name, corev1.ClaimBound
			claim.Annotations = map[string]string{volumehelper.AnnBindCompleted: "yes"}
			p.API.Volumes.Edit(disk, func(bound *corev1.PersistentVolume) {
				bound.Spec.ClaimRef = &corev1.ObjectReference{Kind: "PersistentVolumeClaim", Namespace: key.Namespace, Name: key.Name}
				bound.Status.Phase = corev1.VolumeBound
			})
		}
		p.API.Claims.Put(claim)
	}
}

// releaseEphemeral ends the claims that were made for a pod which has gone. Their volumes serve no other claim.
func (c *Cluster) releaseEphemeral(pod *corev1.Pod) {
	for i := range pod.Spec.Volumes {
		if pod.Spec.Volumes[i].Ephemeral == nil {
			continue
		}
		key := claimOf(pod, &pod.Spec.Volumes[i])
		c.agenda.After(0, func() {
			claim := c.API.Claims.Get(key)
			if claim == nil {
				return
			}
			c.API.Claims.Remove(claim)
			if disk := c.API.Volumes.Named(claim.Spec.VolumeName); disk != nil {
				c.API.Volumes.Edit(disk, func(released *corev1.PersistentVolume) { released.Status.Phase = corev1.VolumeReleased })
			}
		})
	}
}
