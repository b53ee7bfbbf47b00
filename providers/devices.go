package providers

import (
	"strconv"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
)

// Devices are alike devices that a driver for dynamic resource allocation publishes for a node, if it runs there.
// They let Tenure launch for a resource claim before it has seen a node of the type.
type Devices struct {
	Driver string `json:"driver"`
	Count  int    `json:"count"`
	// Attributes and Capacity are each device's, as its ResourceSlice has them.
	Attributes map[string]string   `json:"attributes,omitempty"`
	Capacity   corev1.ResourceList `json:"capacity,omitempty"`
	// Resource is the extended resource in Allocatable that stands for these same devices where a device plugin runs instead.
	Resource corev1.ResourceName `json:"resource,omitempty"`
}

// MaxDevices is the most that one Devices may count.
const MaxDevices = resourcev1.ResourceSliceMaxDevices

// Slices returns the ResourceSlices of a node that has these devices, each in a pool of its own.
func Slices(node string, devices []Devices) (slices []*resourcev1.ResourceSlice) {
	for i, d := range devices {
		slice := &resourcev1.ResourceSlice{Spec: resourcev1.ResourceSliceSpec{Driver: d.Driver, NodeName: &node}}
		slice.Name = node + "-" + strconv.Itoa(i)
		slice.Spec.Pool = resourcev1.ResourcePool{Name: slice.Name, Generation: 1, ResourceSliceCount: 1}
		device := resourcev1.Device{Attributes: map[resourcev1.QualifiedName]resourcev1.DeviceAttribute{}, Capacity: map[resourcev1.QualifiedName]resourcev1.DeviceCapacity{}}
		for name, value := range d.Attributes {
			device.Attributes[resourcev1.QualifiedName(name)] = resourcev1.DeviceAttribute{StringValue: &value}
		}
		for name, amount := range d.Capacity {
			device.Capacity[resourcev1.QualifiedName(name)] = resourcev1.DeviceCapacity{Value: amount}
		}
		for n := range min(d.Count, MaxDevices) {
			device.Name = "device-" + strconv.Itoa(n)
			slice.Spec.Devices = append(slice.Spec.Devices, device)
		}
		slices = append(slices, slice)
	}
	return slices
}
