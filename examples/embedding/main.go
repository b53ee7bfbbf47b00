// Command embedding is a controller of one's own: Tenure's engine, with a native
// plugin and the provider for Auto Scaling groups. It reads CLUSTER_NAME and NODE_NAME.
package main

import (
	"context"
	"log"
	"log/slog"
	"os"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	runtimelog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"

	"github.com/tenure-project/tenure/core"
	"github.com/tenure-project/tenure/plugins/loader"
	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/providers/autoscaling"
)

func main() {
	runtimelog.SetLogger(logr.FromSlogHandler(slog.Default().Handler()))
	cluster, err := config.GetConfig()
	if err != nil {
		log.Fatal(err)
	}
	lease := new(core.Lease)
	groups := autoscaling.New(autoscaling.Options{ClusterName: os.Getenv("CLUSTER_NAME"), Fence: lease.Check})
	if err := run(signals.SetupSignalHandler(), cluster, lease, map[string]providers.Provider{"autoscaling": groups}); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, cluster *rest.Config, lease *core.Lease, byName map[string]providers.Provider) error {
	builtin, err := loader.Load(ctx, "", loader.Options{})
	if err != nil {
		return err
	}
	defer builtin.Close()

	return core.Run(ctx, cluster, core.RunOptions{
		Plugins:        append(builtin.Plugins(), decommission{}),
		Providers:      byName,
		Lease:          lease,
		LeaseNamespace: "tenure-system",
		NodeName:       os.Getenv("NODE_NAME"),
	})
}
