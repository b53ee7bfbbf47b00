package core

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"k8s.io/client-go/rest"

	"github.com/tenure-project/tenure/core/internal/controller"
	"github.com/tenure-project/tenure/core/internal/engine"
	"github.com/tenure-project/tenure/plugins"
	"github.com/tenure-project/tenure/providers"
)

// Waits are the engine's own waits. Each has a flag of `tenure run`, whose help describes it.
type Waits = engine.Waits

// DefaultWaits returns the waits that suit a cloud.
func DefaultWaits() Waits { return engine.DefaultWaits() }

// DefaultLeaseDuration is how long a standby waits for a leader that has fallen silent.
const DefaultLeaseDuration = 15 * time.Second

// RunOptions is what the controller works with.
type RunOptions struct {
	// Plugins must include the built-in.
	Plugins []plugins.Plugin
	// Providers are by the names that pools give them.
	Providers map[string]providers.Provider
	// Waits, if left out, are DefaultWaits.
	Waits Waits
	// NodeName is the node that the controller runs on, which is never given up before its replacement is Ready.
	NodeName string
	// LeaseNamespace holds the lease. Left out, there is no leader election, and only one controller may run.
	LeaseNamespace string
	// LeaseDuration, if left out, is DefaultLeaseDuration.
	LeaseDuration time.Duration
	// HealthAddress serves /healthz and /readyz, and MetricsAddress /metrics. Left out, nothing listens.
	HealthAddress, MetricsAddress string
	// Log, if left out, is slog's default.
	Log *slog.Logger
}

// Run is the controller. It returns nil once ctx has ended. It returns an error
// when it cannot start or has lost the lease, and the process must then end.
func Run(ctx context.Context, cluster *rest.Config, options RunOptions) error {
	return controller.Run(ctx, cluster, controller.Options{
		Engine:         engine.Options{Waits: cmp.Or(options.Waits, DefaultWaits()), Providers: options.Providers, OwnNode: options.NodeName},
		Plugins:        options.Plugins,
		LeaseNamespace: options.LeaseNamespace,
		LeaseDuration:  cmp.Or(options.LeaseDuration, DefaultLeaseDuration),
		HealthAddress:  options.HealthAddress,
		MetricsAddress: options.MetricsAddress,
		Log:            cmp.Or(options.Log, slog.Default()),
	})
}
