package engine

import (
	"maps"
	"slices"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/view"
)

// parking keeps the nodes that are due but blocked out of the steps that cannot concern them. A whole
// pool may wait days for its window, and each pod event elsewhere would otherwise cost a look at every node.
type parking struct {
	nodes  map[string]*pool
	counts map[*pool]int
	// until is the earliest wake-up that a step with one of them in it asked for.
	until time.Time
	// stirred means that the next step must look at them all, though the view may show no reason to.
	stirred bool
}

func newParking() parking { return parking{nodes: map[string]*pool{}, counts: map[*pool]int{}} }

func (p *parking) release(node string) {
	if pool, parked := p.nodes[node]; parked {
		p.counts[pool]--
		delete(p.nodes, node)
	}
}

// recallParked watches those of the parked nodes that the changes may have unblocked.
func (e *Engine) recallParked(changes view.Changes) {
	p := &e.parking
	shared := len(changes.Nodes)+len(changes.Tenures) > 0 || changes.Pools || changes.Blocking
	if shared || p.stirred || !p.until.IsZero() && !e.now.Before(p.until) {
		for name := range p.nodes {
			e.watched.Add(name)
		}
		*p = newParking()
		return
	}
	for name := range changes.PodsOn {
		if p.nodes[name] != nil {
			e.watched.Add(name)
		}
	}
}

// unparkAll brings every parked node into this step.
func (s *step) unparkAll() {
	for _, name := range slices.Sorted(maps.Keys(s.parking.nodes)) {
		s.watch(name)
	}
	s.parking = newParking()
}

// park must follow all of the step's wake-ups.
func (s *step) park() {
	p := &s.parking
	// A node that would start holds a slot that no Tenure may show, so its letting go would pass unseen.
	p.stirred = s.options.Preview || slices.ContainsFunc(s.members, func(m *member) bool { return m.starts != nil })
	for _, m := range s.members {
		if !p.stirred && m.parkable() {
			delete(s.watched, m.node.Name)
			p.nodes[m.node.Name], p.until = m.pool, Earliest(p.until, s.out.WakeAt)
			p.counts[m.pool]++
		}
	}
	s.wake(p.until)
}

// parkable reports whether the node is blocked, and by nothing that a pod on another node can change.
func (m *member) parkable() bool {
	if !m.idle() || m.busy || m.unsettled || !m.node.Ready() || m.sick() || outForMaintenance(m.node) || unfinished(&m.status) || m.decision.Decision != v1alpha1.Blocked {
		return false
	}
	return !slices.ContainsFunc(m.due, func(f Finding) bool {
		return !f.asksCandidateHook() || f.surplus || len(f.BlockedBy) == 0 ||
			slices.ContainsFunc(f.BlockedBy, func(b Blocker) bool { return b.Kind == NoRoom || b.passing })
	})
}

func (f *Finding) lacksRoom() bool {
	return slices.ContainsFunc(f.BlockedBy, func(b Blocker) bool { return b.Kind == NoRoom })
}
