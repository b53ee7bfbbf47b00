package engine

import (
	"slices"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/engine/pools"
	"github.com/tenure-project/tenure/core/internal/schedule"
)

// witnesses are the nodes of one pool that show what its next ones will have.
type witnesses struct {
	byName map[string]pools.Witness
	// catalogue is the one that they were last compared with.
	catalogue *schedule.Pool
	// sliceRevision is the view's at that time.
	sliceRevision int
}

// learn tells each pool what its nodes are like, if that may have changed. It runs before anything asks for room.
func (e *Engine) learn() {
	fleet.ForgetDeleted(e.witnesses, e.pools)
	for _, p := range e.pools.All() {
		if e.pools.Recount(p); !p.CanLearn() {
			delete(e.witnesses, p)
			continue
		}
		if known := e.witnesses.Of(p); e.updateWitnesses(p, known) || known.sliceRevision != e.view.Devices.SliceRevision {
			all := make([]pools.Witness, 0, len(known.byName))
			for _, w := range known.byName {
				all = append(all, w)
			}
			e.pools.Learn(p, all)
			known.catalogue, known.sliceRevision = p.Catalogue, e.view.Devices.SliceRevision
		}
	}
	if e.pools.HasNewOfferings() {
		e.passOnNews()
	}
}

// updateWitnesses looks at this step's members and at the young nodes, and reports whether any witness has changed.
func (e *Engine) updateWitnesses(p *pools.Pool, known *witnesses) (changed bool) {
	note := func(name string) {
		var w pools.Witness
		if m := e.fleet.In(p)[name]; m != nil {
			if w = (pools.Witness{Node: m.Node, Standing: e.standingOf(m)}); w.Standing == pools.Drifted || w.Standing == pools.Unsound {
				w = pools.Witness{Node: w.Node, Standing: w.Standing, Launch: m.Status.Launch}
			}
		}
		if w.Standing == pools.NoWitness {
			_, was := known.byName[name]
			delete(known.byName, name)
			changed = changed || was
		} else if known.byName[name] != w {
			known.byName[name], changed = w, true
		}
	}
	if known.catalogue != p.Catalogue {
		known.byName, changed = map[string]pools.Witness{}, true
		for name := range e.fleet.In(p) {
			note(name)
		}
	}
	for _, m := range e.fleet.Members {
		if m.Node != nil {
			note(m.Node.Name)
		}
	}
	for name, w := range known.byName {
		if w.Standing == pools.Young || e.view.Node(name) == nil {
			note(name)
		}
	}
	return changed
}

func (e *Engine) standingOf(m *fleet.Member) pools.Standing {
	if !m.Launched() && !m.Pool.Grows() {
		return pools.NoWitness
	}
	if !e.fleet.Sound(m) {
		if m.Verdicts == nil || m.Status.Phase == v1alpha1.Launching || e.fleet.Young(m.Node) && e.fleet.HasStartupTaint(m) {
			return pools.NoWitness
		}
		return pools.Unsound
	}
	// A node that has been drifted from the start is still what the pool launches.
	record := m.Status.Launch
	current := record != nil && record.PoolGeneration == m.Pool.Generation() && (record.BornDue || m.Status.Phase == v1alpha1.Launching)
	if !current && e.assessor.Outdated(m) != "" {
		return pools.Drifted
	}
	switch young := e.fleet.Young(m.Node); {
	case young && (m.Status.Phase == v1alpha1.Launching || e.fleet.HasStartupTaint(m)):
		return pools.NoWitness
	case young:
		return pools.Young
	case slices.ContainsFunc(m.Node.Taints, m.Unexpected):
		return pools.Tainted
	default:
		return pools.Settled
	}
}
