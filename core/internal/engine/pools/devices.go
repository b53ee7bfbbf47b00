package pools

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/schedule/devices"
	"github.com/tenure-project/tenure/core/internal/view"
)

// learnDevices records what the type's nodes publish. While they publish nothing, what was recorded stands.
func (ps *Pools) learnDevices(p *Pool, t *v1alpha1.LearnedType, before v1alpha1.LearnedType, witnesses []Witness, e *devices.Expected) {
	t.Slices, t.Unlisted = before.Slices, before.Unlisted
	if !ps.view.Devices.HasSlices() && len(t.Unlisted) == 0 {
		return
	}
	sound := view.Set{}
	for _, w := range witnesses {
		sound.Insert(w.Node.Name)
	}
	at := slices.IndexFunc(witnesses, func(w Witness) bool { return len(ps.view.Devices.Published(w.Node.Name)) > 0 })
	if at >= 0 {
		t.Slices = devices.Specs(e.Shown(devices.Type{Name: t.InstanceType, Remembered: devices.FromSpecs(before.Slices)}, func(node *view.Node) bool { return sound.Has(node.Name) }))
		t.Unlisted = p.Catalogue.Unlisted(ps.view, witnesses[at].Node)
	}
	// A device plugin may only be slower than the driver, or may have taken its place.
	for _, w := range witnesses {
		t.Unlisted = slices.DeleteFunc(slices.Clone(t.Unlisted), func(name corev1.ResourceName) bool { return w.Node.Allocatable.Get(name) > 0 })
	}
}
