package simulator

import (
	"context"
	"errors"
	"time"

	"github.com/tenure-project/tenure/providers"
)

// cloudLine is the sim cloud under the name of any provider.
type cloudLine struct {
	*line
	provider string
}

func (l cloudLine) cloud() providers.Provider { return l.cluster.Provider(l.provider) }

func (l cloudLine) translate(pool providers.Pool) providers.Pool {
	if l.provider != simProvider {
		pool.Config = l.market.standIn
	}
	return pool
}

// misconfiguredBackOff is the longest that the engine leaves a call that only a person can mend.
const misconfiguredBackOff = 5 * time.Minute

// ask tells the checker when the cloud fails a call, since the controller cannot be expected to be on time then.
func ask[T any](l cloudLine, call func() (T, error)) (T, error) {
	answer, err := carry(l.line, call)
	if errors.Is(err, providers.ErrMisconfigured) {
		l.checker.Hindered(misconfiguredBackOff)
	} else if err != nil && !errors.Is(err, providers.ErrNoCapacity) && !errors.Is(err, providers.ErrNotFound) {
		l.checker.Hindered(0)
	}
	return answer, err
}

func (l cloudLine) Capabilities() providers.Capabilities { return l.cloud().Capabilities() }

func (l cloudLine) Validate(pool providers.Pool) error {
	return l.cloud().Validate(l.translate(pool))
}

func (l cloudLine) Describe(ctx context.Context, pool providers.Pool, nodes []providers.Node) (providers.Description, error) {
	return ask(l, func() (providers.Description, error) { return l.cloud().Describe(ctx, l.translate(pool), nodes) })
}

func (l cloudLine) Launch(ctx context.Context, request providers.LaunchRequest) (providers.Instance, error) {
	request.Pool = l.translate(request.Pool)
	return ask(l, func() (providers.Instance, error) {
		l.checker.Launching(request, l.api.Caller)
		return l.cloud().Launch(ctx, request)
	})
}

func (l cloudLine) Find(ctx context.Context, request providers.LaunchRequest) (providers.Instance, error) {
	return ask(l, func() (providers.Instance, error) { return l.cloud().Find(ctx, request) })
}

func (l cloudLine) Instances(ctx context.Context, pool providers.Pool, nodes []providers.Node) ([]providers.Instance, error) {
	instances, err := ask(l, func() ([]providers.Instance, error) {
		instances, err := l.cloud().Instances(ctx, l.translate(pool), nodes)
		for i, instance := range instances {
			if l.cluster.ListedAsGone(instance.ID) {
				instances[i] = providers.Instance{ID: instance.ID, State: providers.Gone}
				l.recorder.Reach(FalseListing)
				l.checker.Misinformed()
			}
		}
		return instances, err
	})
	if err != nil {
		l.checker.Misinformed()
	}
	return instances, err
}

func (l cloudLine) Reboot(ctx context.Context, pool providers.Pool, node providers.Node) error {
	return errorOf(ask(l, resultless(func() error {
		l.checker.Rebooting(node.ProviderID, l.api.Caller)
		err := l.cloud().Reboot(ctx, pool, node)
		if errors.Is(err, providers.ErrThrottled) || errors.Is(err, providers.ErrMisconfigured) {
			l.checker.RebootRefused(node.ProviderID)
		}
		return err
	})))
}

func (l cloudLine) Terminate(ctx context.Context, request providers.TerminateRequest) error {
	return errorOf(ask(l, resultless(func() error {
		l.checker.Terminating(request.Node.ProviderID, l.api.Caller)
		return l.cloud().Terminate(ctx, request)
	})))
}

func (l cloudLine) Unshield(ctx context.Context, pool providers.Pool, node providers.Node) error {
	return l.cloud().Unshield(ctx, pool, node)
}
