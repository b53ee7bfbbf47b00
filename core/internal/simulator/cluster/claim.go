package cluster

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	volumehelper "k8s.io/component-helpers/storage/volume"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/simulator/apiserver"
	"github.com/tenure-project/tenure/core/internal/simulator/scenario"
	"github.com/tenure-project/tenure/core/internal/view"
)

const (
	storageClass  = "simulated"
	storageDriver = "disk.sim.tenure.sh"
	localClass    = "simulated-local"
	localDriver   = "sim.tenure.sh/local-path"
	// claimCleanUp is how long the claim of a local volume outlasts its Node.
	claimCleanUp = time.Minute
)

func isLocal(disk scenario.Volume) bool { return disk == scenario.Local || disk == scenario.Scratch }

// withClaim returns a template that uses a claim, which it creates if need be.
func (c *Cluster) withClaim(template *corev1.Pod, name string, disk scenario.Volume) *corev1.Pod {
	class, driver := storageClass, storageDriver
	if isLocal(disk) {
		class, driver = localClass, localDriver
	}
	if c.API.StorageClasses.Named(class) == nil {
		c.API.StorageClasses.Put(&storagev1.StorageClass{
			ObjectMeta: metav1.ObjectMeta{Name: class}, Provisioner: driver,
			VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer),
		})
	}
	if key := (view.Key{Namespace: template.Namespace, Name: name}); c.API.Claims.Get(key) == nil {
		c.addClaim(key, class)
	}
	claiming := *template
	claiming.Spec.Volumes = []corev1.Volume{{
		Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}},
	}}
	return &claiming
}

func (c *Cluster) addClaim(key view.Key, class string) {
	c.API.Claims.Put(&corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name},
		Spec:       corev1.PersistentVolumeClaimSpec{StorageClassName: &class},
	})
}

// provision binds a claim to a new disk: one of the node's own, or one in its zone.
func (c *Cluster) provision(claim *corev1.PersistentVolumeClaim, node *corev1.Node, kind scenario.Volume) *corev1.PersistentVolumeClaim {
	disk := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: "pv-" + claim.Namespace + "-" + claim.Name}}
	disk.Spec.ClaimRef = &corev1.ObjectReference{Kind: "PersistentVolumeClaim", Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID}
	disk.Status.Phase = corev1.VolumeBound
	if class := claim.Spec.StorageClassName; class != nil {
		disk.Spec.StorageClassName = *class
	}
	tiedBy := corev1.LabelTopologyZone
	if isLocal(kind) {
		tiedBy, disk.Spec.Local = corev1.LabelHostname, &corev1.LocalVolumeSource{Path: "/mnt/" + disk.Name}
		c.localClaims[node.Name] = append(c.localClaims[node.Name], apiserver.KeyOf(claim))
	} else {
		disk.Spec.CSI = &corev1.CSIPersistentVolumeSource{Driver: storageDriver, VolumeHandle: disk.Name}
	}
	if kind == scenario.Scratch {
		disk.Annotations = map[string]string{v1alpha1.AnnotationScratch: "true"}
	}
	if value, found := node.Labels[tiedBy]; found {
		disk.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
			MatchExpressions: []corev1.NodeSelectorRequirement{{Key: tiedBy, Operator: corev1.NodeSelectorOpIn, Values: []string{value}}},
		}}}}
	}
	c.API.Volumes.Put(disk)
	return c.API.Claims.Edit(claim, func(bound *corev1.PersistentVolumeClaim) {
		bound.Spec.VolumeName, bound.Status.Phase = disk.Name, corev1.ClaimBound
		bound.Annotations = scenario.Merged(bound.Annotations, map[string]string{volumehelper.AnnBindCompleted: "yes"})
	})
}

// releaseClaimsOn is the clean-up that operators run beside local volumes. It deletes the volumes and the
// claims of a node that has gone, so that the StatefulSet makes new claims and its pods can start elsewhere, empty.
func (c *Cluster) releaseClaimsOn(node string) {
	if c.API.Nodes.Named(node) != nil {
		return
	}
	for _, key := range c.localClaims[node] {
		claim := c.API.Claims.Get(key)
		c.API.Claims.Remove(claim)
		c.API.Volumes.Remove(c.API.Volumes.Named(claim.Spec.VolumeName))
		c.addClaim(key, localClass)
		c.OnEvent(VolumeIsLost, node)
	}
	delete(c.localClaims, node)
}
