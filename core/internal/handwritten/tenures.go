// Package handwritten completes the Tenures in files that people write for plan and simulate.
// Those may say little more than a phase. The controller's own lack nothing, so it never runs this.
package handwritten

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine"
	"github.com/tenure-project/tenure/core/internal/policy"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/plugins"
	"github.com/tenure-project/tenure/providers"
)

// Complete returns the incomplete Tenures of a cluster, each filled in from what its node and its policies show.
func Complete(ctx context.Context, cluster *view.Cluster, loaded []plugins.Plugin, known map[string]providers.Provider, now time.Time) ([]*v1alpha1.Tenure, error) {
	tenures := slices.DeleteFunc(cluster.Tenures(), func(t *v1alpha1.Tenure) bool {
		status := &t.Status
		incomplete := status.Phase == v1alpha1.Launching && status.Launch == nil || status.Phase.Underway() && status.Retirement.StartedAt == nil
		return !incomplete || cluster.NodeOf(status.ProviderID) == nil
	})
	if len(tenures) == 0 {
		return nil, nil
	}
	policies := policy.New(cluster, loaded)
	if err := policies.Evaluate(ctx, now); err != nil {
		return nil, err
	}
	e := engine.New(cluster, policies, engine.Options{Waits: clock.DefaultWaits(), Providers: known, Preview: true})
	due := e.Due(now)
	for i := range tenures {
		tenures[i] = tenures[i].DeepCopy()
		status := &tenures[i].Status
		node := cluster.NodeOf(status.ProviderID)
		if status.Zone = cmp.Or(status.Zone, node.Zone()); status.Phase != v1alpha1.Launching {
			completeRetirement(status, due[node.Name], now)
		} else {
			status.Launch = e.InferredLaunch(node.Name)
		}
	}
	return tenures, nil
}

func completeRetirement(status *v1alpha1.TenureStatus, due []decision.Finding, now time.Time) {
	if status.Phase == v1alpha1.Rebooting {
		status.Reason, status.Action = cmp.Or(status.Reason, v1alpha1.Unhealthy), v1alpha1.Reboot
	}
	if status.Reason == "" && status.Phase != v1alpha1.Terminating && len(due) > 0 {
		status.Reason = due[0].Reason
	}
	if status.Reason == v1alpha1.Unhealthy {
		status.Mode = cmp.Or(status.Mode, v1alpha1.Eventual)
	}
	at := slices.IndexFunc(due, func(f decision.Finding) bool { return f.Reason == status.Reason })
	if at < 0 {
		return
	}
	f := due[at]
	status.Action, status.Mode = cmp.Or(status.Action, f.Action), cmp.Or(status.Mode, f.Mode)
	status.Retirement.CatchingUp = status.Mode == v1alpha1.Forceful && status.Phase != v1alpha1.Terminating && f.Late(now)
	if f.ForMaintenance() {
		status.Retirement.Roll, status.Retirement.MaintenanceAt = f.Roll, clock.Stamp(f.By)
	}
	if status.Reason == v1alpha1.Unhealthy && status.Repair == nil {
		status.Repair = &v1alpha1.RepairRecord{Condition: f.Condition, StartedAt: *clock.Stamp(now)}
	}
}
