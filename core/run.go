package core

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"k8s.io/client-go/rest"

	"github.com/tenure-project/tenure/core/internal/call"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/controller"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine"
	"github.com/tenure-project/tenure/core/internal/kube"
	"github.com/tenure-project/tenure/core/internal/release"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/plugins"
	"github.com/tenure-project/tenure/providers"
)

// Waits are the engine's own waits. Each has a flag of `tenure run`, whose help describes it.
type Waits = clock.Waits

// DefaultWaits returns the waits that suit a cloud.
func DefaultWaits() Waits { return clock.DefaultWaits() }

// DefaultLeaseDuration is how long a standby waits for a leader that has fallen silent.
const DefaultLeaseDuration = 15 * time.Second

// Lease tells providers whether the controller may still make calls. The zero value is ready for one Run.
type Lease struct{ held controller.Lease }

// Check returns an error, for good, once the controller has led and its last
// renewal is past the renew deadline. It is cheap, and safe for concurrent use.
func (l *Lease) Check() error { return l.held.Check() }

// RunOptions is what the controller works with.
type RunOptions struct {
	// Plugins must include the built-in.
	Plugins []plugins.Plugin
	// Providers are by the names that pools give them.
	Providers map[string]providers.Provider
	// Waits, if left out, are DefaultWaits.
	Waits Waits
	// Scoring is the scheduler's, unless a provider reports it. Left out, it is LeastAllocated.
	Scoring providers.Scoring
	// NodeName is the node that the controller runs on, which is never given up before its replacement is Ready.
	NodeName string
	// Namespace holds the CronJobs of gates, and their Jobs. Left out, it is LeaseNamespace, or else "default".
	Namespace string
	// LeaseNamespace holds the lease. Left out, there is no leader election, and only one controller may run.
	LeaseNamespace string
	// LeaseDuration, if left out, is DefaultLeaseDuration.
	LeaseDuration time.Duration
	// Lease, if given, is kept up to date, so that Providers can call its Check just before each request. Without that,
	// a lost lease only cancels their contexts, which is too late for a request that is ready when a frozen process wakes.
	Lease *Lease
	// HealthAddress serves /healthz and /readyz, and MetricsAddress /metrics. Left out, nothing listens.
	HealthAddress, MetricsAddress string
	// HistoryRetention, if left out, is DefaultHistoryRetention.
	HistoryRetention time.Duration
	// Log, if left out, is slog's default.
	Log *slog.Logger
}

// Run is the controller. It returns nil once ctx has ended. It returns an error
// when it cannot start or has lost the lease, and the process must then end.
func Run(ctx context.Context, cluster *rest.Config, options RunOptions) error {
	return controller.Run(ctx, cluster, controller.Options{
		Engine: engine.Options{
			Waits: cmp.Or(options.Waits, DefaultWaits()), Providers: options.Providers, OwnNode: options.NodeName,
			Namespace: cmp.Or(options.Namespace, options.LeaseNamespace, "default"),
		},
		Scoring:        options.Scoring,
		Plugins:        options.Plugins,
		LeaseNamespace: options.LeaseNamespace,
		LeaseDuration:  cmp.Or(options.LeaseDuration, DefaultLeaseDuration),
		Lease:          &cmp.Or(options.Lease, new(Lease)).held,
		HealthAddress:  options.HealthAddress,
		MetricsAddress: options.MetricsAddress,
		Log:            cmp.Or(options.Log, slog.Default()),

		HistoryRetention: cmp.Or(options.HistoryRetention, DefaultHistoryRetention),
	})
}

// Released is what Release did. Its JSON form is that of `tenure release -o json`.
type Released = decision.Released

// ReleasedInstance is an instance that Released lists.
type ReleasedInstance = decision.Instance

// Release takes all that is Tenure's off the nodes, and terminates the empty
// replacements of nodes that now stay. It refuses while a pool enforces.
// Otherwise it does all that it can, and returns that even with an error.
func Release(ctx context.Context, cluster *rest.Config, known map[string]providers.Provider) (Released, error) {
	client, err := kube.New(cluster)
	if err != nil {
		return Released{}, err
	}
	c := view.New()
	for _, kind := range []view.Kind{view.PoolKind, view.TenureKind, view.NodeKind} {
		// The marks outlast the CRDs.
		if err := client.Load(ctx, c, time.Now(), kind); err != nil && !errors.Is(err, kube.ErrNoCRDs) {
			return Released{}, err
		}
	}
	return release.Run(ctx, c, call.World{Cluster: client, Providers: known}, DefaultWaits())
}
