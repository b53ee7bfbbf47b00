package assess

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/schedule"
	"github.com/tenure-project/tenure/core/internal/view"
)

func (as *Assessor) findDrift(m *fleet.Member) {
	if why := as.Drifted(m); why != "" && m.Status.Phase != v1alpha1.Launching {
		as.Add(m, decision.Finding{Reason: v1alpha1.Drifted, Mode: m.Pool.Drift, Grace: decision.NoGrace, Why: why})
	}
}

// Drifted says why the node no longer fits its pool, if the pool cares.
func (as *Assessor) Drifted(m *fleet.Member) string {
	if m.Pool.Drift == v1alpha1.DriftNever || m.Pool.Fault != nil {
		return ""
	}
	return as.Outdated(m)
}

// Outdated says why the pool would no longer launch a node like this one, whether or not it replaces such nodes.
func (as *Assessor) Outdated(m *fleet.Member) string {
	return cmp.Or(as.misfit(m), as.view.Instance(m.Node.ProviderID).Drift)
}

// fit is all that decides whether a node meets its pool's requirements.
type fit struct {
	node         *view.Node
	requirements *schedule.Pool
}

// misfit says why a launched node no longer matches its pool's spec.launch, or "" if it matches.
func (as *Assessor) misfit(m *fleet.Member) string {
	launch := m.Pool.Launch
	if launch == nil || !m.Launched() {
		return ""
	}
	// The launch record is compared where there is one, since a label or taint that someone removes from a node is no reason to replace it.
	labels, taints := m.Node.Labels, m.Node.Taints
	if record := m.Status.Launch; record != nil && record.Like == nil {
		labels, taints = record.Labels, record.Taints
		for _, key := range slices.Sorted(maps.Keys(labels)) {
			if _, kept := launch.Labels[key]; !kept && key != v1alpha1.LabelPool {
				return fmt.Sprintf("it has the label %s, which the pool no longer gives", key)
			}
		}
		if taint := firstMissing(taints, launch.Taints); taint != nil {
			return fmt.Sprintf("it has the taint %s, which the pool no longer gives", taint.ToString())
		}
	}
	for _, key := range slices.Sorted(maps.Keys(launch.Labels)) {
		if value, found := labels[key]; !found || value != launch.Labels[key] {
			return fmt.Sprintf("it lacks the pool's label %s=%s", key, launch.Labels[key])
		}
	}
	if taint := firstMissing(launch.Taints, taints); taint != nil {
		return "it lacks the pool's taint " + taint.ToString()
	}
	asked := fit{m.Node, m.Pool.Requirements}
	if as.fitting[m.Node.Name] == asked {
		return ""
	}
	why := m.Pool.Requirements.Misfit(m.Node)
	if why == "" {
		as.fitting[m.Node.Name] = asked
	}
	return why
}

func firstMissing(wanted, have []corev1.Taint) *corev1.Taint {
	for i, taint := range wanted {
		if !slices.ContainsFunc(have, func(other corev1.Taint) bool { return other.MatchTaint(&taint) && other.Value == taint.Value }) {
			return &wanted[i]
		}
	}
	return nil
}
