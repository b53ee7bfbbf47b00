// Package instances follows the machines: it polls their state, takes notices of interruption, ends them, and collects leaks.
package instances

import (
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

// ClosePoll is how often a provider is asked about an instance that something waits on.
const ClosePoll = 3 * time.Second

// Tracker keeps the view's instances fresh.
type Tracker struct {
	view  *view.Cluster
	clock *clock.Clock
	pools *pools.Pools
	fleet *fleet.Fleet
	calls *call.Ledger

	// notices are by provider ID.
	notices map[string]providers.Notice
	// lookedAt is when LookAgain last had an answer, and stoppedAt when a stop was first seen, by provider ID.
	lookedAt, stoppedAt map[string]time.Time
	leaks               map[string]leak
	// terminated are the Tenures whose provider has accepted the call to terminate.
	terminated fleet.TenureSet
}

// New returns a tracker that makes its calls through the ledger.
func New(fl *fleet.Fleet, calls *call.Ledger) *Tracker {
	return &Tracker{
		view: fl.View, clock: fl.Clock, pools: fl.Pools, fleet: fl, calls: calls,
		notices: map[string]providers.Notice{}, lookedAt: map[string]time.Time{}, stoppedAt: map[string]time.Time{},
		leaks: map[string]leak{}, terminated: fleet.TenureSet{},
	}
}

// Forget drops what is known of a Tenure that was deleted.
func (tr *Tracker) Forget(tenure string) { delete(tr.terminated, tenure) }

// Poll keeps the offerings and the instances' states fresh, and collects leaks.
func (tr *Tracker) Poll() {
	for _, p := range tr.pools.All() {
		if tr.pools.Provider(p.Provider) != nil {
			tr.pools.Describe(p, tr.nodesOf)
			tr.pollPool(p)
		}
	}
	tr.pollClosely(func(*fleet.Member) bool { return true })
	tr.collectLeaks()
}

// PollTerminated is Poll for a release. It asks only about the instances that this process has ended.
func (tr *Tracker) PollTerminated() {
	tr.pollClosely(func(m *fleet.Member) bool { return m.Tenure != nil && tr.terminated.Has(m.Tenure) })
}

func (tr *Tracker) nodesOf(p *pools.Pool) []providers.Node {
	nodes := slices.Grow([]providers.Node(nil), len(tr.fleet.In(p)))
	for _, node := range tr.view.Nodes() {
		if m := tr.fleet.Node(node.Name); m != nil && (m.Pool == p || m.SetAsideFrom == p) && m.Node.ProviderID != "" {
			nodes = append(nodes, tr.fleet.ForProvider(m))
		}
	}
	return nodes
}

func (tr *Tracker) pollPool(p *pools.Pool) {
	c := call.Call{
		Key: call.Key{Kind: call.Instances, Subject: p.Name, Variant: string(p.Source.UID)}, Class: call.Bookkeeping,
		Provider: p.Provider, Rest: tr.clock.Waits.Poll, Pool: p.ForProvider,
	}
	if !tr.calls.May(c) {
		return
	}
	nodes := tr.nodesOf(p)
	for _, m := range tr.fleet.Members {
		if m.Node == nil && m.Pool == p && m.Status.ProviderID != "" && m.Status.Phase != v1alpha1.Retired {
			nodes = append(nodes, tr.fleet.ForProvider(m))
		}
	}
	c.Nodes = nodes
	tr.calls.Request(c, func(r call.Result) {
		tr.pools.NoteShifts(p, r.Shifts)
		var joining []providers.Instance
		if r.Err == nil {
			unasked := tr.noteInstances(nodes, r.Instances)
			tr.noteLeaks(p, unasked)
			p.NotePolledWith(c.Pool)
			joining = slices.DeleteFunc(slices.Clone(r.Instances), func(instance providers.Instance) bool {
				return unasked[instance.ID] == nil || instance.Group == "" || fleet.Ended(instance.State) || tr.accountedFor(instance.ID)
			})
		}
		tr.pools.NoteJoining(p, joining)
		p.NotePoll(r.Err)
	})
}

// pollClosely asks often about the instances whose end something waits for.
func (tr *Tracker) pollClosely(wanted func(*fleet.Member) bool) {
	type poolKey struct{ name, provider string }
	var order []*pools.Pool
	nodes, eager := map[poolKey][]providers.Node{}, map[poolKey]bool{}
	for _, m := range tr.fleet.Members {
		if m.Pool == nil || m.Status.ProviderID == "" || m.Status.Phase == v1alpha1.Retired || !wanted(m) {
			continue
		}
		terminating := m.Status.Phase == v1alpha1.Terminating && tr.view.Instance(m.Status.ProviderID).State != providers.Gone
		// pollPool covers the instances that are not terminating, unless their pool has been deleted.
		if !terminating && m.Pool.Source != nil {
			continue
		}
		key := poolKey{m.Pool.Name, m.Pool.Provider}
		if nodes[key] == nil {
			order = append(order, m.Pool)
		}
		nodes[key] = append(nodes[key], tr.fleet.ForProvider(m))
		eager[key] = eager[key] || terminating && tr.clock.Now().Sub(view.TimeOf(m.Status.PhaseSince)) < tr.clock.Waits.Detach
	}
	for _, p := range order {
		key := poolKey{p.Name, p.Provider}
		c := call.Call{
			Key: call.Key{Kind: call.Instances, Subject: p.Name, Variant: "ending " + p.Provider}, Class: call.ForRepair,
			Provider: p.Provider, Rest: tr.clock.Waits.Poll, Pool: p.ForProvider, Nodes: nodes[key],
		}
		if eager[key] {
			c.Variant, c.Rest = "just "+c.Variant, min(ClosePoll, c.Rest)
		}
		tr.calls.Request(c, func(r call.Result) {
			if r.Err == nil {
				tr.noteInstances(c.Nodes, r.Instances)
			}
		})
	}
}

// noteInstances records a provider's listing, and returns the listed instances that were not asked about.
func (tr *Tracker) noteInstances(asked []providers.Node, listed []providers.Instance) map[string]*providers.Instance {
	reports := make(map[string]*providers.Instance, len(listed))
	for i := range listed {
		reports[listed[i].ID] = &listed[i]
	}
	for _, node := range asked {
		tr.noteInstance(node.ProviderID, reports[node.ProviderID])
		delete(reports, node.ProviderID)
	}
	return reports
}

// noteInstance takes a nil report for an instance that was not listed.
func (tr *Tracker) noteInstance(id string, report *providers.Instance) {
	known, listed := tr.view.Instance(id), report != nil
	switch {
	case known.State == providers.Gone && (!listed || report.State == providers.Terminating):
		// Gone is final: an older poll may answer late, and a provider stops listing an instance some time after it has gone.
	case listed && report.State == providers.Gone && !fleet.Ended(known.State) && tr.stillReports(id):
		// A provider can wrongly report a running instance as gone. If it has really gone, its kubelet will fall silent.
	case listed && tr.accountedFor(id):
		if tr.setInstance(*report, tr.clock.Now()); report.State == providers.Warm {
			// The notice of its stop must not end it once it is back.
			delete(tr.notices, id)
		}
	default:
		tr.view.ForgetInstance(id)
	}
}

func (tr *Tracker) setInstance(report providers.Instance, now time.Time) {
	if report.State == providers.Stopped && tr.view.Instance(report.ID).State != providers.Stopped {
		tr.stoppedAt[report.ID] = now
	}
	tr.view.SetInstance(report, now)
}

// stillReports reports whether the instance's kubelet is running, and Tenure has not told it to terminate.
func (tr *Tracker) stillReports(providerID string) bool {
	node := tr.view.NodeOf(providerID)
	if node == nil || !fleet.Reporting(node) && !tr.fleet.Excused(node) {
		return false
	}
	tenure := tr.view.TenureOf(node)
	return tenure == nil || !tr.terminated.Has(tenure)
}

func (tr *Tracker) accountedFor(providerID string) bool {
	return tr.view.NodeOf(providerID) != nil ||
		slices.ContainsFunc(tr.view.TenuresFor(providerID), func(t *v1alpha1.Tenure) bool { return t.Status.Phase != v1alpha1.Retired })
}

// Terminate ends the member's instance.
func (tr *Tracker) Terminate(m *fleet.Member) {
	c, tenure := tr.termination(m.Pool, tr.fleet.ForProvider(m), m.Status.Retirement.Shrink), m.Tenure
	c.Class, c.For = call.ClassOf(&m.Status), tenure.Name
	tr.calls.Request(c, func(r call.Result) {
		if m.Pool.NoteTermination(r.Err); r.Err == nil {
			tr.terminated.Add(tenure)
		}
	})
}

func (tr *Tracker) termination(p *pools.Pool, node providers.Node, shrink bool) call.Call {
	return call.Call{
		Key: call.Key{Kind: call.Terminate, Subject: node.ProviderID}, Class: call.ForDrain,
		Provider: p.Provider, Rest: tr.clock.Waits.Poll, Pool: p.ForProvider, Node: node, Shrink: shrink,
	}
}

// Terminated reports whether the provider has accepted this process's call to terminate.
func (tr *Tracker) Terminated(tenure *v1alpha1.Tenure) bool { return tr.terminated.Has(tenure) }

// TerminateError is the failure of the last call to terminate the instance, if that failed.
func (tr *Tracker) TerminateError(providerID string) error {
	return tr.calls.LastError(call.Key{Kind: call.Terminate, Subject: providerID})
}
