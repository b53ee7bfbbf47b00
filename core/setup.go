package core

import (
	"context"
	"io"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/dump"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/engine/pools"
	"github.com/tenure-project/tenure/core/internal/kube"
	"github.com/tenure-project/tenure/core/internal/schedule"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/providers"
)

// Setup is a cluster's pools and nodes, for checking the pools without a plan.
type Setup struct{ view *view.Cluster }

// NewSetup has no pools and no nodes.
func NewSetup() *Setup { return &Setup{view: view.New()} }

// ReadPoolFiles adds the pools in files, folders or "-" for stdin, and passes over other objects.
func (s *Setup) ReadPoolFiles(paths []string, stdin io.Reader) error {
	_, err := dump.Read(paths, stdin, nil, func(string, string) bool { return false }, func(object runtime.Object) error {
		if _, isPool := object.(*v1alpha1.TenurePool); isPool {
			s.view.Set(object, time.Now())
		}
		return nil
	})
	return err
}

// ReadPools adds the cluster's pools.
func (s *Setup) ReadPools(ctx context.Context, cluster *rest.Config) error {
	return s.read(ctx, cluster, view.PoolKind)
}

// ReadNodes adds the cluster's nodes.
func (s *Setup) ReadNodes(ctx context.Context, cluster *rest.Config) error {
	return s.read(ctx, cluster, view.NodeKind)
}

func (s *Setup) read(ctx context.Context, cluster *rest.Config, kind view.Kind) error {
	client, err := kube.New(cluster)
	if err != nil {
		return err
	}
	return client.Load(ctx, s.view, time.Now(), kind)
}

// PoolSetup is a pool as the controller would take it.
type PoolSetup struct {
	*v1alpha1.TenurePool
	// Fault is what is wrong with its spec, by Tenure's rules or its provider's.
	Fault error
	// ForProvider and Nodes are what the provider's Describe takes.
	ForProvider providers.Pool
	Nodes       []providers.Node

	settings pools.Settings
}

// Pools lists the pools by name. known are the providers, by the names that pools give them.
func (s *Setup) Pools(known map[string]providers.Provider) []PoolSetup {
	nodes := map[string][]providers.Node{}
	for _, node := range s.view.Nodes() {
		if pool, _ := s.view.PoolOf(node); pool != nil && node.ProviderID != "" {
			nodes[pool.Name] = append(nodes[pool.Name], fleet.ProviderNode(s.view, node))
		}
	}
	all := pools.New(s.view, &clock.Clock{Waits: clock.DefaultWaits()}, nil, known, false)
	all.Refresh()
	var setups []PoolSetup
	for _, p := range all.All() {
		setups = append(setups, PoolSetup{TenurePool: p.Source.TenurePool, Fault: p.Fault, ForProvider: p.ForProvider, Nodes: nodes[p.Name], settings: p.Settings})
	}
	return setups
}

// Launchable lists the offerings that meet the requirements of a pool that has launch and no Fault. If none does, whyNone gives the remedy.
func (p PoolSetup) Launchable(offerings []providers.Offering) (launchable []providers.Offering, whyNone string) {
	catalogue := schedule.NewPool(p.Name, p.Spec.Launch, offerings)
	for _, choice := range catalogue.Choices() {
		if offering, ok := catalogue.Offering(choice); ok {
			launchable = append(launchable, offering)
		}
	}
	if launchable == nil {
		return nil, p.settings.WhyNoOfferings(offerings)
	}
	return launchable, ""
}
