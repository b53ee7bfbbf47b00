package cli

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
)

func TestClusterUIDIsReadByListing(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "/api/v1/namespaces?fieldSelector=metadata.name%3Dkube-system", r.URL.RequestURI())
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"apiVersion": "v1", "kind": "NamespaceList", "items": [{"metadata": {"name": "kube-system", "uid": "1234"}}]}`)
	}))
	defer server.Close()
	uid, err := clusterUID(t.Context(), &rest.Config{Host: server.URL})
	require.NoError(t, err)
	assert.Equal(t, "1234", uid)
}
