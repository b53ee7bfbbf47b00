package engine

import (
	"maps"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/providers"
)

// roster keeps a step's work to the nodes and Tenures that can need any: those
// that changed, those whose time has come, and those with something under way.
type roster struct {
	// nodes has a member for every node, held by a pool or not.
	nodes map[string]*member
	// watched are the nodes that get a look in every step.
	watched view.Set
	// recheckAt is the earliest recheckAt of the other nodes.
	recheckAt time.Time
	parking   parking

	// loose are the Tenures with unfinished business and no node.
	loose view.Set
	// repairs have a repair record, launched a launch record, and failures a launch that failed.
	repairs, launched, failures view.Set
	retired                     retention
}

func newRoster() roster {
	return roster{
		nodes: map[string]*member{}, watched: view.Set{}, parking: newParking(), loose: view.Set{},
		repairs: view.Set{}, launched: view.Set{}, failures: view.Set{}, retired: retention{names: view.Set{}},
	}
}

func (e *Engine) gather(changes view.Changes, newVerdicts []string) []*member {
	for _, name := range changes.Tenures.Sorted() {
		e.file(name)
	}
	maps.Copy(e.watched, changes.Nodes)
	e.recallParked(changes)
	for _, name := range newVerdicts {
		e.watched.Add(name)
	}
	if changes.Pools || !e.recheckAt.IsZero() && !e.now.Before(e.recheckAt) {
		e.recheckAt = time.Time{}
		for name, m := range e.nodes {
			if changes.Pools || !m.recheckAt.IsZero() && !e.now.Before(m.recheckAt) {
				e.watched.Add(name)
			} else {
				e.recheckAt = Earliest(e.recheckAt, m.recheckAt)
			}
		}
	}
	var members []*member
	for _, name := range e.watched.Sorted() {
		if m := e.memberOf(name); m != nil {
			members = append(members, m)
		}
	}
	for _, name := range e.loose.Sorted() {
		if m := e.looseMember(name); m != nil {
			members = append(members, m)
		} else {
			delete(e.loose, name)
		}
	}
	return members
}

// file brings the sets of Tenures up to date with one that changed.
func (e *Engine) file(name string) {
	tenure := e.view.Tenure(name)
	if tenure == nil {
		for _, set := range []view.Set{e.repairs, e.launched, e.failures, e.retired.names} {
			delete(set, name)
		}
		delete(e.progress, name)
		return
	}
	status := &tenure.Status
	e.loose.Add(name)
	for _, rival := range e.view.TenuresFor(status.ProviderID) {
		e.loose.Add(rival.Name)
	}
	include(e.repairs, name, status.Repair != nil)
	include(e.launched, name, status.Launch != nil)
	include(e.failures, name, !failedAt(status).IsZero())
	include(e.retired.names, name, status.Phase == v1alpha1.Retired)
	if status.Phase == v1alpha1.Retired {
		e.retired.outdated = true
	}
}

func include(set view.Set, name string, included bool) {
	if included {
		set.Add(name)
	} else {
		delete(set, name)
	}
}

// memberOf makes the node's member afresh, or drops it if the node has gone.
func (e *Engine) memberOf(name string) *member {
	node, old := e.view.Node(name), e.nodes[name]
	e.parking.release(name)
	if old != nil && old.pool != nil {
		delete(old.pool.members, name)
		delete(old.pool.failing, name)
	}
	if old != nil && (node == nil || node.ProviderID != old.node.ProviderID) && len(e.view.TenuresFor(old.node.ProviderID)) == 0 {
		e.view.ForgetInstance(old.node.ProviderID)
	}
	if node == nil {
		if old != nil && old.pool != nil {
			old.pool.lifetimes.drop(name)
		}
		delete(e.nodes, name)
		delete(e.watched, name)
		return nil
	}
	m := e.newMember(node, e.view.TenureOf(node))
	if old != nil && old.node.UID == node.UID {
		m.toldFailure = old.toldFailure
	}
	e.nodes[name] = m
	source, warning := e.view.PoolOf(node)
	switch {
	case m.tenure == nil && e.hasRetired(node):
		// The watch has yet to show that we deleted it.
		return m
	case m.status.Phase == v1alpha1.Terminating:
		m.pool = e.poolOfTenure(m.tenure)
	case source != nil:
		m.pool = e.pools[source.Name]
	case warning != "":
		m.warnings = append(m.warnings, warning)
	}
	if m.pool != nil && m.pool.members != nil {
		m.pool.members[name] = m
	}
	return m
}

func (e *Engine) hasRetired(node *view.Node) bool {
	for _, tenure := range e.view.TenuresFor(node.ProviderID) {
		if tenure.Status.TerminatedAt != nil && node.UID != "" && tenure.Status.NodeUID == node.UID {
			return true
		}
	}
	return false
}

func (e *Engine) looseMember(name string) *member {
	tenure := e.view.Tenure(name)
	if tenure == nil || tenure.Status.Phase == v1alpha1.Retired && !unfinished(&tenure.Status) {
		return nil
	}
	if node := e.view.NodeOf(tenure.Status.ProviderID); node != nil && e.view.TenureOf(node) == tenure {
		return nil
	}
	m := e.newMember(nil, tenure)
	m.pool = e.poolOfTenure(tenure)
	return m
}

// unfinished reports whether a Tenure has business that outlives its node.
func unfinished(status *v1alpha1.TenureStatus) bool {
	return status.Retirement.ReplacementOwed || unproven(status) || len(status.Disruptions) > 0
}

func (e *Engine) poolOfTenure(tenure *v1alpha1.Tenure) *pool {
	if p := e.pools[tenure.Spec.Pool]; p != nil && (tenure.Status.Provider == "" || p.provider == tenure.Status.Provider) {
		return p
	}
	return e.forgottenPool(tenure)
}

// tidy stops watching the nodes that are at rest, and forgets what is no longer needed.
func (s *step) tidy() {
	for _, m := range s.members {
		if m.node != nil && m.atRest() {
			delete(s.watched, m.node.Name)
			s.recheckAt = Earliest(s.recheckAt, m.recheckAt)
		}
		s.wake(m.recheckAt)
	}
	s.wake(s.recheckAt)
	s.resolveDoubts()
	s.deleteOldTenures()
	s.park()
	// A map never shrinks, and one that once held every node would slow every step.
	if len(s.members) > 2*len(s.watched)+1 {
		s.watched, s.loose = s.watched.Compacted(), s.loose.Compacted()
	}
	if s.calls.sweep(s.now) {
		maps.DeleteFunc(s.hints, func(pod view.Key, _ string) bool { return s.view.Pod(pod) == nil })
		maps.DeleteFunc(s.evictions, func(key view.Key, e eviction) bool {
			pod := s.view.Pod(key)
			return pod == nil || pod.UID != e.uid
		})
		maps.DeleteFunc(s.budgetSpentAt, func(_ view.Key, at time.Time) bool { return s.now.Sub(at) > readLasts })
		maps.DeleteFunc(s.notices, func(_ string, notice providers.Notice) bool { return s.now.Sub(notice.At) > noticeLapses })
	}
}
