package engine

import (
	"fmt"
	"maps"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/schedule"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/providers"
)

// launch is an instance that has been decided on: one of some offerings, or one like a node.
type launch struct {
	pool      *pool
	offerings []providers.Offering
	like      *v1alpha1.NodeLikeness
	// refillSince is set when the provider launches it unasked, and is the earliest that it could have.
	refillSince time.Time
	pods        []*view.Pod
	// room is its name in the model.
	room string
}

func (s *step) launchOf(planned *schedule.Launch) launch {
	return launch{pool: s.pools[planned.Pool], offerings: planned.Offerings, pods: planned.Pods, room: planned.Name}
}

func (l launch) record(now time.Time) *v1alpha1.LaunchRecord {
	record := &v1alpha1.LaunchRecord{RequestedAt: *stamp(Earliest(l.refillSince, now)), Like: l.like, Refill: !l.refillSince.IsZero(), PoolGeneration: l.pool.generation()}
	if !l.pool.capabilities.Refills {
		record.Labels = map[string]string{v1alpha1.LabelPool: l.pool.name}
	}
	if l.like != nil {
		record.Allocatable = l.like.Allocatable
		return record
	}
	spec := l.pool.launch
	record.Labels = map[string]string{v1alpha1.LabelPool: l.pool.name}
	maps.Copy(record.Labels, spec.Labels)
	record.Taints, record.StartupTaints, record.Allocatable = spec.Taints, spec.StartupTaints, l.offerings[0].Allocatable
	for _, o := range l.offerings {
		record.Choices = append(record.Choices, v1alpha1.Choice{InstanceType: o.InstanceType, Zone: o.Zone, CapacityType: o.CapacityType})
	}
	return record
}

// announce puts a launch in the report.
func (s *step) announce(l launch, replaces string) {
	planned := PlannedLaunch{Pool: l.pool.name, Replaces: replaces}
	if l.like == nil {
		first := l.offerings[0]
		planned.InstanceType, planned.Zone, planned.CapacityType, planned.Price = first.InstanceType, first.Zone, first.CapacityType, first.Price
	} else {
		like := &view.Node{Labels: l.like.Labels}
		planned.InstanceType, planned.Zone, planned.CapacityType = like.InstanceType(), like.Zone(), like.CapacityType()
		if l.pool.catalogue != nil {
			planned.Price, _ = l.pool.catalogue.Price(like)
		}
	}
	for _, pod := range l.pods {
		planned.Pods = append(planned.Pods, pod.Key)
	}
	s.launches = append(s.launches, planned)
}

// launch is createLaunch for one that no consolidation plan reckoned with.
func (s *step) launch(l launch, replaced *member, why purpose) {
	if s.createLaunch(l, replaced, why) != "" && l.like == nil {
		// The plan's launches were within the limits without this one.
		s.voidPlannedLaunches()
	}
}

// createLaunch writes the Tenure that the launch follows from, and returns its room. It returns "" if the launch must wait.
func (s *step) createLaunch(l launch, replaced *member, why purpose) string {
	if !l.pool.enforces || !s.mayLaunch(l, why) {
		return ""
	}
	record := l.record(s.now)
	status := v1alpha1.TenureStatus{Phase: v1alpha1.Launching, PhaseSince: stamp(s.now), Provider: l.pool.provider, Launch: record}
	var purpose string
	if replaced != nil {
		purpose, record.Replaces = replaced.tenure.Name, replaced.tenure.Name
		status.Why = "it replaces " + replaced.status.NodeName
	} else {
		purpose = l.pods[0].String() + string(l.pods[0].UID)
		status.Why = fmt.Sprintf("it is for %d pending pods, such as %s", len(l.pods), l.pods[0])
		if len(l.pods) == 1 {
			status.Why = fmt.Sprintf("it is for the pending pod %s", l.pods[0])
		}
	}
	// The name follows from the purpose, so that two leaders, or one with a stale view, collide instead of launching twice.
	var name string
	for try := 0; name == "" || s.view.Tenure(name) != nil; try++ {
		name = opaqueName(l.pool.name, fmt.Sprint("launch ", purpose, " ", try))
	}
	tenure := &v1alpha1.Tenure{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1alpha1.TenureSpec{Pool: l.pool.name}, Status: status}
	if !s.save(tenure, true, "") {
		return ""
	}
	for _, pod := range l.pods {
		s.hints[pod.Key] = arrivingPrefix + name
	}
	return arrivingPrefix + name
}
