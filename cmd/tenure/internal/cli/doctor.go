package cli

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/tenure-project/tenure/cmd/tenure/internal/doctor"
	"github.com/tenure-project/tenure/core"
	"github.com/tenure-project/tenure/internal/badinput"
	"github.com/tenure-project/tenure/internal/checkup"
	"github.com/tenure-project/tenure/internal/duration"
	"github.com/tenure-project/tenure/internal/rights"
	"github.com/tenure-project/tenure/internal/textfile"
	"github.com/tenure-project/tenure/plugins/loader"
)

func newDoctorCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check the set-up of the cluster, of AWS and of each pool",
		Long: `Check the CRDs, the controller and its rights, and each pool. For pools on AWS, also check
the interruption queue, subnets, security groups, images and the nodes' role, and make the dry
runs of a launch. Each failure comes with its remedy. Nothing is changed.

It uses your kubeconfig and your AWS credentials. What the controller's own credentials allow
shows in the lines "controller says". The cluster's name, the queue and the region are the
installed controller's, unless you give them.

The exit status is 1 if a check failed or could not be made. Warnings leave it 0.`,
		Example: `  tenure doctor

  # Before Tenure is installed, or before a pool is applied
  tenure doctor -f pools.yaml --cluster-name demo`,
		Args: cobra.NoArgs,
	}
	wire, out, timeout := addWiringFlags(cmd, g), addOutputFlag(cmd), 2*time.Minute
	files := cmd.Flags().StringArrayP("filename", "f", nil, "check the pools in this `file`, folder or -, in place of the cluster's (may be repeated)")
	accountFlag := cmd.Flags().String("service-account", "", "the controller's service account, as `namespace/name` (default: that of its Deployment)")
	cmd.Flags().Var((*duration.Value)(&timeout), "timeout", "how long all the checks may take")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		account, err := parseAccount(*accountFlag)
		if err != nil {
			return err
		}
		if timeout <= 0 {
			return badinput.Errorf("--timeout is %s: give more than 0", timeout)
		}
		setup, fromFiles := core.NewSetup(), len(*files) > 0
		if fromFiles {
			if _, err := interruptibly(cmd.Context(), func() (struct{}, error) { return struct{}{}, setup.ReadPoolFiles(*files, cmd.InOrStdin()) }); err != nil {
				return err
			}
			if len(setup.Pools(nil)) == 0 {
				return badinput.Errorf("-f: the files have no TenurePool: name those that do, or leave out -f to check the cluster's")
			}
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), timeout)
		defer cancel()
		cluster, err := examineCluster(ctx, g, setup, fromFiles, timeout/2)
		if err != nil {
			return err
		}
		controller := &cluster.Controller
		controller.Account = cmp.Or(account, controller.Account)
		if err := followController(wire, *controller); err != nil {
			return err
		}
		// What a provider would log, its checks say.
		return wire.with(ctx, cluster.Config, slog.New(slog.DiscardHandler), func(_ *loader.Set, built providerSet) error {
			report := doctor.Run(ctx, cluster, setup, doctor.Options{Providers: built, FromFiles: fromFiles, OnEKS: wire.aws.ClusterName != ""})
			if err := cmp.Or(cmd.Context().Err(), out.print(cmd.OutOrStdout(), report, func(p *page) { printChecks(p, report) })); err != nil {
				return err
			}
			if failed := report.Count(checkup.Failed); failed > 0 {
				return fmt.Errorf("%s failed", count(failed, "check"))
			}
			return nil
		})
	}
	return cmd
}

func parseAccount(text string) (rights.Account, error) {
	namespace, name, _ := strings.Cut(text, "/")
	if text != "" && (namespace == "" || name == "" || strings.Contains(name, "/")) {
		return rights.Account{}, badinput.Errorf("--service-account is %q: give its namespace and name, such as tenure-system/tenure", text)
	}
	return rights.Account{Namespace: namespace, Name: name}, nil
}

// examineCluster has a limit of its own, so that a cluster that hangs leaves time for AWS.
func examineCluster(ctx context.Context, g *globals, setup *core.Setup, fromFiles bool, limit time.Duration) (*doctor.Cluster, error) {
	if _, err := g.clientConfig().ClientConfig(); fromFiles && clientcmd.IsEmptyConfig(err) {
		return doctor.NoCluster(), nil
	}
	config, err := g.restConfig()
	if err != nil {
		return nil, err
	}
	api, err := g.client()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	return doctor.Examine(ctx, config, api, setup, fromFiles), nil
}

// followController takes from the controller the settings for AWS that were not given.
func followController(wire wiring, controller doctor.Controller) error {
	wire.aws.ClusterName = cmp.Or(wire.aws.ClusterName, controller.ClusterName)
	wire.aws.InterruptionQueue = cmp.Or(wire.aws.InterruptionQueue, controller.Queue)
	wire.aws.Rebalance = wire.aws.Rebalance || controller.Rebalance
	if controller.Region == "" || os.Getenv("AWS_REGION") != "" {
		return nil
	}
	// Every provider reads it from there, external ones too.
	return os.Setenv("AWS_REGION", controller.Region)
}

var resultColours = map[checkup.Result]colour{checkup.OK: green, checkup.Warning: yellow, checkup.Failed: red}

func printChecks(p *page, report doctor.Report) {
	p.say(fmt.Sprintf("%s: %d failed, %s, %d skipped", count(len(report.Checks), "check"),
		report.Count(checkup.Failed), count(report.Count(checkup.Warning), "warning"), report.Count(checkup.Skipped)))
	width, subject := 0, ""
	for _, check := range report.Checks {
		width = max(width, len(check.Name))
	}
	for _, check := range report.Checks {
		if check.Subject != subject {
			subject = check.Subject
			p.headingf("%s", subject)
		}
		p.write(fmt.Sprintf("  %s  %-*s  %s", p.paint(resultColours[check.Result], fmt.Sprintf("%-7s", check.Result)), width, check.Name, textfile.Safe(check.Detail)))
		if check.Remedy != "" {
			p.linef("%*s  Remedy: %s", len("  warning  ")+width, "", check.Remedy)
		}
	}
}
