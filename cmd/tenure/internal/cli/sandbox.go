package cli

import (
	"context"
	"errors"
	"fmt"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"
	crlog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/tenure-project/tenure/internal/badinput"
	"github.com/tenure-project/tenure/internal/duration"
	"github.com/tenure-project/tenure/internal/test/sandbox"
	"github.com/tenure-project/tenure/providers/sim"
)

const (
	sandboxGroup = "demo"
	// With less, a healthy node's lease would seem stale whenever the machine is busy.
	leastNodeGracePeriod = 5 * time.Second
)

func newSandboxCommand(g *globals) *cobra.Command {
	options := sandbox.Options{Cloud: sim.Options{BootDelay: 5 * time.Second, RebootDelay: 5 * time.Second, TerminationDelay: 2 * time.Second}}
	options.ControlPlane.NodeMonitorGracePeriod = 50 * time.Second
	group := sandbox.NodeGroup{Name: sandboxGroup}
	cmd := &cobra.Command{
		Use:   "sandbox",
		Short: "Run a real local control plane, with simulated machines",
		Long: `Run etcd, kube-apiserver, kube-controller-manager and kube-scheduler on loopback,
with a simulated cloud and a simulated kubelet for each of its machines. Tenure's
CRDs and roles are installed. No container runs.

It prints the line that points a shell at it, and runs until it is interrupted.
Then it removes all that it made. "make tools" installs the four programs.`,
		Example: `  tenure sandbox

  # In another terminal, after the "export" line that it prints:
  tenure sandbox add gpu --type gpu-8
  tenure sandbox break gpu-1 --condition Ready --since 30m`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if grace := options.ControlPlane.NodeMonitorGracePeriod; grace < leastNodeGracePeriod {
				return badinput.Errorf("--node-monitor-grace-period: %s is too short: give at least %s", grace, leastNodeGracePeriod)
			}
			if err := group.Validate(); err != nil {
				return badinput.In("--nodes", err)
			}
			return runSandbox(cmd, options, group)
		},
	}
	flags := cmd.Flags()
	flags.IntVar(&group.Count, "nodes", 3, "how many nodes to start with")
	flags.Var((*duration.Value)(&options.Cloud.BootDelay), "boot-delay", "how long a launched machine takes to boot")
	flags.Var((*duration.Value)(&options.Cloud.RebootDelay), "reboot-delay", "how long a reboot takes")
	flags.Var((*duration.Value)(&options.Cloud.TerminationDelay), "termination-delay", "how long a termination takes")
	flags.Var((*duration.Value)(&options.ControlPlane.NodeMonitorGracePeriod), "node-monitor-grace-period", "how long a silent node takes to turn Unknown")
	flags.BoolVar(&options.ControlPlane.Audit, "audit", false, "log every request of Tenure's service account")
	cmd.AddCommand(newSandboxAdd(g), newSandboxBreak(g), newSandboxHeal(g), newSandboxFault(g), newSandboxInstances(g))
	return cmd
}

func runSandbox(cmd *cobra.Command, options sandbox.Options, group sandbox.NodeGroup) (err error) {
	// Closing the terminal is as good a way to stop as Ctrl-C.
	ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGHUP)
	defer stop()
	klog.SetLogger(logr.Discard())
	crlog.SetLogger(logr.Discard())

	messages := newPage(cmd.ErrOrStderr())
	messages.linef("Starting the control plane...")
	s, err := sandbox.Start(ctx, options)
	if err != nil {
		return unlessInterrupted(ctx, err)
	}
	defer func() { err = errors.Join(err, s.Stop()) }()
	if _, err := s.AddNodes(ctx, group); err != nil {
		return unlessInterrupted(ctx, err)
	}

	messages.linef("The sandbox is up, with %s labelled %s=%s.", count(group.Count, "node"), sandbox.LabelGroup, group.Name)
	messages.linef("Its logs are in %s. Ctrl-C stops it and removes them.", s.Dir)
	messages.linef("To run the controller with only its shipped role: tenure run --kubeconfig %s", shellWord(s.Tenure.Kubeconfig))
	messages.linef("To use it as the admin, in another terminal:")
	if _, err := fmt.Fprintf(cmd.OutOrStdout(), "export KUBECONFIG=%s\n", shellWord(s.Admin.Kubeconfig)); err != nil {
		return err
	}
	select {
	case <-ctx.Done():
		return nil
	case err := <-s.Failed():
		return unlessInterrupted(ctx, err)
	}
}

func unlessInterrupted(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// shellWord quotes text so that a shell takes it as it is.
func shellWord(text string) string {
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
