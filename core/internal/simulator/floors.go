package simulator

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/schedule"
	"github.com/tenure-project/tenure/core/internal/view"
)

// floorCost is what one version of a pool keeps although no pod needs it.
type floorCost struct {
	generation int64
	// minimum is the least price of its minNodes, and spare the room that it could launch for.
	minimum float64
	spare   view.Resources
}

// BoundWithFloors implements report.Prices.
func (m *market) BoundWithFloors(demand view.Resources, pools []*v1alpha1.TenurePool) float64 {
	minimums, pods := 0.0, demand.Pods
	for _, pool := range pools {
		if launch := pool.Spec.Launch; launch != nil && (launch.MinNodes > 0 || len(launch.Spare) > 0) {
			cost := m.floorCostOf(pool)
			minimums, demand = minimums+cost.minimum, demand.Plus(cost.spare)
		}
	}
	if demand.Pods == pods {
		return minimums
	}
	return max(minimums, m.Bound(demand))
}

func (m *market) floorCostOf(pool *v1alpha1.TenurePool) floorCost {
	if known, found := m.floors[pool.Name]; found && known.generation == pool.Generation {
		return known
	}
	launchable := schedule.NewPool(pool.Name, pool.Spec.Launch, m.offerings(pool.Name))
	podOf := func(spare v1alpha1.Spare) *view.Pod {
		return view.NewPod(&corev1.Pod{Spec: corev1.PodSpec{
			NodeSelector: spare.NodeSelector, Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
			Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: spare.Requests}}},
		}})
	}
	cheapest, _ := launchable.PriceAlone(podOf(v1alpha1.Spare{}), view.Resources{})
	cost := floorCost{generation: pool.Generation, minimum: cheapest * float64(pool.Spec.Launch.MinNodes)}
	for _, spare := range pool.Spec.Launch.Spare {
		pod := podOf(spare)
		if _, fits := launchable.PriceAlone(pod, view.Resources{}); fits {
			for range spare.Pods {
				cost.spare = cost.spare.Plus(pod.Shape.Requests)
			}
		}
	}
	if m.floors == nil {
		m.floors = map[string]floorCost{}
	}
	m.floors[pool.Name] = cost
	return cost
}
