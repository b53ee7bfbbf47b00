package simclient

import (
	"context"
	"net/http"

	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/providers/sim"
)

type poolNodes struct {
	Pool  providers.Pool
	Nodes []providers.Node
}

type poolNode struct {
	Pool providers.Pool
	Node providers.Node
}

const (
	describe  Method[poolNodes, providers.Description]            = "Describe"
	launch    Method[providers.LaunchRequest, providers.Instance] = "Launch"
	find      Method[providers.LaunchRequest, providers.Instance] = "Find"
	instances Method[poolNodes, []providers.Instance]             = "Instances"
	reboot    Method[poolNode, None]                              = "Reboot"
	terminate Method[providers.TerminateRequest, None]            = "Terminate"
)

// HandleProvider serves, on mux, the calls that a Client makes as a provider.
func HandleProvider(mux *http.ServeMux, cloud providers.Provider) {
	describe.Handle(mux, func(ctx context.Context, in poolNodes) (providers.Description, error) {
		return cloud.Describe(ctx, in.Pool, in.Nodes)
	})
	launch.Handle(mux, cloud.Launch)
	find.Handle(mux, cloud.Find)
	instances.Handle(mux, func(ctx context.Context, in poolNodes) ([]providers.Instance, error) {
		return cloud.Instances(ctx, in.Pool, in.Nodes)
	})
	reboot.Handle(mux, func(ctx context.Context, in poolNode) (None, error) {
		return None{}, cloud.Reboot(ctx, in.Pool, in.Node)
	})
	terminate.Handle(mux, func(ctx context.Context, in providers.TerminateRequest) (None, error) {
		return None{}, cloud.Terminate(ctx, in)
	})
}

var _ providers.Provider = (*Client)(nil)

// offline answers what is the same for every simulated cloud.
var offline = sim.New(sim.Options{})

// Capabilities implements providers.Provider.
func (*Client) Capabilities() providers.Capabilities { return offline.Capabilities() }

// Validate implements providers.Provider.
func (*Client) Validate(pool providers.Pool) error { return offline.Validate(pool) }

// Describe implements providers.Provider.
func (c *Client) Describe(ctx context.Context, pool providers.Pool, nodes []providers.Node) (providers.Description, error) {
	if c.cluster == nil {
		return offline.Describe(ctx, pool, nodes)
	}
	return describe.Call(ctx, c, poolNodes{Pool: pool})
}

// Launch implements providers.Provider.
func (c *Client) Launch(ctx context.Context, request providers.LaunchRequest) (providers.Instance, error) {
	return launch.Call(ctx, c, request)
}

// Find implements providers.Provider.
func (c *Client) Find(ctx context.Context, request providers.LaunchRequest) (providers.Instance, error) {
	return find.Call(ctx, c, request)
}

// Instances implements providers.Provider.
func (c *Client) Instances(ctx context.Context, pool providers.Pool, nodes []providers.Node) ([]providers.Instance, error) {
	ids := make([]providers.Node, len(nodes))
	for i, node := range nodes {
		ids[i].ProviderID = node.ProviderID
	}
	return instances.Call(ctx, c, poolNodes{Pool: pool, Nodes: ids})
}

// Reboot implements providers.Provider.
func (c *Client) Reboot(ctx context.Context, pool providers.Pool, node providers.Node) error {
	_, err := reboot.Call(ctx, c, poolNode{Pool: pool, Node: node})
	return err
}

// Terminate implements providers.Provider.
func (c *Client) Terminate(ctx context.Context, request providers.TerminateRequest) error {
	_, err := terminate.Call(ctx, c, request)
	return err
}

// Unshield implements providers.Provider.
func (*Client) Unshield(ctx context.Context, pool providers.Pool, node providers.Node) error {
	return offline.Unshield(ctx, pool, node)
}
