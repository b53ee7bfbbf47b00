// Package external runs a provider as a separate program, over
// hashicorp/go-plugin and gRPC. The program calls Serve, and Tenure calls Start.
// The protocol is in proto/tenure/provider/v1, for authors in other languages.
package external

import (
	"context"
	"math"

	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"

	pb "github.com/tenure-project/tenure/providers/external/internal/providerv1"
)

const (
	pluginName = "provider"
	// maxMessage lifts gRPC's 4 MiB, which the nodes of a large pool exceed.
	maxMessage = math.MaxInt32
)

// The protocol version is that of the .proto's package.
var handshake = plugin.HandshakeConfig{ProtocolVersion: 1, MagicCookieKey: "TENURE_PLUGIN", MagicCookieValue: "provider"}

// grpcPlugin joins both ends of the protocol to go-plugin.
type grpcPlugin struct {
	plugin.NetRPCUnsupportedPlugin
	server pb.ProviderServer
}

func (p *grpcPlugin) GRPCServer(_ *plugin.GRPCBroker, server *grpc.Server) error {
	pb.RegisterProviderServer(server, p.server)
	return nil
}

func (*grpcPlugin) GRPCClient(alive context.Context, _ *plugin.GRPCBroker, conn *grpc.ClientConn) (any, error) {
	return connection{pb.NewProviderClient(conn), alive.Done()}, nil
}

type connection struct {
	rpc    pb.ProviderClient
	exited <-chan struct{}
}
