package view

import (
	"maps"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/utils/ptr"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
)

// anyNode is the index key for local volumes whose node affinity does not name a node.
const anyNode = ""

// nodeNamesOf lists the values by which a volume's affinity may name its node. Each driver has a label of its own for that.
func nodeNamesOf(volume *corev1.PersistentVolume) []string {
	if volume == nil || volume.Spec.NodeAffinity == nil || volume.Spec.NodeAffinity.Required == nil {
		return nil
	}
	var names []string
	byHostname := false
	for _, term := range volume.Spec.NodeAffinity.Required.NodeSelectorTerms {
		for _, r := range slices.Concat(term.MatchExpressions, term.MatchFields) {
			if key := path.Base(r.Key); r.Operator == corev1.NodeSelectorOpIn && key != "zone" && key != "region" {
				names, byHostname = append(names, r.Values...), byHostname || r.Key == corev1.LabelHostname
			}
		}
	}
	if !byHostname && (volume.Spec.Local != nil || volume.Spec.HostPath != nil) {
		return []string{anyNode}
	}
	return names
}

func (c *Cluster) indexVolume(name string, apply func(index[string], string, string)) {
	for _, node := range nodeNamesOf(c.Volumes[name]) {
		apply(c.localVolumes, node, name)
		c.changed(func(changes *Changes) { changes.Blocking = true })
	}
}

func scratch(annotations map[string]string) bool {
	return annotations[v1alpha1.AnnotationScratch] == "true"
}

func (c *Cluster) noteScratch(was, is bool) {
	if was != is {
		c.changed(func(changes *Changes) { changes.Blocking = true })
	}
}

// DataOn lists, by name, the bound volumes whose data would be lost with the node, and that nobody has marked as scratch.
func (c *Cluster) DataOn(node *Node) []*corev1.PersistentVolume {
	if len(c.localVolumes) == 0 {
		return nil
	}
	x := c.localVolumes
	names := slices.Concat(x[anyNode], x[node.Name], x[node.Labels[corev1.LabelHostname]], x[path.Base(node.ProviderID)])
	slices.Sort(names)
	var volumes []*corev1.PersistentVolume
	for _, name := range slices.Compact(names) {
		if volume := c.Volumes[name]; c.holdsData(volume) && node.Reaches(volume) {
			volumes = append(volumes, volume)
		}
	}
	return volumes
}

func (c *Cluster) holdsData(volume *corev1.PersistentVolume) bool {
	ref, phase := volume.Spec.ClaimRef, volume.Status.Phase
	if bound := phase == corev1.VolumeBound || ref != nil && (phase == "" || phase == corev1.VolumePending); !bound || scratch(volume.Annotations) {
		return false
	}
	if class := c.StorageClasses[volume.Spec.StorageClassName]; class != nil && scratch(class.Annotations) {
		return false
	}
	if ref == nil {
		return true
	}
	claim := c.Claims[Key{ref.Namespace, ref.Name}]
	if claim == nil {
		return true
	}
	// The claim of an ephemeral volume ends with its pod.
	owner := metav1.GetControllerOfNoCopy(claim)
	return !scratch(claim.Annotations) && (owner == nil || owner.Kind != "Pod")
}

// Attachment is a VolumeAttachment.
type Attachment struct {
	// Volume names the PersistentVolume. An inline volume has none.
	Volume string
}

type attachmentIndex struct {
	byName map[string]Attachment
	byNode index[string]
}

func newAttachmentIndex() attachmentIndex {
	return attachmentIndex{byName: map[string]Attachment{}, byNode: index[string]{}}
}

func (x attachmentIndex) set(object *storagev1.VolumeAttachment, exists bool) {
	if !exists {
		delete(x.byName, object.Name)
		x.byNode.remove(object.Spec.NodeName, object.Name)
		return
	}
	x.byName[object.Name] = Attachment{Volume: ptr.Deref(object.Spec.Source.PersistentVolumeName, "")}
	x.byNode.add(object.Spec.NodeName, object.Name)
}

// AttachmentsOn lists a node's VolumeAttachments by name.
func (c *Cluster) AttachmentsOn(node string) []Attachment {
	var attachments []Attachment
	for _, name := range c.attachments.byNode[node] {
		attachments = append(attachments, c.attachments.byName[name])
	}
	return attachments
}

// IdleVolumes returns, by name, the volumes with data that only some nodes can reach, and that no pod on a node claims.
func (c *Cluster) IdleVolumes() (idle []*corev1.PersistentVolume) {
	if len(c.Volumes) == 0 {
		return nil
	}
	claimed := map[Key]bool{}
	for _, node := range c.Nodes() {
		for _, pod := range c.PodsOn(node.Name) {
			for _, claim := range pod.Claims {
				claimed[Key{pod.Namespace, claim}] = claimed[Key{pod.Namespace, claim}] || !pod.Finished()
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.Volumes)) {
		volume := c.Volumes[name]
		ref, affinity := volume.Spec.ClaimRef, volume.Spec.NodeAffinity
		if ref != nil && affinity != nil && affinity.Required != nil && !claimed[Key{ref.Namespace, ref.Name}] && c.holdsData(volume) {
			idle = append(idle, volume)
		}
	}
	return idle
}

// Reaches reports whether the node could mount a volume that has a required node affinity.
func (n *Node) Reaches(volume *corev1.PersistentVolume) bool {
	here, _ := nodeaffinity.NewLazyErrorNodeSelector(volume.Spec.NodeAffinity.Required).Match(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: n.Name, Labels: n.Labels}})
	return here
}
