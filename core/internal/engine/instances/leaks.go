package instances

import (
	"maps"
	"path"
	"slices"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/call"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/engine/pools"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/providers"
)

// leak is an instance that was launched for this cluster, but has no Node and no Tenure.
type leak struct {
	pool     *pools.Pool
	instance providers.Instance
	since    time.Time
}

func (tr *Tracker) noteLeaks(p *pools.Pool, unasked map[string]*providers.Instance) {
	seen := view.Set{}
	for _, instance := range unasked {
		if instance.Token == "" || instance.State == providers.Gone || instance.State == providers.Terminating || tr.accountedFor(instance.ID) {
			continue
		}
		seen.Insert(instance.ID)
		tr.leaks[instance.ID] = leak{pool: p, instance: *instance, since: clock.Earliest(tr.leaks[instance.ID].since, tr.clock.Now())}
	}
	maps.DeleteFunc(tr.leaks, func(id string, st leak) bool {
		return tr.pools.Named(st.pool.Name) != st.pool || st.pool == p && !seen.Has(id)
	})
}

// collectLeaks terminates the instances that have been leaks for Waits.Launch, the time that a launch has to join.
// Engine.allows lets the call through only in a pool that enforces and is not paused.
func (tr *Tracker) collectLeaks() {
	for _, id := range slices.Sorted(maps.Keys(tr.leaks)) {
		st := tr.leaks[id]
		p := st.pool
		if tr.accountedFor(id) || tr.pools.Named(p.Name) != p {
			delete(tr.leaks, id)
			continue
		}
		if !tr.clock.Reached(clock.Latest(st.since.Add(tr.clock.Waits.Launch), tr.fleet.ExcusedUntil)) || tr.mayYetBeClaimed(st) {
			continue
		}
		tr.calls.Request(tr.termination(p, providers.Node{ProviderID: id}, true), func(r call.Result) { p.NoteTermination(r.Err) })
	}
}

// mayYetBeClaimed reports whether the instance may still get an owner: its Tenure is Launching, or a Node may be its own.
func (tr *Tracker) mayYetBeClaimed(st leak) bool {
	for _, m := range tr.fleet.All() {
		// A Node may spell its providerID otherwise than the provider does, as without the zone.
		if id := m.Node.ProviderID; id == "" && m.Pool == st.pool || id != "" && path.Base(id) == path.Base(st.instance.ID) {
			return true
		}
	}
	return slices.ContainsFunc(tr.fleet.Members, func(m *fleet.Member) bool {
		return m.Tenure != nil && m.Status.Phase == v1alpha1.Launching && string(m.Tenure.UID) == st.instance.Token
	})
}
