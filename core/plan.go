package core

import (
	"context"
	"errors"
	"slices"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/handwritten"
	"github.com/tenure-project/tenure/core/internal/policy"
	"github.com/tenure-project/tenure/core/internal/preview"
	"github.com/tenure-project/tenure/core/internal/schedule"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/internal/ec2prices"
	"github.com/tenure-project/tenure/plugins"
	"github.com/tenure-project/tenure/providers"
)

// PlanOptions is what Plan and Explain work with.
type PlanOptions struct {
	// Plugins must include the built-in.
	Plugins []plugins.Plugin
	// Providers are by the names that pools give them. They are asked questions
	// about a live cluster, and about one read from files, none.
	Providers map[string]providers.Provider
	// Catalog is a cloud's offerings, for a cluster read from files. Without it,
	// the launches and consolidation of pools in a cloud are left out. In any cluster,
	// it gives the saving of removing a node whose provider knows no prices.
	Catalog []providers.Offering
	// Scoring is the scheduler's, unless a provider reports it. Left out, it is LeastAllocated.
	Scoring providers.Scoring
	// UseStored adds what only the controller knows, such as the writes that are refused. Where a pool's plugin or provider is not
	// given, its nodes are reported as the controller stored them, unless the pool was edited in a file. Leave it out to ask "what if?".
	UseStored bool
	// NeedsPlugins makes a plugin or a provider that is not given an error, even with UseStored.
	NeedsPlugins bool
}

// Plan says what the controller would do now, and does none of it. A pool with a fault is an error.
func Plan(ctx context.Context, s *Snapshot, options PlanOptions) (*Report, error) {
	decided, policies, err := s.preview(ctx, options)
	if err == nil {
		err = s.poolFaults(decided.Faults, s.view.Pools(), options)
	}
	if err != nil {
		return nil, err
	}
	report := newReport(decided, s.now)
	report.Failures = policyFailures(report.Nodes, policies)
	shadow, warnings, err := s.shadow(ctx, options, decided, policies)
	if err != nil {
		return nil, err
	}
	report.Shadow, report.Warnings = shadow, slices.Concat(s.warnings, s.gaps(decided), report.Warnings, warnings)
	prices := newPriceList(options.Catalog)
	for i := range report.Nodes {
		prices.complete(&report.Nodes[i].Finding, s.view, s.view.Node(report.Nodes[i].Name))
	}
	if report.Warnings = append(report.Warnings, prices.warnings...); options.UseStored {
		s.useStored(report, options)
	}
	return report, nil
}

// poolFaults passes over the pools that are stood in for. If the controller finds fault with one too, its conditions say so.
func (s *Snapshot) poolFaults(faults map[string]error, pools []*view.Pool, options PlanOptions) error {
	found := map[string]error{}
	for _, pool := range pools {
		if faults[pool.Name] == nil || s.notAtHand(pool, options) != "" {
			continue
		}
		if found[pool.Name] = faults[pool.Name]; options.UseStored && !options.NeedsPlugins && lacking(pool, options) != "" && len(pool.Status.Conditions) > 0 && !s.controllerHas(pool) {
			found[pool.Name] = errors.Join(faults[pool.Name], errors.New("what the controller stored cannot stand in, since the pool was edited, or the files lack its Tenures"))
		}
	}
	return preview.PoolFaults(found, s.files.PoolFiles)
}

func (s *Snapshot) preview(ctx context.Context, options PlanOptions) (decision.Report, *policy.Evaluator, error) {
	s.view.SetScoring(options.Scoring)
	known := s.providers(options)
	if !s.live {
		completed, err := handwritten.Complete(ctx, s.view, options.Plugins, known, s.now)
		if err != nil {
			return decision.Report{}, nil, err
		}
		for _, tenure := range completed {
			// The view would take it for no newer than the one that it has.
			s.view.DeleteTenure(tenure.Name, tenure.UID)
			s.view.SetTenure(tenure)
		}
	}
	policies := policy.New(s.view, options.Plugins)
	decided, err := preview.Run(ctx, s.view, policies, known, s.now)
	return decided, policies, err
}

func (s *Snapshot) providers(options PlanOptions) map[string]providers.Provider {
	if s.live {
		return options.Providers
	}
	return preview.Offline(options.Providers, options.Catalog)
}

// gaps explains a plan that says less than its reader will expect.
func (s *Snapshot) gaps(decided decision.Report) []string {
	switch {
	case len(s.view.Pools()) == 0 && s.live:
		return []string{"the cluster has no TenurePool, so Tenure holds no node: apply one"}
	case len(s.view.Pools()) == 0:
		return []string{"the files have no TenurePool, so Tenure holds no node: add one with another -f"}
	case len(s.view.Nodes()) == 0 && len(s.view.UnboundPods())+len(decided.Launches) == 0 && !s.live:
		return []string{"the files have no Node: add a dump of the cluster with another -f, or leave out -f to read the live one"}
	case len(s.view.Nodes()) > 0 && len(decided.Nodes)+len(decided.Launches) == 0:
		return []string{"no pool holds any node: compare the pools' spec.nodeSelector with the nodes' labels"}
	default:
		return nil
	}
}

// priceList knows what the engine does not: a provider that only copies nodes lists no offerings.
// It has no part in any decision.
type priceList struct {
	// catalog is nil where none was given.
	catalog  *schedule.Pool
	warnings []string
}

func newPriceList(catalog []providers.Offering) *priceList {
	if len(catalog) == 0 {
		return &priceList{}
	}
	return &priceList{catalog: schedule.NewPool("", nil, catalog)}
}

// complete gives the saving of a node that consolidation would remove, if the engine could not. A saving is taken
// away if the dump cannot back it, or if the node does not say which machine Tenure would have to end.
func (l *priceList) complete(f *Finding, cluster *view.Cluster, node *view.Node) {
	if f.Reason.Consolidates() && f.Unproven() {
		f.Saving, f.Why = 0, "it may not be needed, but the dump lacks what would show that"
		return
	}
	if f.Reason.Consolidates() && node != nil && node.ProviderID == "" {
		f.Saving = 0
		return
	}
	if !f.Reason.Consolidates() || f.Action != v1alpha1.Remove || f.Saving != 0 || node == nil {
		return
	}
	if l.catalog != nil {
		f.Saving, _ = l.catalog.Price(node)
	} else if f.Saving = ec2prices.Of(node.InstanceType(), node.CapacityType(), node.Labels); f.Saving > 0 {
		l.warnings = []string{"the saving is at EC2's list prices in us-east-1: give --catalog for those of your region, and for spot"}
	}
	if pool, _ := cluster.PoolOf(node); pool != nil && pool.Fault == nil {
		f.Saving = schedule.NewPrices(pool.Spec.Prices).Of(node.Labels, node.CapacityType(), f.Saving)
	}
}

// Unproven reports whether the finding is blocked because a dump lacks pods or volumes.
func (f Finding) Unproven() bool {
	return slices.ContainsFunc(f.BlockedBy, func(b Blocker) bool { return b.Kind == string(decision.MissingFromDump) })
}
