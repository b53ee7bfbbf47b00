package cli

import (
	"cmp"
	"errors"
	"io"
	"log/slog"
	"net"
	"os"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/klog/v2"
	runtimelog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/tenure-project/tenure/core"
	"github.com/tenure-project/tenure/internal/badinput"
	"github.com/tenure-project/tenure/internal/duration"
	"github.com/tenure-project/tenure/internal/textfile"
	"github.com/tenure-project/tenure/plugins/loader"
)

// shortestLease leaves time to renew it: a lease is stored in whole seconds.
const shortestLease = 2 * time.Second

func newRunCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Run the controller",
		Long: `Run the controller until it is stopped. It acts on every pool that is not in Observe.

All of its state is in the cluster, so it may be killed at any moment. Several may
run at once: one leads, and one that loses the lease exits with status 1.`,
		Example: `  tenure run --config tenure.yaml --cluster-name production

  # In a pod, with probes and metrics
  tenure run --health-address :8081 --metrics-address :8080

  # Bare metal boots slowly
  tenure run --launch-timeout 1h --reboot-timeout 45m`,
		Args: cobra.NoArgs,
	}
	options := core.RunOptions{Waits: core.DefaultWaits(), LeaseDuration: core.DefaultLeaseDuration, Lease: new(core.Lease), HistoryRetention: core.DefaultHistoryRetention}
	flags := cmd.Flags()
	elect := flags.Bool("leader-elect", true, "hold a lease, so that only one controller acts")
	own := flags.String("namespace", "", "the controller's own `namespace`, in which the Jobs of gates run (default: the lease's)")
	namespace := flags.String("leader-elect-namespace", "", "the lease's `namespace` (default: the pod's, or the kubeconfig context's)")
	flags.Var((*duration.Value)(&options.LeaseDuration), "leader-elect-lease-duration", "how long a standby waits for a leader that has fallen silent")
	flags.StringVar(&options.HealthAddress, "health-address", "", "serve /healthz and /readyz at this `address`, such as :8081")
	flags.StringVar(&options.MetricsAddress, "metrics-address", "", "serve /metrics at this `address`, such as :8080")
	flags.StringVar(&options.NodeName, "node-name", "", "the `node` that the controller runs on (default: $NODE_NAME)")
	flags.Var((*duration.Value)(&options.HistoryRetention), "history-retention", "how far back tenure history goes, as far as "+textfile.Size(core.MaxHistoryBytes)+" hold that")
	scoring := addScoringFlag(cmd)
	newLog := addLogFlags(cmd)
	checkWaits := addWaitFlags(flags, &options.Waits)
	decisionLog := addDecisionLogFlag(cmd, ", or - for standard output")
	wire := addWiringFlags(cmd, g)
	wire.fence, wire.aws.DryRuns = options.Lease.Check, true

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		err := errors.Join(checkWaits(), checkAddress("--health-address", options.HealthAddress), checkAddress("--metrics-address", options.MetricsAddress))
		if err != nil {
			return err
		}
		if *own != "" && len(validation.IsDNS1123Label(*own)) > 0 {
			return badinput.Errorf("--namespace is %q: give 1 to 63 lower-case letters, digits and dashes", *own)
		}
		if options.HistoryRetention == 0 {
			return badinput.Errorf("--history-retention is 0: give a longer time")
		}
		if options.LeaseDuration < shortestLease {
			return badinput.Errorf("--leader-elect-lease-duration is %s: give %s or more", options.LeaseDuration, shortestLease)
		}
		cluster, err := g.restConfig()
		if err != nil {
			return err
		}
		fallback, _, err := g.clientConfig().Namespace()
		if err != nil {
			return badinput.In("kubeconfig", err)
		}
		if options.Namespace = cmp.Or(*own, *namespace, fallback); *elect {
			options.LeaseNamespace = cmp.Or(*namespace, fallback)
		}
		options.NodeName = cmp.Or(options.NodeName, os.Getenv("NODE_NAME"))
		options.Scoring, options.Log = *scoring, newLog(cmd.ErrOrStderr())
		decisions, err := decisionLog.live(cmd, options.Log)
		if err != nil {
			return err
		}
		defer decisions.Close()
		return wire.with(cmd.Context(), cluster, options.Log, func(loaded *loader.Set, built providerSet) error {
			options.Plugins, options.Providers = decisions.Wrap(loaded.Plugins()), built
			options.Log.Info("starting", "version", version(), "server", cluster.Host)
			for _, plugin := range options.Plugins {
				info := plugin.Info()
				options.Log.Info("plugin loaded", "plugin", info.Name, "version", info.Version, "digest", info.Digest)
			}
			if err := requireCurrentCRDs(cmd.Context(), cluster, options.Log); err != nil {
				return err
			}
			return core.Run(cmd.Context(), cluster, options)
		})
	}
	return cmd
}

func checkAddress(flag, address string) error {
	if _, _, err := net.SplitHostPort(address); address != "" && err != nil {
		return badinput.Errorf("%s is %q: give a host and a port, such as 127.0.0.1:8080, or :8080 for every interface", flag, address)
	}
	return nil
}

// addLogFlags returns what makes the log, and makes it that of the Kubernetes libraries too.
func addLogFlags(cmd *cobra.Command) func(io.Writer) *slog.Logger {
	format := addChoiceFlag(cmd, "log-format", "", "the form of the log", "json", "text")
	level := addChoiceFlag(cmd, "log-level", "", "the least that is logged", "info", "debug", "warn", "error")
	handler := func(w io.Writer, level slog.Level) slog.Handler {
		if *format == "text" {
			return slog.NewTextHandler(w, &slog.HandlerOptions{Level: level})
		}
		return slog.NewJSONHandler(w, &slog.HandlerOptions{Level: level})
	}
	return func(w io.Writer) *slog.Logger {
		var least slog.Level
		_ = least.UnmarshalText([]byte(*level)) // The flag takes only its names.
		libraries := logr.FromSlogHandler(handler(w, max(least, slog.LevelInfo)))
		klog.SetLogger(libraries)
		runtimelog.SetLogger(libraries)
		return slog.New(handler(w, least))
	}
}

// addWaitFlags returns the check of what the flags were given.
func addWaitFlags(flags *pflag.FlagSet, waits *core.Waits) func() error {
	all := []struct {
		value *time.Duration
		// mayBeZero is false where no wait at all would fail everything at once, or spin.
		mayBeZero   bool
		name, usage string
	}{
		{&waits.TaintSettle, true, "taint-settle", "how long after the taint a pod may still land on a node"},
		{&waits.StuckDrain, false, "stuck-drain-timeout", "how long a Graceful drain goes without progress before it is called off"},
		{&waits.PodOverstay, true, "pod-overstay", "how long a terminating pod is awaited beyond its grace period"},
		{&waits.Detach, true, "detach-timeout", "the longest wait for volumes to detach"},
		{&waits.Down, false, "down-timeout", "how long a node is not Ready before its pods stop waiting for room; if silent, before they and its volumes stop being awaited"},
		{&waits.Launch, false, "launch-timeout", "how long a new node has to become Ready"},
		{&waits.Reboot, false, "reboot-timeout", "how long a rebooted node has to come back healthy"},
		{&waits.Proof, true, "repair-proof", "how long a node stays healthy to prove a repair or call one off, and a new one stays sick to fail its launch"},
		{&waits.FailurePause, false, "failure-pause", "the first pause after a failed launch or a retirement that was called off; each further one is longer"},
		{&waits.RestraintReset, false, "restraint-reset", "the time with nothing to repair after which repairs go one at a time again, and for which a node counts as new"},
		{&waits.Reconnect, true, "reconnect-grace", "how long kubelets get to report after a start, or after the API server was lost"},
		{&waits.NoCapacity, false, "no-capacity-pause", "how long an offering that could not be had is avoided"},
		{&waits.Batch, true, "batch-window", "the quiet that ends a batch of pending pods"},
		{&waits.Consolidate, true, "consolidation-interval", "the least time between consolidation plans"},
		{&waits.Poll, false, "poll-interval", "how often providers are asked about their instances"},
		{&waits.Lag, false, "max-lag", "the longest that a change may take to show in a watch, a provider's listing or the scheduler; a Node that is missing this long is gone"},
		{&waits.Retention, true, "retention", "how long a Retired Tenure stays"},
	}
	for _, wait := range all {
		flags.Var((*duration.Value)(wait.value), wait.name, wait.usage)
	}
	return func() error {
		for _, wait := range all {
			if *wait.value == 0 && !wait.mayBeZero {
				return badinput.Errorf("--%s is 0: give a longer time", wait.name)
			}
		}
		return nil
	}
}
