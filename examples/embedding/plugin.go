package main

import (
	"context"

	"github.com/tenure-project/tenure/plugins"
	"github.com/tenure-project/tenure/sdk"
)

// decommission expires every node that has the label example.com/decommission=true.
type decommission struct{ plugins.Base }

func (decommission) Info() plugins.Info {
	return plugins.Info{Name: "decommission", Hooks: []sdk.Hook{sdk.HookExpiration}}
}

func (decommission) Expiration(_ context.Context, in *sdk.Input) ([]sdk.ExpirationVerdict, error) {
	if in.Node.Labels["example.com/decommission"] != "true" {
		return nil, nil
	}
	return []sdk.ExpirationVerdict{{Mode: sdk.Graceful, At: in.Node.CreatedAt, Why: "it is labelled for decommissioning"}}, nil
}
