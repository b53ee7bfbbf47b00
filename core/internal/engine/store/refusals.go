package store

import (
	"cmp"

	"github.com/tenure-project/tenure/core/internal/call"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/view"
)

// refusals are the writes that the API server is refusing, as of the start of a step.
type refusals struct {
	byPool, byTenure map[string][]call.Refusal
	// told has those that an Event has announced.
	told map[announcement]bool
}

// announcement keeps a drain of many pods to one Event.
type announcement struct {
	node, pool string
	kind       call.Kind
}

// ReviewRefusals begins a step. It returns an Event for each node, or else pool, for which a kind of write is newly refused.
func (st *Store) ReviewRefusals() (events []decision.Event) {
	all, told := st.calls.Refusals(), st.refusals.told
	if st.refusals = (refusals{}); len(all) == 0 {
		return nil
	}
	st.refusals = refusals{byPool: map[string][]call.Refusal{}, byTenure: map[string][]call.Refusal{}, told: map[announcement]bool{}}
	for _, r := range all {
		node, pool := st.ownersOf(r)
		if pool == nil {
			continue
		}
		st.refusals.byPool[pool.Name] = append(st.refusals.byPool[pool.Name], r)
		if r.Kind.Dispensable() {
			// It holds no node up, and its pod has had an Event.
			continue
		}
		st.refusals.byTenure[r.Tenure] = append(st.refusals.byTenure[r.Tenure], r)
		about, event := announcement{pool: pool.Name, kind: r.Kind}, decision.Event{Warning: true, Reason: string(decision.WriteRefused), Message: r.String()}
		if node != nil {
			about.node, event.Node = node.Name, node
		} else {
			event.Pool = pool
		}
		if !told[about] && !st.refusals.told[about] {
			events = append(events, event)
		}
		st.refusals.told[about] = true
	}
	return events
}

func (st *Store) ownersOf(r call.Refusal) (node *view.Node, pool *view.Pool) {
	if tenure := st.view.StoredTenure(r.Tenure); tenure != nil {
		return st.view.NodeOf(tenure.Status.ProviderID), st.view.Pool(cmp.Or(r.Pool, tenure.Spec.Pool))
	}
	if node = st.view.Node(r.Subject); node != nil && r.Kind == call.EditNode {
		pool, _ = st.view.PoolOf(node)
		return node, pool
	}
	return nil, st.view.Pool(r.Pool)
}

// RefusedIn lists the refused writes of a pool, by kind and subject.
func (st *Store) RefusedIn(pool string) []call.Refusal { return st.refusals.byPool[pool] }

// RefusedFor returns a blocker for each refused write that the member needs.
func (st *Store) RefusedFor(m *fleet.Member) (blockers []decision.Blocker) {
	if m.Tenure == nil {
		return nil
	}
	for _, r := range st.refusals.byTenure[m.Tenure.Name] {
		blockers = append(blockers, decision.Blocker{Kind: decision.WriteRefused, Name: r.Subject, Cause: decision.Cause(r.Kind), Why: r.String()})
	}
	return blockers
}
