package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/pager"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/internal/badinput"
	"github.com/tenure-project/tenure/internal/manifest"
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

const requestTimeout = 30 * time.Second

// client is for the commands that make a few small edits.
func (g *globals) client() (client.Client, error) {
	config, err := g.restConfig()
	if err != nil {
		return nil, err
	}
	config.Timeout = requestTimeout
	known := runtime.NewScheme()
	if err := errors.Join(scheme.AddToScheme(known), apiextensionsv1.AddToScheme(known), v1alpha1.AddToScheme(known)); err != nil {
		return nil, err
	}
	return client.New(config, client.Options{Scheme: known})
}

// walkFiles is manifest.Walk for the files of -f.
func walkFiles(cmd *cobra.Command, files []string, visit func(manifest.Object) error) error {
	_, err := interruptibly(cmd.Context(), func() (struct{}, error) { return struct{}{}, manifest.Walk(files, cmd.InOrStdin(), visit) })
	return err
}

// walkCluster is manifest.Walk for the live cluster. A resource that is not served has no objects.
func (g *globals) walkCluster(ctx context.Context, visit func(manifest.Object) error, resources ...schema.GroupVersionResource) error {
	config, err := g.restConfig()
	if err != nil {
		return err
	}
	config.Timeout = requestTimeout
	cluster, err := dynamic.NewForConfig(config)
	if err != nil {
		return err
	}
	for _, resource := range resources {
		pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return cluster.Resource(resource).List(ctx, options)
		})
		err := pages.EachListItem(ctx, metav1.ListOptions{}, func(object runtime.Object) error {
			item := object.(*unstructured.Unstructured)
			text, err := item.MarshalJSON()
			if err != nil {
				return err
			}
			return visit(manifest.Object{APIVersion: item.GetAPIVersion(), Kind: item.GetKind(), Name: item.GetName(), Source: "the cluster", JSON: text})
		})
		if err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("listing %s: %w", resource.GroupResource(), err)
		}
	}
	return nil
}

// annotate sets one annotation, or removes it if value is nil. It fails if the name has passed to another object.
func annotate(ctx context.Context, api client.Client, object client.Object, key string, value *string) error {
	return patchAnnotations(ctx, api, object, map[string]*string{key: value})
}

// patchAnnotations is annotate for several, in one write.
func patchAnnotations(ctx context.Context, api client.Client, object client.Object, changes map[string]*string) error {
	type metadata struct {
		UID         types.UID          `json:"uid"`
		Annotations map[string]*string `json:"annotations"`
	}
	patch, err := json.Marshal(map[string]metadata{"metadata": {UID: object.GetUID(), Annotations: changes}})
	if err != nil {
		return err
	}
	return api.Patch(ctx, object, client.RawPatch(types.MergePatchType, patch))
}

// listPools decodes no spec, so that a pool with a fault in it can still be paused.
func listPools(ctx context.Context, api client.Client, options ...client.ListOption) ([]unstructured.Unstructured, error) {
	var pools unstructured.UnstructuredList
	pools.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("TenurePoolList"))
	err := api.List(ctx, &pools, options...)
	return pools.Items, explainNoCRDs(err)
}

func explainNoCRDs(err error) error {
	if meta.IsNoMatchError(err) {
		return errors.New("this cluster does not have Tenure installed: check --kubeconfig and --context")
	}
	return err
}
