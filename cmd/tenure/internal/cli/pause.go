package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	authenticationv1 "k8s.io/api/authentication/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenure-project/tenure/cmd/tenure/internal/doctor"
	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/internal/badinput"
	"github.com/tenure-project/tenure/internal/duration"
)

const whatAPauseStops = `Stops:    repair, expiry, drift, consolidation, requested retirements, and launches for
          minNodes and spare. A drain under way stands still, and its node stays cordoned.
Goes on:  launches for pending pods, and the drain of a node that the cloud is about to take
          (a spot interruption, or maintenance that cannot wait). So does whatever Karpenter,
          cluster-autoscaler or an Auto Scaling group does by itself.
After it: drains go on, with their deadlines moved back by the length of the pause.
          An instance that is still stopped is terminated, unless its node has do-not-repair.`

func newPauseCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "pause (POOL... | --all)",
		Short: "The emergency stop: disrupt no more nodes, in some pools or all, for a time or until resumed",
		Long: `Stop Tenure from evicting pods, and from rebooting or terminating nodes. The pause lasts until
tenure resume, or with --for ends by itself. It records who you are, and outlasts restarts.

` + whatAPauseStops + `

If several users pause a pool, the pause that ends last holds. Pausing again replaces only your own.

You need the right to list and patch tenurepools. --all also holds pools that are created later.
For that it needs the right to get and patch the Namespace ` + v1alpha1.PauseNamespace + `.`,
		Example: `  # Stop everything for two hours
  tenure pause --all --for 2h --reason "database failover"

  # Stop one pool until tenure resume
  tenure pause general`,
	}
	all := addAllPoolsFlag(cmd, "every pool, and any that is created during the pause")
	var length duration.Value
	cmd.Flags().Var(&length, "for", "end the pause after this long, such as 30m, 2h or 1d")
	cmd.Flags().Lookup("for").DefValue = "0" // Help leaves that out.
	reason := cmd.Flags().String("reason", "", "`text` that tells others why")
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		if cmd.Flags().Changed("for") && time.Duration(length) < time.Second {
			return badinput.Errorf("--for is %s: give 1s or more, or leave it out to pause until tenure resume", length)
		}
		pools, err := g.findPools(cmd.Context(), names)
		if err != nil {
			return err
		}
		request := v1alpha1.PauseRequest{Reason: strings.Join(strings.Fields(*reason), " ")}
		// In an emergency, a long reason or a missing name is no cause to refuse.
		if len(request.Reason) > v1alpha1.MaxPauseReason {
			request.Reason = strings.ToValidUTF8(request.Reason[:v1alpha1.MaxPauseReason], "")
			warn(cmd, fmt.Sprintf("--reason was cut to %d bytes", v1alpha1.MaxPauseReason))
		}
		var now time.Time
		if request.By, now, err = whoAndWhen(cmd.Context(), pools.api); err != nil {
			warn(cmd, "the pause will name nobody, since the API server did not say who you are: "+err.Error())
		}
		if length > 0 {
			request.Until = now.Add(time.Duration(length))
		}
		p := newPage(cmd.OutOrStdout())
		paused, err := pools.pause(cmd.Context(), p, request, *all, now)
		if paused {
			p.write("\n" + whatAPauseStops)
			p.linef("tenure status shows the drains that now stand still. To end the pause: tenure resume %s", cmp.Or(strings.Join(names, " "), "--all"))
			if *all || length > 0 {
				warnOfOldController(cmd, g)
			}
		}
		return errors.Join(err, p.err)
	}
	return cmd
}

// whoAndWhen asks the API server. Its time is taken too: by a laptop's clock that is behind, a pause could be over at once.
func whoAndWhen(ctx context.Context, api client.Client) (user string, now time.Time, err error) {
	var review authenticationv1.SelfSubjectReview
	err = api.Create(ctx, &review)
	return review.Status.UserInfo.Username, cmp.Or(review.CreationTimestamp.Time, time.Now()).UTC().Truncate(time.Second), err
}

// pause reports whether it paused anything. One failure keeps no other pool running.
func (s *poolSelection) pause(ctx context.Context, p *page, request v1alpha1.PauseRequest, all bool, now time.Time) (paused bool, err error) {
	add := func(requests v1alpha1.PauseRequests) v1alpha1.PauseRequests { return requests.With(request, now) }
	faults := s.unknown
	var clusterWide v1alpha1.PauseRequests
	if request.ClusterWide = all; all {
		if _, clusterWide, err = editPauses(ctx, s.api, pauseNamespace(s.api), add); err != nil {
			request.ClusterWide = false
			faults = append(faults, fmt.Errorf("pools that are created later will NOT be paused: %w", err))
		}
	} else if namespace, err := pauseNamespace(s.api)(ctx); err == nil {
		// It is read only to say how long the pools stay paused.
		clusterWide = v1alpha1.PauseRequestsIn(namespace.GetAnnotations())
	}
	// With --all each pool gets a copy, since that is all that a controller of an earlier release reads.
	for _, name := range s.names {
		_, own, err := editPauses(ctx, s.api, poolNamed(s.api, name), add)
		if err != nil && !request.ClusterWide {
			faults = append(faults, fmt.Errorf("pool %s was not paused: %w", name, err))
			continue
		}
		paused = true
		longest, _ := append(own, clusterWide...).Longest(s.uids[name], now)
		p.linef("pool %s paused %s", name, howLong(longest, request, now))
	}
	if longest, found := clusterWide.Longest("", now); found && all {
		paused = true
		p.linef("any new pool will be paused %s", howLong(longest, request, now))
	}
	return paused, errors.Join(faults...)
}

// howLong says when a pause ends, and whose it is if that is later than was asked.
func howLong(longest, asked v1alpha1.PauseRequest, now time.Time) string {
	text := "until " + cmp.Or(when(longest.Until, now), "tenure resume")
	if longest.Outlasts(asked) {
		text += ", since a longer pause stands" + whose(longest)
	}
	return text
}

func whose(r v1alpha1.PauseRequest) string { return prefixed(", by ", r.By) + prefixed(": ", r.Reason) }

// warnOfOldController goes by the CRDs, since a controller of this release does not start on older ones.
func warnOfOldController(cmd *cobra.Command, g *globals) {
	if config, err := g.restConfig(); err == nil && errors.Is(doctor.CheckServedCRDs(cmd.Context(), config), doctor.ErrOldCRDs) {
		warn(cmd, "the cluster's Tenure is older than this command. It holds these pools, but may not end the pause by itself or hold new pools. "+
			"Run tenure resume when the pause is over")
	}
}

func addAllPoolsFlag(cmd *cobra.Command, usage string) *bool {
	all := cmd.Flags().Bool("all", false, usage)
	cmd.Args = func(_ *cobra.Command, names []string) error {
		if *all == (len(names) > 0) {
			return errors.New("give either the names of pools, or --all")
		}
		return nil
	}
	return all
}
