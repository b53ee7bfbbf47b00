package cli

import (
	"errors"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tenure-project/tenure/cmd/tenure/internal/karpenterimport"
	"github.com/tenure-project/tenure/internal/karpenterapi"
)

func newImportCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "import",
		Short:   "Write pools from another autoscaler's settings",
		Example: "  tenure import karpenter -f nodepools.yaml > pools.yaml",
	}
	cmd.AddCommand(newImportKarpenterCommand(g))
	return cmd
}

func newImportKarpenterCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "karpenter",
		Short: "Write a pool for each of Karpenter's NodePools",
		Long: `Write a pool for each of Karpenter's NodePools, from files or from the cluster. It changes nothing.

The pools run beside Karpenter, and comments give the changes to make to each NodePool.
With --standalone they are ec2 pools that take over from it. All start in Observe.
Each field that has no equivalent is named. A NodePool that cannot be imported is an
error, and the other pools are still written.`,
		Example: `  tenure import karpenter > pools.yaml
  tenure import karpenter --standalone -f nodepools.yaml -f nodeclasses.yaml`,
		Args: cobra.NoArgs,
	}
	files := addFilesFlag(cmd)
	cmd.Flag("filename").Usage = "read NodePools and EC2NodeClasses from this `file`, folder or - (may be repeated)"
	standalone := cmd.Flags().Bool("standalone", false, "write ec2 pools that replace Karpenter")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		input, err := readKarpenter(cmd, g, *files, *standalone)
		if err != nil {
			return err
		}
		convert := input.Beside
		if *standalone {
			convert = input.Standalone
		}
		result, faults := convert()
		for _, pool := range result.Pools {
			warn(cmd, pool.Notes...)
		}
		warn(cmd, result.Notes...)
		text, err := result.YAML()
		if err == nil {
			_, err = cmd.OutOrStdout().Write(text)
		}
		return errors.Join(faults, err)
	}
	return cmd
}

func readKarpenter(cmd *cobra.Command, g *globals, files []string, standalone bool) (*karpenterimport.Input, error) {
	input := &karpenterimport.Input{}
	if len(files) > 0 && standalone {
		return input, walkFiles(cmd, files, input.AddUpgraded)
	} else if len(files) > 0 {
		return input, walkFiles(cmd, files, input.Add)
	}
	resources := []schema.GroupVersionResource{karpenterapi.NodePools}
	if standalone {
		resources = append(resources, karpenterapi.EC2NodeClasses)
	}
	return input, g.walkCluster(cmd.Context(), input.Add, resources...)
}
