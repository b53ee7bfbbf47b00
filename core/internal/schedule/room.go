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
	// id indexes Model.rooms, and position the shelves.
	id, position int
	// guests are the pods that the model has placed here.
	guests []*mover
	use    Use
	// closed rooms take no pod, but their pods still count in topologies. Those of a gone one do not.
	closed, gone bool
	// leaving is set once a pod is moved off the node.
	leaving bool
	// visited is set while the Move at hand has a pod here.
	visited bool
	// lasting rooms cannot be undone, so answers about them can be kept by id.
	lasting bool
	// option is set for a launch, and node once it has registered.
	option *option
	node   *view.Node

	traits
	name         string
	volumeLimits map[string]int
	// crew is the DaemonSet pods that are still to come. They are counted in free.
	crew     *crew
	holdings *holdings
}

func (r *room) passes(tests []*test) bool {
	for _, t := range tests {
		if !t.onRoom(r) {
			return false
		}
	}
	return true
}

// natives yields the pods that are bound to the room's node and have not been moved off it.
func (m *Model) natives(r *room) iter.Seq[*view.Pod] {
	return func(yield func(*view.Pod) bool) {
		if r.node == nil {
			return
		}
		for _, pod := range m.cluster.PodsOn(r.node.Name) {
			if mv := m.movers[pod]; !pod.Finished() && (mv == nil || !mv.lifted) && !yield(pod) {
				return
			}
		}
	}
}

// holdings are the host ports and volumes in use in a room.
type holdings struct {
	ports    []view.HostPort
	volumes  sets.Set[volume]
	attached map[string]int
}

func (m *Model) holdingsOf(r *room) *holdings {
	if r.holdings != nil {
		return r.holdings
	}
	r.holdings = &holdings{ports: slices.Clone(r.crew.ports), volumes: sets.New[volume](), attached: map[string]int{}}
	if r.node != nil {
		// A pod that is being moved keeps these, like its resources, until it has gone.
		for _, pod := range m.cluster.PodsOn(r.node.Name) {
			if !pod.Finished() {
				r.holdings.add(pod.Shape.HostPorts, m.binder.attachedBy(pod))
			}
		}
		if limits := volumeLimitsOf(m.cluster, r.node.Name); len(limits) > 0 {
			r.volumeLimits = limits
		}
	}
	for _, guest := range r.guests {
		r.holdings.add(guest.Shape.HostPorts, guest.volumes)
	}
	return r.holdings
}

func (h *holdings) add(ports []view.HostPort, volumes []volume) {
	h.ports = append(h.ports, ports...)
	for _, v := range volumes {
		if !h.volumes.Has(v) {
			h.volumes.Insert(v)
			h.attached[v.driver]++
		}
	}
}

func clash(wanted, taken []view.HostPort) bool {
	return slices.ContainsFunc(wanted, func(port view.HostPort) bool { return slices.ContainsFunc(taken, port.Clashes) })
}

// attaches reports whether the volumes that are not there yet are within the limits.
func (h *holdings) attaches(volumes []volume, limits map[string]int) bool {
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
	// byLack of resources is the only one that a larger node would cure.
	byLack
	// byNode is one that placing more pods cannot cure.
	byNode
	// byTopology may go when other pods are placed.
	byTopology
)

// obstacleTo judges a pod's requirements. It takes the class apart from the pod, which may be held to a stricter one.
func (m *Model) obstacleTo(c *class, mv *mover, r *room) obstacle {
	if !c.within(r.free) {
		m.work++
		return byLack
	}
	return m.obstacleBeyondSize(c, mv, r)
}

func (m *Model) obstacleBeyondSize(c *class, mv *mover, r *room) obstacle {
	m.work++
	if !r.passes(c.tests) {
		return byNode
	}
	if mv.holds {
		if h := m.holdingsOf(r); clash(mv.Shape.HostPorts, h.ports) || !h.attaches(mv.volumes, r.volumeLimits) {
			return byNode
		}
	}
	for i := range c.required {
		switch rule := &c.required[i]; {
		case rule.allows(r):
		case rule.kind == apart:
			return byNode
		default:
			return byTopology
		}
	}
	return none
}

// pleases reports whether the room meets all of the pod's preferences.
func (c *class) pleases(r *room) bool {
	return !slices.ContainsFunc(c.likes, func(l like) bool { return !l.onRoom(r) }) &&
		!slices.ContainsFunc(c.preferred, func(rule rule) bool { return !rule.allows(r) })
}
