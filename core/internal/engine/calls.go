package engine

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"time"

	"github.com/tenure-project/tenure/providers"
)

// callKey names a call, so that only one of its kind is under way and each backs off by itself.
type callKey struct {
	call    Call
	subject string
	// variant tells apart calls on one subject that must not wait for each other.
	variant string
}

// call is an action and its pace.
type call struct {
	callKey
	provider string
	urgent   bool
	// rest is the least time between one that succeeded and the next.
	rest time.Duration
	// maxBackOff is the longest wait after a failure, if not the usual.
	maxBackOff time.Duration
}

const (
	firstBackOff = 250 * time.Millisecond
	usualBackOff = 30 * time.Second
	// A misconfiguration lasts until a person acts, so asking often gains nothing.
	firstMisconfiguredBackOff = 30 * time.Second
	maxMisconfiguredBackOff   = 5 * time.Minute
	// forgetCallAfter is how long the pace of a call that is no longer wanted is kept.
	forgetCallAfter = 10 * time.Minute
)

type callState struct {
	call
	busy      bool
	failures  int
	err       error
	notBefore time.Time
}

type callLedger struct {
	states  map[callKey]*callState
	sweptAt time.Time
}

// mayCall reports whether the call could be made now, and if it is only waiting asks to be woken for it.
func (e *Engine) mayCall(key callKey) bool {
	if e.options.Preview && key.call != Describe && key.call != Instances {
		return false
	}
	state := e.calls.states[key]
	return state == nil || !state.busy && e.reached(state.notBefore)
}

// lastError is the failure of the call's last try, if that failed.
func (e *Engine) lastError(key callKey) error {
	if state := e.calls.states[key]; state != nil {
		return state.err
	}
	return nil
}

// request asks the driver for a call, unless it is under way or resting. do runs
// on any goroutine, so it must use only what it was given; done runs in Finish.
func request[T any](e *Engine, c call, do func(context.Context, World) (T, error), done func(T, error)) bool {
	if !e.mayCall(c.callKey) {
		return false
	}
	state := e.calls.states[c.callKey]
	if state == nil {
		state = &callState{}
		e.calls.states[c.callKey] = state
	}
	state.call, state.busy = c, true
	e.out.Actions = append(e.out.Actions, Action{
		Call: c.call, Subject: c.subject, Provider: c.provider, Urgent: c.urgent, variant: c.variant,
		do: func(ctx context.Context, world World) Result {
			value, err := do(ctx, world)
			return Result{Err: err, key: c.callKey, note: func() { done(value, err) }}
		},
	})
	return true
}

// command is request for a call that returns nothing.
func command(e *Engine, c call, do func(context.Context, World) error, done func(error)) bool {
	return request(e, c,
		func(ctx context.Context, world World) (struct{}, error) { return struct{}{}, do(ctx, world) },
		func(_ struct{}, err error) { done(err) })
}

// ask is request for a call on a provider.
func ask[T any](e *Engine, c call, do func(context.Context, providers.Provider) (T, error), done func(T, error)) bool {
	return request(e, c, func(ctx context.Context, world World) (none T, _ error) {
		provider := world.Providers[c.provider]
		if provider == nil {
			return none, errNoProvider
		}
		return do(ctx, provider)
	}, done)
}

// tell is ask for a call that returns nothing.
func tell(e *Engine, c call, do func(context.Context, providers.Provider) error, done func(error)) bool {
	return ask(e, c,
		func(ctx context.Context, provider providers.Provider) (struct{}, error) {
			return struct{}{}, do(ctx, provider)
		},
		func(_ struct{}, err error) { done(err) })
}

// Finish takes the result of an action. A step should follow.
func (e *Engine) Finish(result Result, now time.Time) {
	e.setClock(now)
	e.parking.stirred = true
	state := e.calls.states[result.key]
	state.busy, state.err = false, result.Err
	switch {
	case result.Err == nil && state.rest == 0:
		delete(e.calls.states, result.key)
	case result.Err == nil:
		state.failures, state.notBefore = 0, e.now.Add(state.rest)
	case errors.Is(result.Err, providers.ErrMisconfigured), errors.Is(result.Err, providers.ErrUnsupported):
		state.failures++
		state.notBefore = e.now.Add(doubled(firstMisconfiguredBackOff, state.failures, maxMisconfiguredBackOff))
	default:
		state.failures++
		state.notBefore = e.now.Add(doubled(firstBackOff, state.failures, cmp.Or(state.maxBackOff, usualBackOff)))
	}
	result.note()
}

// sweep forgets the calls that are no longer wanted, and reports whether it was time to.
func (l *callLedger) sweep(now time.Time) bool {
	if now.Sub(l.sweptAt) < forgetCallAfter {
		return false
	}
	l.sweptAt = now
	maps.DeleteFunc(l.states, func(_ callKey, state *callState) bool {
		return !state.busy && now.Sub(state.notBefore) > forgetCallAfter
	})
	return true
}
