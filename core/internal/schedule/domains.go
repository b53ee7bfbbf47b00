package schedule

import "github.com/tenure-project/tenure/core/internal/view"

// Domains is which zone, host and so on a model found each node to be in. A model is made in most steps of
// a drain, of nodes that have not changed, and reading their labels again would be much of its cost.
type Domains struct {
	// nodes is by the room's id, and nil for a room whose labels are not just a node's.
	nodes []*view.Node
	byKey map[string]*topology
}

// Inherit has a new model start from what earlier ones found, and add to it. The earlier ones must not be used again.
func (m *Model) Inherit(known *Domains) {
	for key, t := range known.byKey {
		// Hosts that have gone would pile up.
		if len(t.domains) <= 2*len(m.rooms) {
			t.ofRoom = t.ofRoom[:min(len(t.ofRoom), len(known.nodes), len(m.rooms))]
			m.topologies.byKey[key] = t
		}
	}
	known.byKey = m.topologies.byKey
	known.nodes = append(known.nodes, make([]*view.Node, max(0, len(m.rooms)-len(known.nodes)))...)[:len(m.rooms)]
	for id, r := range m.rooms {
		if r.initialized && r.node == known.nodes[id] {
			continue
		}
		if known.nodes[id] = nil; r.initialized {
			known.nodes[id] = r.node
		}
		for _, t := range known.byKey {
			if id < len(t.ofRoom) {
				t.ofRoom[id] = 0
			}
		}
	}
}
