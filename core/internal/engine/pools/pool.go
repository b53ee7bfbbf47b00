// Package pools holds each TenurePool's settings, and what its provider has said of it: its offerings,
// the launches that it refused, and its errors. It writes the pools' status.
package pools

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/schedule"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/providers"
)

const (
	defaultLoadBalancerDelay   = 30 * time.Second
	defaultStabilizationWindow = 5 * time.Minute
	defaultEvictionCost        = 5 * time.Hour
)

// Pool is a TenurePool's settings, with their defaults, and what the engine remembers of it.
type Pool struct {
	Name   string
	Source *view.Pool
	Settings
	census Census
	// overview is what was last written. It keeps the pointers that package overview made, so comparing them is cheap.
	overview Overview
	Paused   bool
	// Pause says who paused the pool, why and until when. It is nil unless Paused is set.
	Pause *v1alpha1.Pause
	// lastPause outlasts Pause. The stored status may have missed its last change.
	lastPause *v1alpha1.Pause

	// Catalogue is nil until the provider has described the pool.
	Catalogue   *schedule.Pool
	description providers.Description
	// Lessons are what new nodes are expected to gain. Catalogue has them too.
	Lessons  schedule.Lessons
	learning learning
	// describedAsRefused are the offerings that the description rules out, and describedAsStopped means that only a person can give it others.
	describedAsRefused []providers.Choice
	describedAsStopped bool
	// paidFor are the warnings about its reservations, and unoffered the rules of its prices that hold for no offering.
	paidFor   []problem
	unoffered []int
	// Polled means that the provider has reported on the pool's instances at least once.
	Polled bool
	// Shifts are the zonal shifts in effect, and shiftsErr says why they could not be read at the last try.
	Shifts    []providers.ZonalShift
	shiftsErr error
	// These are the provider's failures at the last try.
	DescribeErr, InstancesErr, LaunchErr, terminateErr error
	// launchErrLapses is when LaunchErr stops being shown, if no launch has been tried since.
	launchErrLapses time.Time
	refusals        refusals
	// earlyEnd is the provider's reason why the last instance to end before it was Ready did so.
	earlyEnd string
	joining  []providers.Instance
}

// Settings are a pool's spec, with its defaults.
type Settings struct {
	// Fault stops new work in the pool.
	Fault error
	// Revision changes with each edit that the provider can see.
	Revision     string
	Provider     string
	Capabilities providers.Capabilities
	ForProvider  providers.Pool
	// HasShifts means that the provider can tell of zonal shifts.
	HasShifts bool
	Enforces  bool
	// Launch is nil for a pool that only adopts.
	Launch *v1alpha1.LaunchSpec
	// Requirements checks a node's labels against the pool's requirements. Unlike Catalogue, it needs no offerings.
	Requirements *schedule.Pool
	Prices       schedule.Prices
	Replacement  v1alpha1.Replacement
	Drift        v1alpha1.Mode
	When         v1alpha1.ConsolidateWhen
	Window       time.Duration
	EvictionCost time.Duration
	// Grace is NoGrace when the pool states none.
	Grace             time.Duration
	LoadBalancerDelay time.Duration
	SingleReplica     v1alpha1.Move
	Budgets           Budgets
	// Gates are kept even if the pool is not valid, so that a mistake in it opens none.
	Gates []v1alpha1.Gate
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

func (p *Pool) describe(description providers.Description) {
	launch := p.Launch
	if p.Fault != nil {
		launch = nil
	}
	p.description, p.Catalogue = description, p.Prices.NewPool(p.Name, launch, description.Offerings).Teach(p.Lessons)
	p.describedAsRefused, p.describedAsStopped = p.coveredBy(description.Refusals), p.stoppedBy(description.Refusals)
	p.paidFor, p.unoffered = p.paidForWarnings(), p.unusedPrices()
}

// Generation is 0 for a pool that has been deleted.
func (p *Pool) Generation() int64 {
	if p.Source == nil {
		return 0
	}
	return p.Source.Generation
}

// AwaitsFirstPoll reports whether the provider has yet to report on the pool's instances, or to fail to.
func (p *Pool) AwaitsFirstPoll() bool { return !p.Polled && p.InstancesErr == nil }

// Unpriced reports whether the provider cannot list offerings at all, as in a plan from files with no catalogue.
func (p *Pool) Unpriced() bool { return errors.Is(p.DescribeErr, providers.ErrUnsupported) }

// Consolidates reports whether consolidation is on, and has the prices that it needs.
func (p *Pool) Consolidates() bool {
	return p.When != v1alpha1.WhenNever && p.Fault == nil && (p.Catalogue != nil || p.Unpriced() && !p.Capabilities.Launch)
}

// OfferingOf is the offering that a launch is expected to get.
func (p *Pool) OfferingOf(launch *v1alpha1.LaunchRecord) (providers.Offering, bool) {
	if p.Catalogue == nil || len(launch.Choices) == 0 {
		return providers.Offering{}, false
	}
	return p.Catalogue.Offering(providers.Choice(launch.Choices[0]))
}

// GraceWith is the shortest grace period that the verdicts or the pool state, and the default if none does.
func (p *Pool) GraceWith(verdicts time.Duration) time.Duration {
	if grace := decision.Shortest(verdicts, p.Grace); grace != decision.NoGrace {
		return grace
	}
	return decision.DefaultGracePeriod
}

// Enforcing reports whether the pool enforces. It is a test to pass to Pools.Any.
func Enforcing(p *Pool) bool { return p.Enforces }

// ForProvider is the named pool as its provider sees it, whether or not it still exists.
func ForProvider(cluster *view.Cluster, name string) providers.Pool {
	if pool := cluster.Pool(name); pool != nil {
		return providerPool(pool.TenurePool)
	}
	return providers.Pool{Name: name}
}

func providerPool(pool *v1alpha1.TenurePool) providers.Pool {
	spec := pool.Spec
	p := providers.Pool{
		Name: pool.Name, Drifts: driftOf(spec) != v1alpha1.DriftNever, Consolidates: whenOf(spec) != v1alpha1.WhenNever,
		MayLaunch: spec.Launch != nil && spec.Enforcement != v1alpha1.Observe,
		Expires:   slices.ContainsFunc(spec.Policies.Expiration, func(p v1alpha1.Policy) bool { return !p.Shadow && (p.Enabled == nil || *p.Enabled) }),
	}
	if spec.Launch != nil && spec.NodeSelector != nil {
		p.GrowSelector = growSelector(spec)
	}
	if spec.ProviderConfig != nil {
		p.Config = spec.ProviderConfig.Raw
	}
	return p
}
