package providers

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/internal/nodelabels"
)

// AsMember is what another member of the node's group would offer if it were like the node. It has no price.
// It reports false for a node that is starting or out of order, which shows too little of that.
func (n Node) AsMember() (Offering, bool) {
	unsettled := slices.ContainsFunc(n.Taints, func(taint corev1.Taint) bool {
		return taint.Key == corev1.TaintNodeNotReady || taint.Key == corev1.TaintNodeUnreachable || strings.HasPrefix(taint.Key, "node.cloudprovider.kubernetes.io/")
	})
	member := Offering{
		InstanceType: nodelabels.InstanceType(n.Labels), Zone: n.Labels[corev1.LabelTopologyZone], CapacityType: OnDemand,
		Allocatable: n.Allocatable, Labels: maps.Clone(n.Labels), Taints: LastingTaints(n.Taints),
	}
	delete(member.Labels, corev1.LabelHostname)
	maps.DeleteFunc(member.Labels, func(_, value string) bool {
		return value != member.InstanceType && value != member.Zone && nodelabels.NamesNode(value, n.Name, n.Labels[corev1.LabelHostname], n.ProviderID)
	})
	if nodelabels.CapacityType(n.Labels) == Spot {
		member.CapacityType = Spot
	}
	return member, !unsettled && n.Allocatable.Cpu().Sign() > 0
}

// passingTaints begin the keys of taints that tell of a node's state, or that something lifts once the node has started.
var passingTaints = []string{
	"tenure.sh/", "node.kubernetes.io/", "node.cloudprovider.kubernetes.io/", "readiness.k8s.io/",
	"startup-taint.cluster-autoscaler.kubernetes.io/", "status-taint.cluster-autoscaler.kubernetes.io/", "ignore-taint.cluster-autoscaler.kubernetes.io/",
}

// LastingTaints returns those of the taints that say what a node is for.
func LastingTaints(taints []corev1.Taint) (lasting []corev1.Taint) {
	for _, taint := range taints {
		passes := slices.ContainsFunc(passingTaints, func(prefix string) bool { return strings.HasPrefix(taint.Key, prefix) }) ||
			strings.HasSuffix(taint.Key, "/agent-not-ready") || strings.HasSuffix(taint.Key, "ClusterAutoscaler")
		if !passes {
			lasting = append(lasting, corev1.Taint{Key: taint.Key, Value: taint.Value, Effect: taint.Effect})
		}
	}
	return lasting
}

// GroupOffering is the offering of a group that may launch any of these members, of which there must be one at least.
// The group picks, so the offering promises only what all of them have, at the price of the dearest.
func GroupOffering(group string, members []Offering) Offering {
	smallest := slices.MinFunc(members, func(a, b Offering) int {
		return cmp.Or(a.Allocatable.Cpu().Cmp(*b.Allocatable.Cpu()), a.Allocatable.Memory().Cmp(*b.Allocatable.Memory()), cmp.Compare(a.InstanceType, b.InstanceType))
	})
	o := Offering{
		Group: group, InstanceType: smallest.InstanceType, Zone: smallest.Zone, CapacityType: Spot,
		Allocatable: leastAllocatable(members), Taints: slices.Clone(smallest.Taints),
	}
	o.Labels, o.Varies = sharedLabels(members)
	for _, member := range members {
		if o.Price = max(o.Price, member.Price); member.Zone != o.Zone {
			o.Zone = ""
		}
		if member.CapacityType != Spot {
			o.CapacityType = OnDemand
		}
		// A taint that only some have was put there later.
		o.Taints = slices.DeleteFunc(o.Taints, func(taint corev1.Taint) bool { return !slices.Contains(member.Taints, taint) })
		for driver, limit := range member.VolumeLimits {
			if o.VolumeLimits == nil {
				o.VolumeLimits = map[string]int{}
			}
			o.VolumeLimits[driver] = min(limit, cmp.Or(o.VolumeLimits[driver], limit))
		}
	}
	return o
}

// maxPicks is more types or zones than a group has. A label with more values names each node, and is promised to no pod.
const maxPicks = 50

// sharedLabels sorts the labels that every member has into those with one value and those with several.
func sharedLabels(members []Offering) (fixed map[string]string, varies map[string][]string) {
	fixed, varies = map[string]string{}, map[string][]string{}
	for key := range members[0].Labels {
		var values []string
		for _, member := range members {
			if value, found := member.Labels[key]; found {
				values = append(values, value)
			}
		}
		if len(values) < len(members) {
			continue
		}
		slices.Sort(values)
		switch values = slices.Compact(values); {
		case len(values) == 1:
			fixed[key] = values[0]
		case len(values) <= maxPicks:
			varies[key] = values
		}
	}
	return fixed, varies
}

func leastAllocatable(members []Offering) corev1.ResourceList {
	// A node shows its devices only while their plugin runs, so one node of a type vouches for the rest.
	devices := map[string]corev1.ResourceList{}
	for _, member := range members {
		if devices[member.InstanceType] == nil {
			devices[member.InstanceType] = corev1.ResourceList{}
		}
		for name, amount := range member.Allocatable {
			if strings.Contains(string(name), "/") && amount.Cmp(devices[member.InstanceType][name]) > 0 {
				devices[member.InstanceType][name] = amount
			}
		}
	}
	var least corev1.ResourceList
	for _, member := range members {
		has := corev1.ResourceList{}
		maps.Copy(has, member.Allocatable)
		if maps.Copy(has, devices[member.InstanceType]); least == nil {
			least = has
		}
		for name, amount := range least {
			if other := has[name]; other.Sign() <= 0 {
				delete(least, name)
			} else if other.Cmp(amount) < 0 {
				least[name] = other
			}
		}
	}
	return least
}
