package ec2

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/providers/internal/awsapi"
)

// listingWait is the longest that a launch waits to hear whether it has been made before.
const listingWait = 5 * time.Second

// Launch implements providers.Provider.
//
// Two things keep a repeated launch from making a second instance: the token's
// tag, and, while EC2 does not show that, CreateFleet's client token.
func (p *provider) Launch(ctx context.Context, request providers.LaunchRequest) (providers.Instance, error) {
	if request.Like != nil && len(request.Choices) == 0 {
		return providers.Instance{}, fmt.Errorf("%w: the ec2 provider replaces nodes only for a pool with spec.launch", providers.ErrUnsupported)
	}
	doubted := p.uncertain.Has(request.Token)
	call := &launchCall{provider: p, request: request}
	instance, err := call.launch(ctx)
	switch {
	case err == nil:
	case awsapi.Code(err) == "IdempotentParameterMismatch":
		// An earlier call got through, and the pool or its subnets have changed since.
		p.uncertain.Set(request.Token, true)
		return providers.Instance{}, nil
	case !awsapi.Refused(err):
		p.uncertain.Set(request.Token, true)
	case errors.Is(err, providers.ErrNoCapacity) && call.lastAnswered:
		// Only an empty fleet is EC2's answer for the token, so it also settles the outcome of earlier calls.
		p.uncertain.Delete(request.Token)
		p.refused.Set(request.Token, true)
	case doubted:
		// This call was turned away, but the one before may not have been.
		err = errors.New("repeating a launch whose outcome is unknown: " + err.Error())
	}
	// A choice may be refused in one fleet and had in the next.
	instance.Refusals = slices.DeleteFunc(call.refusals, func(r providers.Refusal) bool { return instance.ID != "" && r.Covers(instance.Choice) })
	return instance, err
}

func (o *launchCall) launch(ctx context.Context) (instance providers.Instance, err error) {
	token := o.request.Token
	if instance, known := o.launched.Get(token); known {
		return instance, nil
	}
	// Every listing fails while any zone is down, which is when launches are needed most. The client token then serves alone.
	listing, cancel := context.WithTimeout(ctx, listingWait)
	defer cancel()
	if instance, err := o.lookUp(listing, token); instance.ID != "" || awsapi.Refused(err) {
		return instance, err
	}
	if o.resolved, err = o.resolve(ctx, o.request.Pool, resolvedMaxAge); err != nil {
		return instance, err
	}
	if o.known, err = o.instanceTypes(ctx); err != nil {
		return instance, err
	}
	if o.clients, err = o.session.Clients(ctx); err != nil {
		return instance, err
	}
	if instance, err = o.place(ctx); instance.ID != "" {
		o.launched.Set(token, instance)
		o.fresh.Set(instance.ID, true)
		o.stateOf(o.request.Pool).dryRuns.noteLaunch()
	}
	return instance, err
}

// Find implements providers.Provider.
func (p *provider) Find(ctx context.Context, request providers.LaunchRequest) (providers.Instance, error) {
	instance, err := p.lookUp(ctx, request.Token)
	// EC2's own refusal of the token needs no listing to confirm it.
	refused := p.refused.Has(request.Token)
	if instance.ID != "" || err != nil && !refused {
		return instance, err
	}
	mayShowYet := time.Since(request.RequestedAt) < awsapi.ConsistencyDelay && !refused
	if mayShowYet || p.uncertain.Has(request.Token) {
		return providers.Instance{}, nil
	}
	return providers.Instance{}, fmt.Errorf("no instance has the launch token %s: %w", request.Token, providers.ErrNotFound)
}

// lookUp gives the token's instance, or one with no ID.
func (p *provider) lookUp(ctx context.Context, token string) (providers.Instance, error) {
	found, err := p.session.Tagged(ctx, tokenTag, token)
	if len(found) == 0 {
		if instance, known := p.launched.Get(token); known {
			return instance, nil
		}
		return providers.Instance{}, err
	}
	// A person may have cloned the instance, tags and all.
	oldest := slices.MinFunc(found, func(a, b awsapi.Instance) int {
		return cmp.Or(a.Report().LaunchedAt.Compare(b.Report().LaunchedAt), cmp.Compare(a.ID(), b.ID()))
	})
	instance := withReservation(oldest.Report(), oldest)
	instance.Token = token
	return instance, nil
}
