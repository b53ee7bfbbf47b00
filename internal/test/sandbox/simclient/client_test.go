package simclient_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/tenure-project/tenure/internal/test/sandbox/simclient"
	"github.com/tenure-project/tenure/internal/test/simtest"
	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/providers/conformance"
	"github.com/tenure-project/tenure/providers/sim"
)

// serve stands in for both the API server and the sandbox. It publishes its own address through publish.
func serve(t *testing.T, cloud *sim.Cloud, publish func(address string) string) *rest.Config {
	mux := http.NewServeMux()
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	simclient.HandleProvider(mux, cloud)
	if publish != nil {
		mux.HandleFunc("/api/v1/namespaces/kube-public/configmaps/tenure-sim", func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			assert.NoError(t, json.NewEncoder(w).Encode(corev1.ConfigMap{Data: map[string]string{"url": publish(server.URL)}}))
		})
	}
	return &rest.Config{Host: server.URL}
}

func TestConformance(t *testing.T) {
	conformance.Run(t, func(t *testing.T) conformance.Subject {
		cloud := sim.New(sim.Options{})
		cluster := serve(t, cloud, func(address string) string { return address })
		return simtest.Subject(t, cloud, func() providers.Provider { return simclient.New(cluster) })
	})
}

func TestClusterThatIsNoSandbox(t *testing.T) {
	for name, cluster := range map[string]*rest.Config{
		"no cluster":   nil,
		"no ConfigMap": serve(t, nil, nil),
		"no URL":       serve(t, nil, func(string) string { return "" }),
	} {
		_, err := simclient.New(cluster).Instances(t.Context(), providers.Pool{Name: "web"}, nil)
		assert.ErrorIs(t, err, providers.ErrMisconfigured, name)
		assert.ErrorContains(t, err, "tenure sandbox", name)
	}
}

func TestOfferingsNeedNoCluster(t *testing.T) {
	description, err := simclient.New(nil).Describe(t.Context(), providers.Pool{Name: "web"}, nil)
	require.NoError(t, err)
	assert.NotEmpty(t, description.Offerings)
}
