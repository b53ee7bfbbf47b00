package cluster

import (
	"maps"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/tenure-project/tenure/providers"
)

// This file is the drivers of dynamic resource allocation: their classes, and the slices that they publish.

// driversUp is the time from a node's registration until its drivers have published. They are pods, so it is after the agents.
const driversUp = 40 * time.Second

// installDrivers gives a DeviceClass to each driver that the pools' types or the workloads name. A dump's own classes stand.
func (c *Cluster) installDrivers(offerings Offerings) {
	install := func(driver string, serves corev1.ResourceName) {
		if c.API.DeviceClasses.Named(driver) != nil {
			return
		}
		class := &resourcev1.DeviceClass{ObjectMeta: metav1.ObjectMeta{Name: driver}}
		class.Spec.Selectors = []resourcev1.DeviceSelector{{CEL: &resourcev1.CELDeviceSelector{Expression: "device.driver == " + strconv.Quote(driver)}}}
		if serves != "" {
			class.Spec.ExtendedResourceName = new(string(serves))
		}
		c.API.DeviceClasses.Put(class)
	}
	for _, pool := range c.scenario.Pools {
		for _, offering := range offerings(pool.Name) {
			for _, devices := range offering.Devices {
				install(devices.Driver, devices.Resource)
			}
		}
	}
	for i := range c.scenario.Workloads {
		if claim := c.scenario.Workloads[i].Claim; claim != nil {
			install(claim.Driver, "")
		}
	}
}

// restoreDevices stores a dumped object, if it is of dynamic resource allocation.
func (c *Cluster) restoreDevices(object runtime.Object) {
	switch o := object.(type) {
	case *resourcev1.DeviceClass:
		c.API.DeviceClasses.Put(o)
	case *resourcev1.ResourceSlice:
		c.API.ResourceSlices.Put(o)
	case *resourcev1.ResourceClaim:
		c.API.ResourceClaims.Put(o)
	case *resourcev1.ResourceClaimTemplate:
		c.API.ResourceClaimTemplates.Put(o)
	case *resourcev1.DeviceTaintRule:
		c.API.DeviceTaintRules.Put(o)
	}
}

// noteDumpedSlices has each new node publish what the dumped node of its type with the most slices does.
func (c *Cluster) noteDumpedSlices() {
	c.dumpedSlices = map[string][]*resourcev1.ResourceSlice{}
	for _, node := range c.state.Nodes() {
		if own := c.state.Devices.Published(node.Name); len(own) > len(c.dumpedSlices[node.InstanceType()]) {
			c.dumpedSlices[node.InstanceType()] = nil
			for _, slice := range own {
				c.dumpedSlices[node.InstanceType()] = append(c.dumpedSlices[node.InstanceType()], slice.ResourceSlice)
			}
		}
	}
}

// publishDevices stores the node's slices, once its drivers are up.
func (k *kubelet) publishDevices(node *corev1.Node) {
	own := providers.Slices(node.Name, k.machine.Devices)
	if len(own) == 0 && !k.registeredAt.IsZero() {
		for _, dumped := range k.dumpedSlices[node.Labels[corev1.LabelInstanceTypeStable]] {
			slice := &resourcev1.ResourceSlice{ObjectMeta: metav1.ObjectMeta{Name: node.Name + "-" + strconv.Itoa(len(own))}, Spec: dumped.Spec}
			slice.Spec.NodeName, slice.Spec.Pool.Name = new(node.Name), node.Name+"/"+dumped.Spec.Pool.Name
			own = append(own, slice)
		}
	}
	if len(own) == 0 || k.noDrivers || len(k.state.Devices.SlicesOn(node.Name)) > 0 || !k.alarm.Reached(k.registeredAt.Add(driversUp)) {
		return
	}
	for _, slice := range own {
		k.API.ResourceSlices.Put(slice)
	}
}

// awaitsDrivers reports whether the node is to have devices, and has published none.
func (k *kubelet) awaitsDrivers() bool {
	node := k.machine.Node
	return !k.registeredAt.IsZero() && len(k.machine.Devices)+len(k.dumpedSlices[node.Labels[corev1.LabelInstanceTypeStable]]) > 0 && len(k.state.Devices.SlicesOn(node.Name)) == 0
}

// listed leaves out the resources that the machine publishes as devices.
func (k *kubelet) listed(resources corev1.ResourceList) corev1.ResourceList {
	resources = maps.Clone(resources)
	for _, devices := range k.machine.Devices {
		delete(resources, devices.Resource)
	}
	return resources
}

// collectSlices deletes those of a Node that has gone, which owned them.
func (c *Cluster) collectSlices(node string) {
	for _, slice := range c.state.Devices.SlicesOn(node) {
		c.API.ResourceSlices.Remove(slice.ResourceSlice)
	}
}
