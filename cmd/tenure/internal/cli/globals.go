package cli

import (
	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/tenure-project/tenure/internal/badinput"
)

// globals are the flags that every command takes.
type globals struct {
	// config is the path of tenure.yaml, or empty for the built-in policies alone.
	config      string
	kubeconfig  string
	kubeContext string
}

func (g *globals) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&g.config, "config", "", "the `file` that lists plugins, usually tenure.yaml")
	flags.StringVar(&g.kubeconfig, "kubeconfig", "", "the kubeconfig `file` (default: as for kubectl)")
	flags.StringVar(&g.kubeContext, "context", "", "the `name` of the kubeconfig context to use")
}

func (g *globals) clientConfig() clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = g.kubeconfig
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: g.kubeContext})
}

// restConfig finds the cluster as kubectl does, but never guesses at localhost.
func (g *globals) restConfig() (*rest.Config, error) {
	config, err := g.clientConfig().ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, badinput.Errorf("no cluster is configured: give --kubeconfig, or set KUBECONFIG")
	}
	if err != nil {
		return nil, badinput.In("kubeconfig", err)
	}
	config.UserAgent = "tenure/" + version()
	config.QPS = -1 // The API server's priority and fairness does this better.
	return config, nil
}
