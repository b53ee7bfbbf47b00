package view

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
)

// Devices holds the objects of dynamic resource allocation. It is empty in a cluster that has none.
type Devices struct {
	Classes    map[string]*resourcev1.DeviceClass
	Claims     map[Key]*resourcev1.ResourceClaim
	Templates  map[Key]*resourcev1.ResourceClaimTemplate
	TaintRules map[string]*resourcev1.DeviceTaintRule
	// SliceRevision grows when a ResourceSlice changes.
	SliceRevision int

	slices map[string]*Slice
	// slicesOn has those that are not one node's own under "".
	slicesOn index[string]
	// allocated has the claims that hold a device of each pool.
	allocated map[DevicePool]map[Key]*resourcev1.ResourceClaim
}

// Slice is a ResourceSlice.
type Slice struct {
	*resourcev1.ResourceSlice
	// Digest is the same for equal names and specs.
	Digest ShapeKey
}

// NewSlice works out the digest.
func NewSlice(slice *resourcev1.ResourceSlice) *Slice {
	// The protobuf form sorts its maps, and cannot fail.
	encoded, _ := slice.Spec.Marshal()
	return &Slice{slice, digest(appendText(encoded, slice.Name))}
}

// DevicePool names the devices that a driver publishes together.
type DevicePool struct{ Driver, Name string }

// Pool names the slice's pool.
func (s *Slice) Pool() DevicePool { return DevicePool{s.Spec.Driver, s.Spec.Pool.Name} }

func newDevices() Devices {
	return Devices{
		Classes: map[string]*resourcev1.DeviceClass{}, Claims: map[Key]*resourcev1.ResourceClaim{},
		Templates: map[Key]*resourcev1.ResourceClaimTemplate{}, TaintRules: map[string]*resourcev1.DeviceTaintRule{},
		slices: map[string]*Slice{}, slicesOn: index[string]{}, allocated: map[DevicePool]map[Key]*resourcev1.ResourceClaim{},
	}
}

// setDevices reports whether the object is one of Devices.
func (c *Cluster) setDevices(object runtime.Object, exists bool) bool {
	d, blocking := &c.Devices, true
	switch o := object.(type) {
	case *resourcev1.ResourceClaim:
		d.setClaim(o, exists)
		blocking = false
	case *resourcev1.ResourceSlice:
		d.setSlice(o, exists)
	case *resourcev1.DeviceClass:
		setOrDelete(d.Classes, o.Name, o, exists)
	case *resourcev1.ResourceClaimTemplate:
		setOrDelete(d.Templates, keyOf(o), o, exists)
	case *resourcev1.DeviceTaintRule:
		setOrDelete(d.TaintRules, o.Name, o, exists)
	default:
		return false
	}
	c.changed(func(changes *Changes) { changes.Blocking = changes.Blocking || blocking })
	return true
}

func (d *Devices) setSlice(slice *resourcev1.ResourceSlice, exists bool) {
	if old := d.slices[slice.Name]; old != nil {
		d.slicesOn.remove(ptr.Deref(old.Spec.NodeName, ""), old.Name)
		delete(d.slices, old.Name)
	}
	if d.SliceRevision++; exists {
		d.slices[slice.Name] = NewSlice(slice)
		d.slicesOn.add(ptr.Deref(slice.Spec.NodeName, ""), slice.Name)
	}
}

func (d *Devices) setClaim(claim *resourcev1.ResourceClaim, exists bool) {
	key := keyOf(claim)
	for _, device := range AllocatedTo(d.Claims[key]) {
		pool := DevicePool{device.Driver, device.Pool}
		delete(d.allocated[pool], key)
		setOrDelete(d.allocated, pool, d.allocated[pool], len(d.allocated[pool]) > 0)
	}
	setOrDelete(d.Claims, key, claim, exists)
	for _, device := range AllocatedTo(d.Claims[key]) {
		pool := DevicePool{device.Driver, device.Pool}
		if d.allocated[pool] == nil {
			d.allocated[pool] = map[Key]*resourcev1.ResourceClaim{}
		}
		d.allocated[pool][key] = claim
	}
}

// AllocatedTo lists the devices of a claim, which may be nil.
func AllocatedTo(claim *resourcev1.ResourceClaim) []resourcev1.DeviceRequestAllocationResult {
	if claim == nil || claim.Status.Allocation == nil {
		return nil
	}
	return claim.Status.Allocation.Devices.Results
}

// InUse lists what claims hold of a pool's devices, by claim.
func (d *Devices) InUse(pool DevicePool) (held []resourcev1.DeviceRequestAllocationResult) {
	for _, key := range slices.SortedFunc(maps.Keys(d.allocated[pool]), CompareKeys) {
		for _, device := range AllocatedTo(d.allocated[pool][key]) {
			if pool == (DevicePool{device.Driver, device.Pool}) {
				held = append(held, device)
			}
		}
	}
	return held
}

// HasSlices reports whether any driver has published a device.
func (d *Devices) HasSlices() bool { return len(d.slices) > 0 }

// SlicesOn lists a node's own slices by name. Those under "" can be reached from several nodes.
func (d *Devices) SlicesOn(node string) (own []*Slice) {
	for _, name := range d.slicesOn[node] {
		own = append(own, d.slices[name])
	}
	return own
}

// Published lists the node's slices in the pools that are whole: those that have every slice of their latest generation.
func (d *Devices) Published(node string) []*Slice {
	all := d.SlicesOn(node)
	return slices.DeleteFunc(slices.Clone(all), func(slice *Slice) bool {
		count := int64(0)
		for _, other := range all {
			if other.Pool() != slice.Pool() {
				continue
			}
			if other.Spec.Pool.Generation > slice.Spec.Pool.Generation {
				return true
			}
			if other.Spec.Pool.Generation == slice.Spec.Pool.Generation {
				count++
			}
		}
		return count < slice.Spec.Pool.ResourceSliceCount
	})
}

// ClassServing returns the DeviceClass that serves an extended resource on the nodes that do not list it, or nil. Of several, the newest does.
func (d *Devices) ClassServing(name corev1.ResourceName) (serving *resourcev1.DeviceClass) {
	if class, implicit := strings.CutPrefix(string(name), resourcev1.ResourceDeviceClassPrefix); implicit {
		return d.Classes[class]
	}
	for _, class := range d.Classes {
		if ptr.Deref(class.Spec.ExtendedResourceName, "") == string(name) && (serving == nil || serving.CreationTimestamp.Before(&class.CreationTimestamp) ||
			serving.CreationTimestamp.Equal(&class.CreationTimestamp) && class.Name < serving.Name) {
			serving = class
		}
	}
	return serving
}

// ExtendedClaim is the name, among a Pod's MadeClaims, of the claim that the scheduler makes for its extended resources.
const ExtendedClaim = ""

func madeClaimsOf(pod *corev1.Pod) []corev1.PodResourceClaimStatus {
	made := pod.Status.ResourceClaimStatuses
	if extended := pod.Status.ExtendedResourceClaimStatus; extended != nil {
		return append(slices.Clip(made), corev1.PodResourceClaimStatus{Name: ExtendedClaim, ResourceClaimName: new(extended.ResourceClaimName)})
	}
	return made
}

// ClaimMadeFor returns the ResourceClaim that was made for the pod's claim of that name, or nil.
func (d *Devices) ClaimMadeFor(pod *Pod, name string) *resourcev1.ResourceClaim {
	for _, made := range pod.MadeClaims {
		if made.Name == name && made.ResourceClaimName != nil {
			return d.Claims[Key{pod.Namespace, *made.ResourceClaimName}]
		}
	}
	return nil
}

// NamesNode reports whether an allocation with this selector can be used on one node only.
func NamesNode(selector *corev1.NodeSelector) bool {
	return selector != nil && slices.ContainsFunc(selector.NodeSelectorTerms, func(term corev1.NodeSelectorTerm) bool { return len(term.MatchFields) > 0 })
}

// TiedToNode reports whether the claim, which may be nil, holds devices that only one node can reach.
func TiedToNode(claim *resourcev1.ResourceClaim) bool {
	return claim != nil && claim.Status.Allocation != nil && NamesNode(claim.Status.Allocation.NodeSelector)
}

// TiedClaims lists the ResourceClaims that the pod names, and that keep any pod which uses them on its node.
func (d *Devices) TiedClaims(pod *Pod) (tied []*resourcev1.ResourceClaim) {
	for _, ref := range pod.Shape.Spec.ResourceClaims {
		if claim := d.Claims[Key{pod.Namespace, ptr.Deref(ref.ResourceClaimName, "")}]; TiedToNode(claim) {
			tied = append(tied, claim)
		}
	}
	return tied
}

// UsersOf lists the running pods that have the claim reserved.
func (c *Cluster) UsersOf(claim *resourcev1.ResourceClaim) (users []*Pod) {
	for _, user := range claim.Status.ReservedFor {
		if pod := c.Pod(Key{keyOf(claim).Namespace, user.Name}); pod != nil && pod.Node != "" && pod.Movable() {
			users = append(users, pod)
		}
	}
	return users
}

// HasDriver reports whether one of the slices is that driver's.
func HasDriver(all []*Slice, driver string) bool {
	return slices.ContainsFunc(all, func(slice *Slice) bool { return slice.Spec.Driver == driver })
}

// WantedBy reports whether the pod has a claim, or requests a resource that a DeviceClass serves.
func (d *Devices) WantedBy(pod *Pod) bool {
	for name, amount := range pod.Shape.Fresh.Others {
		if amount > 0 && d.ClassServing(name) != nil {
			return true
		}
	}
	return len(pod.Shape.Spec.ResourceClaims) > 0
}

// Allotted is what a node's pods have of its own resources: their requests, less those that were served as claims.
func (c *Cluster) Allotted(node string) Resources {
	allotted := c.Requested(node)
	served := func(pod *Pod) bool {
		return slices.ContainsFunc(pod.MadeClaims, func(made corev1.PodResourceClaimStatus) bool { return made.Name == ExtendedClaim })
	}
	if len(allotted.Others) > 0 && len(c.Devices.Classes) > 0 && slices.ContainsFunc(c.PodsOn(node), served) {
		allotted.Others = maps.Clone(allotted.Others)
		maps.DeleteFunc(allotted.Others, func(name corev1.ResourceName, _ int64) bool { return c.Devices.ClassServing(name) != nil })
	}
	return allotted
}

// OwnClaims lists the claims that were made for the pod, and end with it.
func (d *Devices) OwnClaims(pod *Pod) (own []*resourcev1.ResourceClaim) {
	for _, made := range pod.MadeClaims {
		if claim := d.ClaimMadeFor(pod, made.Name); claim != nil {
			own = append(own, claim)
		}
	}
	return own
}

// Remote lists the devices that several nodes reach, and that a running pod's end makes free.
func (d *Devices) Remote(pod *Pod) (held []resourcev1.DeviceRequestAllocationResult) {
	for _, claim := range d.OwnClaims(pod) {
		if pod.Node != "" && !TiedToNode(claim) {
			held = append(held, AllocatedTo(claim)...)
		}
	}
	return held
}

// HandedOn lists those of them that its successor must wait for, since their pool has too few free ones for the pods of this node.
func (c *Cluster) HandedOn(pod *Pod) []resourcev1.DeviceRequestAllocationResult {
	own := c.Devices.Remote(pod)
	if len(own) == 0 {
		return nil
	}
	spare := map[DevicePool]int{}
	for _, slice := range c.Devices.SlicesOn("") {
		spare[slice.Pool()] += len(slice.Spec.Devices)
	}
	for _, neighbour := range c.PodsOn(pod.Node) {
		for _, device := range c.Devices.Remote(neighbour) {
			spare[DevicePool{device.Driver, device.Pool}]--
		}
	}
	return slices.DeleteFunc(own, func(device resourcev1.DeviceRequestAllocationResult) bool {
		pool := DevicePool{device.Driver, device.Pool}
		return spare[pool] >= len(c.Devices.InUse(pool))
	})
}
