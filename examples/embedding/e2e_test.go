//go:build e2e

package main

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenure-project/tenure/core"
	"github.com/tenure-project/tenure/internal/test/sandbox"
	"github.com/tenure-project/tenure/providers"
)

// The compiler lets this folder import Tenure's internal packages. It lets no other module do so.
func TestEmbeddingBuildsInAnotherModule(t *testing.T) {
	const tenure = "github.com/tenure-project/tenure"
	checkout, err := filepath.Abs("../..")
	require.NoError(t, err)
	dir := t.TempDir()
	for _, path := range []string{"main.go", "plugin.go", "../../go.mod", "../../go.sum"} {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(filepath.Join(dir, filepath.Base(path)), text, 0o600))
	}
	for _, args := range [][]string{
		{"mod", "edit", "-module", "example.com/controller", "-require", tenure + "@v0.0.0", "-replace", tenure + "=" + checkout},
		{"build", "-buildvcs=false", "."},
	} {
		cmd := exec.CommandContext(t.Context(), "go", args...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "GOPROXY=off")
		output, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s:\n%s", cmd, output)
	}
}

const pool = `
apiVersion: tenure.sh/v1alpha1
kind: TenurePool
metadata: {name: all}
spec:
  provider: sim
  nodeSelector: {matchLabels: {site: here}}
  replacement: TerminateFirst
  consolidation: {when: Never}
  policies: {expiration: [{plugin: decommission}]}
`

func TestEmbeddingRetiresOnlyTheLabelledNode(t *testing.T) {
	box, err := sandbox.Start(t.Context(), sandbox.Options{})
	require.NoError(t, err)
	defer func() { assert.NoError(t, box.Stop()) }()
	for name, labelled := range map[string]string{"stays": "false", "goes": "true"} {
		labels := map[string]string{"site": "here", "example.com/decommission": labelled}
		_, err := box.AddNodes(t.Context(), sandbox.NodeGroup{Name: name, Count: 1, InstanceType: sandbox.DefaultInstanceType, Labels: labels, Age: time.Hour})
		require.NoError(t, err)
	}
	require.NoError(t, box.Apply(t.Context(), "", []byte(pool)))

	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() {
		ended <- run(ctx, box.Tenure.Config, new(core.Lease), map[string]providers.Provider{"sim": box.Cloud})
	}()

	get := func(name string) error {
		return box.Client.Get(t.Context(), client.ObjectKey{Name: name}, &corev1.Node{})
	}
	assert.Eventually(t, func() bool { return apierrors.IsNotFound(get("goes-1")) }, 3*time.Minute, time.Second)
	assert.NoError(t, get("stays-1"))
	stop()
	assert.NoError(t, <-ended)
}
