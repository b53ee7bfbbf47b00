package main

import (
	"fmt"
	"math"

	corev1 "k8s.io/api/core/v1"
)

// instanceType gives what is allocatable, and the price of an hour.
type instanceType struct {
	// Name is like 4x16, for 4 CPUs and 16 GiB.
	Name                string
	CPUs, GiB           int64
	MilliCPU, MiB, Pods int64
	Price               float64
}

func newInstanceType(cpus, gib int64) instanceType {
	return instanceType{
		Name: fmt.Sprintf("%dx%d", cpus, gib), CPUs: cpus, GiB: gib,
		MilliCPU: cpus*1000 - 100, MiB: gib<<10 - 10, Pods: 16 * cpus,
		Price: 0.025*float64(cpus) + 0.001*float64(gib<<30)/1e9,
	}
}

func catalogue() []instanceType {
	var types []instanceType
	for _, cpus := range []int64{2, 4, 8, 16} {
		for _, gibPerCPU := range []int64{2, 4, 8} {
			types = append(types, newInstanceType(cpus, cpus*gibPerCPU))
		}
	}
	return types
}

// priceOf goes by the node's size and not by its labels, so that no subject runs on another catalogue unnoticed.
func priceOf(node *corev1.Node) (float64, error) {
	size := node.Status.Allocatable
	for _, t := range catalogue() {
		if size.Cpu().MilliValue() == t.MilliCPU && size.Memory().Value() == t.MiB<<20 && size.Pods().Value() == t.Pods {
			return t.Price, nil
		}
	}
	return 0, fmt.Errorf("node %s has %s CPUs, %s of memory and room for %s pods, which is no type of the catalogue",
		node.Name, size.Cpu(), size.Memory(), size.Pods())
}

// priceBound is the price of the cheapest fractions of nodes that hold the pods'
// CPU and memory. With two constraints, the optimum mixes two types at most.
func priceBound(deployments []deployment) float64 {
	var cpu, memory float64
	for _, d := range deployments {
		cpu += float64(d.milliCPU) * float64(d.replicas)
		memory += float64(d.mib) * float64(d.replicas)
	}
	bound := math.Inf(1)
	for _, a := range catalogue() {
		aCPU, aMemory := float64(a.MilliCPU), float64(a.MiB)
		bound = min(bound, a.Price*max(cpu/aCPU, memory/aMemory))
		for _, b := range catalogue() {
			bCPU, bMemory := float64(b.MilliCPU), float64(b.MiB)
			determinant := aCPU*bMemory - bCPU*aMemory
			as, bs := (cpu*bMemory-memory*bCPU)/determinant, (memory*aCPU-cpu*aMemory)/determinant
			if determinant != 0 && as >= 0 && bs >= 0 {
				bound = min(bound, as*a.Price+bs*b.Price)
			}
		}
	}
	return bound
}
