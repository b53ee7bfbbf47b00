package cli

import (
	"github.com/spf13/cobra"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tenure-project/tenure/cmd/tenure/internal/firstpools"
	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/internal/karpenterapi"
	"github.com/tenure-project/tenure/internal/manifest"
)

func newInitCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Write first pools for a cluster as it is",
		Long: `Write a commented pool for each group of nodes, from the live cluster or with -f from a dump.
It changes nothing. -f also takes kubectl cluster-info dump -A, as a file or a folder.

It knows the groups of EKS, eksctl, Karpenter, kOps, AKS, GKE, DOKS, OKE, OpenShift and
Cluster API. For other nodes it proposes a label, and --group-label names a better one.
Tenure can act only on EC2 instances and Karpenter's nodes, unless you write a provider.
Other pools are for plan -f and simulate, and a warning says so.

The pools are in Observe, and are ready for plan, simulate and kubectl apply. One raises its
group for pending pods if the pods of every namespace show that no other autoscaler runs.
It consolidates only if the group would surely grow back.

Control-plane, etcd, Fargate and EKS Auto Mode nodes are left out, even if they are
workers too, and so are those that a pool already holds. Any other node that gets
no pool is named, with what to do.`,
		Example: `  tenure init > pools.yaml

  # From a dump: what would Tenure do now, and what would it save?
  ` + dumpCommand + ` > cluster.json
  tenure init -f cluster.json > pools.yaml
  tenure plan -f cluster.json -f pools.yaml
  tenure simulate -f cluster.json -f pools.yaml --enforce

  # Self-managed groups, which a label of your own tells apart
  tenure init -f cluster.json --group-label example.com/group`,
		Args: cobra.NoArgs,
	}
	files := addFilesFlag(cmd)
	groupLabels := cmd.Flags().StringArray("group-label", nil, "also write a pool for each value of the node label with this `key` (may be repeated)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		input, err := firstpools.NewInput(*groupLabels)
		if err != nil {
			return err
		}
		var gap string
		if len(*files) > 0 {
			gap, err = interruptibly(cmd.Context(), func() (string, error) {
				info, err := manifest.WalkDump(*files, cmd.InOrStdin(), input.Add)
				return input.EndDump(info), err
			})
		} else {
			err = readGroups(cmd, g, input)
		}
		if err != nil {
			return err
		}
		result, err := input.Write()
		messages := newPage(cmd.ErrOrStderr())
		for _, note := range result.Notes {
			messages.linef("note: %s", note)
		}
		if warn(cmd, result.Warnings...); err != nil {
			return err
		}
		if _, err := cmd.OutOrStdout().Write(result.YAML); err != nil {
			return err
		}
		if result.Pools == 0 {
			messages.linef("No node needs a new pool.")
			return nil
		}
		if gap != "" {
			warn(cmd, gap+", so no pool launches, and plan and simulate can work out no saving: run init again on the output of "+dumpCommand)
		}
		messages.linef("Wrote %s in Observe, for %s. Give them and a dump, each with -f, to tenure plan or to tenure simulate --enforce.",
			count(result.Pools, "pool"), count(result.Nodes, "node"))
		return nil
	}
	return cmd
}

func readGroups(cmd *cobra.Command, g *globals, input *firstpools.Input) error {
	err := g.walkCluster(cmd.Context(), input.Add, corev1.SchemeGroupVersion.WithResource("nodes"), v1alpha1.GroupVersion.WithResource("tenurepools"))
	if err != nil {
		return err
	}
	err = g.walkCluster(cmd.Context(), input.Add,
		appsv1.SchemeGroupVersion.WithResource("deployments"), corev1.SchemeGroupVersion.WithResource("pods"), corev1.SchemeGroupVersion.WithResource("persistentvolumes"))
	if apierrors.IsForbidden(err) {
		input.PodsDenied()
		warn(cmd, "no pool launches, since init cannot see whether another autoscaler runs or a pod needs a certain zone: "+err.Error())
	} else if err != nil {
		return err
	}
	// The nodes' labels are enough for a first pool.
	if err = g.walkCluster(cmd.Context(), input.Add, karpenterapi.NodePools); apierrors.IsForbidden(err) {
		warn(cmd, "any NodePool's settings are left out: "+err.Error())
		return nil
	}
	return err
}
