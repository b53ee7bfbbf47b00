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

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/internal/handwritten"
	"github.com/tenure-project/tenure/core/internal/history"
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
	"github.com/tenure-project/tenure/providers/sim"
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
	// Trace, if set, is told of each of the controller's calls, Events and wake-ups, and of its last decisions.
	// What follows a tab is detail.
	Trace func(line string)
	// EveryNode is the engine's option of that name.
	EveryNode bool
	// History, if set, gets what the controllers would store for `tenure history`.
	History *history.Book
}

// What a result's Reached counts, besides phases, calls, and the events of the scenario and the cluster.
const (
	LateAnswer   = "a plugin answers late"
	FalseListing = "a running machine is listed as gone"
	HostLost     = "the controller ends with its pod"
)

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
	shifts   []providers.ZonalShift

	// controllers are those that are running; started counts all that there have been.
	controllers []*controller
	started     int
	// noHostSince is zero unless the controller waits for a pod to run in.
	noHostSince time.Time
	troubles    troubles
	readable    readable
	// awaiting holds the events that wait for a node to enter a phase.
	awaiting []*scenario.Event
	// lastActivityAt is the time of the last write, or of the last event or its end, which may be still to come.
	lastActivityAt time.Time
	// launchFailedAt is the time of the latest launch that failed.
	launchFailedAt time.Time
	// leaving is set by the event release, and left once that command has ended.
	leaving, left bool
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
	sim := &simulation{ctx: ctx, scenario: s, options: options, agenda: agenda.New(start), market: market, lastActivityAt: start}
	sim.cluster = cluster.New(s, sim.agenda)
	sim.api = sim.cluster.API
	sim.checker = promise.New(sim.api, sim.agenda, market.offerings)
	sim.checker.KnowAgents(sim.scenario.Agents)
	sim.recorder = report.NewRecorder(sim.api, sim.agenda, end, market)
	sim.recorder.LacksPods(s.Gaps.Pods)
	sim.cluster.WatchMachines(sim.noticeMachine)
	sim.cluster.OnEvent = func(event cluster.Event, node string) { sim.note(string(event), node) }
	if err := sim.cluster.Populate(market.offerings); err != nil {
		return nil, err
	}
	if err := sim.completeTenures(); err != nil {
		return nil, err
	}
	sim.api.Watch(sim.notice)
	sim.recorder.Begin()
	for _, warning := range market.warnings {
		sim.recorder.Warn(warning)
	}
	sim.beginReads()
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

// completeTenures fills in those that the scenario's files gave in part.
func (s *simulation) completeTenures() error {
	if len(s.scenario.Dump) == 0 {
		return nil
	}
	seen := view.New()
	for _, object := range s.api.Objects() {
		seen.Set(object, s.agenda.Now())
	}
	completed, err := handwritten.Complete(s.ctx, seen, s.options.Plugins, s.world(&line{simulation: s}).Providers, s.agenda.Now())
	for _, tenure := range completed {
		s.api.Tenures.Put(tenure)
	}
	return err
}

func (s *simulation) play(start, end time.Time) error {
	const checkEvery = 1024
	for done := 0; s.err == nil && s.advance(end); done++ {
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

func (s *simulation) notice(change apiserver.Change) {
	s.noteActivity(s.agenda.Now())
	if _, unwatched := change.Object().(*batchv1.Job); unwatched {
		return
	}
	for _, c := range s.controllers {
		if !s.leaving {
			c.watch.enqueue(change)
		}
	}
	s.trigger(change)
	s.noticeLaunch(change)
	if _, isPod := change.Object().(*corev1.Pod); isPod {
		s.checkHosts()
	}
}

func (s *simulation) noticeMachine(machine sim.Machine) {
	s.recorder.NoticeMachine(machine)
	if s.cluster.InGroup(machine.ID) {
		// The checker expects Tenure to terminate a pool's machine that has no Node. A group's machines have rules of their own, so hide the pool.
		machine.Pool = ""
	}
	s.checker.NoticeMachine(machine)
	if pool := s.cluster.LaunchedByGroupOf(machine.ID); pool != "" {
		s.checker.NoticeMember(machine.ID, pool, func() bool { return s.cluster.Collectable(machine.ID) })
	}
	s.checkHosts()
}

// note puts something that no event and no call did in the timeline.
func (s *simulation) note(what, node string) {
	s.recorder.Reach(what)
	s.recorder.Add(report.Entry{What: report.Event, Node: node, Why: what})
}

func (s *simulation) finish() *report.Result {
	var unfinished []report.Entry
	if len(s.controllers) > 0 && !s.leaving {
		unfinished = s.controllers[len(s.controllers)-1].conclude()
	}
	result := s.recorder.Finish()
	result.Description, result.Unfinished, result.Broken = s.scenario.Description, unfinished, s.checker.Violations()
	return result
}

// asWritten names a scenario's own settings among its alternatives.
const asWritten = "as written"

// Compare plays a scenario as it is written, and then under each of its alternatives.
func Compare(ctx context.Context, s *scenario.Scenario, options Options) ([]*report.Result, error) {
	if _, err := prepare(ctx, s, options); err != nil {
		return nil, err
	}
	if len(s.Alternatives) == 0 {
		return nil, badinput.Errorf("%s: alternatives: there are none to compare: list some, each with a name and its changes to the pools", s.Source)
	}
	runs, names := []*scenario.Scenario{s}, []string{asWritten}
	for _, alternative := range s.Alternatives {
		changed, err := s.With(alternative)
		if err == nil {
			_, err = prepare(ctx, changed, options)
		}
		if err != nil {
			return nil, err
		}
		runs, names = append(runs, changed), append(names, alternative.Name)
	}
	var results []*report.Result
	for i, run := range runs {
		each := options
		if options.Progress != nil {
			each.Progress = func(done float64) { options.Progress((float64(i) + done) / float64(len(runs))) }
		}
		result, err := Run(ctx, run, each)
		if err != nil {
			return nil, err
		}
		result.Name, results = names[i], append(results, result)
	}
	return results, nil
}
