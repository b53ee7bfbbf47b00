package schedule

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/schedule/pack"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/internal/nodelabels"
	"github.com/tenure-project/tenure/providers"
)

// Market is the machines that a lower bound on a price is taken over. The simulator and the controller both use it. The zero value has none.
type Market struct {
	machines []machine
	indexOf  map[machineKey]int
	// paidFor is what each reservation can hold.
	paidFor map[string]view.Resources
}

type machineKey struct {
	instanceType string
	price        float64
}

type machine struct {
	machineKey
	room view.Resources
}

// Add says that any number of such machines can be had. Every node that counts in the price must be added, or it could beat the bound.
func (m *Market) Add(instanceType string, allocatable view.Resources, price float64) {
	key := machineKey{instanceType, price}
	if at, known := m.indexOf[key]; known {
		m.machines[at].room = m.machines[at].room.AtLeast(allocatable)
		return
	}
	if m.indexOf == nil {
		m.indexOf = map[machineKey]int{}
	}
	m.indexOf[key], m.machines = len(m.machines), append(m.machines, machine{key, allocatable})
}

// AddPaidFor says that so many machines can be had for nothing. name is their reservation's, or the one machine's.
func (m *Market) AddPaidFor(name string, allocatable view.Resources, count int) {
	const moreThanAnyCluster = 20_000
	var all view.Resources
	for range min(count, moreThanAnyCluster) {
		all = all.Plus(allocatable)
	}
	if m.paidFor == nil {
		m.paidFor = map[string]view.Resources{}
	}
	m.paidFor[name] = m.paidFor[name].AtLeast(all)
}

// HasPaidFor reports whether AddPaidFor was given the name.
func (m *Market) HasPaidFor(name string) bool {
	_, known := m.paidFor[name]
	return known
}

// AddLaunchable adds all that the pool may launch.
func (m *Market) AddLaunchable(p *Pool) {
	for _, o := range p.offers {
		if o.isReserved() {
			m.AddPaidFor(o.Reservation, o.allocatable, o.Count)
		} else if o.Price > 0 {
			m.Add(o.InstanceType, o.allocatable, o.Price)
		}
	}
}

// Bound is a price that no set of the market's machines can beat.
type Bound struct {
	// demand is for the pods alone, and floored for them with the pools' floors.
	demand, floored float64
}

// For is the bound for nodes that have this price. What pools keep on purpose is no waste, as far as they have it.
func (b Bound) For(price float64) float64 { return max(b.demand, min(b.floored, price)) }

// Bound is what the demand would cost if machines came in fractions and ran no daemons, and pods had no constraints.
func (m *Market) Bound(demand view.Resources, floors ...Floors) Bound {
	b, withSpare := Bound{demand: m.worth(demand)}, demand
	for _, f := range floors {
		b.floored, withSpare = b.floored+f.minimum, withSpare.Plus(f.spare)
	}
	if withSpare.Pods > demand.Pods {
		b.floored = max(b.floored, m.worth(withSpare))
	}
	return b
}

func (m *Market) worth(demand view.Resources) float64 {
	for _, free := range m.paidFor {
		demand = demand.Minus(free)
	}
	demand = demand.AtLeast(view.Resources{})
	dims := dimensionsOf(demand.Others)
	options := make([]pack.Option, len(m.machines))
	for i, each := range m.machines {
		options[i] = pack.Option{Room: dims.vector(each.room), Price: each.price}
	}
	return UnitPrices{dims, pack.UnitPrices(dims.vector(demand), options)}.Worth(demand)
}

// Floors are what a pool keeps although no pod needs it.
type Floors struct {
	// minimum is the least price of its minNodes, and spare the room that it could launch for.
	minimum float64
	spare   view.Resources
}

// Floors returns the pool's minimum size and spare room, for a Bound.
func (p *Pool) Floors() (f Floors) {
	podOf := func(spare v1alpha1.Spare) *view.Pod {
		return view.NewPod(&corev1.Pod{Spec: corev1.PodSpec{
			NodeSelector: spare.NodeSelector, Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
			Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: spare.Requests}}},
		}})
	}
	if p.launch.MinNodes > 0 {
		cheapest, _ := p.PriceAlone(podOf(v1alpha1.Spare{}), view.Resources{})
		f.minimum = cheapest * float64(p.launch.MinNodes)
	}
	for _, spare := range p.launch.Spare {
		pod := podOf(spare)
		if _, fits := p.PriceAlone(pod, view.Resources{}); fits {
			for range spare.Pods {
				f.spare = f.spare.Plus(pod.Shape.Requests)
			}
		}
	}
	return f
}

// Quoted is what the pool pays for the node as that capacity type, if the provider lists a price for its type and operating system.
func (p *Pool) Quoted(node *view.Node, capacityType string) (float64, bool) {
	choice := providers.Choice{InstanceType: node.InstanceType(), CapacityType: capacityType}
	offering := p.anyZone[choice]
	choice.Zone = node.Zone()
	offering = cmp.Or(p.byChoice[choice], offering)
	if offering == nil || offering.Price <= 0 || nodelabels.Windows(offering.Labels) != nodelabels.Windows(node.Labels) {
		return 0, false
	}
	return offering.Price, true
}
