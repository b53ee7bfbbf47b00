// Package fence stops a client's requests at its connections.
//
// A cancelled context is not enough for that. When a frozen process wakes, the
// timer that would cancel it races with every call that is ready to go. A check
// at each write comes after all queues, rate limiters, retries and handshakes.
package fence

import (
	"context"
	"net"
	"net/http"
	"time"

	"k8s.io/client-go/rest"
)

// Check returns an error once nothing more may be sent.
type Check func() error

// DialFunc opens a connection, as net.Dialer's DialContext does.
type DialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

// Dial returns a dial whose connections run the check before each write. A nil dial is the usual one.
func (check Check) Dial(dial DialFunc) DialFunc {
	if dial == nil {
		dial = (&net.Dialer{Timeout: 30 * time.Second, KeepAlive: 30 * time.Second}).DialContext
	}
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		if err := check(); err != nil {
			return nil, err
		}
		opened, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return &conn{Conn: opened, check: check}, nil
	}
}

type conn struct {
	net.Conn
	check Check
}

func (c *conn) Write(data []byte) (int, error) {
	if err := c.check(); err != nil {
		return 0, err
	}
	return c.Conn.Write(data)
}

// Requests runs the check before each request. It is for a client whose connections are out of reach.
func (check Check) Requests(send func(*http.Request) (*http.Response, error)) Sender {
	return func(request *http.Request) (*http.Response, error) {
		if err := check(); err != nil {
			if request.Body != nil {
				_ = request.Body.Close() // A RoundTripper must, even when it sends nothing.
			}
			return nil, err
		}
		return send(request)
	}
}

// Sender is an http.RoundTripper, and an HTTP client for the AWS SDK.
type Sender func(*http.Request) (*http.Response, error)

// RoundTrip sends the request.
func (s Sender) RoundTrip(request *http.Request) (*http.Response, error) { return s(request) }

// Do sends the request.
func (s Sender) Do(request *http.Request) (*http.Response, error) { return s(request) }

// Config returns a copy of config whose clients are fenced.
func (check Check) Config(config *rest.Config) *rest.Config {
	config = rest.CopyConfig(config)
	if config.Transport != nil {
		// client-go ignores Dial then.
		config.Transport = check.Requests(config.Transport.RoundTrip)
	} else {
		config.Dial = check.Dial(config.Dial)
	}
	return config
}
