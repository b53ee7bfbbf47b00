package fleet

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/schedule"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/internal/nodelabels"
	"github.com/tenure-project/tenure/providers"
)

// This file says which of a node's taints belong to its start, and will be lifted.

// StartsUntil is when a node has had its time to start.
func (fl *Fleet) StartsUntil(node *view.Node) time.Time {
	return node.CreatedAt.Add(fl.Clock.Waits.Launch)
}

// Young reports whether the node may still be starting.
func (fl *Fleet) Young(node *view.Node) bool { return fl.Clock.Now().Before(fl.StartsUntil(node)) }

// TransientTaint reports whether a taint tells of a node's state, rather than of what the node is for.
func TransientTaint(taint corev1.Taint) bool {
	return strings.HasPrefix(taint.Key, "node.kubernetes.io/") || strings.HasPrefix(taint.Key, "node.cloudprovider.kubernetes.io/") ||
		strings.HasPrefix(taint.Key, "readiness.k8s.io/") || strings.HasPrefix(taint.Key, "karpenter.sh/") || strings.HasSuffix(taint.Key, "ClusterAutoscaler")
}

func hasTaint(taints []corev1.Taint, taint corev1.Taint) bool {
	return slices.ContainsFunc(taints, func(other corev1.Taint) bool { return other.MatchTaint(&taint) })
}

// Listed reports whether the taint is among the startupTaints that the node was launched with, or else its pool's.
func (m *Member) Listed(taint corev1.Taint) bool {
	if record := m.Status.Launch; record != nil {
		return hasTaint(record.StartupTaints, taint)
	}
	return m.Pool.Launch != nil && slices.ContainsFunc(m.Pool.Launch.StartupTaints, func(listed corev1.Taint) bool { return listed.Key == taint.Key })
}

// Unexpected reports whether the taint keeps pods out, and is not one that the node's launch, pool or group gives it for good.
func (m *Member) Unexpected(taint corev1.Taint) bool {
	if taint.Effect == corev1.TaintEffectPreferNoSchedule || taint.Key == corev1.TaintNodeUnschedulable {
		return false
	}
	if record := m.Status.Launch; record != nil {
		// The provider may have learned of more of a group's taints since the launch.
		offering, _ := m.Pool.OfferingOf(record)
		return !hasTaint(record.Taints, taint) && !hasTaint(offering.Taints, taint) && (record.Like == nil || !hasTaint(record.Like.Taints, taint))
	}
	return !m.Pool.Gives(taint, m.Status.Group)
}

// Deliberate reports whether a taint was put on a node that had started: it would have kept out a pod that is there, or it is a tool's mark.
func (fl *Fleet) Deliberate(m *Member, taint corev1.Taint) bool {
	return fl.Rules.KeepsOut(taint, m.Node.Name) || nodelabels.Maintenance(nil, nil, []corev1.Taint{taint}) != ""
}

// Starting reports whether a taint is part of the node's start: it is listed, or the node is young and its older peers do not all have it.
func (fl *Fleet) Starting(m *Member, taint corev1.Taint) bool {
	return m.Listed(taint) || fl.Young(m.Node) && m.Unexpected(taint) && !fl.Deliberate(m, taint) && !fl.peersHave(m, taint)
}

// HasStartupTaint reports whether any of the node's taints is part of its start.
func (fl *Fleet) HasStartupTaint(m *Member) bool {
	return slices.ContainsFunc(m.Node.Taints, func(taint corev1.Taint) bool { return fl.Starting(m, taint) })
}

// peersHave reports whether the node has peers, and all of them have the taint.
func (fl *Fleet) peersHave(m *Member, taint corev1.Taint) (all bool) {
	for peer := range fl.peersOf(m) {
		if all = hasTaint(peer.Taints, taint); !all {
			break
		}
	}
	return all
}

// InferredLaunch makes up a launch record for a joining node that has none, from the node and its pool.
func (fl *Fleet) InferredLaunch(m *Member) *v1alpha1.LaunchRecord {
	record := &v1alpha1.LaunchRecord{RequestedAt: *fl.Clock.Stamp(), Allocatable: m.Node.Allocatable.List()}
	for name, amount := range m.StatedDevices() {
		if m.Node.Allocatable.Get(name) == 0 {
			record.Allocatable[name] = amount
		}
	}
	if m.Pool.Launch != nil {
		record.StartupTaints = m.Pool.Launch.StartupTaints
	}
	record.Taints = slices.DeleteFunc(slices.Clone(m.Node.Taints), func(taint corev1.Taint) bool { return TransientTaint(taint) || fl.Starting(m, taint) })
	return record
}

// StatedDevices are the extended resources that the provider says a node like this one has.
func (m *Member) StatedDevices() corev1.ResourceList {
	if m.Pool.Catalogue == nil || m.Pool.Copies() {
		return nil
	}
	devices := corev1.ResourceList{}
	_, stated := m.Pool.Catalogue.Stated(m.Node)
	for name, amount := range stated {
		if _, corrected := m.Lesson().Resources[name]; view.Extended(name) && !corrected && amount.Sign() > 0 && !slices.Contains(m.Lesson().Unlisted, name) {
			devices[name] = amount
		}
	}
	return devices
}

// Lesson is what the node is expected to gain as it starts. A copy has none, since it is expected to be like its original.
func (m *Member) Lesson() *schedule.Lesson {
	switch record := m.Status.Launch; {
	case m.Pool == nil || record == nil && (m.Node == nil || !m.Launched() && !m.Pool.Grows()) || record != nil && record.Like != nil:
		return &schedule.Lesson{}
	case m.Pool.Grows():
		return m.Pool.Lessons.Of(providers.Choice{})
	case m.Node != nil && m.Node.InstanceType() != "":
		return m.Pool.Lessons.Of(providers.Choice{InstanceType: m.Node.InstanceType()})
	case record == nil:
		return &schedule.Lesson{}
	default:
		return m.Pool.LessonOf(record)
	}
}
