package chaos

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	api "github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/simulator/scenario"
	"github.com/tenure-project/tenure/internal/duration"
	"github.com/tenure-project/tenure/providers/sim"
	"github.com/tenure-project/tenure/sdk"
)

var cloudFaults = []sim.FaultKind{sim.NoCapacity, sim.NeverJoins, sim.Throttled, sim.Misconfigured, sim.LostRequest, sim.LostReply}

// addEvents gives the engine work to do, and adds faults that interfere. Half of the faults wait for a retirement to begin.
func (g generator) addEvents() {
	most := pick(g, 3, 6, 12)
	for range 1 + g.IntN(most) {
		g.Events = append(g.Events, g.timed(g.work, 15))
	}
	for _, hinder := range []func(*scenario.Event){g.interference, g.controllerFault} {
		for range g.IntN(most) {
			g.Events = append(g.Events, g.timed(hinder, 55))
		}
	}
	if g.chance(3) {
		g.addLateCancel()
	}
	if g.chance(4) {
		g.addLossInReboot()
	}
	g.addLastingFault()
	if g.chance(5) {
		g.Events = append(g.Events, scenario.Event{
			At: g.between(0, faultWindow/2), When: pick(g, api.Replacing, api.Draining, api.Draining), Delay: pick(g, 0, g.between(0, 2*time.Minute)),
			Until: duration.Value(faultWindow), Release: &scenario.Release{},
		})
	}
	g.addKeeps()
	g.addRoll()
	g.liftMaximums()
	slices.SortStableFunc(g.Events, func(a, b scenario.Event) int { return cmp.Compare(a.At, b.At) })
}

// runUntil keeps the run from stopping before a time, with a fault too slight to matter.
func (g generator) runUntil(at duration.Value) {
	second := duration.Value(time.Second)
	g.Events = append(g.Events, scenario.Event{At: at, For: second, Lag: &scenario.Lag{By: second, Watch: scenario.WatchOthers}})
}

// addLastingFault sometimes makes new nodes fail for hours, or for over a day, to exercise the launch back-off. It
// outlasts every other edit of the pool, so that undoing one of those cannot bring it back.
func (g generator) addLastingFault() {
	pool := pick(g, g.Pools...)
	event := scenario.Event{At: pick(g, 0, g.between(0, faultWindow/2)), For: g.between(3*time.Hour, pick(g, 5*time.Hour, 5*time.Hour, 30*time.Hour))}
	switch {
	case g.sometimesHas(lastingBadImage, 5):
		event.BadImage = g.badImage(pool.Name)
	case g.sometimesHas(deadZone, 4):
		event.CloudFault = &scenario.CloudFault{Kind: sim.NeverJoins, Zone: pick(g, "a", "a", "b", "")}
	case g.sometimesHas(alwaysDue, 4):
		always := api.Policy{Plugin: pluginName, Settings: raw(vendorSettings{Always: true})}
		builtin := api.Policy{Settings: raw(map[string]string{"after": "1s", "mode": string(pick(g, api.Graceful, api.Eventual, api.Forceful))})}
		policies := pick(g,
			api.Policies{Expiration: []api.Policy{builtin}}, api.Policies{Expiration: []api.Policy{always}},
			api.Policies{Repair: []api.Policy{pool.Policies.Repair[0], always}},
		)
		event.EditPool = patch(pool.Name, `"policies":`+string(raw(policies).Raw))
	default:
		return
	}
	g.Events = append(g.Events, event)
}

// liftMaximums lets the groups grow once every fault is over. Tenure can learn of that only by trying, so until then it cannot rest.
func (g generator) liftMaximums() {
	var over duration.Value
	for _, event := range g.Events {
		over = max(over, max(event.At, event.Until)+event.Delay+event.For)
	}
	for _, pool := range g.Pools {
		if pool.Grouped() {
			g.Events = append(g.Events, scenario.Event{At: over, EditPool: patch(pool.Name, `"group":{"maxSize":0}`)})
		}
	}
}

func (g generator) badImage(pool string) *scenario.BadImage {
	return &scenario.BadImage{Pool: pool, Fault: g.fault(), After: pick(g, 0, g.between(time.Minute, 40*time.Minute))}
}

// addLossInReboot deletes a Node while it reboots, which chance alone does too seldom.
func (g generator) addLossInReboot() {
	hung := scenario.Fault{Type: "KernelReady", Status: "False", Reason: "Hung"}
	g.Events = append(g.Events,
		scenario.Event{Condition: &scenario.Condition{Nodes: scenario.Nodes{Node: pick(g, g.Nodes[0].Names()...)}, Fault: hung}},
		scenario.Event{When: api.Rebooting, Until: duration.Value(faultWindow), DeleteNode: &scenario.DeleteNode{}},
	)
}

// addLossInReplacing sometimes deletes a Node while it awaits its replacement, which chance alone also does too seldom.
func (g generator) addLossInReplacing(seed uint64) {
	if g.Rand = rand.New(rand.NewPCG(seed, 'd')); g.chance(3) {
		g.Events = append(g.Events, scenario.Event{When: api.Replacing, Until: duration.Value(faultWindow), DeleteNode: &scenario.DeleteNode{}})
	}
}

// addLateCancel cancels a request after the node has become due and blocked for another reason. Random events almost never do that.
func (g generator) addLateCancel() {
	group, soon := g.Nodes[0], duration.Value(20*time.Minute)
	node := scenario.Nodes{Node: pick(g, group.Names()...)}
	edit := patch(group.Pool, `"budgets":[{"nodes":0}],"policies":{"expiration":[{"settings":{"after":"8d"}}]}`)
	g.Events = append(g.Events,
		scenario.Event{Retire: &scenario.Retire{Nodes: node}},
		scenario.Event{When: api.Draining, Until: soon, For: soon, EditPool: edit},
		scenario.Event{When: api.Detaching, Until: soon, Delay: duration.Value(time.Second), Cancel: &scenario.Cancel{Nodes: node}},
	)
}

func (g generator) timed(fill func(*scenario.Event), percentTriggered int) scenario.Event {
	event := scenario.Event{At: g.between(0, faultWindow)}
	if g.chance(percentTriggered) {
		event.At /= 3 * duration.Value(time.Second)
		event.At *= duration.Value(time.Second)
		event.When = pick(g, api.Launching, api.Candidate, api.Replacing, api.Replacing, api.Draining, api.Draining, api.Detaching, api.Rebooting, api.Terminating)
		event.Delay = pick(g, 0, 0, duration.Value(15*time.Millisecond), g.between(time.Second, time.Minute))
		event.Until = duration.Value(faultWindow + 40*time.Minute)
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
	switch g.IntN(14) {
	case 0, 1, 2:
		event.Condition, event.For = &scenario.Condition{Nodes: nodes, Fault: g.fault()}, g.sometimes()
	case 3:
		// A flapping condition.
		event.Condition = &scenario.Condition{Nodes: nodes, Fault: g.fault()}
		event.For = g.between(10*time.Second, 6*time.Minute)
		event.Every, event.Until = event.For+g.between(time.Second, 2*time.Minute), duration.Value(faultWindow+20*time.Minute)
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
	case 11:
		g.has(sickTogether)
		event.Condition, event.For = &scenario.Condition{Nodes: scenario.Nodes{Pool: g.pool()}, Fault: g.fault()}, g.between(5*time.Minute, time.Hour)
		if g.chance(60) {
			event.Condition.Zone, event.For = pick(g, "a", "b"), g.sometimes()
		}
	default:
		workloads := slices.DeleteFunc(slices.Clone(g.Workloads), func(w scenario.Workload) bool { return w.Kind == scenario.DaemonSet || w.RunsTenure })
		event.Scale = &scenario.Scale{Workload: pick(g, workloads...).Name, Replicas: new(g.IntN(9))}
	}
}

// interference is what people and the cloud do to a retirement.
func (g generator) interference(event *scenario.Event) {
	// These two make the rarest changes of phase, so they get more chances.
	const cancel, deleteNode = 5, 6
	nodes, pool, lasting := g.nodes(event), g.pool(), g.between(time.Second, 30*time.Minute)
	choice := g.IntN(18)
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
	case 8, 12:
		veto, value := g.mark(api.AnnotationDoNotDisrupt, api.AnnotationDoNotRepair, api.AnnotationDoNotRepair, scaleDownDisabled)
		event.EditNode, event.For = &scenario.EditNode{Nodes: nodes, Annotations: map[string]*string{veto: &value}}, g.sometimes()
	case 9:
		event.EditNode, event.For = &scenario.EditNode{Nodes: nodes, Cordon: new(true)}, lasting
	case 10:
		event.BadImage, event.For = g.badImage(pool), lasting
	case 11:
		event.AddNodes = &scenario.NodeGroup{Name: fmt.Sprintf("extra%d", len(g.Events)), Pool: pool, Type: g.typeIn(pool, "small")}
	case 13:
		g.has(maintenance)
		event.EditNode, event.For = &scenario.EditNode{Nodes: nodes, Annotations: map[string]*string{kuredAtWork: new("2026-03-02T00:00:00Z")}}, lasting
		event.EditNode.Cordon = pick(g, nil, new(true))
	case 14:
		g.has(readyBlip)
		event.At, event.Until = 0, duration.Value(faultWindow)
		event.When, event.Delay = pick(g, api.Draining, api.Draining, api.Detaching), g.between(0, 10*time.Second)
		event.Condition, event.For = &scenario.Condition{Fault: scenario.Fault{Type: "Ready", Status: "False"}}, g.between(time.Second, time.Minute)
	case 15:
		event.ListedGone, event.For = &scenario.ListedGone{Nodes: pick(g, nodes, scenario.Nodes{Zone: pick(g, zones...)})}, lasting
	default:
		event.CloudFault, event.For = &scenario.CloudFault{Kind: pick(g, cloudFaults...), Times: pick(g, 0, 1, 3)}, lasting
	}
}

func (g generator) poolEdit(pool string) *scenario.PoolPatch {
	edit := pick(g,
		`"budgets":[{"nodes":0}]`, `"budgets":[{"nodes":"100%"}]`, `"enforcement":"Observe"`,
		`"replacement":"TerminateFirst"`, `"replacement":"LaunchFirst"`, `"drain":{"gracePeriod":"3m"}`, `"drain":{"gracePeriod":"40m"}`,
		`"policies":{"expiration":null}`, `"policies":{"expiration":[{"settings":{"maxAge":"9d"}}]}`, `"providerConfig":{"image":"next"}`,
	)
	return patch(pool, edit)
}

// patch makes an edit of a pool from members of a JSON object.
func patch(pool, members string) *scenario.PoolPatch {
	return &scenario.PoolPatch{Name: pool, JSON: fmt.Appendf(nil, `{"name":%q,%s}`, pool, members)}
}

func (g generator) controllerFault(event *scenario.Event) {
	watch := pick(g, append(scenario.Watches(), "", "")...)
	briefly := g.between(time.Second, 3*time.Minute)
	switch g.IntN(18) {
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
	case 11, 12:
		// An answer that takes over 30 seconds counts as a failure until it comes.
		late := &scenario.PluginFault{Plugin: pick(g, "", "", pluginName), LateBy: g.between(time.Second, pick(g, 25*time.Second, 2*time.Minute))}
		late.Hook = pick(g, "", "", sdk.HookRepair, sdk.HookExpiration, sdk.HookCandidate)
		event.PluginFault, event.For = late, g.between(time.Minute, time.Hour)
	case 9, 10:
		fate := pick(g, scenario.Fail, scenario.Conflict, scenario.Hang, scenario.Slow, scenario.Throttle, scenario.LoseReply)
		event.CallFault, event.For = &scenario.CallFault{Fate: fate, Call: pick(g, scenario.Calls()...)}, g.between(time.Second, 10*time.Minute)
	default:
		event.CallFault = &scenario.CallFault{Fate: pick(g, scenario.Fates()...), Skip: g.IntN(8), Times: 1 + g.IntN(2)}
		event.For = duration.Value(40 * time.Minute)
	}
}
