package devices

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/utils/ptr"

	"github.com/tenure-project/tenure/core/internal/view"
)

// This file makes the slices of a node to come out of those of real nodes.

// witness is a node, and its whole pools as they were when it was healthy.
type witness struct {
	*view.Node
	pool   string
	slices []*view.Slice
	makeUp makeUp
}

func witnessOf(c *view.Cluster, node *view.Node) witness {
	w := witness{Node: node, slices: withLost(&c.Devices, c.Devices.Published(node.Name))}
	if pool, _ := c.PoolOf(node); pool != nil {
		w.pool = pool.Name
	}
	w.makeUp = makeUpOf(w.slices)
	return w
}

// withLost puts back the devices that claims hold and that a broken node has stopped showing, each as a copy of a neighbour.
func withLost(d *view.Devices, own []*view.Slice) []*view.Slice {
	for i, slice := range own {
		for _, h := range d.InUse(slice.Pool()) {
			lists := func(other *view.Slice) bool {
				return other.Pool() == slice.Pool() && slices.ContainsFunc(other.Spec.Devices, func(device resourcev1.Device) bool { return device.Name == h.Device })
			}
			if len(slice.Spec.Devices) > 0 && !slices.ContainsFunc(own, lists) {
				mended, lost := own[i].DeepCopy(), slice.Spec.Devices[0]
				lost.Name, lost.ConsumesCounters = h.Device, nil
				mended.Spec.Devices = append(mended.Spec.Devices, lost)
				own[i] = view.NewSlice(mended)
			}
		}
	}
	return own
}

// makeUp counts devices by their driver, their capacities and the names of their attributes. It tells a whole GPU from a partition.
type makeUp map[string]int

func makeUpOf(all []*view.Slice) makeUp {
	m := makeUp{}
	for _, slice := range all {
		for _, device := range slice.Spec.Devices {
			kind := fmt.Sprint(slice.Spec.Driver, slices.Sorted(maps.Keys(device.Attributes)))
			for _, name := range slices.Sorted(maps.Keys(device.Capacity)) {
				kind += fmt.Sprint(" ", name, new(device.Capacity[name].Value).Value())
			}
			m[kind]++
		}
	}
	return m
}

// partOf reports whether the other has all of these devices, and more.
func (m makeUp) partOf(other makeUp) bool {
	for kind, count := range m {
		if other[kind] < count {
			return false
		}
	}
	return !maps.Equal(m, other)
}

// Lacks names a driver of which a node has published nothing, or only a part of what is expected. It is "" if there is none.
func Lacks(published, expected []*view.Slice) string {
	for _, slice := range expected {
		ofDriver := func(all []*view.Slice) makeUp {
			return makeUpOf(slices.DeleteFunc(slices.Clone(all), func(other *view.Slice) bool { return other.Spec.Driver != slice.Spec.Driver }))
		}
		if !view.HasDriver(published, slice.Spec.Driver) || ofDriver(published).partOf(ofDriver(expected)) {
			return slice.Spec.Driver
		}
	}
	return ""
}

// typical returns the newest node that has devices, and not merely a part of another's, as a broken one would.
func typical(witnesses []witness) (best witness, found bool) {
	var fullest []makeUp
	for _, w := range witnesses {
		if !slices.ContainsFunc(fullest, func(m makeUp) bool { return maps.Equal(m, w.makeUp) }) {
			fullest = append(fullest, w.makeUp)
		}
	}
	for _, w := range witnesses {
		if len(w.makeUp) > 0 && !slices.ContainsFunc(fullest, w.makeUp.partOf) && (!found || w.CreatedAt.After(best.CreatedAt)) {
			best, found = w, true
		}
	}
	return best, found
}

// attribute names an attribute of a driver's devices.
type attribute struct {
	driver string
	name   resourcev1.QualifiedName
}

// textsOf lists the values of each attribute that is text.
func textsOf(all []*view.Slice) map[attribute][]string {
	texts := map[attribute][]string{}
	for _, slice := range all {
		for _, device := range slice.Spec.Devices {
			for name, value := range device.Attributes {
				if key := (attribute{slice.Spec.Driver, name}); value.StringValue != nil {
					texts[key] = append(texts[key], *value.StringValue)
				}
			}
		}
	}
	return texts
}

// particular finds the attributes that are the node's own, such as serial numbers: those of which no node of the same make-up
// has a value in common. With no such node to compare, what was found before stands.
func (w witness) particular(others []witness, last []*view.Slice) map[attribute]bool {
	var twins []*view.Slice
	for _, other := range others {
		if other.Name != w.Name && maps.Equal(other.makeUp, w.makeUp) {
			twins = append(twins, other.slices...)
		}
	}
	if twins == nil && maps.Equal(makeUpOf(last), w.makeUp) {
		twins = last
	}
	own, found := textsOf(w.slices), map[attribute]bool{}
	for key, values := range textsOf(twins) {
		found[key] = !slices.ContainsFunc(values, func(value string) bool { return slices.Contains(own[key], value) })
	}
	return found
}

// blank copies slices for another node. A value that is particular becomes one that no selector asks for, but equal values stay equal.
func blank(all []*view.Slice, particular map[attribute]bool) (copies []*view.Slice) {
	pools, values := map[view.DevicePool]string{}, map[string]string{}
	for i, slice := range all {
		if pools[slice.Pool()] == "" {
			pools[slice.Pool()] = newNode + strconv.Itoa(len(pools))
		}
		object := &resourcev1.ResourceSlice{Spec: *slice.Spec.DeepCopy()}
		object.Name, object.Spec.NodeName = newNode+strconv.Itoa(i), nil
		object.Spec.Pool.Name, object.Spec.Pool.Generation = pools[slice.Pool()], 0
		for j := range object.Spec.Devices {
			device := &object.Spec.Devices[j]
			device.Taints = nil
			for _, name := range slices.Sorted(maps.Keys(device.Attributes)) {
				if text := ptr.Deref(device.Attributes[name].StringValue, ""); text != "" && particular[attribute{slice.Spec.Driver, name}] {
					values[text] = cmp.Or(values[text], newNode+strconv.Itoa(len(values)))
					device.Attributes[name] = resourcev1.DeviceAttribute{StringValue: new(values[text])}
				}
			}
		}
		copies = append(copies, view.NewSlice(object))
	}
	return copies
}
