package cli

import (
	"context"
	"errors"
	"regexp"

	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/tenure-project/tenure/internal/badinput"
	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/providers/autoscaling"
	"github.com/tenure-project/tenure/providers/ec2"
	"github.com/tenure-project/tenure/providers/karpenter"
)

// eksClusterName is EKS's own rule. It also keeps wildcards out of the filters that say which instances are the cluster's.
var eksClusterName = regexp.MustCompile(`^[0-9A-Za-z][\w-]{0,99}$`)

func addAWSFlags(flags *pflag.FlagSet) *ec2.Options {
	var options ec2.Options
	flags.StringVar(&options.ClusterName, "cluster-name", "", "the EKS cluster's `name`, which pools on AWS need")
	flags.StringVar(&options.InterruptionQueue, "interruption-queue", "", "the `name` or URL of the SQS queue for spot warnings and changes of an instance's state")
	flags.BoolVar(&options.Rebalance, "rebalance", false, "retire a spot node on a rebalance recommendation, too")
	return &options
}

// buildAWSAndKarpenter builds them together because the karpenter provider reboots, and learns of maintenance, through ec2.
func buildAWSAndKarpenter(options ec2.Options, env providerEnv) (set providerSet, err error) {
	switch {
	case options.ClusterName != "" && !eksClusterName.MatchString(options.ClusterName):
		return nil, badinput.Errorf("--cluster-name is %q: give the name that `aws eks list-clusters` shows, not an ARN", options.ClusterName)
	case options.InterruptionQueue != "" && options.ClusterName == "":
		return nil, badinput.Errorf("--interruption-queue needs --cluster-name")
	case options.Rebalance && options.InterruptionQueue == "":
		return nil, badinput.Errorf("--rebalance needs --interruption-queue")
	}
	options.Logger, options.Fence = env.log, env.fence
	var claims karpenter.Options
	if env.cluster != nil {
		options.ClusterUID = func(ctx context.Context) (string, error) { return clusterUID(ctx, env.cluster) }
		if claims.Cluster, err = dynamic.NewForConfig(env.cluster); err != nil {
			return nil, err
		}
	}
	instances := ec2.New(options)
	// With no cluster's name EC2 would refuse each reboot, and only after the node's drain.
	if env.cluster == nil || options.ClusterName != "" {
		claims.RebootEC2 = func(ctx context.Context, providerID string) error {
			return instances.Reboot(ctx, providers.Pool{}, providers.Node{ProviderID: providerID})
		}
	}
	if options.ClusterName != "" {
		claims.Zones, _ = instances.(providers.ZoneShifter)
		claims.ReportEC2 = func(ctx context.Context, nodes []providers.Node) ([]providers.Instance, error) {
			return instances.Instances(ctx, providers.Pool{}, nodes)
		}
	}
	return providerSet{
		"ec2":         instances,
		"autoscaling": autoscaling.New(autoscaling.Options{ClusterName: options.ClusterName, Logger: env.log, Fence: env.fence}),
		"karpenter":   karpenter.New(claims),
	}, nil
}

// clusterUID is that of kube-system, which lasts as long as the cluster does.
func clusterUID(ctx context.Context, cluster *rest.Config) (string, error) {
	core, err := corev1client.NewForConfig(cluster)
	if err != nil {
		return "", err
	}
	// Tenure's role may list namespaces, but not get one.
	found, err := core.Namespaces().List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + metav1.NamespaceSystem})
	if err != nil {
		return "", err
	}
	if len(found.Items) == 0 {
		return "", errors.New("the cluster has no namespace " + metav1.NamespaceSystem)
	}
	return string(found.Items[0].UID), nil
}
