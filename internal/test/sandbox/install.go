package sandbox

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/deploy"
	"github.com/tenure-project/tenure/internal/manifest"
	"github.com/tenure-project/tenure/internal/test/sandbox/controlplane"
	"github.com/tenure-project/tenure/internal/test/sandbox/simclient"
)

var (
	//go:embed cluster.yaml
	clusterYAML []byte

	roleBindings = []byte(`
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: tenure-leader-election}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: tenure-leader-election}
subjects: [{kind: ServiceAccount, name: tenure}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: tenure-gate-jobs}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: tenure-gate-jobs}
subjects: [{kind: ServiceAccount, name: tenure}]
`)
)

const installTimeout = time.Minute

func newClient(cluster *rest.Config) (client.WithWatch, error) {
	types := runtime.NewScheme()
	if err := errors.Join(scheme.AddToScheme(types), v1alpha1.AddToScheme(types)); err != nil {
		return nil, err
	}
	cluster = rest.CopyConfig(cluster)
	cluster.WarningHandler = rest.NoWarnings{}
	return client.NewWithWatch(cluster, client.Options{Scheme: types})
}

// install sets the cluster up for Tenure, and publishes the sandbox's address in it.
func (s *Sandbox) install(ctx context.Context, address string) error {
	crds, err := readCRDs()
	if err != nil {
		return err
	}
	for _, objects := range append(crds, clusterYAML, deploy.RBAC, roleBindings) {
		if err := s.Apply(ctx, controlplane.TenureNamespace, objects); err != nil {
			return err
		}
	}
	err = s.Client.Create(ctx, &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: simclient.AddressNamespace, Name: simclient.AddressConfigMap},
		Data:       map[string]string{simclient.AddressKey: address},
	})
	if err != nil {
		return err
	}
	var unserved error
	err = wait.PollUntilContextTimeout(ctx, 2*glance, installTimeout, true, func(ctx context.Context) (bool, error) {
		unserved = errors.Join(s.Client.List(ctx, &v1alpha1.TenurePoolList{}), s.Client.List(ctx, &v1alpha1.TenureList{}))
		return unserved == nil, nil
	})
	return errors.Join(err, unserved)
}

func readCRDs() ([][]byte, error) {
	paths, err := fs.Glob(deploy.CRDs, "crds/*.yaml")
	files := make([][]byte, len(paths))
	for i := 0; i < len(paths) && err == nil; i++ {
		files[i], err = deploy.CRDs.ReadFile(paths[i])
	}
	return files, err
}

// Apply applies YAML or JSON as the admin, on the server's side. Objects that
// need a namespace and name none go in namespace.
func (s *Sandbox) Apply(ctx context.Context, namespace string, objects []byte) error {
	return manifest.Walk([]string{"-"}, bytes.NewReader(objects), func(found manifest.Object) error {
		var object unstructured.Unstructured
		if err := object.UnmarshalJSON(found.JSON); err != nil {
			return err
		}
		namespaced, err := s.Client.IsObjectNamespaced(&object)
		if namespaced {
			object.SetNamespace(cmp.Or(found.Namespace, namespace))
		}
		if err == nil {
			err = s.Client.Apply(ctx, client.ApplyConfigurationFromUnstructured(&object), client.FieldOwner("sandbox"), client.ForceOwnership)
		}
		if err != nil {
			return fmt.Errorf("applying %s %s: %w", found.Kind, found.Name, err)
		}
		return nil
	})
}
