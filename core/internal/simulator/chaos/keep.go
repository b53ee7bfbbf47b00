package chaos

import (
	"time"

	api "github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/simulator/scenario"
	"github.com/tenure-project/tenure/internal/duration"
)

// keepOfRules is what a pool's repair rules ask for, if anything.
func (g generator) keepOfRules() string {
	if !g.sometimesHas(keptByRule, 15) {
		return ""
	}
	return pick(g, "10m", "1h", "5h")
}

// addKeeps sometimes has people ask that machines be kept, and then interferes with those that are.
func (g generator) addKeeps() {
	asked := g.sometimesHas(keptByRequest, 20)
	if !asked && !g.features[keptByRule] {
		return
	}
	if asked {
		group := g.Nodes[0]
		nodes := pick(g, scenario.Nodes{Pool: group.Pool}, scenario.Nodes{Node: pick(g, group.Names()...)})
		at := g.between(0, faultWindow/4)
		g.Events = append(g.Events,
			scenario.Event{At: at, EditNode: keepFor(nodes, pick(g, "5m", "40m", "3h", "9h", "soon"))},
			scenario.Event{At: at, Retire: &scenario.Retire{Nodes: nodes, Mode: pick(g, api.Graceful, api.Eventual, api.Forceful)}},
		)
		if g.chance(25) {
			g.addKeepWithNoDrain(group, at)
		}
	}
	for range 1 + g.IntN(4) {
		event := scenario.Event{When: api.Kept, Until: duration.Value(faultWindow), Delay: pick(g, 0, g.between(time.Second, 4*time.Minute))}
		switch g.IntN(9) {
		case 0:
			event.EditNode = keepFor(scenario.Nodes{}, pick(g, "0", "1m", "2h"))
		case 1:
			event.Cancel = &scenario.Cancel{}
		case 2:
			event.CallFault = &scenario.CallFault{Fate: pick(g, scenario.CrashBefore, scenario.CrashAfter), Skip: g.IntN(3)}
		case 3:
			// The Node goes while no pool could end its instance.
			gone := event
			gone.Delay, gone.DeleteNode = event.Delay+duration.Value(time.Minute), &scenario.DeleteNode{}
			g.Events = append(g.Events, gone)
			event.DeletePool, event.For = &scenario.DeletePool{Pool: g.Nodes[0].Pool}, duration.Value(10*time.Minute)
		case 4:
			g.work(&event)
		case 5:
			g.controllerFault(&event)
		case 6:
			if g.chance(70) {
				continue
			}
			event.Release = &scenario.Release{}
		default:
			g.interference(&event)
		}
		g.Events = append(g.Events, event)
	}
}

// addKeepWithNoDrain keeps a node whose deadline comes as its retirement begins, which chance alone does too seldom.
func (g generator) addKeepWithNoDrain(group scenario.NodeGroup, at duration.Value) {
	spare, then := scenario.Nodes{Node: "spare"}, at+duration.Value(time.Second)
	g.Events = append(g.Events,
		scenario.Event{At: at, For: duration.Value(time.Minute), EditPool: patch(group.Pool, `"drain":{"gracePeriod":"0"}`)},
		scenario.Event{At: at, AddNodes: &scenario.NodeGroup{Name: spare.Node, Pool: group.Pool, Type: group.Type}},
		scenario.Event{At: then, EditNode: keepFor(spare, "30m")},
		scenario.Event{At: then, Retire: &scenario.Retire{Nodes: spare, Mode: pick(g, api.Eventual, api.Forceful)}},
	)
}

func keepFor(nodes scenario.Nodes, length string) *scenario.EditNode {
	return &scenario.EditNode{Nodes: nodes, Annotations: map[string]*string{api.AnnotationKeep: &length}}
}
