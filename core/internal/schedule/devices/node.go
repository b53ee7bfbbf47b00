package devices

import (
	"crypto/sha256"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/utils/ptr"

	"github.com/tenure-project/tenure/core/internal/view"
)

// Node is the devices that one node can reach.
type Node struct {
	object      *corev1.Node
	own, shared []*view.Slice
	count       int
	// Digest is the same for nodes that reach equal devices.
	Digest [sha256.Size]byte
	// InUse is what claims hold of them now.
	InUse []Held
}

// NewNode gives the node these slices of its own, and the cluster's that several nodes share.
func NewNode(d *view.Devices, object *corev1.Node, own []*view.Slice) *Node {
	n := &Node{object: object, own: own}
	var encoded []byte
	reached := map[view.DevicePool]bool{}
	for _, slice := range d.SlicesOn("") {
		if reach := n.reachInto(slice); slices.Contains(reach, 1) {
			reached[slice.Pool()], encoded = true, append(append(encoded, slice.Digest[:]...), reach...)
		}
	}
	// The allocator needs all of a pool's slices to see that it is whole.
	n.shared = slices.DeleteFunc(d.SlicesOn(""), func(slice *view.Slice) bool { return !reached[slice.Pool()] })
	n.own, n.shared = tainted(n.own, d), tainted(n.shared, d)
	counted := map[view.DevicePool]bool{}
	for _, slice := range slices.Concat(n.own, n.shared) {
		n.count, encoded = n.count+len(slice.Spec.Devices), append(encoded, slice.Digest[:]...)
		if !counted[slice.Pool()] {
			counted[slice.Pool()], n.InUse = true, append(n.InUse, d.InUse(slice.Pool())...)
		}
	}
	n.Digest = sha256.Sum256(encoded)
	return n
}

// reachInto has a 1 for each device of a shared slice that the node can reach.
func (n *Node) reachInto(slice *view.Slice) []byte {
	reaches := func(name *string, all *bool, selector *corev1.NodeSelector) byte {
		matches := ptr.Deref(all, false) || ptr.Deref(name, "") == n.object.Name
		if selector != nil {
			matches, _ = nodeaffinity.NewLazyErrorNodeSelector(selector).Match(n.object)
		}
		if matches {
			return 1
		}
		return 0
	}
	if !ptr.Deref(slice.Spec.PerDeviceNodeSelection, false) {
		return []byte{reaches(nil, slice.Spec.AllNodes, slice.Spec.NodeSelector)}
	}
	var reach []byte
	for _, device := range slice.Spec.Devices {
		reach = append(reach, reaches(device.NodeName, device.AllNodes, device.NodeSelector))
	}
	return reach
}

// tainted returns the slices with the taints that DeviceTaintRules add.
func tainted(all []*view.Slice, d *view.Devices) []*view.Slice {
	for _, name := range slices.Sorted(maps.Keys(d.TaintRules)) {
		rule := d.TaintRules[name].Spec
		if rule.DeviceSelector == nil {
			continue
		}
		selects := func(wanted *string, value string) bool { return ptr.Deref(wanted, value) == value }
		all = slices.Clone(all)
		for i, slice := range all {
			if !selects(rule.DeviceSelector.Driver, slice.Spec.Driver) || !selects(rule.DeviceSelector.Pool, slice.Spec.Pool.Name) {
				continue
			}
			edited := slice.DeepCopy()
			for j := range edited.Spec.Devices {
				if device := &edited.Spec.Devices[j]; selects(rule.DeviceSelector.Device, device.Name) {
					device.Taints = append(device.Taints, rule.Taint)
				}
			}
			all[i] = view.NewSlice(edited)
		}
	}
	return all
}

// Empty reports whether the node reaches no device.
func (n *Node) Empty() bool { return n.count == 0 }

// Foreseen reports whether any of its slices is only expected.
func (n *Node) Foreseen() bool {
	return slices.ContainsFunc(n.own, func(slice *view.Slice) bool { return strings.HasPrefix(slice.Name, newNode) })
}

// Owns reports whether the device is in one of the node's own slices.
func (n *Node) Owns(h Held) bool {
	return slices.ContainsFunc(n.own, func(slice *view.Slice) bool { return slice.Spec.Driver == h.Driver && slice.Spec.Pool.Name == h.Pool })
}

// Own counts the node's own devices of a driver.
func (n *Node) Own(driver string) (count int) {
	for _, slice := range n.own {
		if slice.Spec.Driver == driver {
			count += len(slice.Spec.Devices)
		}
	}
	return count
}

func (n *Node) slices() (all []*resourcev1.ResourceSlice) {
	for _, slice := range n.own {
		// Those that are expected of a node do not have its name.
		named := *slice.ResourceSlice
		named.Spec.NodeName = &n.object.Name
		all = append(all, &named)
	}
	for _, slice := range n.shared {
		all = append(all, slice.ResourceSlice)
	}
	return all
}
