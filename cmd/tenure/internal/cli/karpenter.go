package cli

import (
	"context"
	"errors"

	"github.com/spf13/pflag"
	"k8s.io/client-go/dynamic"

	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/providers/karpenter"
)

// setUpAWSAndKarpenter builds them together because the karpenter provider reboots through ec2.
func setUpAWSAndKarpenter(flags *pflag.FlagSet) providerBuilder {
	buildAWS := setUpAWS(flags)
	return func(ctx context.Context, env providerEnv) (providerSet, error) {
		set, err := buildAWS(ctx, env)
		if err != nil {
			return nil, err
		}
		var options karpenter.Options
		// With no cluster's name EC2 would refuse each reboot, and only after the node's drain.
		if env.cluster == nil || flags.Lookup("cluster-name").Value.String() != "" {
			options.RebootEC2 = func(ctx context.Context, providerID string) error {
				return set["ec2"].Reboot(ctx, providers.Pool{}, providers.Node{ProviderID: providerID})
			}
		}
		if env.cluster != nil {
			if options.Cluster, err = dynamic.NewForConfig(env.cluster); err != nil {
				return nil, errors.Join(err, set.close())
			}
		}
		set["karpenter"] = karpenter.New(options)
		return set, nil
	}
}
