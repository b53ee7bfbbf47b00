package capacity

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/engine/pools"
	"github.com/tenure-project/tenure/core/internal/schedule"
	"github.com/tenure-project/tenure/core/internal/view"
)

// New nodes may work, and yet lack a label or resource that the old ones have, as when an agent is down.
// This file keeps a roll from giving up every node that some pod can run on.

// LackedByCopy says which label a copy lacks that a waiting pod cannot do without, or returns "".
// A pool that copies nodes records no misses, so such a launch must fail.
func (md *Model) LackedByCopy(m *fleet.Member) string {
	like := m.Status.Launch.Like
	if like == nil {
		return ""
	}
	if pod, label := md.barredFrom(m.Node, like.Labels, md.needingRoom()...); pod != nil {
		return fmt.Sprintf("%s, which pod %s needs", pools.Gain{Kind: v1alpha1.MissedLabel, Name: label}, pod)
	}
	return ""
}

// barredFrom returns the first pod that only the lack of the original's labels keeps off a copy, or nil, and one of those labels.
func (md *Model) barredFrom(fresh *view.Node, original map[string]string, pods ...*view.Pod) (*view.Pod, string) {
	absent := slices.DeleteFunc(slices.Sorted(maps.Keys(original)), labels.Set(fresh.Labels).Has)
	whole := &view.Node{Name: fresh.Name, Labels: labels.Merge(original, fresh.Labels), Taints: fresh.Taints}
	for _, pod := range pods {
		// MayFit parses the pod's affinity, so it comes last: thousands of pods may be pending.
		at := slices.IndexFunc(absent, func(key string) bool { return schedule.Needs(md.view, pod, v1alpha1.MissedLabel, key) })
		if at >= 0 && !schedule.MayFit(pod, fresh, fresh.Allocatable) && schedule.MayFit(pod, whole, fresh.Allocatable) {
			return pod, absent[at]
		}
	}
	return nil, ""
}

// rollMayStrand reports whether a roll would take from a pod something that the pool's new nodes have failed to get.
func (md *Model) rollMayStrand(m *fleet.Member, f *decision.Finding, pod *view.Pod) bool {
	if f.Purpose() != decision.ForRoll || f.Mode == v1alpha1.Forceful || md.fleet.Down(m.Node) {
		return false
	}
	for gain, holds := range m.Pool.Unproven {
		needs := func(pod *view.Pod) bool { return schedule.Needs(md.view, pod, gain.Kind, gain.Name) }
		// Once the wait is over, a pool at its limit can try again only by giving up a node. It may, unless a pod still pays for the last try.
		if needs(pod) && (holds || slices.ContainsFunc(md.PendingPods(), needs)) {
			return true
		}
	}
	for name := range md.fleet.Failures {
		if fresh := md.failedCopy(name, m.Pool); fresh != nil {
			if barred, _ := md.barredFrom(fresh, m.Node.Labels, pod); barred != nil {
				return true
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
