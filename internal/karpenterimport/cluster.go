package karpenterimport

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/tenure-project/tenure/internal/manifest"
)

// AddFromCluster adds every object of the resource. One that is not served has none.
func (in *Input) AddFromCluster(ctx context.Context, cluster dynamic.Interface, resource schema.GroupVersionResource) error {
	list, err := cluster.Resource(resource).List(ctx, metav1.ListOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("listing %s: %w", resource.GroupResource(), err)
	}
	for _, item := range list.Items {
		text, err := item.MarshalJSON()
		if err != nil {
			return err
		}
		err = in.Add(manifest.Object{APIVersion: item.GetAPIVersion(), Kind: item.GetKind(), Name: item.GetName(), Source: "the cluster", JSON: text})
		if err != nil {
			return err
		}
	}
	return nil
}
