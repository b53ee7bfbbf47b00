package fence

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/flowcontrol"
)

var errShut = errors.New("the fence is shut")

// slowLimiter stands for a rate limiter, during whose wait something happens.
type slowLimiter struct {
	flowcontrol.RateLimiter
	meanwhile func()
}

func (l slowLimiter) Wait(context.Context) error {
	l.meanwhile()
	return nil
}

// No context is ever cancelled here: the fence alone must stop each request.
func TestNoRequestLeavesOnceTheFenceIsShut(t *testing.T) {
	for name, c := range map[string]struct {
		arrange func(config *rest.Config, shut func())
		// retry has the server shut the fence, and ask for the request again.
		retry bool
	}{
		"waiting in a rate limiter": {arrange: func(config *rest.Config, shut func()) {
			config.RateLimiter = slowLimiter{flowcontrol.NewFakeAlwaysRateLimiter(), shut}
		}},
		"waiting for its connection": {arrange: func(config *rest.Config, shut func()) {
			config.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
				defer shut()
				return new(net.Dialer).DialContext(ctx, network, address)
			}
		}},
		"retried on an open connection": {retry: true, arrange: func(*rest.Config, func()) {}},
		"retried through a transport of the caller's": {retry: true, arrange: func(config *rest.Config, _ func()) {
			config.Transport = &http.Transport{}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			var shut atomic.Bool
			var arrived atomic.Int32
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				arrived.Add(1)
				shut.Store(true)
				w.Header().Set("Retry-After", "0")
				w.WriteHeader(http.StatusTooManyRequests)
			}))
			defer server.Close()
			config := &rest.Config{Host: server.URL}
			c.arrange(config, func() { shut.Store(true) })
			core, err := corev1client.NewForConfig(Check(func() error {
				if shut.Load() {
					return errShut
				}
				return nil
			}).Config(config))
			require.NoError(t, err)

			require.ErrorContains(t, core.Pods("shop").Delete(t.Context(), "db-0", metav1.DeleteOptions{}), errShut.Error())
			want := 0
			if c.retry {
				want = 1
			}
			assert.EqualValues(t, want, arrived.Load())
		})
	}
}
