package simulator

import (
	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/schedule"
	"github.com/tenure-project/tenure/core/internal/view"
)

// floorCost is what one version of a pool keeps although no pod needs it.
type floorCost struct {
	generation int64
	schedule.Floors
}

// Bound implements report.Prices.
func (m *market) Bound(demand view.Resources, pools []*v1alpha1.TenurePool) schedule.Bound {
	var floors []schedule.Floors
	for _, pool := range pools {
		if launch := pool.Spec.Launch; launch != nil && (launch.MinNodes > 0 || len(launch.Spare) > 0) {
			floors = append(floors, m.floorsOf(pool))
		}
	}
	return m.available.Bound(demand, floors...)
}

func (m *market) floorsOf(pool *v1alpha1.TenurePool) schedule.Floors {
	if known, found := m.floors[pool.Name]; found && known.generation == pool.Generation {
		return known.Floors
	}
	if m.floors == nil {
		m.floors = map[string]floorCost{}
	}
	m.floors[pool.Name] = floorCost{pool.Generation, schedule.NewPool(pool.Name, pool.Spec.Launch, m.offerings(pool.Name)).Floors()}
	return m.floors[pool.Name].Floors
}
