package devices

import (
	"slices"

	resourcev1 "k8s.io/api/resource/v1"
)

// countersApart moves counters out of the slices that also have devices. Kubernetes 1.34 wants the two together,
// but later versions forbid that, and so the allocator overlooks such a slice's devices.
func countersApart(all []*resourcev1.ResourceSlice) []*resourcev1.ResourceSlice {
	mixed := func(slice *resourcev1.ResourceSlice) bool {
		return len(slice.Spec.SharedCounters) > 0 && len(slice.Spec.Devices) > 0
	}
	if !slices.ContainsFunc(all, mixed) {
		return all
	}
	var apart []*resourcev1.ResourceSlice
	for _, original := range all {
		slice := original.DeepCopy()
		for _, other := range all {
			if mixed(other) && other.Spec.Driver == original.Spec.Driver && other.Spec.Pool == original.Spec.Pool {
				slice.Spec.Pool.ResourceSliceCount++
			}
		}
		if apart = append(apart, slice); mixed(slice) {
			apart = append(apart, takeCounters(slice))
		}
	}
	return apart
}

// takeCounters returns a slice with this one's counters. Their names were the slice's own, and must now be unique in its pool.
func takeCounters(slice *resourcev1.ResourceSlice) *resourcev1.ResourceSlice {
	counters, prefix := *slice, slice.Name+"/"
	counters.Name, counters.Spec.Devices, slice.Spec.SharedCounters = prefix+"counters", nil, nil
	for i, set := range counters.Spec.SharedCounters {
		counters.Spec.SharedCounters[i].Name = prefix + set.Name
	}
	for _, device := range slice.Spec.Devices {
		for i, use := range device.ConsumesCounters {
			device.ConsumesCounters[i].CounterSet = prefix + use.CounterSet
		}
	}
	return &counters
}
