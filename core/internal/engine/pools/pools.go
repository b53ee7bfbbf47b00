package pools

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/call"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/schedule"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/providers"
)

// Pools holds every pool.
type Pools struct {
	// Releasing means that `tenure release` is running. No pool holds a node then, and a pause holds nothing back.
	Releasing bool

	view      *view.Cluster
	clock     *clock.Clock
	calls     *call.Ledger
	providers map[string]providers.Provider
	// all is sorted by name.
	all  []*Pool
	news News
	// interrupted has the spot offerings that have lately been taken back, each with when that stops counting.
	interrupted map[market]time.Time
}

// News is what has happened to pools that other parts must hear of.
type News struct {
	// Described means that a pool's offerings have changed, and Refused that a launch was refused.
	Described, Refused bool
	// RoomLost means that a group's member, which pending pods may be counting on, may not be coming.
	RoomLost bool
	// Shifted means that a zonal shift has begun or ended.
	Shifted bool
	// Events are about pools.
	Events []decision.Event
}

// New returns an empty set. Refresh fills it.
func New(cluster *view.Cluster, c *clock.Clock, calls *call.Ledger, known map[string]providers.Provider, releasing bool) *Pools {
	return &Pools{Releasing: releasing, view: cluster, clock: c, calls: calls, providers: known}
}

// All lists the pools by name.
func (ps *Pools) All() []*Pool { return ps.all }

// Named returns the pool of that name, or nil.
func (ps *Pools) Named(name string) *Pool {
	if at, found := slices.BinarySearchFunc(ps.all, name, func(p *Pool, name string) int { return strings.Compare(p.Name, name) }); found {
		return ps.all[at]
	}
	return nil
}

// Any reports whether a pool passes the test.
func (ps *Pools) Any(test func(*Pool) bool) bool { return slices.ContainsFunc(ps.all, test) }

// Provider returns the provider of that name, or nil. It is for asking its capabilities.
func (ps *Pools) Provider(name string) providers.Provider { return ps.providers[name] }

// TakeNews returns what has happened since it was last called.
func (ps *Pools) TakeNews() (news News) {
	news, ps.news = ps.news, News{}
	return news
}

// HasNewOfferings reports whether the news says that a pool's offerings have changed.
func (ps *Pools) HasNewOfferings() bool { return ps.news.Described }

// Refresh brings the pools up to date with the view. A pool that was deleted and created again is a new Pool.
func (ps *Pools) Refresh() {
	var all []*Pool
	for _, source := range ps.view.Pools() {
		p := ps.Named(source.Name)
		if p == nil || p.Source.UID != source.UID {
			p = &Pool{Name: source.Name, overview: Overview{source.Status.Price, source.Status.Roll}}
		}
		ps.followPause(p, source)
		if all = append(all, p); p.Source == source {
			continue
		}
		before := p.ForProvider.Config
		p.Source, p.Settings = source, ps.settingsOf(source)
		if string(before) != string(p.ForProvider.Config) {
			// The edit may be the remedy, so what failed before is tried again at once.
			p.Catalogue, p.description, p.DescribeErr, p.LaunchErr, p.refusals = nil, providers.Description{}, nil, nil, refusals{}
			p.describedAsRefused, p.describedAsStopped, p.paidFor, p.unoffered = nil, false, nil, nil
		}
		if ps.recall(p); p.Catalogue != nil {
			p.describe(p.description)
		}
	}
	slices.SortFunc(all, func(a, b *Pool) int { return strings.Compare(a.Name, b.Name) })
	ps.all = all
}

func (ps *Pools) settingsOf(source *view.Pool) Settings {
	spec := source.Spec
	s := Settings{
		Fault: source.Fault, Provider: spec.Provider, Enforces: !source.Observes(),
		Launch: spec.Launch, Gates: spec.Gates, Replacement: cmp.Or(spec.Replacement, v1alpha1.LaunchFirst),
		Drift: driftOf(spec), When: whenOf(spec), ForProvider: providerPool(source.TenurePool),
		Window: spec.Consolidation.StabilizationWindow.Or(defaultStabilizationWindow), EvictionCost: spec.Consolidation.EvictionCost.Or(defaultEvictionCost),
		Grace: spec.Drain.GracePeriod.Or(decision.NoGrace), LoadBalancerDelay: spec.Drain.LoadBalancerDelay.Or(defaultLoadBalancerDelay),
		SingleReplica: cmp.Or(spec.Drain.SingleReplica, v1alpha1.Restart),
	}
	if s.Fault == nil {
		s.Prices = schedule.NewPrices(spec.Prices)
		s.Budgets, s.Requirements = budgetsOf(spec), s.Prices.NewPool(source.Name, s.Launch, nil)
	}
	s.Revision = fmt.Sprintf("%s %x", source.UID, sha256.Sum256(fmt.Appendf(nil, "%#v", s.ForProvider)))
	if provider := ps.providers[spec.Provider]; provider != nil {
		s.Capabilities = provider.Capabilities()
		_, s.HasShifts = provider.(providers.ZoneShifter)
	}
	if s.Fault == nil {
		s.Fault = providerFault(source.TenurePool, ps.providers)
	}
	return s
}

// providerFault says why none of the providers can serve a pool, if that is so.
func providerFault(pool *v1alpha1.TenurePool, known map[string]providers.Provider) error {
	provider := known[pool.Spec.Provider]
	if provider == nil {
		return fmt.Errorf("spec.provider: %q is not known: give one of %s, or declare it under providers in tenure.yaml",
			pool.Spec.Provider, strings.Join(slices.Sorted(maps.Keys(known)), ", "))
	}
	var faults []error
	switch can := provider.Capabilities(); {
	case pool.Spec.Launch == nil:
	case can.Grows:
		faults = append(faults, growthFault(pool.Spec))
	case !can.Launch:
		faults = append(faults, fmt.Errorf("spec.launch: provider %q cannot launch for pending pods: remove launch, and adopt its nodes with nodeSelector", pool.Spec.Provider))
	}
	return errors.Join(append(faults, provider.Validate(providerPool(pool)))...)
}

// OfTenure returns the Tenure's pool. If the pool was deleted or has changed provider, it returns a stand-in, so that the instance can still be ended.
func (ps *Pools) OfTenure(tenure *v1alpha1.Tenure) *Pool {
	if p := ps.Named(tenure.Spec.Pool); p != nil && (tenure.Status.Provider == "" || p.Provider == tenure.Status.Provider) {
		return p
	}
	p := &Pool{Name: tenure.Spec.Pool}
	p.Provider, p.ForProvider = tenure.Status.Provider, providers.Pool{Name: p.Name}
	if provider := ps.providers[p.Provider]; provider != nil {
		p.Capabilities = provider.Capabilities()
	}
	return p
}

// describeEvery is how often offerings and warnings are refreshed.
const describeEvery = 5 * time.Minute

// Describe asks the provider for the pool's offerings, when it is time to.
func (ps *Pools) Describe(p *Pool, nodesOf func(*Pool) []providers.Node) {
	// An edit changes the variant, so an edited pool is described at once.
	c := call.Call{
		Key: call.Key{Kind: call.Describe, Subject: p.Name, Variant: p.Revision}, Class: call.Bookkeeping,
		Provider: p.Provider, Rest: describeEvery, Pool: p.ForProvider,
	}
	if p.Fault != nil || !ps.calls.May(c) {
		return
	}
	asked := c.Pool
	c.Nodes = nodesOf(p)
	for i := range c.Nodes {
		// Providers correct their offerings by it. The far more frequent polls do without.
		if node := ps.view.Node(c.Nodes[i].Name); node != nil {
			c.Nodes[i].Allocatable = node.Allocatable.List()
		}
	}
	ps.calls.Request(c, func(r call.Result) {
		if string(p.ForProvider.Config) != string(asked.Config) {
			return
		}
		changed := (r.Err == nil) != (p.DescribeErr == nil)
		if p.DescribeErr = r.Err; r.Err == nil && (p.Catalogue == nil || !reflect.DeepEqual(r.Description, p.description)) {
			p.describe(r.Description)
			ps.view.SetScoring(r.Description.Scoring)
			ps.view.NoteOfferings(r.Description.Offerings)
			changed = true
		}
		ps.news.Described = ps.news.Described || changed
	})
}

// NotePoll records how the last listing of the pool's instances went.
func (p *Pool) NotePoll(err error) { p.InstancesErr, p.Polled = err, p.Polled || err == nil }

// NoteTermination records how the last termination went.
func (p *Pool) NoteTermination(err error) { p.terminateErr = err }

// NoteEarlyEnd records why a launched instance ended before it was Ready. The reason is "" if none is known, or if it was Ready.
func (p *Pool) NoteEarlyEnd(reason string) { p.earlyEnd = reason }

// NoteLaunch records how the last launch went, unless it was refused.
func (ps *Pools) NoteLaunch(p *Pool, err error) {
	if p.LaunchErr = err; err != nil {
		p.launchErrLapses = ps.clock.Now().Add(describeEvery)
	} else {
		p.refusals.total = false
	}
}
