package engine

import (
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/call"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/admit"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/engine/instances"
	"github.com/tenure-project/tenure/core/internal/engine/pools"
	"github.com/tenure-project/tenure/core/internal/view"
)

// Standing is what a pool allows at one moment. It changes with time alone, so it is worked out when it is asked for, and not stored.
type Standing struct {
	// Pause is nil unless the pool is paused.
	Pause *v1alpha1.Pause
	// Budget is nil for a pool that is not valid.
	Budget *decision.BudgetUse
}

// Standings returns each pool's, by the engine's own rules. It needs only pools, Tenures and Nodes: no pod, plugin or provider.
func Standings(cluster *view.Cluster, now time.Time) map[string]Standing {
	c := &clock.Clock{Waits: clock.DefaultWaits()}
	c.Set(now)
	calls := call.NewLedger(c, func(call.Call) bool { return false })
	all := pools.New(cluster, c, calls, nil, false)
	all.Refresh()
	fl := fleet.New(cluster, c, all, true)
	for _, node := range cluster.Nodes() {
		fl.LookAt(node.Name)
	}
	for _, tenure := range cluster.Tenures() {
		fl.LookAtTenure(tenure.Name)
	}
	admission := admit.New(fl, nil, nil, instances.New(fl, calls))
	admission.Count()
	standings := map[string]Standing{}
	for _, p := range all.All() {
		standing := Standing{Pause: p.Pause}
		if p.Source.Fault == nil {
			standing.Budget = admission.Use(p)
		}
		standings[p.Name] = standing
	}
	return standings
}
