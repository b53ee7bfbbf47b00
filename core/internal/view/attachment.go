package view

import (
	storagev1 "k8s.io/api/storage/v1"
)

// Attachment is a VolumeAttachment.
type Attachment struct {
	Name string
	// Volume names the PersistentVolume. An inline volume has none.
	Volume string
	Driver string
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
	attachment := Attachment{Name: object.Name, Driver: object.Spec.Attacher}
	if volume := object.Spec.Source.PersistentVolumeName; volume != nil {
		attachment.Volume = *volume
	}
	x.byName[object.Name] = attachment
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
