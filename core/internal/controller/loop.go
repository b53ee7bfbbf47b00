package controller

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tenure-project/tenure/core/internal/call"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine"
	"github.com/tenure-project/tenure/core/internal/history"
	"github.com/tenure-project/tenure/core/internal/kube"
	"github.com/tenure-project/tenure/core/internal/policy"
	"github.com/tenure-project/tenure/core/internal/reads"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/providers"
)

const (
	apiTimeout      = 30 * time.Second
	providerTimeout = 2 * time.Minute
	// firstAnswers is how long the first step waits for the plugins, so that nodes start in the right order.
	firstAnswers = 10 * time.Second
	// After a step the loop rests within these bounds, and events gather.
	shortestRest = 10 * time.Millisecond
	longestRest  = 250 * time.Millisecond
	// lastCalls is how long calls under way may go on at shutdown. One that is made at most once is lost if cut short.
	lastCalls = 5 * time.Second
	// stuckAfter is how long a step takes before the liveness probe fails.
	stuckAfter = 5 * time.Minute
)

// loop owns the view, the policies and the engine. Other goroutines reach them through the inbox.
type loop struct {
	client  *kube.Client
	world   call.World
	log     *slog.Logger
	inbox   *inbox
	jobs    *dispatcher
	metrics *metrics
	journal *journal
	archive *archive
	// deployments is apart from the other watches, since the controller may lack the right to it.
	deployments *kube.DeploymentWatch
	steering    *kube.SteeringRight
	grants      []*reads.Grant
	// calls is the context of all that jobs do.
	calls     context.Context
	stopCalls context.CancelFunc
	// busySince is the start of the step under way, if one is.
	busySince atomic.Pointer[time.Time]
	// lastCensus answers a scrape that comes during a long step.
	lastCensus atomic.Pointer[[]prometheus.Metric]

	view     *view.Cluster
	changes  *view.Changes
	policies *policy.Evaluator
	engine   *engine.Engine
	recorder *history.Recorder
	// news is set by whatever calls for a step but leaves no change in the view.
	news bool
	// lost is set while the API server does not answer.
	lost bool
	// asking counts the plugin calls that have not been finished.
	asking  int
	notices []pendingNotice
}

type pendingNotice struct {
	providers.Notice
	stored chan struct{}
}

func newLoop(calls context.Context, client *kube.Client, options Options) *loop {
	l := &loop{
		client: client, world: call.World{Cluster: client, Providers: options.Engine.Providers},
		log: options.Log, inbox: newInbox(), jobs: newDispatcher(), metrics: newMetrics(options.Plugins), view: view.New(),
	}
	l.calls, l.stopCalls = context.WithCancel(calls)
	l.archive = &archive{book: history.NewBook(options.HistoryRetention), store: client, log: l.log, failed: l.metrics.apiErrors.WithLabelValues(string(historyCall)).Inc}
	l.view.SetScoring(options.Scoring)
	l.deployments, l.steering = client.NewDeploymentWatch(l.apply, l.log), client.NewSteeringRight(l.apply, l.log)
	l.changes, l.grants = l.view.Watch(), reads.Granted(options.Plugins)
	l.policies = policy.New(l.view, options.Plugins)
	l.engine = engine.New(l.view, l.policies, options.Engine)
	return l
}

// run is the leader's life. It defers no wait: a panic must end the process at
// once, or it would go on renewing the lease with nobody at the wheel.
func (l *loop) run(ctx context.Context) error {
	var helpers sync.WaitGroup
	l.journal = newJournal(l.calls, l.client.Core, l.log)
	if l.start(ctx, &helpers) {
		l.metrics.census.Store(new(l.takeCensus))
		l.stepUntilDone(ctx)
		l.metrics.census.Store(nil)
	}
	l.shutDown()
	helpers.Wait()
	return nil
}

// start fills the view, and gives the plugins a head start.
func (l *loop) start(ctx context.Context, helpers *sync.WaitGroup) (alive bool) {
	began := time.Now()
	unlisted := len(view.Kinds)
	listed := func() { l.inbox.post(func() { unlisted-- }) }
	for _, kind := range view.RequiredKinds {
		helpers.Go(func() { l.client.Watch(ctx, kind, l.apply, listed) })
	}
	for _, kind := range view.OptionalKinds {
		helpers.Go(func() { l.client.WatchOptional(ctx, kind, l.apply, listed, l.log) })
	}
	helpers.Go(func() { l.deployments.Run(ctx, listed) })
	unlisted++
	helpers.Go(func() { l.steering.Run(ctx, listed) })
	// A read that has not come is a failure, which would stop drains at each restart. One that hangs must not hold up repairs.
	unread, readBy := len(l.grants), time.Now().Add(firstAnswers)
	read := func() { l.inbox.post(func() { unread-- }) }
	for _, g := range l.grants {
		helpers.Go(func() { l.follow(ctx, g, read) })
	}
	unread++
	helpers.Go(func() { l.archive.run(ctx, read) })
	for unlisted > 0 {
		if !l.await(ctx, time.Time{}) {
			return false
		}
	}
	for unread > 0 && time.Now().Before(readBy) {
		if !l.await(ctx, readBy) {
			return false
		}
	}
	until := time.Now().Add(firstAnswers)
	for l.ask(time.Now()); l.asking > 0 && time.Now().Before(until); l.ask(time.Now()) {
		if !l.await(ctx, until) {
			return false
		}
	}
	l.engine.Reconnected(time.Now())
	l.recorder = history.NewRecorder(l.view, l.archive.book, time.Now())
	helpers.Go(func() { l.probe(ctx) })
	for name, provider := range l.world.Providers {
		if notifier, ok := provider.(providers.Notifier); ok {
			helpers.Go(func() { l.listen(ctx, name, notifier) })
		}
	}
	l.log.Info("started", "pools", len(l.view.Pools()), "nodes", len(l.view.Nodes()), "took", time.Since(began).Round(time.Millisecond).String())
	return true
}

// restAfter keeps steps to a small share of a core while events keep coming. One slow step
// alone, such as a plan of consolidation, earns no rest: a repair may have waited for it.
func restAfter(took, before time.Duration) time.Duration {
	const restPerStep = 20
	return min(max(restPerStep*min(took, before), shortestRest), longestRest)
}

func (l *loop) stepUntilDone(ctx context.Context) {
	var before time.Duration
	for {
		start := time.Now()
		l.busySince.Store(&start)
		wakeAt := l.step(start)
		l.busySince.Store(nil)
		took := time.Since(start)
		l.metrics.steps.Observe(took.Seconds())
		if !sleep(ctx, restAfter(took, before)) {
			return
		}
		before = took
		// Never step on a view that lacks what has arrived, and never for heartbeats alone.
		l.inbox.drain()
		for !l.news && !l.changes.Any() && (wakeAt.IsZero() || time.Now().Before(wakeAt)) {
			if !l.await(ctx, wakeAt) {
				return
			}
		}
	}
}

func (l *loop) shutDown() {
	timer := time.AfterFunc(lastCalls, l.stopCalls)
	defer timer.Stop()
	l.jobs.stop()
	if l.recorder != nil {
		// The results of the last calls are in the inbox.
		l.inbox.drain()
		l.recorder.Stop(time.Now())
		l.archive.try(l.calls)
	}
	l.journal.close()
	l.stopCalls()
}

func (l *loop) apply(change kube.Change) {
	l.inbox.post(func() { change(l.view, time.Now()) })
}

// await waits for mail, or until a time unless that is zero, and takes the mail in.
func (l *loop) await(ctx context.Context, until time.Time) (alive bool) {
	var alarm <-chan time.Time
	if !until.IsZero() {
		// Timers do not follow the wall clock when it is set, and deadlines do.
		alarm = time.After(min(time.Until(until), time.Minute))
	}
	select {
	case <-ctx.Done():
	case <-alarm:
	case <-l.inbox.rung:
	}
	l.inbox.drain()
	return ctx.Err() == nil
}

func sleep(ctx context.Context, d time.Duration) (alive bool) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}

// step returns when to step again if nothing happens, and zero for never.
func (l *loop) step(now time.Time) time.Time {
	l.news = false
	if l.changes.Take().Pools {
		l.metrics.follow(l.view)
		// Whoever has just granted the right can edit a pool, and need not wait.
		l.deployments.Review()
		l.steering.Review()
	}
	if l.lost {
		// The watches may come back before the probe finds that they can.
		l.engine.Reconnected(now)
	}
	l.notices = slices.DeleteFunc(l.notices, func(notice pendingNotice) bool {
		stored := l.engine.Notice(notice.Notice, now)
		if stored {
			close(notice.stored)
		}
		return stored
	})
	staleAt := l.view.ExpireReads(now)
	l.ask(now)
	output := l.engine.Step(now)
	recordAt := l.record(now, output.Transitions)
	for _, action := range output.Calls {
		l.recorder.Asked(action)
		l.dispatch(action)
	}
	for _, transition := range output.Transitions {
		l.journal.transition(transition)
		l.metrics.transition(transition, now)
	}
	for _, event := range output.Events {
		l.journal.event(event)
		l.metrics.event(event)
	}
	return clock.Earliest(clock.Earliest(output.WakeAt, l.policies.WakeAt()), clock.Earliest(staleAt, recordAt))
}

// record adds to the history, and returns when it must do so again.
func (l *loop) record(now time.Time, transitions []decision.Transition) time.Time {
	recorded := l.recorder.Observe(now, transitions)
	for _, move := range recorded.Moves {
		l.journal.moved(l.view, move)
	}
	l.metrics.harm(recorded)
	return recorded.WakeAt
}

// ask sends the plugins what they have not seen.
func (l *loop) ask(now time.Time) {
	for _, asked := range l.policies.Due(now) {
		l.asking++
		l.jobs.add(lane{plugin: asked.Plugin, retry: asked.Retry}, func() {
			start := time.Now()
			err := asked.Do(l.calls)
			if !errors.Is(err, context.Canceled) {
				l.metrics.pluginCall(asked, time.Since(start), err)
				l.journal.pluginCall(asked, err)
			}
			l.inbox.post(func() {
				l.asking--
				l.policies.Finish(asked, time.Now())
				l.news = true
			})
		})
	}
}

func (l *loop) dispatch(action call.Call) {
	timeout := apiTimeout
	if action.Provider != "" {
		timeout = providerTimeout
	}
	l.jobs.running.Go(func() {
		ctx, cancel := context.WithTimeout(l.calls, timeout)
		defer cancel()
		start := time.Now()
		result := action.Do(ctx, l.world)
		result.Took = time.Since(start)
		if !errors.Is(result.Err, context.Canceled) {
			l.metrics.action(action, result.Err)
			l.journal.action(action, result.Err)
		}
		if action.Kind == call.RestartRollout && apierrors.IsForbidden(result.Err) {
			l.deployments.Review()
		}
		if action.Kind == call.SteerPod && apierrors.IsForbidden(result.Err) {
			l.steering.Review()
		}
		l.inbox.post(func() {
			l.engine.Finish(result, time.Now())
			l.recorder.Finished(result)
			l.news = true
		})
	})
}

func (l *loop) healthy(*http.Request) error {
	if since := l.busySince.Load(); since != nil && time.Since(*since) > stuckAfter {
		return fmt.Errorf("one step has run since %s", since.Format(time.RFC3339))
	}
	return nil
}
