package external

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tenure-project/tenure/providers"
	pb "github.com/tenure-project/tenure/providers/external/internal/providerv1"
)

// validateTimeout is short because Validate has no context, and calls nothing.
const validateTimeout = 10 * time.Second

type response interface{ GetError() *pb.Error }

type method[Request any, Response response] func(pb.ProviderClient, context.Context, Request, ...grpc.CallOption) (Response, error)

// callable asks the fence last, since the wait for a program that is down may be long.
func (p *Provider) callable(ctx context.Context) (*child, error) {
	c, err := p.running(ctx)
	if err == nil && p.program.Fence != nil {
		err = p.program.Fence()
	}
	return c, err
}

// exchange makes one call. Its error is about the program, not its answer.
func exchange[Request any, Response response](
	ctx context.Context, p *Provider, name string, invoke method[Request, Response], request Request,
) (Response, error) {
	var none Response
	c, err := p.callable(ctx)
	if err != nil {
		return none, err
	}
	began := time.Now()
	callCtx, cancel := context.WithTimeout(ctx, p.program.Timeout)
	defer cancel()
	answer, err := invoke(c.rpc, callCtx, request)
	code := status.Code(err)
	// At the deadline the program's end may give up first, which reads as Canceled or as an error of its own.
	if deadline, _ := callCtx.Deadline(); (err != nil || answer.GetError() != nil) && !time.Now().Before(deadline) {
		code, err = codes.DeadlineExceeded, cmp.Or(err, context.DeadlineExceeded)
	}
	switch code {
	case codes.OK:
		c.answered(name)
		return answer, nil
	case codes.Unimplemented:
		return none, fmt.Errorf("provider %s: %s: %w", p.program.Name, name, providers.ErrUnsupported)
	case codes.DeadlineExceeded:
		c.timedOut(name, began, p.program.Timeout)
	case codes.Unavailable:
		c.abandon(fmt.Errorf("its connection broke during %s", name))
	}
	if ctx.Err() != nil {
		err = ctx.Err()
	}
	return none, fmt.Errorf("provider %s gave no answer to %s: %w", p.program.Name, name, err)
}

// call is exchange, but also returns an error that the program answered with.
func call[Request any, Response response](
	ctx context.Context, p *Provider, name string, invoke method[Request, Response], request Request,
) (Response, error) {
	answer, err := exchange(ctx, p, name, invoke, request)
	if err != nil {
		return answer, err
	}
	return answer, decodeError(answer.GetError())
}

// Capabilities are those that the program gave when it first started.
func (p *Provider) Capabilities() providers.Capabilities { return p.capabilities }

// Validate asks the program. If it does not answer, the pool passes, so that a crash does not make it invalid. Describe asks again.
func (p *Provider) Validate(pool providers.Pool) error {
	ctx, cancel := context.WithTimeout(context.Background(), validateTimeout)
	defer cancel()
	fault, err := p.validate(ctx, pool)
	if err != nil {
		p.program.Log.Warn("providerConfig was not checked", "pool", pool.Name, "error", err)
	}
	return fault
}

func (p *Provider) validate(ctx context.Context, pool providers.Pool) (fault, err error) {
	answer, err := exchange(ctx, p, "Validate", pb.ProviderClient.Validate, &pb.ValidateRequest{Pool: encodePool(pool)})
	return decodeError(answer.GetError()), err
}

// Describe implements providers.Provider.
func (p *Provider) Describe(ctx context.Context, pool providers.Pool, nodes []providers.Node) (providers.Description, error) {
	fault, err := p.validate(ctx, pool)
	if err != nil {
		return providers.Description{}, err
	}
	if fault != nil {
		return providers.Description{}, fmt.Errorf("%w: %w", providers.ErrMisconfigured, fault)
	}
	answer, err := call(ctx, p, "Describe", pb.ProviderClient.Describe,
		&pb.DescribeRequest{Pool: encodePool(pool), Nodes: convertAll(nodes, encodeNode)})
	if err != nil {
		return providers.Description{}, err
	}
	offerings, err := decodeAll(answer.GetOfferings(), decodeOffering)
	if err != nil {
		return providers.Description{}, fmt.Errorf("%w: provider %s: %w", providers.ErrMisconfigured, p.program.Name, err)
	}
	return providers.Description{
		Offerings: offerings, Warnings: answer.GetWarnings(), Refusals: convertAll(answer.GetRefusals(), decodeRefusal), WindingDown: answer.GetWindingDown(),
	}, nil
}

// Launch implements providers.Provider.
func (p *Provider) Launch(ctx context.Context, request providers.LaunchRequest) (providers.Instance, error) {
	return launched(call(ctx, p, "Launch", pb.ProviderClient.Launch, encodeLaunch(request)))
}

// Find implements providers.Provider.
func (p *Provider) Find(ctx context.Context, request providers.LaunchRequest) (providers.Instance, error) {
	return launched(call(ctx, p, "Find", pb.ProviderClient.Find, encodeLaunch(request)))
}

func launched(answer *pb.LaunchResponse, err error) (providers.Instance, error) {
	if err != nil {
		return providers.Instance{Refusals: convertAll(answer.GetInstance().GetRefusals(), decodeRefusal)}, err
	}
	return decodeInstance(answer.GetInstance()), nil
}

// Instances implements providers.Provider.
func (p *Provider) Instances(ctx context.Context, pool providers.Pool, nodes []providers.Node) ([]providers.Instance, error) {
	answer, err := call(ctx, p, "Instances", pb.ProviderClient.Instances,
		&pb.InstancesRequest{Pool: encodePool(pool), Nodes: convertAll(nodes, encodeNode)})
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(convertAll(answer.GetInstances(), decodeInstance), func(instance providers.Instance) bool {
		return instance.ID == "" || instance.State == ""
	}), nil
}

// Reboot implements providers.Provider.
func (p *Provider) Reboot(ctx context.Context, pool providers.Pool, node providers.Node) error {
	_, err := call(ctx, p, "Reboot", pb.ProviderClient.Reboot, &pb.NodeRequest{Pool: encodePool(pool), Node: encodeNode(node)})
	return err
}

// Terminate implements providers.Provider.
func (p *Provider) Terminate(ctx context.Context, request providers.TerminateRequest) error {
	_, err := call(ctx, p, "Terminate", pb.ProviderClient.Terminate,
		&pb.TerminateRequest{Pool: encodePool(request.Pool), Node: encodeNode(request.Node), Shrink: request.Shrink})
	return err
}

// Unshield implements providers.Provider.
func (p *Provider) Unshield(ctx context.Context, pool providers.Pool, node providers.Node) error {
	_, err := call(ctx, p, "Unshield", pb.ProviderClient.Unshield, &pb.NodeRequest{Pool: encodePool(pool), Node: encodeNode(node)})
	return err
}

// Listen passes on the program's notices, across its restarts, until ctx ends.
// With a program that has none, it only waits.
func (p *Provider) Listen(ctx context.Context, handle func(context.Context, providers.Notice) error) error {
	for {
		var again <-chan time.Time
		if err := p.listenOnce(ctx, handle); status.Code(err) != codes.Unimplemented && ctx.Err() == nil {
			p.program.Log.Warn("not hearing the provider's notices", "error", err)
			again = time.After(time.Second)
		}
		select {
		case <-again:
		case <-ctx.Done():
			return nil
		case <-p.stopped:
			return nil
		}
	}
}

func (p *Provider) listenOnce(ctx context.Context, handle func(context.Context, providers.Notice) error) error {
	c, err := p.callable(ctx)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := c.rpc.Listen(ctx)
	if err != nil {
		return err
	}
	for {
		notice, err := stream.Recv()
		if err != nil {
			return err
		}
		if err := stream.Send(&pb.Receipt{Error: encodeError(handle(ctx, decodeNotice(notice)))}); err != nil {
			return err
		}
	}
}
