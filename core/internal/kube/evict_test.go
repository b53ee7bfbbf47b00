package kube

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/tenure-project/tenure/core/internal/view"
)

func TestAnEvictionsRetryAfterIsPassedOnAndNotWaitedOut(t *testing.T) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		// This is how the API server turns a request away when it is overloaded.
		w.Header().Set("Retry-After", "2")
		http.Error(w, "Too many requests, please try again later.", http.StatusTooManyRequests)
	}))
	defer server.Close()
	c, err := New(&rest.Config{Host: server.URL})
	require.NoError(t, err)

	seconds, _ := apierrors.SuggestsClientDelay(c.EvictPod(t.Context(), view.Key{Namespace: "shop", Name: "web"}, "uid"))
	assert.Equal(t, 2, seconds)
	assert.EqualValues(t, 1, requests.Load())
}
