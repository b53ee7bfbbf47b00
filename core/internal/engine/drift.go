package engine

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
)

func (s *step) findDrift(m *member) {
	if why := s.drifted(m); why != "" && m.status.Phase != v1alpha1.Launching {
		s.add(m, Finding{Reason: v1alpha1.Drifted, Mode: m.pool.drift, Grace: noGrace, Why: why})
	}
}

// drifted says why the node no longer fits its pool, if the pool cares.
func (s *step) drifted(m *member) string {
	if m.pool.drift == v1alpha1.DriftNever || m.pool.fault != nil {
		return ""
	}
	return cmp.Or(misfit(m), s.view.Instance(m.node.ProviderID).Drift)
}

// misfit says why a launched node no longer fits its pool's launch, if it does not.
func misfit(m *member) string {
	launch := m.pool.launch
	if launch == nil || !m.launched() {
		return ""
	}
	// The record counts where there is one: a label or taint that someone lifts from a node is no reason to replace it.
	labels, taints := m.node.Labels, m.node.Taints
	if record := m.status.Launch; record != nil && record.Like == nil {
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
	return m.pool.requirements.Misfit(m.node)
}

// firstMissing returns the first of wanted that is not among have.
func firstMissing(wanted, have []corev1.Taint) *corev1.Taint {
	for i, taint := range wanted {
		if !slices.ContainsFunc(have, func(other corev1.Taint) bool { return other.MatchTaint(&taint) && other.Value == taint.Value }) {
			return &wanted[i]
		}
	}
	return nil
}
