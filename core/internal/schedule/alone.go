package schedule

import (
	"slices"

	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/tenure-project/tenure/core/internal/view"
)

// These need no model, so they are cheap. They leave out volumes and the rules between pods.

// PriceAlone is the price of the cheapest node that the pool could buy for the pod and that much of daemons, if there is one.
// It finds none for a pod with resource claims, since only the model knows which nodes have their devices.
func (p *Pool) PriceAlone(pod *view.Pod, daemons view.Resources) (price float64, found bool) {
	if len(pod.Shape.Spec.ResourceClaims) > 0 {
		return 0, false
	}
	need, accepts := pod.Shape.Requests.Plus(daemons), acceptor(pod)
	for _, o := range p.offers {
		if !o.isReserved() && within(need, o.allocatable) && accepts(o.traits) {
			return o.Price, true
		}
	}
	return 0, false
}

// HasHeadroom reports whether the limits allow one more node of that size, beside nodes that use so much already.
func (p *Pool) HasHeadroom(size, used view.Resources, nodes int) bool {
	total := usage{used.Plus(size), int64(nodes) + 1}
	return !slices.ContainsFunc(p.limits, func(limit amount) bool { return total.of(limit.name) > limit.quantity })
}

// MayFit reports whether the pod accepts the node, were Tenure's taints lifted, and asks for no more than free.
func MayFit(pod *view.Pod, node *view.Node, free view.Resources) bool {
	return within(pod.Shape.Requests, free) && acceptor(pod)(traits{nodeName: node.Name, labels: node.Labels, taints: node.Taints})
}

func acceptor(pod *view.Pod) func(traits) bool {
	spec := pod.Shape.Spec
	affinity := nodeaffinity.NewRequiredNodeAffinity(spec.NodeSelector, spec.Affinity)
	return func(t traits) bool {
		selects, _ := affinity.Match(t.asNode())
		return selects && untoleratedTaint(spec.Tolerations, t.taints) == nil
	}
}

func within(need, has view.Resources) bool {
	if need.MilliCPU > max(has.MilliCPU, 0) || need.Memory > max(has.Memory, 0) || need.Pods > has.Pods {
		return false
	}
	for name, quantity := range need.Others {
		if quantity > max(has.Others[name], 0) {
			return false
		}
	}
	return true
}
