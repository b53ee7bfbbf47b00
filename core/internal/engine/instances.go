package engine

import (
	"context"
	"maps"
	"path"
	"reflect"
	"slices"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/providers"
)

// stray is an instance of this cluster's that no Node and no Tenure accounts for.
type stray struct {
	pool     *pool
	instance providers.Instance
	since    time.Time
}

// askProviders keeps the offerings and the instances' states fresh, and collects leaks.
func (s *step) askProviders() {
	for _, p := range s.sortedPools() {
		if s.options.Providers[p.provider] != nil {
			s.describe(p)
			s.pollPool(p)
		}
	}
	s.pollClosely()
	s.collectLeaks()
}

func (s *step) nodesOf(p *pool) []providers.Node {
	var nodes []providers.Node
	for _, name := range slices.Sorted(maps.Keys(p.members)) {
		if m := p.members[name]; m.node.ProviderID != "" {
			nodes = append(nodes, s.forProvider(m))
		}
	}
	return nodes
}

func (s *step) describe(p *pool) {
	e, pool := s.Engine, p.forProvider
	// The variant has an edited pool described at once.
	c := call{callKey: callKey{Describe, p.name, p.revision}, provider: p.provider, rest: describeEvery}
	if p.fault != nil || !s.mayCall(c.callKey) {
		return
	}
	nodes := s.nodesOf(p)
	ask(e, c,
		func(ctx context.Context, provider providers.Provider) (providers.Description, error) {
			return provider.Describe(ctx, pool, nodes)
		},
		func(description providers.Description, err error) {
			if string(p.forProvider.Config) != string(pool.Config) {
				return
			}
			changed := (err == nil) != (p.describeErr == nil)
			if p.describeErr = err; err == nil && (p.catalogue == nil || !reflect.DeepEqual(description, p.description)) {
				p.describe(description)
				changed = true
			}
			if changed {
				e.pending.outdated = true
				e.replan()
			}
		})
}

func (s *step) pollPool(p *pool) {
	c := call{callKey: callKey{Instances, p.name, string(p.source.UID)}, provider: p.provider, rest: s.waits.Poll}
	if !s.mayCall(c.callKey) {
		return
	}
	e, nodes := s.Engine, s.nodesOf(p)
	for _, m := range s.members {
		if m.node == nil && m.pool == p && m.status.ProviderID != "" && m.status.Phase != v1alpha1.Retired {
			nodes = append(nodes, s.forProvider(m))
		}
	}
	s.poll(c, p, nodes, func(unasked []providers.Instance, err error) {
		if p.instancesErr = err; err == nil {
			p.polled = true
			e.noteStrays(p, unasked)
		}
	})
}

// pollClosely asks often about the instances whose end something waits for.
func (s *step) pollClosely() {
	type poolKey struct{ name, provider string }
	var order []*pool
	nodes, eager := map[poolKey][]providers.Node{}, map[poolKey]bool{}
	for _, m := range s.members {
		if m.pool == nil || m.status.ProviderID == "" || m.status.Phase == v1alpha1.Retired {
			continue
		}
		terminating := m.status.Phase == v1alpha1.Terminating && s.view.Instance(m.status.ProviderID).State != providers.Gone
		// The poll of a pool covers the rest, unless that pool is gone.
		if !terminating && m.pool.source != nil {
			continue
		}
		key := poolKey{m.pool.name, m.pool.provider}
		if nodes[key] == nil {
			order = append(order, m.pool)
		}
		nodes[key] = append(nodes[key], s.forProvider(m))
		eager[key] = eager[key] || terminating && s.now.Sub(view.TimeOf(m.status.PhaseSince)) < s.waits.Detach
	}
	for _, p := range order {
		key := poolKey{p.name, p.provider}
		c := call{callKey: callKey{Instances, p.name, "ending " + p.provider}, provider: p.provider, urgent: true, rest: s.waits.Poll}
		if eager[key] {
			c.variant, c.rest = "just "+c.variant, min(closePoll, s.waits.Poll)
		}
		s.poll(c, p, nodes[key], func([]providers.Instance, error) {})
	}
}

func (s *step) poll(c call, p *pool, nodes []providers.Node, done func(unasked []providers.Instance, err error)) {
	e, pool := s.Engine, p.forProvider
	ask(e, c,
		func(ctx context.Context, provider providers.Provider) ([]providers.Instance, error) {
			return provider.Instances(ctx, pool, nodes)
		},
		func(instances []providers.Instance, err error) {
			if err != nil {
				done(nil, err)
				return
			}
			reports := make(map[string]providers.Instance, len(instances))
			for _, instance := range instances {
				reports[instance.ID] = instance
			}
			for _, node := range nodes {
				e.noteInstance(node.ProviderID, reports)
				delete(reports, node.ProviderID)
			}
			done(slices.Collect(maps.Values(reports)), nil)
		})
}

func (e *Engine) noteInstance(id string, reports map[string]providers.Instance) {
	report, vouched := reports[id]
	known := e.view.Instance(id)
	switch {
	case known.State == providers.Gone && (!vouched || report.State == providers.Terminating):
		// Two polls can cross, and a provider forgets an instance some time after it has gone.
	case report.State == providers.Gone && !ended(known.State) && e.stillReports(id):
		// A listing can lack an instance that runs. If it has really gone, its kubelet will fall silent.
	case vouched && e.accountedFor(id):
		e.view.SetInstance(report, e.now)
	default:
		e.view.ForgetInstance(id)
	}
}

// stillReports reports whether the instance's kubelet is running, and Tenure has not told it to terminate.
func (e *Engine) stillReports(providerID string) bool {
	node := e.view.NodeOf(providerID)
	if node == nil || !reporting(node) && !e.excused(node) {
		return false
	}
	tenure := e.view.TenureOf(node)
	return tenure == nil || !e.progressOf(tenure.Name).terminateAsked
}

func (e *Engine) accountedFor(providerID string) bool {
	return e.view.NodeOf(providerID) != nil ||
		slices.ContainsFunc(e.view.TenuresFor(providerID), func(t *v1alpha1.Tenure) bool { return t.Status.Phase != v1alpha1.Retired })
}

func (e *Engine) noteStrays(p *pool, unasked []providers.Instance) {
	seen := view.Set{}
	for _, instance := range unasked {
		if instance.Token == "" || instance.State == providers.Gone || instance.State == providers.Terminating || e.accountedFor(instance.ID) {
			continue
		}
		seen.Add(instance.ID)
		e.strays[instance.ID] = stray{pool: p, instance: instance, since: Earliest(e.strays[instance.ID].since, e.now)}
	}
	maps.DeleteFunc(e.strays, func(id string, st stray) bool {
		return e.pools[st.pool.name] != st.pool || st.pool == p && !seen.Has(id)
	})
}

// collectLeaks ends the instances that have been strays for as long as a launch has to join.
func (s *step) collectLeaks() {
	for _, id := range slices.Sorted(maps.Keys(s.strays)) {
		st := s.strays[id]
		p := st.pool
		if s.accountedFor(id) || s.pools[p.name] != p {
			delete(s.strays, id)
			continue
		}
		if !p.enforces || p.paused || !s.reached(latest(st.since.Add(s.waits.Launch), s.silenceExcusedUntil)) || s.mayYetBeClaimed(st) {
			continue
		}
		s.terminate(p, providers.TerminateRequest{Pool: p.forProvider, Node: providers.Node{ProviderID: id}, Shrink: true}, func(error) {})
	}
}

// mayYetBeClaimed reports whether the stray's launch is still being traced, or a Node that does not say which instance it is could be its.
func (s *step) mayYetBeClaimed(st stray) bool {
	for _, m := range st.pool.members {
		if m.node.ProviderID == "" {
			return true
		}
	}
	return slices.ContainsFunc(s.members, func(m *member) bool {
		return m.tenure != nil && m.status.Phase == v1alpha1.Launching && string(m.tenure.UID) == st.instance.Token
	})
}

// Notice takes a provider's word that an instance will be taken away. It reports
// whether that is stored now, or concerns no node; until then, ask again after each step.
func (e *Engine) Notice(notice providers.Notice, now time.Time) (stored bool) {
	if now.Sub(notice.At) > noticeLapses {
		return true
	}
	for _, node := range e.view.Nodes() {
		id := node.ProviderID
		if id == "" || id != notice.InstanceID && path.Base(id) != notice.InstanceID {
			continue
		}
		if pool, _ := e.view.PoolOf(node); pool == nil || e.instanceEnded(id) {
			return true
		}
		if tenure := e.view.TenureOf(node); tenure != nil {
			if kept := e.view.StoredTenure(tenure.Name); kept != nil && kept.Status.Notice != nil && !kept.Status.Notice.At.After(notice.At) {
				return true
			}
		}
		// Notices come in any order, and the earliest counts.
		if heard, found := e.notices[id]; !found || notice.At.Before(heard.At) {
			e.notices[id] = notice
		}
		e.watched.Add(node.Name)
		return false
	}
	return true
}
