//go:build e2e

package controlplane_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/tenure-project/tenure/internal/test/sandbox/controlplane"
)

func TestWithoutControllerManager(t *testing.T) {
	plane, err := controlplane.Start(t.Context(), controlplane.Options{Audit: true, NoControllerManager: true})
	require.NoError(t, err)
	t.Cleanup(func() {
		assert.NoError(t, plane.Stop())
		assert.NoDirExists(t, plane.Dir)
		assert.Empty(t, plane.Failed())
	})

	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n1"}}
	created, err := corev1client.NewForConfigOrDie(plane.Admin.Config).Nodes().Create(t.Context(), node, metav1.CreateOptions{})
	require.NoError(t, err)
	assert.Empty(t, created.Spec.Taints)

	_, err = corev1client.NewForConfigOrDie(plane.Tenure.Config).Nodes().Get(t.Context(), "n1", metav1.GetOptions{})
	assert.True(t, apierrors.IsForbidden(err), "Tenure's user has no role yet, but got %v", err)
	audit, err := os.ReadFile(plane.AuditLog)
	require.NoError(t, err)
	assert.NotContains(t, string(audit), `"username":"admin"`)
}
