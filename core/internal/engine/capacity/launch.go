package capacity

import (
	"maps"
	"slices"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/newnodes"
	"github.com/tenure-project/tenure/core/internal/engine/pools"
	"github.com/tenure-project/tenure/core/internal/schedule"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/providers"
)

// Launch is an instance that the engine has decided to launch: either one of Offerings, or a copy of the node in Like.
type Launch struct {
	Pool      *pools.Pool
	Offerings []providers.Offering
	Like      *v1alpha1.NodeLikeness
	// RefillSince is set if the provider launches the instance unasked, and is the earliest time that it could have done so.
	RefillSince time.Time
	Pods        []*view.Pod
	// Room is the launch's name in the scheduler model.
	Room string
	// Planned means that the consolidation plan counted on it.
	Planned bool
	// Reserved means that the node is to be kept for Pods until they are bound.
	Reserved bool
	// Try names a workload, if the launch is for its pod that the scheduler keeps refusing.
	Try string
	// For is set if it is for one of the pool's floors. Ordinal is then the pool's size before it, on which two leaders agree.
	For     v1alpha1.Floor
	Ordinal int
}

// LaunchOf turns the scheduler model's launch into the engine's.
func (md *Model) LaunchOf(planned *schedule.Launch) Launch {
	return Launch{Pool: md.pools.Named(planned.Pool), Offerings: planned.Offerings, Pods: planned.Pods, Room: planned.Name}
}

// Record is what the launch's Tenure stores.
func (l Launch) Record(now time.Time) *v1alpha1.LaunchRecord {
	record := &v1alpha1.LaunchRecord{RequestedAt: *clock.Stamp(clock.Earliest(l.RefillSince, now)), Like: l.Like, Refill: !l.RefillSince.IsZero(), PoolGeneration: l.Pool.Generation()}
	if !l.Pool.Capabilities.Refills {
		record.Labels = map[string]string{v1alpha1.LabelPool: l.Pool.Name}
	}
	if l.Like != nil {
		record.Allocatable = l.Like.Allocatable
		return record
	}
	spec := l.Pool.Launch
	if record.For = l.For; l.Try != "" {
		record.Try = &v1alpha1.TryRecord{Workload: l.Try}
	}
	if first := l.Offerings[0]; first.Group != "" {
		// There are no alternatives: after a restart, the new member is sought in the one group that may have been raised.
		record.Choices, record.Allocatable = []v1alpha1.Choice{v1alpha1.Choice(first.Choice())}, first.Allocatable
		record.Taints, record.StartupTaints = l.Pool.Catalogue.TaintsOf(first), spec.StartupTaints
		return record
	}
	record.Labels = map[string]string{v1alpha1.LabelPool: l.Pool.Name}
	maps.Copy(record.Labels, spec.Labels)
	record.Taints, record.StartupTaints, record.Allocatable = spec.Taints, spec.StartupTaints, l.Offerings[0].Allocatable
	record.Reserved = l.Reserved
	for _, o := range l.Offerings {
		record.Choices = append(record.Choices, v1alpha1.Choice(o.Choice()))
	}
	return record
}

// Placement is the zone and the type that it is expected to get.
func (l Launch) Placement() newnodes.Placement {
	if l.Like != nil {
		return newnodes.PlacementOf(&view.Node{Labels: l.Like.Labels})
	}
	return newnodes.PlacementOfChoice(l.Offerings[0].Choice())
}

func (md *Model) announce(l Launch, replaces string) {
	planned := decision.PlannedLaunch{Pool: l.Pool.Name, Replaces: replaces, Reserved: l.Reserved, For: l.For}
	if l.Like == nil {
		first := l.Offerings[0]
		planned.InstanceType, planned.Zone, planned.CapacityType, planned.Price = first.InstanceType, first.Zone, first.CapacityType, first.Price
	} else {
		like := &view.Node{Labels: l.Like.Labels}
		planned.InstanceType, planned.Zone, planned.CapacityType = like.InstanceType(), like.Zone(), like.CapacityType()
		if l.Pool.Catalogue != nil {
			planned.Price, _ = l.Pool.Catalogue.Price(like)
		}
	}
	for _, pod := range l.Pods {
		planned.Pods = append(planned.Pods, pod.String())
	}
	md.launches = append(md.launches, planned)
}

// Launches lists what the last step decided to launch.
func (md *Model) Launches() []decision.PlannedLaunch { return md.launches }

// CallOff takes a node's replacements out of the report.
func (md *Model) CallOff(node string) {
	md.launches = slices.DeleteFunc(md.launches, func(l decision.PlannedLaunch) bool { return l.Replaces == node })
}

// NoteLaunch records the Tenure that was created for a launch. tenure is "" if the launch must wait.
func (md *Model) NoteLaunch(l Launch, tenure string) {
	var room string
	// A try's pod keeps the room that it is refused, so that nothing holds the new node if the scheduler refuses that too.
	if tenure != "" && l.Try == "" {
		room = arrivingPrefix + tenure
		for _, pod := range l.Pods {
			md.hints[pod.Key] = room
		}
	}
	if l.Planned {
		md.plan.made[l.Room] = room
	} else if tenure != "" && l.Like == nil {
		// The plan did not count this launch, so the planned launches might now exceed the pool's limits.
		md.VoidPlan()
	}
}
