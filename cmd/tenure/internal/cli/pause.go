package cli

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/internal/badinput"
	"github.com/tenure-project/tenure/internal/textfile"
)

func newPauseCommand(g *globals) *cobra.Command {
	return withPause(g, new("true"), "paused", &cobra.Command{
		Use:   "pause (POOL... | --all)",
		Short: "The emergency stop: disrupt no more nodes of a pool",
		Long: `Stop Tenure from disrupting a pool's nodes. Nothing starts, no taint is added, and nothing is
evicted, rebooted or terminated. Deadlines move back by the length of the pause.
Interrupted nodes and launches for pending pods go on.

It sets the annotation ` + v1alpha1.AnnotationPaused + ` on the pool.`,
		Example: "  tenure pause --all\n  tenure pause general",
	})
}

func newResumeCommand(g *globals) *cobra.Command {
	return withPause(g, nil, "resumed", &cobra.Command{
		Use:     "resume (POOL... | --all)",
		Short:   "End a pause",
		Long:    "End a pause. What was under way goes on, and what has fallen due starts, within the budgets.",
		Example: "  tenure plan    # what is waiting?\n  tenure resume general",
	})
}

// withPause has cmd give the pools' pause annotation that value.
func withPause(g *globals, value *string, done string, cmd *cobra.Command) *cobra.Command {
	all := cmd.Flags().Bool("all", false, "every pool")
	cmd.Args = func(_ *cobra.Command, names []string) error {
		if *all == (len(names) > 0) {
			return errors.New("give either the names of pools, or --all")
		}
		return nil
	}
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		api, err := g.client()
		if err != nil {
			return err
		}
		pools, err := listPools(cmd.Context(), api)
		if err != nil {
			return err
		}
		if len(pools) == 0 && *all {
			warn(cmd, "the cluster has no TenurePool")
		}
		// In an emergency, one slip or one failure must not keep the other pools running.
		var known []string
		var faults []error
		p := newPage(cmd.OutOrStdout())
		for _, pool := range pools {
			known = append(known, pool.Name)
			if !*all && !slices.Contains(names, pool.Name) {
				continue
			}
			pool.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("TenurePool"))
			if err := annotate(cmd.Context(), api, &pool, v1alpha1.AnnotationPaused, value); err != nil {
				faults = append(faults, fmt.Errorf("pool %s was not %s: %w", pool.Name, done, err))
			} else {
				p.linef("pool %s %s", pool.Name, done)
			}
		}
		for _, name := range names {
			if !slices.Contains(known, name) {
				faults = append(faults, badinput.Errorf("there is no pool %q: %s", name, textfile.Suggest(name, known)))
			}
		}
		return errors.Join(append(faults, p.err)...)
	}
	return cmd
}
