package instances

import (
	"maps"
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

// stray is an instance of this cluster's that no Node and no Tenure accounts for.
type stray struct {
	pool     *pools.Pool
	instance providers.Instance
	since    time.Time
}

func (tr *Tracker) noteStrays(p *pools.Pool, unasked []providers.Instance) {
	seen := view.Set{}
	for _, instance := range unasked {
		if instance.Token == "" || instance.State == providers.Gone || instance.State == providers.Terminating || tr.accountedFor(instance.ID) {
			continue
		}
		seen.Insert(instance.ID)
		tr.strays[instance.ID] = stray{pool: p, instance: instance, since: clock.Earliest(tr.strays[instance.ID].since, tr.clock.Now())}
	}
	maps.DeleteFunc(tr.strays, func(id string, st stray) bool {
		return tr.pools.Named(st.pool.Name) != st.pool || st.pool == p && !seen.Has(id)
	})
}

// collectLeaks ends the instances that have been strays for as long as a launch has to join. The engine allows that only in a pool that enforces and is not paused.
func (tr *Tracker) collectLeaks() {
	for _, id := range slices.Sorted(maps.Keys(tr.strays)) {
		st := tr.strays[id]
		p := st.pool
		if tr.accountedFor(id) || tr.pools.Named(p.Name) != p {
			delete(tr.strays, id)
			continue
		}
		if !tr.clock.Reached(clock.Latest(st.since.Add(tr.clock.Waits.Launch), tr.fleet.ExcusedUntil)) || tr.mayYetBeClaimed(st) {
			continue
		}
		tr.calls.Request(tr.termination(p, providers.Node{ProviderID: id}, true), func(r call.Result) { p.NoteTermination(r.Err) })
	}
}

// mayYetBeClaimed reports whether the stray's launch is still being traced, or a Node that does not say which instance it is could be its.
func (tr *Tracker) mayYetBeClaimed(st stray) bool {
	for _, m := range tr.fleet.In(st.pool) {
		if m.Node.ProviderID == "" {
			return true
		}
	}
	return slices.ContainsFunc(tr.fleet.Members, func(m *fleet.Member) bool {
		return m.Tenure != nil && m.Status.Phase == v1alpha1.Launching && string(m.Tenure.UID) == st.instance.Token
	})
}
