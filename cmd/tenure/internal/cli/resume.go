package cli

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
)

func newResumeCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "resume (POOL... | --all)",
		Short: "End a pause",
		Long: `End a pause, whoever asked for it. What was under way goes on, and what has fallen due starts,
within the budgets.

After tenure pause --all, resuming a pool by name frees only that pool. The other pools,
and any new one, stay paused until the pause runs out or you run tenure resume --all.`,
		Example: "  tenure plan    # what is waiting?\n  tenure resume general\n  tenure resume --all",
	}
	all := addAllPoolsFlag(cmd, "every pool")
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		ctx, now, p := cmd.Context(), time.Now(), newPage(cmd.OutOrStdout())
		pools, err := g.findPools(ctx, names)
		if err != nil {
			return err
		}
		lift := noPauses
		if !*all {
			lift = func(requests v1alpha1.PauseRequests) v1alpha1.PauseRequests {
				return requests.Excepting(slices.Collect(maps.Values(pools.uids))...)
			}
		}
		faults := pools.unknown
		before, after, notLifted := editPauses(ctx, pools.api, pauseNamespace(pools.api), lift)
		if notLifted != nil {
			warn(cmd, "a pause from tenure pause --all, if there is one, stays: "+notLifted.Error())
		}
		for _, name := range pools.names {
			if _, held := before.Longest(pools.uids[name], now); notLifted != nil && (held || pools.clusterWide[name]) {
				faults = append(faults, fmt.Errorf("pool %s was not resumed, since tenure pause --all holds it", name))
			} else if own, _, err := editPauses(ctx, pools.api, poolNamed(pools.api, name), noPauses); err != nil {
				faults = append(faults, fmt.Errorf("pool %s was not resumed: %w", name, err))
			} else if ended, found := append(own, before...).Longest(pools.uids[name], now); found {
				p.linef("pool %s resumed%s", name, prefixed(" from a pause", whose(ended)))
			} else {
				p.linef("pool %s was not paused", name)
			}
		}
		if stays, found := after.Longest("", now); found {
			p.linef("any new pool will still be paused %s; tenure resume --all ends that, and resumes every pool", howLong(stays, stays, now))
		} else if _, found := before.Longest("", now); found && notLifted == nil {
			p.linef("new pools will no longer be paused")
		} else if found && *all {
			faults = append(faults, errors.New("new pools will still be paused"))
		}
		return errors.Join(append(faults, p.err)...)
	}
	return cmd
}
