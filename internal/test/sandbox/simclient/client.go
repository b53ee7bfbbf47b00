// Package simclient reaches the simulated cloud that a sandbox's process holds,
// so that instances outlive a controller as a real cloud's do. The sandbox
// publishes its address in the cluster, and a kubeconfig is all that it takes.
package simclient

import (
	"context"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/tenure-project/tenure/providers"
)

// The ConfigMap, and its key, in which a sandbox publishes its address.
const (
	AddressNamespace = metav1.NamespacePublic
	AddressConfigMap = "tenure-sim"
	AddressKey       = "url"
)

var errNoSandbox = fmt.Errorf("%w: this cluster has no simulated cloud: use the kubeconfig that `tenure sandbox` prints",
	providers.ErrMisconfigured)

// Client is the sim provider of a sandbox's cluster.
type Client struct {
	cluster *rest.Config
	http    *http.Client
	found   atomic.Pointer[string]
}

// New returns a client that calls nothing until it is used. With no cluster it
// can still validate a pool and list its offerings.
func New(cluster *rest.Config) *Client {
	c := &Client{cluster: cluster, http: http.DefaultClient}
	if cluster != nil && cluster.Dial != nil {
		// The controller's dialer stops calls once its lease is lost.
		c.http = &http.Client{Transport: &http.Transport{DialContext: cluster.Dial}}
	}
	return c
}

func (c *Client) address(ctx context.Context) (string, error) {
	if found := c.found.Load(); found != nil {
		return *found, nil
	}
	if c.cluster == nil {
		return "", errNoSandbox
	}
	core, err := corev1client.NewForConfig(c.cluster)
	if err != nil {
		return "", err
	}
	published, err := core.ConfigMaps(AddressNamespace).Get(ctx, AddressConfigMap, metav1.GetOptions{})
	// A sandbox lets every user read it, so a refusal too means that this is none.
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		return "", errNoSandbox
	}
	if err != nil {
		return "", fmt.Errorf("looking for the sandbox: %w", err)
	}
	address := published.Data[AddressKey]
	if !isLoopback(address) {
		return "", fmt.Errorf("%w: ConfigMap %s/%s holds no loopback URL", errNoSandbox, AddressNamespace, AddressConfigMap)
	}
	c.found.Store(&address)
	return address, nil
}

func (c *Client) forgetAddress() { c.found.Store(nil) }

// isLoopback keeps a ConfigMap from sending the controller's calls to another machine.
func isLoopback(address string) bool {
	parsed, err := url.Parse(address)
	if err != nil {
		return false
	}
	host, err := netip.ParseAddr(parsed.Hostname())
	return err == nil && host.IsLoopback()
}
