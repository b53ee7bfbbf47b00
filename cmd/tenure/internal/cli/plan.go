package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tenure-project/tenure/cmd/tenure/internal/decisionlog"
	"github.com/tenure-project/tenure/core"
	"github.com/tenure-project/tenure/internal/badinput"
	"github.com/tenure-project/tenure/internal/textfile"
	"github.com/tenure-project/tenure/plugins"
	"github.com/tenure-project/tenure/plugins/loader"
	"github.com/tenure-project/tenure/providers"
)

// dumpCommand prints every kind that a plan reads, but for Tenure's own.
const dumpCommand = "kubectl get nodes,pods,pdb,deployments,rs,sts,ds,ns,pvc,pv,sc,csinodes,volumeattachments -A -o json"

// devicesCommand is apart, since kubectl prints nothing if a cluster lacks one of the kinds that it is asked for.
const devicesCommand = "kubectl get resourceslices,deviceclasses,resourceclaims,resourceclaimtemplates -A -o json"

// maxCatalogSize is several times the largest region's.
const maxCatalogSize = 64 << 20

func newPlanCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plan",
		Short: "Show what would happen now, and why",
		Long: `Show what the controller would do now, and why. Nothing is changed.

It reads the live cluster, or with -f only files: a dump of a cluster, and pools.
With -f it calls no cluster and no cloud, takes every instance to be running, and
decides as of the latest time in the dump. -f also takes the output of kubectl
cluster-info dump -A, as a file or a folder.
A pool written by hand takes the place of a dumped one of the same name.

Without --config, a pool that uses a plugin is shown as the controller last stored
it. That needs the pool as the controller has it, and in a dump its Tenures too:
  kubectl get tenurepools,tenures -o json >> cluster.json

Where pods claim devices, add those to the dump:
  ` + devicesCommand + ` >> cluster.json

With --compare it exits with 1 if any hook would fail with the other file, if no
pool holds a node, or if a plugin whose code differs was never run.`,
		Example: `  tenure plan

  # Try a pool on a cluster that has nothing of Tenure's installed
  ` + dumpCommand + ` > cluster.json
  tenure plan -f cluster.json -f pool.yaml

  # What would upgrading the plugins change?
  tenure plan --config tenure.yaml --compare next/tenure.yaml`,
		Args: cobra.NoArgs,
	}
	planning, out := addPlanningFlags(cmd, g), addOutputFlag(cmd)
	all := cmd.Flags().Bool("all", false, "list every node in the table, however many there are")
	other := cmd.Flags().String("compare", "", "show only the nodes whose decision would change with the plugins of this other tenure.yaml `file`")
	failOnChange := cmd.Flags().Bool("fail-on-change", false, "with --compare, exit with 1 if any node's decision would change")
	decisionLog := addDecisionLogFlag(cmd, "")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		// An unset variable in a pipeline must not pass for a comparison that found nothing.
		if *other == "" && (*failOnChange || cmd.Flags().Changed("compare")) {
			return badinput.Errorf("--compare: give the other tenure.yaml")
		}
		return decisionLog.offline(func(log *decisionlog.Log) error {
			if *other != "" {
				differences, err := planning.compare(cmd, *other, log)
				if err != nil {
					return err
				}
				defer out.warn(cmd, differences.Warnings)
				err = out.print(cmd.OutOrStdout(), differences, func(p *page) { differences.print(p, rowLimit(*all)) })
				return errors.Join(err, differences.fault(*failOnChange))
			}
			return planning.with(cmd, func(snapshot *core.Snapshot, options core.PlanOptions) error {
				// A tenure.yaml that lacks a pool's plugin is a fault that a pipeline must hear of.
				options.Plugins, options.UseStored = log.Wrap(options.Plugins), !cmd.Flags().Changed("now")
				options.NeedsPlugins = g.config != ""
				report, err := core.Plan(cmd.Context(), snapshot, options)
				if err != nil {
					return err
				}
				defer out.warn(cmd, report.Warnings)
				return out.print(cmd.OutOrStdout(), report, func(p *page) { printPlan(p, report, rowLimit(*all)) })
			})
		})
	}
	return cmd
}

// planning is the flags that plan and explain share.
type planning struct {
	source  source
	wiring  wiring
	catalog *string
	scoring *providers.Scoring
}

func addPlanningFlags(cmd *cobra.Command, g *globals) planning {
	return planning{
		source: addSourceFlags(cmd, g), wiring: addWiringFlags(cmd, g), scoring: addScoringFlag(cmd),
		catalog: cmd.Flags().String("catalog", "", "take prices, and with -f a cloud's offerings, from this `file`, which tenure catalog writes"),
	}
}

// with reads the cluster last, since that may take a minute, and all else fails in a moment.
// The snapshot has the reads of the other plugins too.
func (p planning) with(cmd *cobra.Command, use func(*core.Snapshot, core.PlanOptions) error, others ...plugins.Plugin) error {
	cluster, err := p.source.cluster()
	if err != nil {
		return err
	}
	catalog, err := readCatalog(*p.catalog)
	if err != nil {
		return err
	}
	return p.wiring.with(cmd.Context(), cluster, quietLog(cmd), func(loaded *loader.Set, built providerSet) error {
		snapshot, err := p.source.read(cmd, slices.Concat(loaded.Plugins(), others)...)
		if err != nil {
			return err
		}
		err = use(snapshot, core.PlanOptions{Plugins: loaded.Plugins(), Providers: built, Catalog: catalog, Scoring: *p.scoring})
		if badinput.Is(err) && p.wiring.globals.config == "" && strings.Contains(err.Error(), "tenure.yaml") {
			return fmt.Errorf("%w\nNo tenure.yaml was loaded: name it with --config", err)
		}
		return err
	})
}

// readCatalog returns nil if no file is named.
func readCatalog(path string) ([]providers.Offering, error) {
	if path == "" {
		return nil, nil
	}
	text, err := textfile.Read(path, maxCatalogSize)
	if err != nil {
		return nil, err
	}
	var catalog struct {
		Offerings []providers.Offering `json:"offerings"`
	}
	if err := textfile.Unmarshal(text, &catalog); err != nil {
		return nil, badinput.In(path, err)
	}
	if len(catalog.Offerings) == 0 {
		return nil, badinput.Errorf("%s: offerings: there are none: write the file with tenure catalog", path)
	}
	for i, offering := range catalog.Offerings {
		at := fmt.Sprintf("%s: offerings[%d]", path, i)
		if offering.InstanceType == "" || len(offering.Allocatable) == 0 {
			return nil, badinput.Errorf("%s: give instanceType and allocatable", at)
		}
		if offering.Price <= 0 {
			return nil, badinput.Errorf("%s.price: is missing or %v: give the price of an hour, above 0", at, offering.Price)
		}
		if kind := offering.CapacityType; kind != providers.OnDemand && kind != providers.Spot {
			return nil, badinput.Errorf("%s.capacityType: %.40q is not allowed: give %s or %s", at, kind, providers.OnDemand, providers.Spot)
		}
	}
	return catalog.Offerings, nil
}
