// Package preview runs the engine with nothing done, for plan and explain.
package preview

import (
	"context"

	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/providers/sim"
)

const simProvider = "sim"

// Offline returns providers that describe pools from what is at hand, and call
// no cloud. catalog stands for the offerings of every cloud that launches.
func Offline(known map[string]providers.Provider, catalog []providers.Offering) map[string]providers.Provider {
	all := map[string]providers.Provider{}
	for name, provider := range known {
		all[name] = offline{Provider: provider, simulated: name == simProvider, catalog: catalog}
	}
	return all
}

// offline replaces the only two calls that a preview makes.
type offline struct {
	providers.Provider
	simulated bool
	catalog   []providers.Offering
}

func (o offline) Describe(_ context.Context, pool providers.Pool, _ []providers.Node) (providers.Description, error) {
	switch {
	case o.simulated:
		offerings, err := sim.Offerings(pool.Config)
		return providers.Description{Offerings: offerings}, err
	case !o.Capabilities().Launch:
		return providers.Description{}, nil
	case o.catalog == nil:
		return providers.Description{}, providers.ErrUnsupported
	default:
		return providers.Description{Offerings: o.catalog}, nil
	}
}

func (offline) Instances(context.Context, providers.Pool, []providers.Node) ([]providers.Instance, error) {
	return nil, nil
}
