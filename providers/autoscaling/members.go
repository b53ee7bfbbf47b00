package autoscaling

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/providers"
)

// catalog is the region's instance types, with the ec2 provider's estimates and prices.
type catalog map[providers.Choice]providers.Offering

// placeLabels are those of a catalog's labels that any node gets, whoever launched it.
var placeLabels = []string{
	corev1.LabelInstanceTypeStable, corev1.LabelArchStable, corev1.LabelOSStable,
	corev1.LabelTopologyRegion, corev1.LabelTopologyZone, "topology.k8s.aws/zone-id",
}

// guess lists the members that the group could launch, by what AWS says. seen are some of its nodes.
func (c catalog) guess(g group, t template, seen []providers.Offering) (members []providers.Offering) {
	instanceTypes := slices.Clone(t.instanceTypes)
	if len(instanceTypes) == 0 {
		for _, node := range seen {
			instanceTypes = append(instanceTypes, node.InstanceType)
		}
	}
	slices.Sort(instanceTypes)
	for _, instanceType := range slices.Compact(instanceTypes) {
		for _, zone := range g.AvailabilityZones {
			choice := providers.Choice{InstanceType: instanceType, Zone: zone, CapacityType: providers.OnDemand}
			listed, known := c[choice]
			if !known && !slices.ContainsFunc(seen, func(node providers.Offering) bool { return node.InstanceType == instanceType }) {
				continue
			}
			if t.spot {
				choice.CapacityType = providers.Spot
			}
			member := providers.Offering{
				InstanceType: instanceType, Zone: zone, CapacityType: choice.CapacityType, Price: cmp.Or(c[choice].Price, listed.Price),
				Allocatable: corev1.ResourceList{}, Labels: maps.Clone(listed.Labels), Taints: t.taints, VolumeLimits: listed.VolumeLimits,
			}
			if !known {
				member.Labels = map[string]string{}
			}
			maps.DeleteFunc(member.Labels, func(key, _ string) bool { return !slices.Contains(placeLabels, key) })
			maps.Copy(member.Labels, t.labels)
			// A tag may name one zone or type for a group that has several.
			member.Labels[corev1.LabelInstanceTypeStable], member.Labels[corev1.LabelTopologyZone] = instanceType, zone
			maps.Copy(member.Allocatable, listed.Allocatable)
			maps.Copy(member.Allocatable, t.resources)
			members = append(members, member)
		}
	}
	return members
}

// correct puts what the group's nodes really have in the place of the guesses. It returns each node as it would be in each guess's type and zone.
func correct(guesses, seen []providers.Offering) (members []providers.Offering) {
	if len(seen) == 0 {
		return guesses
	}
	for _, guess := range guesses {
		twin := slices.IndexFunc(seen, func(node providers.Offering) bool { return node.InstanceType == guess.InstanceType })
		for _, node := range seen {
			member := guess
			member.Labels = movedLabels(node, guess)
			switch {
			case node.InstanceType == guess.InstanceType:
				member.Allocatable = node.Allocatable
			case twin >= 0:
				member.Allocatable = seen[twin].Allocatable
			default:
				// All of a group's types have the same disk.
				member.Allocatable = maps.Clone(guess.Allocatable)
				member.Allocatable[corev1.ResourceEphemeralStorage] = node.Allocatable[corev1.ResourceEphemeralStorage]
			}
			members = append(members, member)
		}
	}
	return members
}

// movedLabels are the node's, had it got the guess's type and zone. Drivers and older kubelets repeat those under keys of their own.
func movedLabels(node, guess providers.Offering) map[string]string {
	labels := maps.Clone(node.Labels)
	for key, value := range labels {
		switch {
		case value == "":
		case value == node.Zone:
			labels[key] = guess.Zone
		case value == node.InstanceType:
			labels[key] = guess.InstanceType
		case key != corev1.LabelOSStable && slices.Contains(placeLabels, key):
			labels[key] = cmp.Or(guess.Labels[key], value)
		}
	}
	return labels
}

// taintsOf returns the taints of a group's next node. One that AWS lists counts unless no live node has it, and any other if all have it.
func taintsOf(t template, live []providers.Offering) []corev1.Taint {
	if len(live) == 0 {
		return t.taints
	}
	taints := providers.GroupOffering("", live).Taints
	for _, taint := range t.taints {
		if !slices.Contains(taints, taint) && slices.ContainsFunc(live, func(node providers.Offering) bool { return slices.Contains(node.Taints, taint) }) {
			taints = append(taints, taint)
		}
	}
	return taints
}
