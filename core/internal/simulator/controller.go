package simulator

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/call"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine"
	"github.com/tenure-project/tenure/core/internal/policy"
	"github.com/tenure-project/tenure/core/internal/reads"
	"github.com/tenure-project/tenure/core/internal/remedy"
	"github.com/tenure-project/tenure/core/internal/simulator/agenda"
	"github.com/tenure-project/tenure/core/internal/simulator/apiserver"
	"github.com/tenure-project/tenure/core/internal/simulator/promise"
	"github.com/tenure-project/tenure/core/internal/simulator/report"
	"github.com/tenure-project/tenure/core/internal/simulator/scenario"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/providers"
)

const (
	// latency is the time that a call takes each way.
	latency = 10 * time.Millisecond
	// callTimeout is when the controller gives a call up.
	callTimeout = 30 * time.Second
	// failover is how long the next controller takes to win the lease of one that crashed.
	failover = 15 * time.Second
	// spinning is far more steps than any second needs.
	spinning = 5000
)

// controller is one process of `tenure run`.
type controller struct {
	*simulation
	number int
	dead   bool
	// host is the pod that it runs in, or nil if it runs outside the cluster.
	host     *corev1.Pod
	view     *view.Cluster
	policies *policy.Evaluator
	// engine is nil in `tenure release`. finish takes a result in either.
	engine   *engine.Engine
	finish   func(call.Result, time.Time)
	watch    *watch
	stepping *agenda.Alarm
	// record is nil unless a history is kept.
	record func(engine.Output)

	// askingShadow is set during a call that the checker must not hear of, since nothing may follow from it.
	askingShadow bool

	// steps counts those since countingFrom.
	steps        int
	countingFrom time.Time
}

// startController starts one as soon as the API server can be reached, and it has somewhere to run.
func (s *simulation) startController() {
	if s.left || s.leaving && len(s.controllers) > 0 {
		return
	}
	if s.troubles.outages > 0 {
		s.agenda.After(failover, s.fillVacancy)
		return
	}
	host, found := s.findHost()
	if !found {
		s.checker.Hindered(failover)
		s.agenda.After(failover, s.fillVacancy)
		return
	}
	s.started++
	c := &controller{simulation: s, number: s.started, host: host, view: view.New()}
	c.view.SetScoring(s.scenario.SchedulerScoring)
	c.view.Gaps = s.scenario.Gaps
	c.stepping = s.agenda.NewAlarm(c.step)
	c.watch = newWatch(c)
	for _, object := range s.api.Objects() {
		c.watch.show(c.watch.eventOf(apiserver.Change{New: object}))
	}
	c.showReads(func(*reads.Grant) bool { return true })
	known := c.world(&line{simulation: s}).Providers
	if s.controllers = append(s.controllers, c); s.leaving {
		c.startRelease(known)
		return
	}
	c.policies = policy.New(c.view, c.watchedPlugins())
	options := engine.Options{Waits: clock.DefaultWaits(), EveryNode: s.options.EveryNode, Providers: known, Namespace: ownNamespace}
	if host != nil {
		options.OwnNode = host.Spec.NodeName
	}
	c.engine = engine.New(c.view, c.policies, options)
	c.finish = c.engine.Finish
	c.keepHistory()
	c.reconnected()
}

func (c *controller) reconnected() {
	if c.engine == nil {
		return
	}
	c.engine.Reconnected(c.now())
	c.checker.Connected(c.number)
	c.stepping.Within(0)
}

// kill ends the process. The calls that it has sent still arrive.
func (c *controller) kill() {
	c.dead = true
	c.controllers = slices.DeleteFunc(slices.Clone(c.controllers), func(other *controller) bool { return other == c })
}

// crash kills the process, and has another take over after a while.
func (c *controller) crash(down time.Duration) {
	if c.dead {
		return
	}
	c.kill()
	c.checker.Hindered(down)
	c.agenda.After(down, c.fillVacancy)
}

func (s *simulation) fillVacancy() {
	if len(s.controllers) == 0 {
		s.startController()
	}
}

// now is the time by the controller's own clock.
func (c *controller) now() time.Time { return c.agenda.Now().Add(c.troubles.skew) }

func (c *controller) step() {
	if c.dead || c.spins() {
		return
	}
	now := c.now()
	if err := c.askPlugins(now); err != nil {
		c.err = err
		return
	}
	output := c.engine.Step(now)
	if c.record != nil {
		c.record(output)
	}
	c.recorder.Explain(c.blockages)
	c.carryOut(output)
	c.troubles.notices = slices.DeleteFunc(c.troubles.notices, func(notice providers.Notice) bool {
		return c.engine.Notice(notice, now)
	})
	if len(c.troubles.notices) > 0 {
		c.stepping.Within(time.Second)
	}
	c.wakeAt(c.policies.WakeAt())
}

func (c *controller) carryOut(output engine.Output) {
	c.trace("\twakes at %s", output.WakeAt)
	for _, event := range output.Events {
		c.tell(event)
	}
	caller := apiserver.Caller{Controller: c.number, DecidedAt: c.agenda.Now(), Horizon: c.watch.horizon()}
	for _, action := range output.Calls {
		caller.Call = string(action.Kind)
		c.dispatch(action, caller)
	}
	c.wakeAt(output.WakeAt)
}

func (c *controller) wakeAt(at time.Time) {
	if !at.IsZero() {
		c.stepping.Within(max(at.Sub(c.now()), time.Millisecond/10))
	}
}

// spins ends a run whose engine would keep a real process busy for nothing.
func (c *controller) spins() bool {
	if now := c.agenda.Now(); now.Sub(c.countingFrom) > time.Second {
		c.countingFrom, c.steps = now, 0
	}
	if c.steps++; c.steps > spinning {
		c.err = fmt.Errorf("at %s the engine asked for more than %d steps in a second; this is a fault in Tenure", c.agenda.Now().Format(time.RFC3339), spinning)
	}
	return c.err != nil
}

// tell records an Event, unless it only repeats a step of a retirement.
func (c *controller) tell(event decision.Event) {
	c.trace("Event %s: %s", event.Reason, event.Message)
	if v1alpha1.Phase(event.Reason).Underway() {
		return
	}
	entry := report.Entry{What: report.KubernetesEvent, Why: event.Reason + ": " + event.Message, Detail: true}
	if event.Node != nil {
		entry.Node = event.Node.Name
	} else if event.Pod != nil {
		entry.Pod = event.Pod.String()
	} else if event.Pool != nil {
		entry.Pool = event.Pool.Name
	}
	c.recorder.Add(entry)
}

// dispatch makes a call, with the fate that the scenario has for it.
func (c *controller) dispatch(action call.Call, caller apiserver.Caller) {
	if c.dead {
		return
	}
	fate := c.troubles.fateOf(action.Kind, c.agenda.Now())
	there, back := latency, latency
	switch fate {
	case scenario.Hang:
		back = callTimeout
	case scenario.Slow:
		there = callTimeout - time.Second
	}
	if fate != "" {
		c.recorder.Reach("fate " + string(fate))
		c.checker.Hindered(there + back)
	}
	if fate == scenario.CrashBefore {
		c.recorder.Add(report.Entry{What: report.Event, Why: fmt.Sprintf("the controller crashes before %s %s", action.Kind, action.Subject)})
		c.crash(failover)
		return
	}
	c.agenda.After(there, func() {
		result := c.do(action, &caller, fate)
		result.Took = there + back
		if fate == scenario.CrashAfter {
			c.recorder.Add(report.Entry{What: report.Event, Why: fmt.Sprintf("the controller crashes after %s %s", action.Kind, action.Subject)})
			c.crash(failover)
		}
		c.agenda.After(back, func() {
			if !c.dead {
				c.finish(result, c.now())
				c.stepping.Within(0)
			}
		})
	})
}

func (c *controller) do(action call.Call, caller *apiserver.Caller, fate scenario.Fate) call.Result {
	c.api.Caller = caller
	result := action.Do(c.ctx, c.world(&line{simulation: c.simulation, fate: fate}))
	c.api.Caller = nil
	if action.Provider != "" {
		c.cluster.SyncCloud()
	}
	c.recorder.Reach("call " + caller.Call)
	if c.options.Trace != nil {
		action.Nodes = slices.Clone(action.Nodes)
		for i := range action.Nodes {
			action.Nodes[i].Allocatable = nil // It is bulky, and never the engine's choice.
		}
		arguments, _ := json.Marshal(action) // The API's own types always encode.
		c.trace("%s %s %s %v\t%s", action.Kind, action.Subject, fate, result.Err, arguments)
	}
	return result
}

func (c *controller) trace(format string, values ...any) {
	if c.options.Trace != nil {
		c.options.Trace(fmt.Sprintf("%s controller %d: ", c.agenda.Now().Format("02T15:04:05.000"), c.number) + fmt.Sprintf(format, values...))
	}
}

func (c *controller) blockages() map[string]string {
	whys := map[string]string{}
	for _, d := range c.engine.Report().Nodes {
		if d.Decision == v1alpha1.Blocked {
			whys[d.Node] = blockage(d)
		}
	}
	return whys
}

func blockage(d decision.Node) string {
	const most = 3
	var blockers []string
	for _, blocker := range d.BlockedBy[:min(most, len(d.BlockedBy))] {
		blockers = append(blockers, string(blocker.Kind)+" "+blocker.Name)
	}
	if more := len(d.BlockedBy) - most; more > 0 {
		blockers = append(blockers, fmt.Sprintf("and %d more", more))
	}
	return fmt.Sprintf("%s, but held by %s", d.Reason, strings.Join(blockers, ", "))
}

// conclude lists what the engine has not finished, and has the checker judge whether that is as it should be.
func (c *controller) conclude() []report.Entry {
	decided := remedy.AddTo(c.engine.Report(), c.view)
	for _, warning := range decided.Warnings {
		c.recorder.Warn(warning)
	}
	for _, pool := range c.view.Pools() {
		for _, fault := range c.policies.ShadowFaults(pool.Name) {
			c.recorder.Warn(fmt.Sprintf("pool %s: in shadow: %v", pool.Name, fault))
		}
	}
	var unfinished []report.Entry
	excuses := map[string][]string{}
	for _, d := range decided.Nodes {
		c.trace("ends with %s %s %s %s %s %s %s %q %q %v", d.Node, d.Phase, d.Decision, d.Reason, d.Mode, d.At, d.Taint, d.Why, d.Next, d.BlockedBy)
		entry := report.Entry{At: c.agenda.Now(), Node: d.Node, Pool: d.Pool}
		switch d.Decision {
		case v1alpha1.Blocked:
			for _, blocker := range d.BlockedBy {
				excuses[d.Node] = append(excuses[d.Node], string(blocker.Kind))
				c.recorder.Block(report.Blocker{Node: d.Node, Kind: string(blocker.Kind), Name: blocker.Name, Remedy: blocker.Remedy})
			}
			entry.What, entry.Why = report.Blocked, blockage(d)
		case v1alpha1.InProgress:
			entry.What, entry.Why = string(d.Phase), cmp.Or(d.Next, d.Why)
		case v1alpha1.Start:
			entry.What, entry.Why = report.WouldStart, d.Why
		default:
			continue
		}
		unfinished = append(unfinished, entry)
	}
	if c.options.ExpectRest && !c.cutShort() {
		c.checker.AtRest(promise.Ending{Controller: c.number, Excuses: excuses, Offerings: c.launchable})
	}
	why := map[string]string{}
	for _, pod := range decided.Unschedulable {
		why[pod.Pod] = pod.Why
	}
	for _, pod := range decided.Refused {
		why[pod.Pod] = "the scheduler refuses it, although there seems to be room; " + pod.Next
	}
	for _, pod := range c.view.UnboundPods() {
		if pod.Pending() {
			unfinished = append(unfinished, report.Entry{At: c.agenda.Now(), What: report.Pending, Pod: pod.String(), Why: cmp.Or(why[pod.String()], "no node has room for it")})
		}
	}
	return unfinished
}

// launchable lists what a pool's provider could launch now.
func (c *controller) launchable(pool string) []providers.Offering {
	if offerings, grouped := c.cluster.Raisable(pool); grouped {
		return offerings
	}
	return c.market.offerings(pool)
}
