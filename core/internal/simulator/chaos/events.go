package chaos

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	api "github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/simulator/scenario"
	"github.com/tenure-project/tenure/internal/duration"
	"github.com/tenure-project/tenure/providers/sim"
	"github.com/tenure-project/tenure/sdk"
)

var cloudFaults = []sim.FaultKind{sim.NoCapacity, sim.NeverJoins, sim.Throttled, sim.Misconfigured, sim.LostRequest, sim.LostReply}

// addEvents gives the engine work to do, and then gets in its way. Half of the hindrances wait for a retirement to strike at.
func (g generator) addEvents() {
	most := pick(g, 3, 6, 12)
	for range 1 + g.IntN(most) {
		g.Events = append(g.Events, g.timed(g.work, 15))
	}
	for _, hinder := range []func(*scenario.Event){g.meddling, g.controllerFault} {
		for range g.IntN(most) {
			g.Events = append(g.Events, g.timed(hinder, 55))
		}
	}
	if g.chance(3) {
		g.addSecondThoughts()
	}
	slices.SortStableFunc(g.Events, func(a, b scenario.Event) int { return cmp.Compare(a.At, b.At) })
}

// addSecondThoughts withdraws a request late, when the node has become due and blocked for another reason. Chance alone all but never does.
func (g generator) addSecondThoughts() {
	group, soon := g.Nodes[0], duration.Value(20*time.Minute)
	node := scenario.Nodes{Node: pick(g, group.Names()...)}
	patch := fmt.Appendf(nil, `{"name":%q,"budgets":[{"nodes":0}],"policies":{"expiration":[{"settings":{"after":"1d"}}]}}`, group.Pool)
	g.Events = append(g.Events,
		scenario.Event{Retire: &scenario.Retire{Nodes: node}},
		scenario.Event{When: api.Draining, Until: soon, For: soon, EditPool: &scenario.PoolPatch{Name: group.Pool, JSON: patch}},
		scenario.Event{When: api.Detaching, Until: soon, Delay: duration.Value(time.Second), Cancel: &scenario.Cancel{Nodes: node}},
	)
}

func (g generator) timed(fill func(*scenario.Event), percentTriggered int) scenario.Event {
	event := scenario.Event{At: g.between(0, storm)}
	if g.chance(percentTriggered) {
		event.At /= 3 * duration.Value(time.Second)
		event.At *= duration.Value(time.Second)
		event.When = pick(g, api.Launching, api.Candidate, api.Replacing, api.Replacing, api.Draining, api.Draining, api.Detaching, api.Rebooting, api.Terminating)
		event.Delay = pick(g, 0, 0, duration.Value(15*time.Millisecond), g.between(time.Second, time.Minute))
		event.Until = duration.Value(storm + 40*time.Minute)
	}
	fill(&event)
	return event
}

func (g generator) pool() string { return pick(g, g.Pools...).Name }

// nodes is the node that set the event off, or else one of the first nodes, or one that may have been launched.
func (g generator) nodes(event *scenario.Event) scenario.Nodes {
	switch {
	case event.When != "" && g.chance(80):
		return scenario.Nodes{}
	case g.chance(20):
		return scenario.Nodes{Node: fmt.Sprintf("%s-%04d", g.pool(), 1+g.IntN(3))}
	default:
		return scenario.Nodes{Node: pick(g, pick(g, g.Nodes...).Names()...)}
	}
}

func (g generator) fault() scenario.Fault {
	return pick(g,
		scenario.Fault{Type: "Ready", Status: "False"},
		scenario.Fault{Type: "KernelReady", Status: "False", Reason: "Oops"},
		scenario.Fault{Type: "KernelReady", Status: "False", Reason: "Hung", CuredByReboot: g.chance(65)},
		scenario.Fault{Type: vendorCondition, Status: "False", CuredByReboot: g.chance(65)},
	)
}

// sometimes is no time, or a few minutes.
func (g generator) sometimes() duration.Value {
	return pick(g, 0, g.between(time.Second, 25*time.Minute))
}

func (g generator) work(event *scenario.Event) {
	nodes := g.nodes(event)
	switch g.IntN(13) {
	case 0, 1, 2:
		event.Condition, event.For = &scenario.Condition{Nodes: nodes, Fault: g.fault()}, g.sometimes()
	case 3:
		// A flapping condition.
		event.Condition = &scenario.Condition{Nodes: nodes, Fault: g.fault()}
		event.For = g.between(10*time.Second, 6*time.Minute)
		event.Every, event.Until = event.For+g.between(time.Second, 2*time.Minute), duration.Value(storm+20*time.Minute)
	case 4:
		event.Silence, event.For = &scenario.Silence{Nodes: nodes}, g.sometimes()
	case 5:
		// A lost zone.
		zone := pick(g, zones...)
		event.Silence, event.For = &scenario.Silence{Nodes: scenario.Nodes{Zone: zone}}, g.between(5*time.Minute, 50*time.Minute)
		refusals := *event
		refusals.Silence, refusals.CloudFault = nil, &scenario.CloudFault{Kind: sim.NoCapacity, Zone: zone}
		g.Events = append(g.Events, refusals)
	case 6:
		event.Stop = &scenario.Stop{Nodes: nodes}
	case 7:
		event.Notice = &scenario.Notice{Nodes: nodes, In: pick(g, duration.Value(2*time.Minute), g.between(0, 90*time.Minute))}
	case 8:
		event.Drift, event.For = &scenario.Drift{Nodes: pick(g, nodes, scenario.Nodes{Pool: g.pool()})}, g.sometimes()
	case 9, 10:
		event.Retire = &scenario.Retire{Nodes: nodes, Mode: pick(g, api.Graceful, api.Eventual, api.Forceful)}
	default:
		workloads := slices.DeleteFunc(slices.Clone(g.Workloads), func(w scenario.Workload) bool { return w.Kind == scenario.DaemonSet })
		event.Scale = &scenario.Scale{Workload: pick(g, workloads...).Name, Replicas: new(g.IntN(9))}
	}
}

// meddling is what people and the cloud do to a retirement.
func (g generator) meddling(event *scenario.Event) {
	// These two make the rarest changes of phase, so they get more chances.
	const cancel, deleteNode = 5, 6
	nodes, pool, lasting := g.nodes(event), g.pool(), g.between(time.Second, 30*time.Minute)
	choice := g.IntN(14)
	if event.When != "" && g.chance(25) {
		choice = pick(g, cancel, deleteNode)
	}
	switch choice {
	case 0, 1:
		event.Pause, event.For = &scenario.Pause{Pool: pool}, lasting
	case 2, 3:
		event.EditPool, event.For = g.poolEdit(pool), g.sometimes()
	case 4:
		event.DeletePool, event.For = &scenario.DeletePool{Pool: pool}, g.sometimes()
	case cancel:
		event.Cancel = &scenario.Cancel{Nodes: nodes}
	case deleteNode:
		event.DeleteNode = &scenario.DeleteNode{Nodes: nodes, Then: pick(g, "", scenario.Rejoin, scenario.ReuseName)}
	case 7:
		event.DeleteTenure = &scenario.DeleteTenure{Nodes: nodes}
	case 8:
		veto := pick(g, api.AnnotationDoNotDisrupt, api.AnnotationDoNotRepair)
		event.EditNode, event.For = &scenario.EditNode{Nodes: nodes, Annotations: map[string]*string{veto: new("true")}}, g.sometimes()
	case 9:
		event.EditNode, event.For = &scenario.EditNode{Nodes: nodes, Cordon: new(true)}, lasting
	case 10:
		event.BadImage, event.For = &scenario.BadImage{Pool: pool, Fault: g.fault()}, lasting
	case 11:
		event.AddNodes = &scenario.NodeGroup{Name: fmt.Sprintf("extra%d", len(g.Events)), Pool: pool, Type: "small"}
	default:
		event.CloudFault, event.For = &scenario.CloudFault{Kind: pick(g, cloudFaults...), Times: pick(g, 0, 1, 3)}, lasting
	}
}

func (g generator) poolEdit(pool string) *scenario.PoolPatch {
	edit := pick(g,
		`"budgets":[{"nodes":0}]`, `"budgets":[{"nodes":"100%"}]`, `"enforcement":"Observe"`,
		`"replacement":"TerminateFirst"`, `"replacement":"LaunchFirst"`, `"drain":{"gracePeriod":"3m"}`, `"drain":{"gracePeriod":"40m"}`,
		`"policies":{"expiration":null}`, `"policies":{"expiration":[{"settings":{"maxAge":"14h"}}]}`, `"providerConfig":{"image":"next"}`,
	)
	return &scenario.PoolPatch{Name: pool, JSON: fmt.Appendf(nil, `{"name":%q,%s}`, pool, edit)}
}

func (g generator) controllerFault(event *scenario.Event) {
	watch := pick(g, append(scenario.Watches(), "", "")...)
	briefly := g.between(time.Second, 3*time.Minute)
	switch g.IntN(16) {
	case 0:
		event.Restart, event.For = &scenario.Restart{}, pick(g, briefly, g.between(time.Minute, 30*time.Minute))
	case 1:
		event.SecondLeader, event.For = &scenario.SecondLeader{}, g.between(time.Second, 15*time.Second)
	case 2:
		event.Outage, event.For = &scenario.Outage{}, g.between(time.Second, 20*time.Minute)
	case 3, 4:
		event.Lag, event.For = &scenario.Lag{By: g.between(time.Second, 2*time.Minute), Watch: watch}, g.between(time.Minute, 15*time.Minute)
	case 5:
		event.Rewind = &scenario.Rewind{By: g.between(time.Second, scenario.MaxLag), Watch: watch}
	case 6:
		event.MissEvents, event.For = &scenario.MissEvents{Watch: watch}, briefly
	case 7:
		event.ClockJump, event.For = &scenario.ClockJump{By: briefly, Back: g.chance(50)}, g.between(time.Second, 20*time.Minute)
	case 8:
		hook := pick(g, "", sdk.HookRepair, sdk.HookExpiration, sdk.HookCandidate)
		event.PluginFault, event.For = &scenario.PluginFault{Plugin: pick(g, "", pluginName), Hook: hook}, g.between(time.Minute, time.Hour)
	case 9, 10:
		fate := pick(g, scenario.Fail, scenario.Conflict, scenario.Hang, scenario.Slow, scenario.LoseReply)
		event.CallFault, event.For = &scenario.CallFault{Fate: fate, Call: pick(g, scenario.Calls()...)}, g.between(time.Second, 10*time.Minute)
	default:
		event.CallFault = &scenario.CallFault{Fate: pick(g, scenario.Fates()...), Skip: g.IntN(8), Times: 1 + g.IntN(2)}
		event.For = duration.Value(40 * time.Minute)
	}
}
