// Package simulator is the second driver: the controller's own view, policies
// and engine, against a simulated cluster and cloud, in virtual time.
//
// It runs on one goroutine and reads no real clock, so a scenario always has the same result.
package simulator

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tenure-project/tenure/core/internal/policy"
	"github.com/tenure-project/tenure/core/internal/simulator/agenda"
	"github.com/tenure-project/tenure/core/internal/simulator/apiserver"
	"github.com/tenure-project/tenure/core/internal/simulator/cluster"
	"github.com/tenure-project/tenure/core/internal/simulator/promise"
	"github.com/tenure-project/tenure/core/internal/simulator/report"
	"github.com/tenure-project/tenure/core/internal/simulator/scenario"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/internal/badinput"
	"github.com/tenure-project/tenure/plugins"
	"github.com/tenure-project/tenure/providers"
)

// Options are what a scenario does not say.
type Options struct {
	// Plugins must include the built-in.
	Plugins []plugins.Plugin
	// Catalog is the offerings of every pool whose provider is not sim. By default they are sim's built-in ones.
	Catalog []providers.Offering
	// Progress, if set, is told now and then what share of the time has passed.
	Progress func(done float64)
	// ExpectRest adds the check of liveness, for a scenario whose events end long before it does.
	ExpectRest bool
	// StopWhenBroken ends the run soon after a promise is broken, since an engine that has gone wrong may never rest.
	StopWhenBroken bool
	// Trace, if set, is told of each call of the controller's and its result.
	Trace func(line string)
}

type simulation struct {
	ctx      context.Context
	scenario *scenario.Scenario
	options  Options
	agenda   *agenda.Agenda
	cluster  *cluster.Cluster
	api      *apiserver.Server
	market   *market
	checker  *promise.Checker
	recorder *report.Recorder

	// controllers are those that are running; started counts all that there have been.
	controllers []*controller
	started     int
	troubles    troubles
	// awaiting holds the events that wait for a node to enter a phase.
	awaiting []*scenario.Event
	// stirredAt is the time of the last write, or of the last event or its end, which may be still to come.
	stirredAt time.Time
	// err ends the run.
	err error
}

// Run plays a scenario. A broken promise is part of the result, and no error.
func Run(ctx context.Context, s *scenario.Scenario, options Options) (*report.Result, error) {
	market, err := prepare(ctx, s, options)
	if err != nil {
		return nil, err
	}
	start, end := s.Span()
	sim := &simulation{ctx: ctx, scenario: s, options: options, agenda: agenda.New(start), market: market, stirredAt: start}
	sim.cluster = cluster.New(s, sim.agenda)
	sim.api = sim.cluster.API
	sim.checker = promise.New(sim.api, sim.agenda)
	sim.recorder = report.NewRecorder(sim.api, sim.agenda, end, market)
	sim.cluster.WatchMachines(sim.checker.NoticeMachine)
	sim.cluster.WatchMachines(sim.recorder.NoticeMachine)
	if err := sim.cluster.Populate(market.offerings); err != nil {
		return nil, err
	}
	sim.api.Watch(sim.notice)
	sim.recorder.Begin()
	for _, warning := range market.warnings {
		sim.recorder.Warn(warning)
	}
	sim.startController()
	for i := range s.Events {
		if start.Add(time.Duration(s.Events[i].At)).After(end) {
			sim.recorder.Warn(fmt.Sprintf("events[%d] never happens: its time, %s, is after the end", i, s.Events[i].At))
		}
		sim.plan(&s.Events[i], start.Add(time.Duration(s.Events[i].At)))
	}
	if err := sim.play(start, end); err != nil {
		return nil, err
	}
	return sim.finish(), nil
}

// prepare finds all that is wrong with a scenario before any time is spent on it.
func prepare(ctx context.Context, s *scenario.Scenario, options Options) (*market, error) {
	versions, err := s.Validate()
	if err != nil {
		return nil, err
	}
	start, _ := s.Span()
	var faults []error
	for _, version := range versions {
		alone := view.New()
		alone.SetPool(version.Pool, nil)
		policies := policy.New(alone, options.Plugins)
		if err := policies.Evaluate(ctx, start); err != nil {
			return nil, err
		}
		faults = append(faults, badinput.In(version.Place, errors.Join(append(policies.Faults(version.Pool.Name), checkConfig(version.Pool))...)))
	}
	if err := errors.Join(faults...); err != nil {
		return nil, err
	}
	market, err := newMarket(s, versions, options.Catalog)
	if err != nil {
		return nil, err
	}
	for i, event := range s.Events {
		if event.AddNodes != nil {
			_, err := cluster.Shapes(s, *event.AddNodes, market.offerings)
			faults = append(faults, badinput.In(fmt.Sprintf("%s: events[%d].addNodes", s.Source, i), err))
		}
	}
	return market, errors.Join(faults...)
}

func (s *simulation) play(start, end time.Time) error {
	const checkEvery = 1024
	for done := 0; s.err == nil && s.agenda.Advance(s.endBy(end)); done++ {
		if done%checkEvery != 0 {
			continue
		}
		if s.err == nil {
			s.err = s.ctx.Err()
		}
		if s.cluster.Overflowed {
			break
		}
		if s.options.Progress != nil {
			s.options.Progress(float64(s.agenda.Now().Sub(start)) / float64(end.Sub(start)))
		}
	}
	if s.cluster.Overflowed {
		return badinput.Errorf("%s: there would be more pods at once than the limit of %d: start fewer, or give them room to finish", s.scenario.Source, scenario.MaxPods)
	}
	return s.err
}

// restAfter is longer than the default grace period, for which a drain may stand still.
const restAfter = 65 * time.Minute

func (s *simulation) cutShort() bool {
	return s.options.StopWhenBroken && len(s.checker.Violations()) > 0
}

func (s *simulation) endBy(end time.Time) time.Time {
	if s.cutShort() && s.checker.Violations()[0].At.Add(time.Second).Before(end) {
		return s.checker.Violations()[0].At.Add(time.Second)
	}
	if rest := s.stirredAt.Add(restAfter); s.scenario.StopAtRest && rest.Before(end) {
		return rest
	}
	return end
}

func (s *simulation) stir(at time.Time) {
	if at.After(s.stirredAt) {
		s.stirredAt = at
	}
}

func (s *simulation) notice(change apiserver.Change) {
	s.stir(s.agenda.Now())
	for _, c := range s.controllers {
		c.watch.enqueue(change)
	}
	s.trigger(change)
}

func (s *simulation) finish() *report.Result {
	var unfinished []report.Entry
	if len(s.controllers) > 0 {
		unfinished = s.controllers[len(s.controllers)-1].conclude()
	}
	result := s.recorder.Finish()
	result.Description, result.Unfinished, result.Broken = s.scenario.Description, unfinished, s.checker.Violations()
	return result
}
