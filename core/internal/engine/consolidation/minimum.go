package consolidation

import (
	"fmt"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/capacity"
	"github.com/tenure-project/tenure/core/internal/engine/consolidation/search"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/engine/pools"
	"github.com/tenure-project/tenure/core/internal/schedule"
)

// minimums has the least sizes of pools and of providers' groups, each measured when it is first asked for.
// Under either, another node would be launched in place of one that was removed.
type minimums struct {
	planner *Planner
	// removed reports whether a node starts in this step, with no replacement.
	removed    func(*fleet.Member) bool
	groupSizes map[string]int
	ofGroup    map[string]*search.Minimum
	ofPool     map[*pools.Pool]*search.Minimum
	// idleVolumes is worked out when it is first called.
	idleVolumes func() []*corev1.PersistentVolume
}

func (c *Planner) newMinimums(removed func(*fleet.Member) bool) *minimums {
	if removed == nil {
		removed = func(*fleet.Member) bool { return false }
	}
	return &minimums{
		planner: c, removed: removed, ofGroup: map[string]*search.Minimum{}, ofPool: map[*pools.Pool]*search.Minimum{}, idleVolumes: sync.OnceValue(c.view.IdleVolumes),
	}
}

// of lists the minimums that the node counts in.
func (ms *minimums) of(m *fleet.Member) (all []*search.Minimum) {
	c, p := ms.planner, m.Pool
	if least := capacity.MinNodes(p); least > 0 && p.Catalogue != nil {
		if ms.ofPool[p] == nil {
			ms.ofPool[p] = &search.Minimum{Least: least, Size: c.model.SizeOf(p), Pool: p.Catalogue, Zones: c.model.ZonesOf(p, nil)}
		}
		all = append(all, ms.ofPool[p])
	}
	if instance := c.view.Instance(m.Node.ProviderID); instance.GroupMinimum > 0 {
		if ms.ofGroup[instance.Group] == nil {
			ms.ofGroup[instance.Group] = &search.Minimum{Least: instance.GroupMinimum, Size: ms.sizeOfGroup(instance.Group)}
		}
		all = append(all, ms.ofGroup[instance.Group])
	}
	if ms.awaitedVolume(m) != nil {
		all = append(all, &search.Minimum{Least: 1, Size: 1})
	}
	return all
}

// awaitedVolume returns a volume in the node's zone whose pod may come back, if the pool could not launch in that zone for it: its group picks the zone.
func (ms *minimums) awaitedVolume(m *fleet.Member) *corev1.PersistentVolume {
	if !m.Pool.Grows() || !m.Pool.PicksZone(ms.planner.view.Instance(m.Node.ProviderID).Group) {
		return nil
	}
	if at := slices.IndexFunc(ms.idleVolumes(), m.Node.Reaches); at >= 0 {
		return ms.idleVolumes()[at]
	}
	return nil
}

// sizeOfGroup counts the group's nodes that stay.
func (ms *minimums) sizeOfGroup(group string) int {
	if c := ms.planner; ms.groupSizes == nil {
		ms.groupSizes = map[string]int{}
		for _, m := range c.fleet.All() {
			// An interrupted node may have been scaled in, and then nothing takes its place.
			if m.InPool() && c.stays(m, ms.removed) && (!m.Retiring() || m.Status.Reason != v1alpha1.Interrupted) {
				ms.groupSizes[c.view.Instance(m.Node.ProviderID).Group]++
			}
		}
	}
	return ms.groupSizes[group]
}

// atMinimum reports whether the node's removal would be made up for.
func (c *Planner) atMinimum(m *fleet.Member, removed func(*fleet.Member) bool) bool {
	return slices.ContainsFunc(c.newMinimums(removed).of(m), (*search.Minimum).Full)
}

// Floors says, by node, what keeps those of this step's nodes that the plan leaves, other than their pods.
func (c *Planner) Floors() map[string][]decision.Floor {
	floors, ms := map[string][]decision.Floor{}, c.minimums
	if ms == nil {
		ms = c.newMinimums(nil)
	}
	planned, spare := func(name string) bool { return c.groupOf[name] != nil }, map[string]int{}
	if all := c.model.Spare(); len(all) > 0 {
		for _, held := range c.model.Schedule().Hold(all, schedule.Scope{Without: planned}).Held {
			spare[held.Room()] += len(held.Pods)
		}
	}
	for _, m := range c.fleet.Members {
		if !m.InService() || planned(m.Node.Name) || c.fleet.Down(m.Node) {
			continue
		}
		add := func(kind v1alpha1.Floor, format string, args ...any) {
			floors[m.Node.Name] = append(floors[m.Node.Name], decision.Floor{Kind: kind, Why: fmt.Sprintf(format, args...)})
		}
		volume := ms.awaitedVolume(m)
		if volume != nil {
			add(v1alpha1.MinimumSize, "claim %s/%s has a volume in its zone but no pod, and its group could not be raised in that zone for one", volume.Spec.ClaimRef.Namespace, volume.Spec.ClaimRef.Name)
		}
		for _, minimum := range ms.of(m) {
			if minimum.Full() && minimum.Pool != nil {
				add(v1alpha1.MinimumSize, "pool %s has a minimum size of %d", m.Pool.Name, minimum.Least)
			} else if minimum.Full() && volume == nil {
				add(v1alpha1.MinimumSize, "group %s has a minimum size of %d", c.view.Instance(m.Node.ProviderID).Group, minimum.Least)
			}
		}
		if count := spare[m.Node.Name]; count > 0 {
			add(v1alpha1.SpareRoom, "it has the room for %d of the spare pods of pool %s", count, m.Pool.Name)
		}
	}
	return floors
}
