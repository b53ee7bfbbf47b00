package karpentertest

import (
	"context"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"

	api "github.com/tenure-project/tenure/internal/karpenterapi"
)

var crds = schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}

const crd = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[1]s.%[2]s}
spec:
  group: %[2]s
  scope: Cluster
  names: {plural: %[1]s, kind: %[3]s}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec: {type: object, x-kubernetes-preserve-unknown-fields: true, required: [%[4]s]}
          status: {type: object, x-kubernetes-preserve-unknown-fields: true}
`

// InstallCRDs defines Karpenter's kinds, loosely, and waits until they are served.
func InstallCRDs(ctx context.Context, cluster dynamic.Interface) error {
	for _, kind := range []struct {
		name     string
		resource schema.GroupVersionResource
		required []string
	}{
		{"NodePool", api.NodePools, []string{"template"}},
		{"NodeClaim", api.NodeClaims, []string{"nodeClassRef", "requirements"}},
		{"EC2NodeClass", api.EC2NodeClasses, nil},
	} {
		text := fmt.Sprintf(crd, kind.resource.Resource, kind.resource.Group, kind.name, strings.Join(kind.required, ", "))
		if err := create(ctx, cluster.Resource(crds), text); err != nil {
			return err
		}
		err := wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
			_, err := cluster.Resource(kind.resource).List(ctx, metav1.ListOptions{})
			return err == nil, nil
		})
		if err != nil {
			return fmt.Errorf("waiting for %s to be served: %w", kind.name, err)
		}
	}
	return nil
}

func create(ctx context.Context, resource dynamic.ResourceInterface, text string) error {
	var object unstructured.Unstructured
	if err := yaml.Unmarshal([]byte(text), &object); err != nil {
		return err
	}
	_, err := resource.Create(ctx, &object, metav1.CreateOptions{})
	return err
}
