package schedule

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/internal/schedule/devices"
	"github.com/tenure-project/tenure/core/internal/view"
)

// Origin is what the devices of a node to come are foreseen from.
type Origin struct {
	// Pool may be nil. Like names the node that it is a copy of, if any.
	Pool *Pool
	Like string
}

func (o Origin) slicesOf(e *devices.Expected, t traits) []*view.Slice {
	if original := e.Cluster().Node(o.Like); original != nil {
		return e.Like(original)
	}
	types := t.varies[corev1.LabelInstanceTypeStable]
	if len(types) == 0 {
		return e.Of(o.Pool.typeNamed(t.labels[corev1.LabelInstanceTypeStable]))
	}
	count := func(instanceType string) int { return devices.Count(e.Of(o.Pool.typeNamed(instanceType))) }
	return e.Of(o.Pool.typeNamed(slices.MinFunc(types, func(a, b string) int { return count(a) - count(b) })))
}

// typeNamed is what the pool, which may be nil, knows of the devices of an instance type.
func (p *Pool) typeNamed(name string) devices.Type {
	if p == nil {
		return devices.Type{Name: name}
	}
	return devices.Type{Pool: p.Name, Name: name, Stated: p.devices[name], Remembered: p.lessons.slices[name]}
}

// Unpublished names a driver that has yet to publish all of its slices for the node, or returns "".
func (o Origin) Unpublished(e *devices.Expected, node *view.Node) string {
	d := &e.Cluster().Devices
	published := d.Published(node.Name)
	for _, begun := range d.SlicesOn(node.Name) {
		if !view.HasDriver(published, begun.Spec.Driver) {
			return begun.Spec.Driver
		}
	}
	return devices.Lacks(published, o.slicesOf(e, traits{labels: node.Labels}))
}

// Unlisted is the resources that stand for a node's devices, by its provider's word, and that its drivers publish in their place.
func (p *Pool) Unlisted(c *view.Cluster, node *view.Node) (names []corev1.ResourceName) {
	for _, stated := range p.devices[node.InstanceType()] {
		if stated.Resource != "" && node.Capacity.Get(stated.Resource)+node.Allocatable.Get(stated.Resource) == 0 && view.HasDriver(c.Devices.Published(node.Name), stated.Driver) {
			names = append(names, stated.Resource)
		}
	}
	return names
}

// Counted is what a node of the type takes of the pool's limits. Its devices count whether it lists them or publishes them.
func (p *Pool) Counted(instanceType string, allocatable view.Resources) view.Resources {
	for _, stated := range p.devices[instanceType] {
		if stated.Resource != "" && allocatable.Get(stated.Resource) < int64(stated.Count) {
			allocatable = allocatable.AtLeast(view.Resources{Others: map[corev1.ResourceName]int64{stated.Resource: int64(stated.Count)}})
		}
	}
	return allocatable
}
