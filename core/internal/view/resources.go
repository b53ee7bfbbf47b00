package view

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// Resources is an amount of each resource, in the scheduler's units.
type Resources struct {
	MilliCPU int64
	Memory   int64
	Pods     int64
	// Others holds storage, huge pages and extended resources. It is never changed in place.
	Others map[corev1.ResourceName]int64
}

// ResourcesOf converts a list.
func ResourcesOf(list corev1.ResourceList) Resources {
	var r Resources
	for name, quantity := range list {
		switch name {
		case corev1.ResourceCPU:
			r.MilliCPU = quantity.MilliValue()
		case corev1.ResourceMemory:
			r.Memory = quantity.Value()
		case corev1.ResourcePods:
			r.Pods = quantity.Value()
		default:
			if quantity.IsZero() {
				continue
			}
			if r.Others == nil {
				r.Others = map[corev1.ResourceName]int64{}
			}
			r.Others[name] = quantity.Value()
		}
	}
	return r
}

// List converts back.
func (r Resources) List() corev1.ResourceList {
	list := corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewMilliQuantity(r.MilliCPU, resource.DecimalSI),
		corev1.ResourceMemory: *resource.NewQuantity(r.Memory, resource.BinarySI),
		corev1.ResourcePods:   *resource.NewQuantity(r.Pods, resource.DecimalSI),
	}
	for name, amount := range r.Others {
		list[name] = *resource.NewQuantity(amount, resource.DecimalSI)
	}
	return list
}

// Get returns the amount of one resource; of CPU, in thousandths.
func (r Resources) Get(name corev1.ResourceName) int64 {
	switch name {
	case corev1.ResourceCPU:
		return r.MilliCPU
	case corev1.ResourceMemory:
		return r.Memory
	case corev1.ResourcePods:
		return r.Pods
	default:
		return r.Others[name]
	}
}

// Plus returns the sum.
func (r Resources) Plus(other Resources) Resources { return r.plusTimes(other, 1) }

// Minus returns the difference.
func (r Resources) Minus(other Resources) Resources { return r.plusTimes(other, -1) }

func (r Resources) plusTimes(other Resources, times int64) Resources {
	r.MilliCPU += times * other.MilliCPU
	r.Memory += times * other.Memory
	r.Pods += times * other.Pods
	if len(other.Others) == 0 {
		return r
	}
	others := make(map[corev1.ResourceName]int64, len(other.Others))
	maps.Copy(others, r.Others)
	for name, amount := range other.Others {
		if others[name] += times * amount; others[name] == 0 {
			delete(others, name)
		}
	}
	r.Others = others
	return r
}
