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
	for _, pod := range md.needingRoom() {
		if label := md.barredFor(like.Labels, m.Node, pod); label != "" {
			return fmt.Sprintf("%s, which pod %s needs", pools.Gain{Kind: v1alpha1.MissedLabel, Name: label}, pod)
		}
	}
	return ""
}

// barredFor names one of the original's labels that a copy lacks, if those are all that keeps the pod off it.
func (md *Model) barredFor(original map[string]string, fresh *view.Node, pod *view.Pod) string {
	if schedule.MayFit(pod, fresh, fresh.Allocatable) {
		return ""
	}
	whole := &view.Node{Name: fresh.Name, Labels: labels.Merge(original, fresh.Labels), Taints: fresh.Taints}
	if !schedule.MayFit(pod, whole, fresh.Allocatable) {
		return ""
	}
	for _, key := range slices.Sorted(maps.Keys(original)) {
		if _, has := fresh.Labels[key]; !has && schedule.Needs(md.view, pod, v1alpha1.MissedLabel, key) {
			return key
		}
	}
	return ""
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
		if fresh := md.failedCopy(name, m.Pool); fresh != nil && md.barredFor(m.Node.Labels, fresh, pod) != "" {
			return true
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
