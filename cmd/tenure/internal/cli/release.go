package cli

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/tenure-project/tenure/core"
	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/internal/duration"
	"github.com/tenure-project/tenure/plugins/loader"
)

func newReleaseCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "release",
		Short: "Leave for good: take all that is Tenure's off the nodes",
		Long: `Take every taint, cordon, label, finalizer and annotation of Tenure's off the nodes,
terminate the empty replacements of nodes that now stay, and list the instances that
nothing manages any more. No pod is evicted. What others have set is left as it is.
It also removes the annotations of tenure pause --all from the Namespace ` + v1alpha1.PauseNamespace + `.

It refuses while any pool enforces. It is safe to run again, and then does what is left.
Give it the controller's --config and --cluster-name, so that it can reach the instances.`,
		Example: `  kubectl delete tenurepools --all
  tenure release --cluster-name production`,
		Args: cobra.NoArgs,
	}
	wire, out := addWiringFlags(cmd, g), addOutputFlag(cmd)
	timeout := duration.Value(10 * time.Minute)
	cmd.Flags().Var(&timeout, "timeout", "how long to go on, most of it waiting for instances to terminate")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cluster, err := g.restConfig()
		if err != nil {
			return err
		}
		return wire.with(cmd.Context(), cluster, quietLog(cmd), func(_ *loader.Set, built providerSet) error {
			ctx, cancel := context.WithTimeout(cmd.Context(), time.Duration(timeout))
			defer cancel()
			released, err := core.Release(ctx, cluster, built)
			if err != nil && len(released.Cleaned)+len(released.Terminated)+len(released.Unmanaged)+len(released.Kept) == 0 {
				return err
			}
			if err == nil {
				forgetClusterPause(cmd, g)
			}
			return errors.Join(err, out.print(cmd.OutOrStdout(), released, func(p *page) { printReleased(p, released) }))
		})
	}
	return cmd
}

// forgetClusterPause removes what `tenure pause --all` stored outside the pools. It only warns, since the nodes are free all the same.
func forgetClusterPause(cmd *cobra.Command, g *globals) {
	api, err := g.client()
	if err == nil {
		_, _, err = editPauses(cmd.Context(), api, pauseNamespace(api), noPauses)
	}
	if err != nil {
		warn(cmd, "the annotations of tenure pause --all, if there are any, stay on the Namespace "+v1alpha1.PauseNamespace+": "+err.Error())
	}
}

func printReleased(p *page, released core.Released) {
	p.linef("Took Tenure's marks off %s%s", count(len(released.Cleaned), "node"), prefixed(": ", few(released.Cleaned)))
	printInstances(p, "Replacements that were not needed, and were terminated", released.Terminated)
	printInstances(p, "Instances that nothing manages now", released.Unmanaged)
	printInstances(p, "Kept instances, which run on, cordoned, until you terminate them", released.Kept)
}

// printInstances lists them all, however many: once the labels are gone, this is the only list.
func printInstances(p *page, heading string, instances []core.ReleasedInstance) {
	if len(instances) == 0 {
		return
	}
	rows := [][]string{{"INSTANCE", "NODE", "POOL"}}
	for _, instance := range instances {
		rows = append(rows, []string{instance.ProviderID, instance.Node, instance.Pool})
	}
	p.headingf("%s", heading)
	p.table(rows, nil)
}
