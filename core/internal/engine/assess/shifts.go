package assess

import (
	"fmt"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/engine/pools"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/providers"
)

// shiftedApps has, by zone, the workloads that had a Ready replica there at one time.
type shiftedApps struct {
	at     time.Time
	byZone map[string]map[view.App]bool
}

// inShiftedZone blocks every finding of a node in a zone that traffic is shifted away from.
func inShiftedZone(m *fleet.Member) []decision.Blocker {
	if shift, shifted := m.Pool.ShiftFrom(m.Zone()); shifted {
		return []decision.Blocker{shiftBlocker(shift, pools.ShiftedAway(shift.Zone))}
	}
	return nil
}

// CarriesShiftedLoad blocks a finding that can wait, if the node runs a workload that has a replica in a shifted zone.
// That replica gets no traffic, but a PodDisruptionBudget counts it, and so would let the last useful one go.
func (as *Assessor) CarriesShiftedLoad(m *fleet.Member, f *decision.Finding) []decision.Blocker {
	if f.Mode == v1alpha1.Forceful || f.Reason == v1alpha1.Unhealthy && !f.Unreported() {
		return nil
	}
	for _, shift := range m.Pool.Shifts {
		for _, pod := range as.view.PodsOn(m.Node.Name) {
			if app, replica := pod.App(); replica && pod.Serving() && as.appsIn(shift.Zone)[app] {
				blocker := shiftBlocker(shift, fmt.Sprintf("%s, and pod %s carries the load of its replica there", pools.ShiftedAway(shift.Zone), pod))
				blocker.Transient = true
				return []decision.Blocker{blocker}
			}
		}
	}
	return nil
}

func shiftBlocker(shift providers.ZonalShift, why string) decision.Blocker {
	return decision.Blocker{Kind: decision.ZonalShift, Name: shift.Zone, Until: shift.Until, Why: why, Keeps: true}
}

func (as *Assessor) appsIn(zone string) map[view.App]bool {
	if now := as.clock.Now(); !as.shifted.at.Equal(now) {
		as.shifted = shiftedApps{now, map[string]map[view.App]bool{}}
	}
	if apps := as.shifted.byZone[zone]; apps != nil {
		return apps
	}
	apps := map[view.App]bool{}
	for _, node := range as.view.Nodes() {
		if node.Zone() != zone {
			continue
		}
		for _, pod := range as.view.PodsOn(node.Name) {
			if app, replica := pod.App(); replica && pod.Serving() {
				apps[app] = true
			}
		}
	}
	as.shifted.byZone[zone] = apps
	return apps
}
