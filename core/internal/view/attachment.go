package view

import (
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/utils/ptr"
)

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
