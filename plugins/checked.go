package plugins

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"github.com/tenure-project/tenure/plugins/internal/rules"
	"github.com/tenure-project/tenure/sdk"
)

// Checked holds a plugin to the contract. Tenure does this to every plugin, so call it only to test one.
//
// A hook is given only what its [Info] asks for, which stands for a manifest. A wrong verdict, a
// panic and an error are failures that name the plugin and the hook. Verdicts come sorted and
// without repeats, and long text is cut.
func Checked(plugin Plugin) Plugin {
	if _, done := plugin.(*checked); done {
		return plugin
	}
	info := plugin.Info()
	return &checked{plugin, info, rules.Declared{Conditions: info.Conditions, Holds: info.Holds, StopsDrains: info.StopsDrains}}
}

type checked struct {
	plugin   Plugin
	info     Info
	declared rules.Declared
}

func (c *checked) Info() Info { return c.info }

func (c *checked) Repair(ctx context.Context, in *sdk.Input) ([]sdk.RepairVerdict, error) {
	return ask(ctx, c, sdk.HookRepair, in, c.plugin.Repair, c.declared.Repair)
}

func (c *checked) Expiration(ctx context.Context, in *sdk.Input) ([]sdk.ExpirationVerdict, error) {
	return ask(ctx, c, sdk.HookExpiration, in, c.plugin.Expiration, c.declared.Expiration)
}

func (c *checked) Candidate(ctx context.Context, in *sdk.Input) ([]sdk.CandidateVerdict, error) {
	var given []sdk.CandidateVerdict
	verdicts, err := ask(ctx, c, sdk.HookCandidate, in, func(ctx context.Context, in *sdk.Input) (_ []sdk.CandidateVerdict, err error) {
		given, err = c.plugin.Candidate(ctx, in)
		return given, err
	}, c.declared.Candidate)
	if err == nil || len(given) == 0 {
		return verdicts, err
	}
	refused := &RefusedError{Err: err}
	for _, v := range given {
		refused.Holds, refused.StopsDrains = append(refused.Holds, v.Reasons...), refused.StopsDrains || v.StopDrain
	}
	return nil, refused
}

// RefusedError is the failure of a candidate hook whose verdicts broke the contract. It holds what they named,
// since a hold that the manifest forgot must not pass for consent.
type RefusedError struct {
	Err         error
	Holds       []sdk.Reason
	StopsDrains bool
}

func (e *RefusedError) Error() string { return e.Err.Error() }

func (e *RefusedError) Unwrap() error { return e.Err }

func (c *checked) Validate(ctx context.Context, hook sdk.Hook, settings json.RawMessage) (faults []string, err error) {
	defer c.nameFailure(sdk.HookValidate, &err)
	messages, err := c.plugin.Validate(ctx, hook, settings)
	if err != nil {
		return nil, err
	}
	return rules.Faults(messages)
}

func ask[V any](
	ctx context.Context, c *checked, hook sdk.Hook, in *sdk.Input,
	answer func(context.Context, *sdk.Input) ([]V, error), check func(V) (V, error),
) (verdicts []V, err error) {
	defer c.nameFailure(hook, &err)
	due := *in
	due.Given = c.info.Due(in.Given)
	given, err := answer(ctx, &due)
	if err != nil {
		return nil, err
	}
	return rules.Set(given, check)
}

// nameFailure must be deferred, since it also turns a panic into a failure.
func (c *checked) nameFailure(hook sdk.Hook, err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("panic: %v", cause)
	}
	if *err != nil {
		*err = rules.Failure(c.info.Name, hook, *err)
	}
}

// Due returns the parts of all that the plugin has asked for. The reads are passed on: the caller gives each plugin only its own.
func (i Info) Due(all sdk.Given) sdk.Given {
	due := sdk.Given{Reads: all.Reads}
	if i.NeedsPods {
		if due.Pods = all.Pods; due.Pods == nil {
			due.Pods = []sdk.Pod{}
		}
	}
	if i.NeedsClock {
		due.Now = all.Now - all.Now%60
	}
	if i.NeedsCounts {
		due.Counts = cmp.Or(all.Counts, &sdk.Counts{})
	}
	return due
}
