package core

import (
	"context"
	"io"
	"strings"
	"time"

	"github.com/tenure-project/tenure/core/internal/simulator"
	"github.com/tenure-project/tenure/core/internal/simulator/chaos"
	"github.com/tenure-project/tenure/core/internal/simulator/promise"
	"github.com/tenure-project/tenure/core/internal/simulator/report"
	"github.com/tenure-project/tenure/core/internal/simulator/scenario"
	"github.com/tenure-project/tenure/internal/duration"
	"github.com/tenure-project/tenure/plugins"
	"github.com/tenure-project/tenure/providers"
)

// What a simulation returns. Their JSON forms are those of `tenure simulate -o json`.
type (
	// Simulation is what came of playing a scenario.
	Simulation = report.Result
	// SimulationSummary is a Simulation in figures.
	SimulationSummary = report.Summary
	// TimelineEntry is one thing that happened in a Simulation.
	TimelineEntry = report.Entry
	// BrokenPromise is a fault in Tenure that a Simulation showed.
	BrokenPromise = promise.Violation
	// ChaosFindings is what a search over many seeds found.
	ChaosFindings = chaos.Findings
)

// Scenario is what to simulate.
type Scenario struct {
	scenario *scenario.Scenario
	warnings []string
	// seeded marks one that a seed made, which has a plugin of its own and must come to rest.
	seeded bool
}

// ScenarioSource says where a scenario comes from. It needs Path, Dump or both.
type ScenarioSource struct {
	// Path names a scenario file, or is "demo" for the one that is built in.
	Path string
	// Dump names files, folders or "-" for Stdin that hold the starting state: the output of kubectl get, and pools.
	Dump  []string
	Stdin io.Reader
	// Enforce plays the pools that start in Observe as if they enforced.
	Enforce bool
	// Progress, if set, is told now and then what share of Dump has been read.
	Progress func(done float64)
	// Start and Duration, unless zero, take the place of the scenario's own.
	Start    time.Time
	Duration time.Duration
}

// DemoScenario is the text of the scenario that is built in.
func DemoScenario() string { return scenario.Demo }

// ReadScenario reads a scenario. Simulate checks it, with the plugins at hand.
func ReadScenario(source ScenarioSource) (_ *Scenario, err error) {
	s := &Scenario{scenario: &scenario.Scenario{Source: "the dump"}}
	if source.Path == "demo" {
		s.scenario, err = scenario.Parse(source.Path, []byte(scenario.Demo))
	} else if source.Path != "" {
		s.scenario, err = scenario.Load(source.Path)
	}
	if err == nil && len(source.Dump) > 0 {
		s.warnings, err = s.scenario.AddDump(source.Dump, source.Stdin, source.Progress)
	}
	if err != nil {
		return nil, err
	}
	if source.Enforce {
		s.scenario.Enforce()
	} else if names := s.scenario.Observing(); len(names) > 0 {
		s.warnings = append(s.warnings, "pools in Observe touch nothing: add --enforce to see what these would do and save: "+strings.Join(names, ", "))
	}
	if !source.Start.IsZero() {
		s.scenario.Start = source.Start
	}
	if source.Duration != 0 {
		s.scenario.Duration = duration.Value(source.Duration)
	}
	return s, nil
}

// ChaosScenario makes the cluster, the workloads and the faults of a seed.
func ChaosScenario(seed uint64) *Scenario {
	return &Scenario{scenario: chaos.Generate(seed), seeded: true}
}

// SimulateOptions is what a simulation works with.
type SimulateOptions struct {
	// Plugins must include the built-in.
	Plugins []plugins.Plugin
	// Catalog is the offerings of the pools whose provider is not sim. Without it they get sim's built-in ones.
	Catalog []providers.Offering
	// Progress, if set, is told now and then what share of the work is done.
	Progress func(done float64)
}

func (o SimulateOptions) inner() simulator.Options {
	return simulator.Options{Plugins: o.Plugins, Catalog: o.Catalog, Progress: o.Progress}
}

// Simulate runs the controller's engine and the plugins through a scenario in virtual time.
// It calls no cluster and no cloud, and the same input always has the same result.
func Simulate(ctx context.Context, s *Scenario, options SimulateOptions) (*Simulation, error) {
	play := simulator.Run
	if s.seeded {
		play = chaos.Play
	}
	result, err := play(ctx, s.scenario, options.inner())
	if err == nil {
		result.Warnings = append(result.Warnings, s.warnings...)
	}
	return result, err
}

// SimulateAlternatives simulates a scenario as it is written, and then under each of its alternatives.
func SimulateAlternatives(ctx context.Context, s *Scenario, options SimulateOptions) ([]*Simulation, error) {
	results, err := simulator.Compare(ctx, s.scenario, options.inner())
	if err == nil {
		results[0].Warnings = append(results[0].Warnings, s.warnings...)
	}
	return results, err
}

// SearchChaos simulates the ChaosScenario of count seeds from first on.
func SearchChaos(ctx context.Context, first uint64, count int, options SimulateOptions) (*ChaosFindings, error) {
	return chaos.Search(ctx, first, count, options.Plugins, options.Progress)
}

// ShrinkChaos returns a seed's scenario as YAML. If the seed breaks a promise, it is cut down to the least that still does.
func ShrinkChaos(ctx context.Context, seed uint64, options SimulateOptions) (string, error) {
	s, inner := chaos.Generate(seed), simulator.Options{Plugins: options.Plugins}
	result, err := chaos.Play(ctx, s, inner)
	if err != nil {
		return "", err
	}
	var broken promise.Promise
	if len(result.Broken) > 0 {
		broken = result.Broken[0].Promise
	}
	return chaos.Shrink(ctx, s, inner, broken)
}
