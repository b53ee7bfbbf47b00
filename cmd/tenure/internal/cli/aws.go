package cli

import (
	"context"
	"errors"
	"regexp"

	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/tenure-project/tenure/internal/badinput"
	"github.com/tenure-project/tenure/providers/autoscaling"
	"github.com/tenure-project/tenure/providers/ec2"
)

// eksClusterName is EKS's own rule. It also keeps wildcards out of the filters that say which instances are the cluster's.
var eksClusterName = regexp.MustCompile(`^[0-9A-Za-z][\w-]{0,99}$`)

func setUpAWS(flags *pflag.FlagSet) providerBuilder {
	var options ec2.Options
	flags.StringVar(&options.ClusterName, "cluster-name", "", "the EKS cluster's `name`, which pools on AWS need")
	flags.StringVar(&options.InterruptionQueue, "interruption-queue", "", "the `name` or URL of the SQS queue for spot warnings and EC2 maintenance")
	flags.BoolVar(&options.Rebalance, "rebalance", false, "retire a spot node on a rebalance recommendation, too")
	return func(_ context.Context, env providerEnv) (providerSet, error) {
		switch {
		case options.ClusterName != "" && !eksClusterName.MatchString(options.ClusterName):
			return nil, badinput.Errorf("--cluster-name is %q: give the name that `aws eks list-clusters` shows, not an ARN", options.ClusterName)
		case options.InterruptionQueue != "" && options.ClusterName == "":
			return nil, badinput.Errorf("--interruption-queue needs --cluster-name")
		case options.Rebalance && options.InterruptionQueue == "":
			return nil, badinput.Errorf("--rebalance needs --interruption-queue")
		}
		options.Logger, options.Fence = env.log, env.fence
		if env.cluster != nil {
			options.ClusterUID = func(ctx context.Context) (string, error) { return clusterUID(ctx, env.cluster) }
		}
		return providerSet{
			"ec2":         ec2.New(options),
			"autoscaling": autoscaling.New(autoscaling.Options{ClusterName: options.ClusterName, Logger: env.log, Fence: env.fence}),
		}, nil
	}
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
