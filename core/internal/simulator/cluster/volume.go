package cluster

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenure-project/tenure/core/internal/simulator/agenda"
	"github.com/tenure-project/tenure/core/internal/simulator/apiserver"
	"github.com/tenure-project/tenure/core/internal/simulator/scenario"
)

// storageRetry is how often a mount or an unmount that cannot be done is tried again.
const storageRetry = 5 * time.Second

// volume is a disk, and the nodes that it is attached to.
type volume struct {
	*Cluster
	name, driver string
	// shared means that it may be attached to several nodes.
	shared      bool
	attachments []*attachment
}

type attachment struct {
	*volume
	object *storagev1.VolumeAttachment
	users  int
	// releasedAt is when its last pod went, and detachAt when the driver will be done.
	releasedAt, detachAt time.Time
	alarm                *agenda.Alarm
}

// volumeNamed returns nil for a volume that needs no attaching.
func (c *Cluster) volumeNamed(name string) *volume {
	if disk := c.API.Volumes.Named(name); c.volumes[name] == nil && disk != nil && disk.Spec.CSI != nil {
		shared := slices.Contains(disk.Spec.AccessModes, corev1.ReadWriteMany) || slices.Contains(disk.Spec.AccessModes, corev1.ReadOnlyMany)
		c.volumes[name] = &volume{Cluster: c, name: name, driver: disk.Spec.CSI.Driver, shared: shared}
	}
	return c.volumes[name]
}

// mount reports whether the pod has its volumes, and attaches those that it can.
func (p *pod) mount(node *corev1.Node) bool {
	for i := range p.object.Spec.Volumes {
		claim := p.API.Claims.Get(claimOf(p.object, &p.object.Spec.Volumes[i]))
		if claim == nil {
			continue
		}
		if claim.Spec.VolumeName == "" {
			claim = p.provision(claim, node, p.owner.disk)
		}
		v := p.volumeNamed(claim.Spec.VolumeName)
		if v == nil || slices.Contains(p.mounts, v) {
			continue
		}
		a := v.on(node.Name)
		if !p.populating && (!p.storageWorksOn(node.Name) || a == nil && !v.shared && len(v.attachments) > 0) {
			p.alarm.Within(storageRetry)
			return false
		}
		if a == nil {
			a = v.attach(&storagev1.VolumeAttachment{
				ObjectMeta: metav1.ObjectMeta{Name: v.name + "-on-" + node.Name},
				Spec: storagev1.VolumeAttachmentSpec{
					Attacher: v.driver, NodeName: node.Name, Source: storagev1.VolumeAttachmentSource{PersistentVolumeName: &v.name},
				},
			})
		}
		a.users++
		p.mounts = append(p.mounts, v)
	}
	return true
}

func (p *pod) unmount(node string) {
	for _, v := range p.mounts {
		a := v.on(node)
		if a.users--; a.users == 0 {
			a.releasedAt, a.detachAt = p.agenda.Now(), time.Time{}
			a.alarm.Within(0)
		}
	}
}

func (v *volume) on(node string) *attachment {
	for _, a := range v.attachments {
		if a.object.Spec.NodeName == node {
			return a
		}
	}
	return nil
}

func (v *volume) attach(object *storagev1.VolumeAttachment) *attachment {
	a := &attachment{volume: v, object: v.API.Attachments.Put(object), releasedAt: v.agenda.Now()}
	a.alarm = v.agenda.NewAlarm(a.sync)
	a.alarm.Within(storageRetry)
	v.attachments = append(v.attachments, a)
	return a
}

// sync detaches a volume that no pod uses: cleanly while the driver runs, and by force from a dead node.
func (a *attachment) sync() {
	name, now := a.object.Spec.NodeName, a.agenda.Now()
	if a.users > 0 || a.on(name) != a {
		return
	}
	switch node := a.API.Nodes.Named(name); {
	case node == nil, !apiserver.NodeReady(node) && now.Sub(a.releasedAt) >= forceDetachAfter:
	case !a.storageWorksOn(name):
		a.detachAt = time.Time{}
		a.alarm.Within(storageRetry)
		return
	default:
		a.detachAt = cmp.Or(a.detachAt, now.Add(scenario.Or(a.scenario.Timing.Detach, defaultDetach)))
		if !a.alarm.Reached(a.detachAt) {
			a.alarm.Within(storageRetry)
			return
		}
	}
	a.attachments = slices.DeleteFunc(a.attachments, func(other *attachment) bool { return other == a })
	a.API.Attachments.Remove(a.object)
}
