package cli

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"path"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tenure-project/tenure/internal/badinput"
	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/providers/ec2"
)

func newCatalogCommand() *cobra.Command {
	var instanceTypes, zones []string
	cmd := &cobra.Command{
		Use:   "catalog",
		Short: "Print an AWS region's instance types and prices, for plan --catalog",
		Long: `Print, as JSON, what EC2 offers in a region: each instance type in each zone, on demand and
as spot, with its price, labels and allocatable resources.

The region and the credentials come from the AWS SDK's usual environment, such as AWS_REGION
and AWS_PROFILE. No cluster is needed, and nothing is changed.`,
		Example: `  AWS_REGION=eu-west-1 tenure catalog --instance-type 'm7*,c7*' > catalog.json
  tenure plan -f cluster.json -f pools.yaml --catalog catalog.json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			for _, pattern := range slices.Concat(instanceTypes, zones) {
				if _, err := path.Match(pattern, ""); err != nil {
					return badinput.Errorf("%q is not a pattern: write one like 'm7*' or 'eu-west-1?'", pattern)
				}
			}
			catalog, err := ec2.Catalog(cmd.Context(), ec2.Options{})
			if errors.Is(err, providers.ErrMisconfigured) {
				return badinput.Mark(err)
			} else if err != nil {
				return err
			}
			warn(cmd, catalog.Warnings...)
			offerings := slices.DeleteFunc(catalog.Offerings, func(offering providers.Offering) bool {
				return !matchesAny(instanceTypes, offering.InstanceType) || !matchesAny(zones, offering.Zone)
			})
			if len(offerings) == 0 {
				return badinput.Errorf("the region offers nothing for --instance-type %q and --zone %q: widen them, or check AWS_REGION", instanceTypes, zones)
			}
			return writeOfferings(cmd.OutOrStdout(), offerings)
		},
	}
	cmd.Flags().StringSliceVar(&instanceTypes, "instance-type", []string{"*"}, "only the types that match one of these `patterns`")
	cmd.Flags().StringSliceVar(&zones, "zone", []string{"*"}, "only the zones that match one of these `patterns`")
	return cmd
}

func matchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := path.Match(pattern, name)
		return matched
	})
}

// writeOfferings gives each offering a line, since a region has some ten thousand.
func writeOfferings(w io.Writer, offerings []providers.Offering) error {
	out := bufio.NewWriter(w)
	separator := "{\"offerings\": [\n"
	for _, offering := range offerings {
		line, err := json.Marshal(offering)
		if err != nil {
			return err
		}
		_, _ = out.WriteString(separator + string(line)) // Flush reports the error.
		separator = ",\n"
	}
	_, _ = out.WriteString("\n]}\n")
	return out.Flush()
}
