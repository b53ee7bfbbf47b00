// Package preview runs the engine with nothing done, for plan and explain.
package preview

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tenure-project/tenure/core/internal/call"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine"
	"github.com/tenure-project/tenure/core/internal/remedy"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/internal/badinput"
	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/providers/sim"
)

const (
	callTimeout = 2 * time.Minute
	// mostRounds is far more than a preview needs: it asks each question once.
	mostRounds = 20
)

// Policies are those that a preview can bring up to date.
type Policies interface {
	decision.Policies
	Evaluate(ctx context.Context, now time.Time) error
}

// Run steps the engine until it has no more to ask of the providers, and returns its report.
func Run(ctx context.Context, c *view.Cluster, policies Policies, known map[string]providers.Provider, now time.Time) (decision.Report, error) {
	e := engine.New(c, policies, engine.Options{Waits: clock.DefaultWaits(), Providers: known, Preview: true})
	for range mostRounds {
		if err := policies.Evaluate(ctx, now); err != nil {
			return decision.Report{}, err
		}
		calls := e.Step(now).Calls
		if len(calls) == 0 {
			return remedy.AddTo(e.Report(), c), nil
		}
		// The World has no Cluster, so a preview has nothing to write with.
		for _, result := range call.DoAll(ctx, calls, call.World{Providers: known}, callTimeout) {
			e.Finish(result, now)
		}
	}
	return decision.Report{}, errors.New("the plan does not settle: this is a fault in Tenure; please report it")
}

// PoolFaults turns a decision.Report's Faults into bad input. files names the file of each pool that has one.
func PoolFaults(faults map[string]error, files map[string]string) error {
	var all []error
	for _, pool := range slices.Sorted(maps.Keys(faults)) {
		place := fmt.Sprintf("TenurePool %q", pool)
		if file := files[pool]; file != "" {
			place = file + ": " + place
		}
		all = append(all, badinput.In(place, faults[pool]))
	}
	return errors.Join(all...)
}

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

func (o offline) Describe(_ context.Context, pool providers.Pool, nodes []providers.Node) (providers.Description, error) {
	switch {
	case o.simulated:
		offerings, err := sim.Offerings(pool.Config)
		return providers.Description{Offerings: offerings}, err
	case o.Capabilities().Grows && pool.GrowSelector != "":
		return describeGroups(pool, nodes, o.catalog), nil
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
