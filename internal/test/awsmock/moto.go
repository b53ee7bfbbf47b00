//go:build e2e

// Package awsmock is AWS for tests: moto, behind a proxy that supplies what moto
// lacks or gets wrong, with a simulated kubelet for each instance if wanted.
package awsmock

import (
	"context"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenure-project/tenure/internal/process"
)

// Moto is a running moto server, which holds any number of separate accounts.
type Moto struct {
	address  string
	accounts atomic.Int64
	// turn lets in one call at a time, because moto's models have no locks.
	turn sync.Mutex
	// catalogue holds replies that are slow to make and never change, by request.
	catalogue sync.Map
}

// Start runs moto on loopback until the test ends.
func Start(t testing.TB) *Moto {
	t.Helper()
	program, err := process.Find("moto_server")
	require.NoError(t, err)
	address, err := process.FreeAddress()
	require.NoError(t, err)
	host, port, err := net.SplitHostPort(address)
	require.NoError(t, err)

	cmd := exec.Command(program, "--host", host, "--port", port)
	cmd.Env = append(os.Environ(), "MOTO_EC2_LOAD_DEFAULT_AMIS=false", "AWS_EC2_METADATA_DISABLED=true", "PYTHONWARNINGS=ignore")
	server, err := process.Start(cmd, filepath.Join(t.TempDir(), "moto.log"))
	require.NoError(t, err)
	t.Cleanup(server.Kill)

	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	require.NoError(t, server.AwaitListener(ctx, address))
	return &Moto{address: address}
}

// account sends requests straight to moto, as one account.
type account struct {
	moto *Moto
	id   string
	// changed is signalled after each call that may have changed an instance.
	changed chan struct{}
}

// Do makes account an HTTP client for the SDK.
func (a account) Do(request *http.Request) (*http.Response, error) {
	request.Header.Set("X-Moto-Account-Id", a.id)
	if serviceOf(request) != "sqs" { // A long poll would hold up everything else.
		a.moto.turn.Lock()
		defer a.moto.turn.Unlock()
	}
	return http.DefaultTransport.RoundTrip(request)
}

func (a account) touch() {
	select {
	case a.changed <- struct{}{}:
	default:
	}
}

// serviceOf reads the scope of the request's signature.
func serviceOf(request *http.Request) string {
	if scope := strings.Split(request.Header.Get("Authorization"), "/"); len(scope) > 3 {
		return scope[3]
	}
	return ""
}
