package sim

import (
	"fmt"
	"math"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// family is a range of sizes with one ratio of memory to CPU, priced by the CPU.
type family struct {
	name        string
	gibPerCPU   int64
	pricePerCPU float64
	cpusPerGPU  int64
	sizes       []int64
}

// families is the built-in catalogue. The types are made up, with the shapes
// and the rough prices that public clouds have.
var families = []family{
	{name: "compute", gibPerCPU: 2, pricePerCPU: 0.0425, sizes: []int64{2, 4, 8, 16, 32, 64}},
	{name: "general", gibPerCPU: 4, pricePerCPU: 0.048, sizes: []int64{2, 4, 8, 16, 32, 64}},
	{name: "memory", gibPerCPU: 8, pricePerCPU: 0.063, sizes: []int64{2, 4, 8, 16, 32, 64}},
	{name: "gpu", gibPerCPU: 4, pricePerCPU: 0.15, cpusPerGPU: 8, sizes: []int64{8, 32}},
}

const spotShare = 0.35

func builtInTypes() []instanceType {
	var types []instanceType
	for _, family := range families {
		for _, cpus := range family.sizes {
			types = append(types, family.size(cpus))
		}
	}
	return types
}

func (f family) size(cpus int64) instanceType {
	pods := min(15*cpus, 110)
	// The kubelet and the system keep a little, which weighs most on small machines.
	reservedMilliCPU, reservedMiB := 60+5*cpus/2, 355+11*pods
	allocatable := corev1.ResourceList{
		corev1.ResourceCPU:              *resource.NewMilliQuantity(1000*cpus-reservedMilliCPU, resource.DecimalSI),
		corev1.ResourceMemory:           *resource.NewQuantity((cpus*f.gibPerCPU<<10-reservedMiB)<<20, resource.BinarySI),
		corev1.ResourceEphemeralStorage: resource.MustParse("90Gi"),
		corev1.ResourcePods:             *resource.NewQuantity(pods, resource.DecimalSI),
	}
	if f.cpusPerGPU > 0 {
		allocatable["nvidia.com/gpu"] = *resource.NewQuantity(cpus/f.cpusPerGPU, resource.DecimalSI)
	}
	price := roundPrice(f.pricePerCPU * float64(cpus))
	return instanceType{
		Name:        fmt.Sprintf("%s-%d", f.name, cpus),
		Allocatable: allocatable,
		Price:       &price,
		SpotPrice:   new(roundPrice(price * spotShare)),
	}
}

func roundPrice(price float64) float64 { return math.Round(price*1e4) / 1e4 }
