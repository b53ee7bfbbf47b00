package cli

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
)

const requestTimeout = 30 * time.Second

// client is for the commands that make a few small edits.
func (g *globals) client() (client.Client, error) {
	config, err := g.restConfig()
	if err != nil {
		return nil, err
	}
	config.Timeout = requestTimeout
	known := runtime.NewScheme()
	if err := errors.Join(scheme.AddToScheme(known), v1alpha1.AddToScheme(known)); err != nil {
		return nil, err
	}
	return client.New(config, client.Options{Scheme: known})
}

// annotate sets one annotation, or removes it if value is nil. It fails if the name has passed to another object.
func annotate(ctx context.Context, api client.Client, object client.Object, key string, value *string) error {
	type metadata struct {
		UID         types.UID          `json:"uid"`
		Annotations map[string]*string `json:"annotations"`
	}
	patch, err := json.Marshal(map[string]metadata{"metadata": {UID: object.GetUID(), Annotations: map[string]*string{key: value}}})
	if err != nil {
		return err
	}
	return api.Patch(ctx, object, client.RawPatch(types.MergePatchType, patch))
}

// listPools reads only the pools' metadata, so that one with a fault in its spec can still be paused.
func listPools(ctx context.Context, api client.Client) ([]metav1.PartialObjectMetadata, error) {
	var pools metav1.PartialObjectMetadataList
	pools.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("TenurePoolList"))
	err := api.List(ctx, &pools)
	return pools.Items, explainNoCRDs(err)
}

func explainNoCRDs(err error) error {
	if meta.IsNoMatchError(err) {
		return errors.New("this cluster does not have Tenure installed: check --kubeconfig and --context")
	}
	return err
}
