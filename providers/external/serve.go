// Package external runs a provider as a separate program, over
// hashicorp/go-plugin and gRPC. The program calls Serve, and Tenure calls Start.
// The protocol is in proto/tenure/provider/v1, for authors in other languages.
package external

import (
	"context"
	"fmt"
	"math"
	"os"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"

	"github.com/tenure-project/tenure/providers"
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

// Serve offers the provider to the Tenure that started this program, and returns
// when Tenure stops it. If the provider is a providers.Notifier, its notices are
// passed on. What the program writes to stderr goes to Tenure's log; it must
// write nothing to stdout before this call.
func Serve(provider providers.Provider) {
	go exitWithParent(os.Getppid())
	plugin.Serve(&plugin.ServeConfig{
		HandshakeConfig: handshake,
		Plugins:         plugin.PluginSet{pluginName: &grpcPlugin{server: &server{provider: provider}}},
		Logger:          hclog.New(&hclog.LoggerOptions{Level: hclog.Warn, DisableTime: true}),
		GRPCServer: func(options []grpc.ServerOption) *grpc.Server {
			return grpc.NewServer(append(options, grpc.MaxRecvMsgSize(maxMessage))...)
		},
	})
}

// exitWithParent ends a program whose Tenure was killed, which go-plugin would leave running.
func exitWithParent(parent int) {
	for range time.Tick(time.Second) {
		if os.Getppid() != parent {
			os.Exit(1)
		}
	}
}

// Base answers for all that a provider need not do. Embed it, and write
// Capabilities, Validate, Instances and Terminate.
type Base struct{}

// Describe has no offerings and no warnings.
func (Base) Describe(context.Context, providers.Pool, []providers.Node) (providers.Description, error) {
	return providers.Description{}, nil
}

// Launch is not supported.
func (Base) Launch(context.Context, providers.LaunchRequest) (providers.Instance, error) {
	return providers.Instance{}, fmt.Errorf("launching: %w", providers.ErrUnsupported)
}

// Find is not supported.
func (Base) Find(context.Context, providers.LaunchRequest) (providers.Instance, error) {
	return providers.Instance{}, fmt.Errorf("finding a launch: %w", providers.ErrUnsupported)
}

// Reboot is not supported.
func (Base) Reboot(context.Context, providers.Pool, providers.Node) error {
	return fmt.Errorf("rebooting: %w", providers.ErrUnsupported)
}

// Unshield is not supported.
func (Base) Unshield(context.Context, providers.Pool, providers.Node) error {
	return fmt.Errorf("unshielding: %w", providers.ErrUnsupported)
}

// server is the program's end of the protocol.
type server struct {
	pb.UnimplementedProviderServer
	provider providers.Provider
}

func (s *server) GetCapabilities(context.Context, *pb.GetCapabilitiesRequest) (*pb.GetCapabilitiesResponse, error) {
	return encodeCapabilities(s.provider.Capabilities()), nil
}

func (s *server) Validate(_ context.Context, request *pb.ValidateRequest) (*pb.ValidateResponse, error) {
	return &pb.ValidateResponse{Error: encodeError(s.provider.Validate(decodePool(request.GetPool())))}, nil
}

func (s *server) Describe(ctx context.Context, request *pb.DescribeRequest) (*pb.DescribeResponse, error) {
	nodes, err := decodeAll(request.GetNodes(), decodeNode)
	if err != nil {
		return nil, err
	}
	description, err := s.provider.Describe(ctx, decodePool(request.GetPool()), nodes)
	return &pb.DescribeResponse{
		Error:     encodeError(err),
		Offerings: convertAll(description.Offerings, encodeOffering),
		Warnings:  convertAll(description.Warnings, validText),
		Refusals:  convertAll(description.Refusals, encodeRefusal), WindingDown: description.WindingDown,
	}, nil
}

func (s *server) Launch(ctx context.Context, request *pb.LaunchRequest) (*pb.LaunchResponse, error) {
	return serveLaunch(ctx, request, s.provider.Launch)
}

func (s *server) Find(ctx context.Context, request *pb.LaunchRequest) (*pb.LaunchResponse, error) {
	return serveLaunch(ctx, request, s.provider.Find)
}

func serveLaunch(ctx context.Context, request *pb.LaunchRequest,
	method func(context.Context, providers.LaunchRequest) (providers.Instance, error),
) (*pb.LaunchResponse, error) {
	launch, err := decodeLaunch(request)
	if err != nil {
		return nil, err
	}
	instance, err := method(ctx, launch)
	return &pb.LaunchResponse{Error: encodeError(err), Instance: encodeInstance(instance)}, nil
}

func (s *server) Instances(ctx context.Context, request *pb.InstancesRequest) (*pb.InstancesResponse, error) {
	nodes, err := decodeAll(request.GetNodes(), decodeNode)
	if err != nil {
		return nil, err
	}
	instances, err := s.provider.Instances(ctx, decodePool(request.GetPool()), nodes)
	return &pb.InstancesResponse{Error: encodeError(err), Instances: convertAll(instances, encodeInstance)}, nil
}

func (s *server) Reboot(ctx context.Context, request *pb.NodeRequest) (*pb.NodeResponse, error) {
	return serveNode(ctx, request, s.provider.Reboot)
}

func (s *server) Unshield(ctx context.Context, request *pb.NodeRequest) (*pb.NodeResponse, error) {
	return serveNode(ctx, request, s.provider.Unshield)
}

func serveNode(ctx context.Context, request *pb.NodeRequest,
	method func(context.Context, providers.Pool, providers.Node) error,
) (*pb.NodeResponse, error) {
	node, err := decodeNode(request.GetNode())
	if err != nil {
		return nil, err
	}
	return &pb.NodeResponse{Error: encodeError(method(ctx, decodePool(request.GetPool()), node))}, nil
}

func (s *server) Terminate(ctx context.Context, request *pb.TerminateRequest) (*pb.NodeResponse, error) {
	node, err := decodeNode(request.GetNode())
	if err != nil {
		return nil, err
	}
	err = s.provider.Terminate(ctx, providers.TerminateRequest{Pool: decodePool(request.GetPool()), Node: node, Shrink: request.GetShrink()})
	return &pb.NodeResponse{Error: encodeError(err)}, nil
}

func (s *server) Listen(stream pb.Provider_ListenServer) error {
	notifier, ok := s.provider.(providers.Notifier)
	if !ok {
		return s.UnimplementedProviderServer.Listen(stream)
	}
	var turn sync.Mutex // A receipt answers the last notice sent.
	return notifier.Listen(stream.Context(), func(_ context.Context, notice providers.Notice) error {
		turn.Lock()
		defer turn.Unlock()
		if err := stream.Send(encodeNotice(notice)); err != nil {
			return err
		}
		receipt, err := stream.Recv()
		if err != nil {
			return err
		}
		return decodeError(receipt.GetError())
	})
}
