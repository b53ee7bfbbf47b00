package chaos

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/tenure-project/tenure/core/internal/engine/lifecycle"
	"github.com/tenure-project/tenure/core/internal/simulator"
	"github.com/tenure-project/tenure/core/internal/simulator/cluster"
	"github.com/tenure-project/tenure/core/internal/simulator/promise"
	"github.com/tenure-project/tenure/core/internal/simulator/report"
	"github.com/tenure-project/tenure/core/internal/simulator/scenario"
	"github.com/tenure-project/tenure/internal/badinput"
	"github.com/tenure-project/tenure/plugins"
	"github.com/tenure-project/tenure/providers/sim"
)

// crashed is the Promise of a violation that stands for a panic, or for a run that could not go on.
const crashed promise.Promise = "crash"

// Play runs a scenario as a seed's is run: with the seeds' plugins, and with the checks of liveness.
func Play(ctx context.Context, s *scenario.Scenario, options simulator.Options) (result *report.Result, err error) {
	defer func() {
		if panicked := recover(); panicked != nil {
			err = fmt.Errorf("panic: %v\n%s", panicked, debug.Stack())
		}
		if err != nil && ctx.Err() == nil && !badinput.Is(err) {
			result, err = &report.Result{Description: s.Description, Broken: []promise.Violation{{Promise: crashed, Why: err.Error()}}}, nil
		}
	}()
	options.Plugins, options.ExpectRest, options.StopWhenBroken = append(slices.Clip(options.Plugins), Plugins()...), true, true
	return simulator.Run(ctx, s, options)
}

// Findings is what a search over many seeds found.
type Findings struct {
	Seeds int `json:"seeds"`
	// SimulatedHours adds up the seeds' virtual time.
	SimulatedHours float64   `json:"simulatedHours"`
	Failures       []Failure `json:"failures,omitempty"`
	// Reached counts the seeds in which each transition, call, fault and feature came up.
	Reached map[string]int `json:"reached"`
	// Unreached lists those that no seed reached.
	Unreached []string `json:"unreached,omitempty"`
}

// Failure is a seed in which promises were broken.
type Failure struct {
	Seed   uint64              `json:"seed"`
	Broken []promise.Violation `json:"broken"`
}

// Search plays count seeds from first on, on every core. progress may be nil.
func Search(ctx context.Context, first uint64, count int, loaded []plugins.Plugin, progress func(done float64)) (*Findings, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	// Little is live at any time, so at its usual pace the collector would run several times in every seed.
	defer debug.SetGCPercent(debug.SetGCPercent(800))
	findings := &Findings{Reached: map[string]int{}}
	var (
		next    atomic.Int64
		mu      sync.Mutex
		workers sync.WaitGroup
	)
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for i := next.Add(1) - 1; i < int64(count) && ctx.Err() == nil; i = next.Add(1) - 1 {
				seed := first + uint64(i)
				made := generate(seed)
				result, err := Play(ctx, made.Scenario, simulator.Options{Plugins: loaded})
				if err != nil {
					stop(err)
					return
				}
				mu.Lock()
				if findings.add(seed, made.features, result); progress != nil {
					progress(float64(findings.Seeds) / float64(count))
				}
				mu.Unlock()
			}
		})
	}
	workers.Wait()
	slices.SortFunc(findings.Failures, func(a, b Failure) int { return cmp.Compare(a.Seed, b.Seed) })
	findings.Unreached = slices.DeleteFunc(goals(), func(goal string) bool { return findings.Reached[goal] > 0 })
	return findings, context.Cause(ctx)
}

func (f *Findings) add(seed uint64, features map[feature]bool, result *report.Result) {
	f.Seeds++
	f.SimulatedHours += result.End.Sub(result.Start).Hours()
	for what := range result.Reached {
		f.Reached[what]++
	}
	for has := range features {
		f.Reached[string(has)]++
	}
	if len(result.Broken) > 0 {
		f.Failures = append(f.Failures, Failure{seed, result.Broken})
	}
}

// goals lists all that a search should reach.
func goals() []string {
	var goals []string
	for _, edge := range lifecycle.Edges {
		goals = append(goals, fmt.Sprintf("phase %s > %s", edge.From, edge.To))
	}
	goals = append(goals, simulator.LateAnswer, simulator.FalseListing, simulator.HostLost)
	goals = named(goals, "", cluster.Events())
	goals = named(goals, "", features)
	goals = named(goals, "", report.GateGoals())
	goals = named(goals, "event", scenario.VerbNames())
	goals = named(goals, "call", scenario.Calls())
	goals = named(goals, "fate", scenario.Fates())
	goals = named(goals, "cloud", append([]sim.FaultKind{sim.OverQuota}, cloudFaults...))
	return named(goals, "deleted, then", []scenario.AfterDelete{scenario.Rejoin, scenario.ReuseName})
}

func named[T ~string](goals []string, kind string, names []T) []string {
	for _, name := range names {
		goals = append(goals, strings.TrimSpace(kind+" "+string(name)))
	}
	return goals
}
