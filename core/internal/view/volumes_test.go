package view

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
)

func TestDataOn(t *testing.T) {
	type objects struct {
		volume corev1.PersistentVolume
		claim  corev1.PersistentVolumeClaim
		class  storagev1.StorageClass
	}
	node := &Node{Name: "n1.internal", Labels: map[string]string{
		corev1.LabelHostname: "n1", corev1.LabelTopologyZone: "a", "topology.topolvm.io/node": "n1.internal", "disk": "d7",
	}}
	tie := func(o *objects, key, value string) {
		o.volume.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
			MatchExpressions: []corev1.NodeSelectorRequirement{{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{value}}},
		}}}}
	}
	marked := map[string]string{v1alpha1.AnnotationScratch: "true"}
	for name, test := range map[string]struct {
		change func(*objects)
		want   int
	}{
		"by hostname":             {func(*objects) {}, 1},
		"by a driver's own label": {func(o *objects) { tie(o, "topology.topolvm.io/node", "n1.internal") }, 1},
		"a local disk by any label": {func(o *objects) {
			tie(o, "disk", "d7")
			o.volume.Spec.Local = &corev1.LocalVolumeSource{}
		}, 1},
		"another node's":   {func(o *objects) { tie(o, corev1.LabelHostname, "n2") }, 0},
		"a zone's":         {func(o *objects) { tie(o, corev1.LabelTopologyZone, "a") }, 0},
		"released":         {func(o *objects) { o.volume.Status.Phase = corev1.VolumeReleased }, 0},
		"a scratch volume": {func(o *objects) { o.volume.Annotations = marked }, 0},
		"a scratch claim":  {func(o *objects) { o.claim.Annotations = marked }, 0},
		"a scratch class":  {func(o *objects) { o.class.Annotations = marked }, 0},
		"an unclear mark":  {func(o *objects) { o.claim.Annotations = map[string]string{v1alpha1.AnnotationScratch: "no"} }, 1},
		"an ephemeral claim": {func(o *objects) {
			o.claim.OwnerReferences = []metav1.OwnerReference{{Kind: "Pod", Controller: new(true)}}
		}, 0},
	} {
		var o objects
		o.volume.Name, o.claim.Namespace, o.claim.Name, o.class.Name = "pv", "shop", "data", "fast"
		o.volume.Spec.ClaimRef, o.volume.Spec.StorageClassName = &corev1.ObjectReference{Namespace: "shop", Name: "data"}, "fast"
		o.volume.Status.Phase = corev1.VolumeBound
		tie(&o, corev1.LabelHostname, "n1")
		test.change(&o)
		c := New()
		c.Set(&o.volume, noon)
		c.Set(&o.claim, noon)
		c.Set(&o.class, noon)
		assert.Len(t, c.DataOn(node), test.want, name)
		c.Delete(&o.volume, noon)
		assert.Empty(t, c.DataOn(node), name)
	}
}
