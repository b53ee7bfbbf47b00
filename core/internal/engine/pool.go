package engine

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/schedule"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/providers"
)

const (
	defaultLoadBalancerDelay   = 30 * time.Second
	defaultStabilizationWindow = 5 * time.Minute
)

// pool is a TenurePool's settings, with their defaults, and what the engine remembers of it.
type pool struct {
	name   string
	source *view.Pool
	settings
	members map[string]*member
	// failing holds a plugin's failure for each node that has one.
	failing map[string]string

	policyFaults []error

	// catalogue is nil until the provider has described the pool.
	catalogue   *schedule.Pool
	description providers.Description
	// polled means that the provider has reported on the pool's instances at least once.
	polled bool
	// These are the provider's failures at the last try.
	describeErr, instancesErr, launchErr, terminateErr error
	// launchErrLapses is when launchErr stops being shown, if no launch has been tried since.
	launchErrLapses time.Time
	setbacks        setbacks
	need            needHistory
	lifetimes       lifetimes
	// launchFailing means that no new node has worked since a launch failed.
	launchFailing bool
}

type settings struct {
	// fault stops new work in the pool.
	fault error
	// revision differs after each edit that the provider can see.
	revision     string
	provider     string
	capabilities providers.Capabilities
	forProvider  providers.Pool
	enforces     bool
	paused       bool
	// launch is nil for a pool that only adopts.
	launch *v1alpha1.LaunchSpec
	// requirements judge a node's labels, which takes no offerings.
	requirements *schedule.Pool
	replacement  v1alpha1.Replacement
	drift        v1alpha1.Mode
	when         v1alpha1.ConsolidateWhen
	window       time.Duration
	// grace is noGrace when the pool states none.
	grace             time.Duration
	loadBalancerDelay time.Duration
	budgets           budgets
}

func (e *Engine) settingsOf(source *view.Pool) settings {
	spec := source.Spec
	s := settings{
		fault: source.Fault, provider: spec.Provider, enforces: !source.Observes(), paused: source.Paused(),
		launch: spec.Launch, replacement: cmp.Or(spec.Replacement, v1alpha1.LaunchFirst),
		drift: driftOf(spec), when: whenOf(spec), forProvider: providerPool(source.TenurePool),
		window: spec.Consolidation.StabilizationWindow.Or(defaultStabilizationWindow),
		grace:  spec.Drain.GracePeriod.Or(noGrace), loadBalancerDelay: spec.Drain.LoadBalancerDelay.Or(defaultLoadBalancerDelay),
	}
	if s.fault == nil {
		s.budgets, s.requirements = budgetsOf(spec), schedule.NewPool(source.Name, s.launch, nil)
	}
	s.revision = fmt.Sprintf("%s %x", source.UID, sha256.Sum256(fmt.Append(nil, s.forProvider)))
	if provider := e.options.Providers[spec.Provider]; provider != nil {
		s.capabilities = provider.Capabilities()
	}
	if s.fault == nil {
		s.fault = providerFault(source.TenurePool, e.options.Providers)
	}
	return s
}

func driftOf(spec v1alpha1.PoolSpec) v1alpha1.Mode {
	if spec.Launch != nil {
		return cmp.Or(spec.Drift.Mode, v1alpha1.Graceful)
	}
	return cmp.Or(spec.Drift.Mode, v1alpha1.DriftNever)
}

func whenOf(spec v1alpha1.PoolSpec) v1alpha1.ConsolidateWhen {
	if spec.Launch != nil {
		return cmp.Or(spec.Consolidation.When, v1alpha1.WhenEmptyOrUnderutilized)
	}
	return cmp.Or(spec.Consolidation.When, v1alpha1.WhenNever)
}

// providerFault says why none of the providers can serve a pool, if that is so.
func providerFault(pool *v1alpha1.TenurePool, known map[string]providers.Provider) error {
	provider := known[pool.Spec.Provider]
	if provider == nil {
		return fmt.Errorf("spec.provider: %q is not known: give one of %s, or declare it under providers in tenure.yaml",
			pool.Spec.Provider, strings.Join(slices.Sorted(maps.Keys(known)), ", "))
	}
	var faults []error
	if pool.Spec.Launch != nil && !provider.Capabilities().Launch {
		faults = append(faults, fmt.Errorf("spec.launch: provider %q cannot launch for pending pods: remove launch, and adopt its nodes with nodeSelector", pool.Spec.Provider))
	}
	return errors.Join(append(faults, provider.Validate(providerPool(pool)))...)
}

func (e *Engine) refreshPools() {
	e.voidPlannedLaunches()
	maps.DeleteFunc(e.pools, func(name string, _ *pool) bool { return e.view.Pool(name) == nil })
	for _, source := range e.view.Pools() {
		p := e.pools[source.Name]
		if p != nil && p.source == source {
			continue
		}
		if p == nil || p.source.UID != source.UID {
			p = &pool{name: source.Name, members: map[string]*member{}, failing: map[string]string{}, need: needHistory{entries: source.Status.Need}}
			e.pools[source.Name] = p
		}
		before := p.settings
		p.source, p.settings, p.lifetimes.outdated = source, e.settingsOf(source), true
		if string(before.forProvider.Config) != string(p.forProvider.Config) {
			// The edit may be the remedy, so what failed before is tried again at once.
			p.catalogue, p.description, p.describeErr, p.launchErr, p.setbacks = nil, providers.Description{}, nil, nil, setbacks{}
		}
		if p.catalogue != nil {
			p.describe(p.description)
		}
	}
}

func (p *pool) describe(description providers.Description) {
	launch := p.launch
	if p.fault != nil {
		launch = nil
	}
	p.description, p.catalogue = description, schedule.NewPool(p.name, launch, description.Offerings)
}

// generation is 0 for a pool that has been deleted.
func (p *pool) generation() int64 {
	if p.source == nil {
		return 0
	}
	return p.source.Generation
}

// unpriced reports whether no offerings are to be had at all, as in a plan from files with no catalogue.
func (p *pool) unpriced() bool { return errors.Is(p.describeErr, providers.ErrUnsupported) }

func (p *pool) consolidates() bool {
	return p.when != v1alpha1.WhenNever && p.fault == nil && (p.catalogue != nil || p.unpriced() && !p.capabilities.Launch)
}

// forgottenPool stands in for the deleted pool of an instance that must still be seen to its end.
func (e *Engine) forgottenPool(tenure *v1alpha1.Tenure) *pool {
	p := &pool{name: tenure.Spec.Pool}
	p.provider, p.forProvider = tenure.Status.Provider, providers.Pool{Name: p.name}
	if provider := e.options.Providers[p.provider]; provider != nil {
		p.capabilities = provider.Capabilities()
	}
	return p
}

// offeringOf is the offering that a launch is expected to get.
func (p *pool) offeringOf(launch *v1alpha1.LaunchRecord) (providers.Offering, bool) {
	if p.catalogue == nil || len(launch.Choices) == 0 {
		return providers.Offering{}, false
	}
	return p.catalogue.Offering(providers.Choice(launch.Choices[0]))
}
