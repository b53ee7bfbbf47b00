package cli

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestNodesAndPoolsAreCompletedFromTheCluster(t *testing.T) {
	prefixes := map[string]string{"/api/v1/nodes": "node", "/apis/tenure.sh/v1alpha1/tenurepools": "pool"}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"kind": "PartialObjectMetadataList", "apiVersion": "meta.k8s.io/v1",
			"items": [{"metadata": {"name": "%[1]s-b"}}, {"metadata": {"name": "%[1]s-a"}}]}`, prefixes[r.URL.Path])
	}))
	defer server.Close()
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, os.WriteFile(kubeconfig, fmt.Appendf(nil,
		"{current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: %q}}]}", server.URL), 0o600))

	for typed, offered := range map[string]string{
		"explain ": "node-a node-b", "retire node-b": "node-b", "pause ": "pool-a pool-b", "resume pool-a ": "pool-b",
	} {
		var out, discarded strings.Builder
		args := append([]string{"__complete", "--kubeconfig", kubeconfig}, strings.Split(typed, " ")...)
		require.Zero(t, execute(t.Context(), args, nil, &out, &discarded))
		assert.Equal(t, strings.Fields(offered+" :4"), strings.Fields(out.String()), typed)
	}
}
