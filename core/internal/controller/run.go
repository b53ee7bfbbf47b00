// Package controller drives the engine against a real cluster. It supplies the
// clock, the watches and the dispatch, and decides nothing.
package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/leaderelection"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	registry "sigs.k8s.io/controller-runtime/pkg/metrics"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/tenure-project/tenure/core/internal/engine"
	"github.com/tenure-project/tenure/core/internal/kube"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/internal/fence"
	"github.com/tenure-project/tenure/plugins"
	"github.com/tenure-project/tenure/providers"
)

// Options are core.RunOptions, with the defaults filled in.
type Options struct {
	Engine         engine.Options
	Scoring        providers.Scoring
	Plugins        []plugins.Plugin
	LeaseNamespace string
	LeaseDuration  time.Duration
	Lease          *Lease
	HealthAddress  string
	MetricsAddress string
	Log            *slog.Logger

	HistoryRetention time.Duration
}

// Run is the controller. It returns nil when ctx ends, and an error when it
// cannot start or loses the lease.
func Run(ctx context.Context, config *rest.Config, options Options) error {
	// This covers Events and the lease itself: on its way out, client-go would hand over a lease that is another's by now.
	config = fence.Check(options.Lease.Check).Config(config)
	client, err := kube.New(config)
	if err != nil {
		return err
	}
	if err := checkAccess(ctx, client); err != nil {
		if ctx.Err() != nil {
			return nil
		}
		return err
	}
	// Calls under way outlive ctx by a moment, but never this function, which a lost lease ends at once.
	calls, stopCalls := context.WithCancel(context.WithoutCancel(ctx))
	defer stopCalls()
	l := newLoop(calls, client, options)
	if err := registry.Registry.Register(l.metrics); err != nil {
		return err
	}
	defer registry.Registry.Unregister(l.metrics)
	for _, collector := range runtimeCollectors() {
		_ = registry.Registry.Register(collector) // A program that embeds Tenure may have them already.
	}

	mgr, err := newManager(config, options)
	if err != nil {
		return err
	}
	// A standby is ready too, or a rolling update would wait for ever.
	err = errors.Join(mgr.AddReadyzCheck("ping", healthz.Ping), mgr.AddHealthzCheck("loop", l.healthy), mgr.Add(manager.RunnableFunc(l.run)))
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	done := make(chan error, 1)
	go func() { done <- mgr.Start(logr.NewContextWithSlogLogger(ctx, options.Log)) }()
	return options.Lease.await(done)
}

// checkAccess turns a missing CRD or permission into one clear error, where a watch would only retry.
func checkAccess(ctx context.Context, client *kube.Client) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for _, kind := range view.RequiredKinds {
		err := client.Probe(ctx, kind)
		if apierrors.IsForbidden(err) {
			return fmt.Errorf("%w: bind the ClusterRole in deploy/rbac.yaml", err)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func newManager(config *rest.Config, options Options) (manager.Manager, error) {
	elect := options.LeaseNamespace != ""
	// The proportions are those of Kubernetes' own 15s, 10s and 2s.
	renewDeadline, retryPeriod := options.LeaseDuration*2/3, options.LeaseDuration*2/15
	lock := &watchedLock{lease: options.Lease, renewDeadline: renewDeadline}
	mgr, err := manager.New(config, manager.Options{
		Logger:                 logr.FromSlogHandler(options.Log.Handler()),
		HealthProbeBindAddress: options.HealthAddress,
		// Left empty, it would listen on every interface.
		Metrics:                             metricsserver.Options{BindAddress: cmp.Or(options.MetricsAddress, "0")},
		LeaderElection:                      elect,
		LeaderElectionID:                    kube.LeaseName,
		LeaderElectionResourceLockInterface: lock,
		LeaderElectionReleaseOnCancel:       true,
		LeaseDuration:                       &options.LeaseDuration,
		RenewDeadline:                       &renewDeadline,
		RetryPeriod:                         &retryPeriod,
	})
	if err != nil {
		return nil, err
	}
	// The real lock comes second, because it records its Events through the manager.
	lock.Interface, err = leaderelection.NewResourceLock(rest.CopyConfig(config), mgr, leaderelection.Options{
		LeaderElection: elect, LeaderElectionID: kube.LeaseName, LeaderElectionNamespace: options.LeaseNamespace, RenewDeadline: renewDeadline,
	})
	return mgr, err
}
