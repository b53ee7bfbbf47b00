package preview

import (
	"context"
	"errors"
	"time"

	"github.com/tenure-project/tenure/core/internal/call"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine"
	"github.com/tenure-project/tenure/core/internal/policy"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/providers"
)

const (
	callTimeout = 2 * time.Minute
	// mostRounds is far more than a preview needs: it asks each question once.
	mostRounds = 20
)

// Run steps the engine until it has no more to ask of the providers, and returns its report.
func Run(ctx context.Context, c *view.Cluster, policies *policy.Evaluator, known map[string]providers.Provider, now time.Time) (decision.Report, error) {
	e := engine.New(c, policies, engine.Options{Waits: clock.DefaultWaits(), Providers: known, Preview: true})
	for range mostRounds {
		if err := policies.Evaluate(ctx, now); err != nil {
			return decision.Report{}, err
		}
		calls := e.Step(now).Calls
		if len(calls) == 0 {
			return e.Report(), nil
		}
		// The World has no Cluster, so a preview has nothing to write with.
		for _, result := range call.DoAll(ctx, calls, call.World{Providers: known}, callTimeout) {
			e.Finish(result, now)
		}
	}
	return decision.Report{}, errors.New("the plan does not settle: this is a fault in Tenure; please report it")
}
