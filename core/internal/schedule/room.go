package schedule

import (
	"iter"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/tenure-project/tenure/core/internal/view"
)

// room is a node, capacity that is arriving, or a launch.
type room struct {
	// What placing a pod reads and writes comes first, in few cache lines.
	allocatable, free view.Resources
	// id indexes Model.rooms, and position the capacityIndex.
	id, position int
	// placed are the pods that the model has placed here.
	placed []*mover
	use    Use
	// A closed room takes no new pod, but its pods still count in topologies. The pods of a gone room do not count.
	closed, gone bool
	// leaving is set once a pod is moved off the node.
	leaving bool
	// A permanent room is never removed by Rewind, so answers about it can be cached by id.
	permanent bool
	// option is set for a launch, and node once it has registered.
	option *option
	node   *view.Node

	traits
	name         string
	volumeLimits map[string]int
	origin       Origin
	// daemonPods is the DaemonSet pods that are still to come. They are counted in free.
	daemonPods *daemonPods
	hostUsage  *hostUsage
}

func (r *room) passes(predicates []*predicate) bool {
	for _, t := range predicates {
		if !t.onRoom(r) {
			return false
		}
	}
	return true
}

// boundPods yields the pods that are bound to the room's node and have not been moved off it.
func (m *Model) boundPods(r *room) iter.Seq[*view.Pod] {
	return func(yield func(*view.Pod) bool) {
		if r.node == nil {
			return
		}
		for _, pod := range m.cluster.PodsOn(r.node.Name) {
			if mv := m.movers[pod]; !pod.Finished() && (mv == nil || !mv.offSource()) && !yield(pod) {
				return
			}
		}
	}
}

// hostUsage is the host ports and volumes in use in a room.
type hostUsage struct {
	ports    []view.HostPort
	volumes  sets.Set[volume]
	attached map[string]int
}

func (m *Model) hostUsageOf(r *room) *hostUsage {
	if r.hostUsage != nil {
		return r.hostUsage
	}
	r.hostUsage = &hostUsage{ports: slices.Clone(r.daemonPods.ports), volumes: sets.New[volume](), attached: map[string]int{}}
	if r.node != nil {
		// A pod that is being moved keeps these, like its resources, until it has gone.
		for _, pod := range m.cluster.PodsOn(r.node.Name) {
			if !pod.Finished() {
				r.hostUsage.add(pod.Shape.HostPorts, m.binder.attachedBy(pod.Namespace, pod.Claims))
			}
		}
		if limits := volumeLimitsOf(m.cluster, r.node.Name); len(limits) > 0 {
			r.volumeLimits = limits
			r.hostUsage.addLeftOver(m.cluster, r.node.Name)
		}
	}
	for _, mv := range r.placed {
		r.hostUsage.add(mv.class.rules.HostPorts, mv.volumes)
	}
	return r.hostUsage
}

func (h *hostUsage) add(ports []view.HostPort, volumes []volume) {
	h.ports = append(h.ports, ports...)
	for _, v := range volumes {
		if !h.volumes.Has(v) {
			h.volumes.Insert(v)
			h.attached[v.driver]++
		}
	}
}

// addLeftOver counts the volumes that are still attached, though no pod on the node has them.
// As for the scheduler, a pod that would bring one of them back counts it a second time.
func (h *hostUsage) addLeftOver(c *view.Cluster, node string) {
	for _, attachment := range c.AttachmentsOn(node) {
		if pv := c.Volumes[attachment.Volume]; pv != nil && pv.Spec.CSI != nil && !h.volumes.Has(volumeOf(pv)) {
			h.attached[pv.Spec.CSI.Driver]++
		}
	}
}

func clash(wanted, taken []view.HostPort) bool {
	return slices.ContainsFunc(wanted, func(port view.HostPort) bool { return slices.ContainsFunc(taken, port.Clashes) })
}

// attaches reports whether the volumes that are not there yet are within the limits.
func (h *hostUsage) attaches(volumes []volume, limits map[string]int) bool {
	for driver, limit := range limits {
		more := 0
		for _, v := range volumes {
			if !h.volumes.Has(v) && v.driver == driver {
				more++
			}
		}
		if more > 0 && h.attached[driver]+more > limit {
			return false
		}
	}
	return true
}

// obstacle is what keeps a pod out of a room.
type obstacle int

const (
	none obstacle = iota
	// byResources is the only obstacle that a larger node would remove.
	byResources
	// byNode is one that placing more pods cannot cure.
	byNode
	// byTopology may go when other pods are placed.
	byTopology
)

// obstacleTo checks a pod's requirements against a room. c is passed separately because a Move holds the pod to a stricter class.
func (m *Model) obstacleTo(c *class, mv *mover, r *room) obstacle {
	if !c.within(r.free) {
		m.work++
		return byResources
	}
	found := m.obstacleBeyondSize(c, mv, r)
	if found != none || c.claims == nil {
		return found
	}
	// The allocator is asked last, since it costs the most.
	if !c.claims.fitIn(r) {
		return byResources
	}
	return none
}

func (m *Model) obstacleBeyondSize(c *class, mv *mover, r *room) obstacle {
	m.work++
	if !r.passes(c.predicates) {
		return byNode
	}
	if mv.usesHost {
		if h := m.hostUsageOf(r); clash(c.rules.HostPorts, h.ports) || !h.attaches(mv.volumes, r.volumeLimits) ||
			mv.wanted != nil && m.binder.match(mv.wanted, r) == nil {
			return byNode
		}
	}
	for i := range c.required {
		switch rule := &c.required[i]; {
		case rule.allows(r):
		case rule.kind == podAntiAffinity:
			return byNode
		default:
			return byTopology
		}
	}
	return none
}

// meetsPreferences reports whether the room meets all of the pod's preferences.
func (c *class) meetsPreferences(r *room) bool {
	return !slices.ContainsFunc(c.nodePreferences, func(l nodePreference) bool { return !l.onRoom(r) }) &&
		!slices.ContainsFunc(c.preferred, func(rule rule) bool { return !rule.allows(r) })
}
