package capacity

import (
	"fmt"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/engine/pools"
	"github.com/tenure-project/tenure/core/internal/schedule"
	"github.com/tenure-project/tenure/core/internal/view"
)

// New nodes may work, and yet lack a label or resource that the old ones have, as when an agent is down.
// This file keeps a roll from giving up every node that some pod can run on.

// LackedByCopy says which label a copy lacks that a waiting pod cannot do without, or returns "". Call it once AwaitedGain has ended.
// A pool that copies nodes records no misses, so such a launch must fail.
func (md *Model) LackedByCopy(m *fleet.Member) string {
	if m.Status.Launch.Like == nil {
		return ""
	}
	for _, gain := range lacking(m) {
		for _, pod := range md.needingRoom() {
			if gain.Kind == v1alpha1.MissedLabel && md.barredWithout(gain.Name, m.Node, pod) {
				return fmt.Sprintf("%s, which pod %s needs", gain, pod)
			}
		}
	}
	return ""
}

// barredWithout reports whether the node lacks a label that the pod reads, and would not take the pod even if it were empty.
func (md *Model) barredWithout(label string, node *view.Node, pod *view.Pod) bool {
	_, has := node.Labels[label]
	return !has && schedule.Needs(md.view, pod, v1alpha1.MissedLabel, label) && !schedule.MayFit(pod, node, node.Allocatable)
}

// rollMayStrand reports whether a roll would take from a pod something that the pool's new nodes have failed to get.
func (md *Model) rollMayStrand(m *fleet.Member, f *decision.Finding, pod *view.Pod) bool {
	if f.Purpose() != decision.ForRoll || f.Mode == v1alpha1.Forceful || md.fleet.Down(m.Node) {
		return false
	}
	for gain := range m.Pool.Unproven {
		if schedule.Needs(md.view, pod, gain.Kind, gain.Name) {
			return true
		}
	}
	for name := range md.fleet.Failures {
		if fresh := md.failedCopy(name, m.Pool); fresh != nil {
			for label := range m.Node.Labels {
				if md.barredWithout(label, fresh, pod) {
					return true
				}
			}
		}
	}
	return false
}

// failedCopy returns the Tenure's node if it is a copy that works, and whose launch has failed since the pool's last edit.
func (md *Model) failedCopy(name string, p *pools.Pool) *view.Node {
	tenure := md.view.Tenure(name)
	if tenure == nil || tenure.Spec.Pool != p.Name {
		return nil
	}
	if record := tenure.Status.Launch; record == nil || record.Like == nil || !record.BornDue || record.PoolGeneration != p.Generation() {
		return nil
	}
	return md.view.NodeOf(tenure.Status.ProviderID)
}
