package engine

import (
	"fmt"
	"strings"
	"time"

	"github.com/tenure-project/tenure/core/internal/call"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/providers"
)

// Release is the engine of `tenure release`, which removes Tenure's marks and objects from a cluster. It evicts no
// pod. It needs no watch: its view may hold only the pools, Tenures and nodes, as they were at its start.
type Release struct{ engine *Engine }

// NewRelease fails while a pool enforces.
func NewRelease(cluster *view.Cluster, waits clock.Waits, known map[string]providers.Provider) (Release, error) {
	var enforcing []string
	for _, pool := range cluster.Pools() {
		if !pool.Observes() {
			enforcing = append(enforcing, pool.Name)
		}
	}
	if len(enforcing) > 0 {
		return Release{}, fmt.Errorf("nothing was changed, because a controller would act again on these pools: %s; "+
			"delete them, or set spec.enforcement: Observe", strings.Join(enforcing, ", "))
	}
	return Release{New(cluster, noPolicies{}, Options{Waits: waits, Providers: known, releasing: true})}, nil
}

// Step is Engine.Step. It also returns what has been done so far, and what is left.
func (r Release) Step(now time.Time) (out Output, done decision.Released, left []decision.Unreleased) {
	e := r.engine
	e.beginStep(now)
	done, left = e.lifecycle.Release()
	e.instances.PollTerminated()
	return e.endStep(), done, left
}

// Finish is Engine.Finish.
func (r Release) Finish(result call.Result, now time.Time) { r.engine.Finish(result, now) }

// Abort returns the last calls of a release that stops short.
func (r Release) Abort() []call.Call { return r.engine.lifecycle.Abort() }

type noPolicies struct{}

func (noPolicies) Verdicts(string) *decision.Verdicts { return nil }
func (noPolicies) Changed() []string                  { return nil }
func (noPolicies) Faults(string) []error              { return nil }
