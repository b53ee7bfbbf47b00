// Package release drives the engine's Release against a cluster, and decides nothing.
package release

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tenure-project/tenure/core/internal/call"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/providers"
)

const (
	callTimeout = 2 * time.Minute
	// tries is how often a call fails before it is given up. A person is waiting, and can run the command again.
	tries = 3
)

// Run steps until nothing more can be done, or ctx ends. It returns what it did even with an error.
func Run(ctx context.Context, cluster *view.Cluster, world call.World, waits clock.Waits) (decision.Released, error) {
	e, err := engine.NewRelease(cluster, waits, world.Providers)
	if err != nil {
		return decision.Released{}, err
	}
	var faults []error
	failures := map[call.Key]int{}
	for {
		out, done, left := e.Step(time.Now())
		if len(out.Calls) == 0 && out.WakeAt.IsZero() || ctx.Err() != nil {
			for _, result := range call.DoAll(context.WithoutCancel(ctx), e.Abort(), world, time.Minute) {
				faults = append(faults, result.Err)
			}
			return sorted(done), errors.Join(append(faults, unfinished(left)...)...)
		}
		if len(out.Calls) == 0 {
			select {
			case <-ctx.Done():
			case <-time.After(time.Until(out.WakeAt)):
			}
		}
		for _, result := range call.DoAll(ctx, out.Calls, world, callTimeout) {
			if failed(result.Err) || result.Kind == call.Find && result.Err == nil && result.Instance.ID == "" {
				failures[result.Key]++
			}
			// The engine never hears of a call that is given up, and so never asks for it again.
			if failures[result.Key] < tries {
				e.Finish(result, time.Now())
			} else if result.Err != nil {
				faults = append(faults, fmt.Errorf("%s of %s: %w", result.Kind, result.Subject, result.Err))
			}
		}
	}
}

// failed leaves out the errors that are answers, or that ask only for patience.
func failed(err error) bool {
	return err != nil && !apierrors.IsConflict(err) && !apierrors.IsTooManyRequests(err) &&
		!errors.Is(err, providers.ErrNotFound) && !errors.Is(err, providers.ErrThrottled)
}

func unfinished(left []decision.Unreleased) []error {
	var faults []error
	for _, u := range left {
		if !u.Stuck {
			u.Why += ": run tenure release again"
		}
		what := cmp.Or(u.Node, u.ProviderID, "a launch")
		if u.Pool != "" {
			what += ", of pool " + u.Pool
		}
		faults = append(faults, fmt.Errorf("%s: %s", what, u.Why))
	}
	return faults
}

func sorted(done decision.Released) decision.Released {
	slices.Sort(done.Cleaned)
	for _, list := range [][]decision.Instance{done.Terminated, done.Unmanaged} {
		slices.SortFunc(list, func(a, b decision.Instance) int { return strings.Compare(a.ProviderID, b.ProviderID) })
	}
	return done
}
