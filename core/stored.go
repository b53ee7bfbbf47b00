package core

import (
	"cmp"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/view"
)

// StoredDecision is what the controller last decided of a Tenure's node. It needs no plugin.
// pool is the Tenure's, for the remedies, and may be nil.
func StoredDecision(tenure *v1alpha1.Tenure, pool *v1alpha1.TenurePool) NodeDecision {
	status := &tenure.Status
	d := NodeDecision{
		Name: status.NodeName, Pool: tenure.Spec.Pool, Phase: status.Phase, Decision: cmp.Or(status.Decision, v1alpha1.Keep),
		Finding: Finding{
			Reason: status.Reason, Action: status.Action, Mode: status.Mode, At: view.TimeOf(status.DueAt),
			GracePeriodSeconds: status.Retirement.GracePeriodSeconds, DecidedBy: status.DecidedBy, Why: status.Why,
		},
		Deadline: view.TimeOf(status.Deadline), Next: status.Next, Keep: status.Retirement.Keep,
	}
	for _, b := range status.BlockedBy {
		d.BlockedBy = append(d.BlockedBy, Blocker{Kind: b.Kind, Name: b.Name, Until: view.TimeOf(b.Until), Why: b.Why})
	}
	return d
}
