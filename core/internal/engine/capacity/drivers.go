package capacity

import (
	"slices"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/engine/pools"
	"github.com/tenure-project/tenure/core/internal/schedule"
	"github.com/tenure-project/tenure/core/internal/schedule/devices"
)

// originOf is for a launch's node. The record may be nil.
func originOf(p *pools.Pool, launch *v1alpha1.LaunchRecord) schedule.Origin {
	origin := schedule.Origin{Pool: p.Catalogue}
	if launch != nil && launch.Like != nil {
		origin.Like = launch.Like.Name
	}
	return origin
}

// AwaitedDriver names a driver whose slices a new node still lacks, while a pod that claims devices needs room. Otherwise it returns "".
func (md *Model) AwaitedDriver(m *fleet.Member) string {
	if len(md.view.Devices.Classes) == 0 || !slices.ContainsFunc(md.needingRoom(), md.view.Devices.WantedBy) {
		return ""
	}
	if md.expected == nil {
		md.expected = devices.NewExpected(md.view)
	}
	return originOf(m.Pool, m.Status.Launch).Unpublished(md.expected, m.Node)
}

// MeantForClaims reports whether a pod that claims devices is waiting for a launch's node.
func (md *Model) MeantForClaims(m *fleet.Member) bool {
	return slices.ContainsFunc(md.guestsOf(m), md.view.Devices.WantedBy)
}
