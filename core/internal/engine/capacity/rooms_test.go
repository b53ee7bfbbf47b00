package capacity_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/engine/capacity"
	et "github.com/tenure-project/tenure/core/internal/engine/enginetest"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/sdk"
)

func TestFindingRoom(t *testing.T) {
	const full = "launch: {limits: {nodes: 1}}"
	graceful, eventual := et.Retiring("a", v1alpha1.Replacing, v1alpha1.Graceful), et.Retiring("a", v1alpha1.Replacing, v1alpha1.Eventual)
	web, huge := []et.Pod{{Name: "web", Node: "a"}}, []et.Pod{{Name: "huge", Node: "a", CPU: 5}}
	replicas := []et.Pod{{Name: "web-1", App: "web", Node: "a"}, {Name: "web-2", App: "web", Node: "a"}}
	type nodes = []et.Node
	type room struct {
		launches                             int
		holdsPods, ready, goesAhead, blocked bool
	}
	for name, test := range map[string]struct {
		pool  string
		nodes nodes
		pods  []et.Pod
		want  room
	}{
		"room elsewhere needs no launch":          {"launch: {}", nodes{graceful, {Name: "b"}}, web, room{holdsPods: true, ready: true}},
		"LaunchFirst waits for its launch":        {"launch: {}", nodes{graceful}, web, room{launches: 1, holdsPods: true}},
		"a sick node is no room":                  {"launch: {}", nodes{graceful, {Name: "b", Verdicts: et.Broken(sdk.Replace, "Disk")}}, web, room{launches: 1, holdsPods: true}},
		"nor is one that is due":                  {"launch: {}", nodes{graceful, {Name: "b", Verdicts: et.Expires(v1alpha1.Graceful, 0)}}, web, room{launches: 1, holdsPods: true}},
		"pending pods have first call":            {"launch: {}", nodes{graceful, {Name: "b"}}, append(web, et.Pod{Name: "new", CPU: 4}), room{launches: 1, holdsPods: true}},
		"an adopting pool asks for a like node":   {"", nodes{graceful, {Name: "b"}}, web, room{launches: 1, holdsPods: true}},
		"a limit blocks LaunchFirst":              {full, nodes{eventual}, web, room{holdsPods: true, blocked: true}},
		"PreferLaunchFirst goes on":               {full + "\nreplacement: PreferLaunchFirst", nodes{eventual}, web, room{goesAhead: true}},
		"so does a node that is down":             {full, nodes{eventual.With(func(n *et.Node) { n.Ready = corev1.ConditionFalse })}, web, room{goesAhead: true}},
		"TerminateFirst launches nothing yet":     {"{launch: {}, replacement: TerminateFirst}", nodes{graceful}, web, room{goesAhead: true}},
		"and starts no drain that would stall":    {"{launch: {}, replacement: TerminateFirst}", nodes{graceful}, replicas, room{goesAhead: true, blocked: true}},
		"Forceful launches at once":               {"launch: {}", nodes{et.Retiring("a", v1alpha1.Replacing, v1alpha1.Forceful)}, web, room{launches: 1, holdsPods: true, goesAhead: true}},
		"a pod that fits nowhere blocks Graceful": {"launch: {}", nodes{graceful}, huge, room{holdsPods: true, blocked: true}},
		"but not Eventual":                        {"launch: {}", nodes{eventual}, huge, room{holdsPods: true}},
	} {
		t.Run(name, func(t *testing.T) {
			w := et.New(t, et.Cluster{Pool: test.pool, Nodes: test.nodes, Pods: test.pods})
			w.Step(5 * time.Minute)
			m := w.Node("a")
			r := w.Rooms.Find(m, new(m.Current()))
			w.Rooms.Keep(m, r)
			ready := r.HoldsPods() && r.Ready() && r.ReadyFor(w.View.PodsOn("a")[0])
			assert.Equal(t, test.want, room{len(w.Rooms.TakeLaunches(m)), r.HoldsPods(), ready, r.GoesAhead(), r.Obstacle() != ""})
		})
	}
}

func TestAPodKeepsItsLaunchThroughANewPlan(t *testing.T) {
	w := et.New(t, et.Cluster{Pool: "launch: {}", Nodes: []et.Node{{Name: "a"}}, Pods: []et.Pod{{Name: "web", Node: "a"}}})
	pod := w.View.PodsOn("a")[0]
	w.Rooms.FollowPlan(nil, map[view.Key]string{pod.Key: "planned/1"})
	w.Rooms.NoteLaunch(capacity.Launch{Room: "planned/1", Planned: true}, "fresh")
	w.Rooms.FollowPlan(nil, nil)
	assert.Equal(t, "tenure/fresh", w.Rooms.Hint(pod))
}

func TestABatchOfPendingPods(t *testing.T) {
	const tick = 500 * time.Millisecond
	for name, test := range map[string]struct {
		in et.Cluster
		// One pod comes at each tick until there are that many.
		pods int
		cpu  int64
		// closes is 0 if the batch never does.
		closes           time.Duration
		launches, events int
	}{
		"a quiet second ends it":               {in: et.Cluster{Pool: "launch: {}"}, pods: 1, closes: time.Second, launches: 1},
		"pods that come together share a node": {in: et.Cluster{Pool: "launch: {}"}, pods: 4, closes: 2500 * time.Millisecond, launches: 1},
		"it lasts ten seconds at most":         {in: et.Cluster{Pool: "launch: {}"}, pods: 30, closes: 10 * time.Second, launches: 6},
		"room comes before a launch":           {in: et.Cluster{Pool: "launch: {}", Nodes: []et.Node{{Name: "a"}}}, pods: 1, closes: time.Second},
		"a pause does not stop it":             {in: et.Cluster{Pool: "launch: {}", Paused: true}, pods: 1, closes: time.Second, launches: 1},
		"a limit leaves a pod with an Event":   {in: et.Cluster{Pool: "launch: {limits: {nodes: 1}}"}, pods: 2, cpu: 3, closes: 1500 * time.Millisecond, launches: 1, events: 1},
		"an adopting pool launches nothing":    {pods: 1},
	} {
		t.Run(name, func(t *testing.T) {
			w := et.New(t, test.in)
			changes := w.View.Watch()
			for i := range 40 {
				if i < test.pods {
					w.AddPods(et.Pod{Name: fmt.Sprint("web-", i), App: "web", CPU: test.cpu})
				}
				w.Step(time.Duration(i) * tick)
				if w.Pending.Note(changes.Take()); w.Pending.CloseBatch() {
					launches, events := w.Pending.Plan(nil)
					assert.Equal(t, et.At(test.closes), w.Clock.Now())
					assert.Len(t, launches, test.launches)
					assert.Len(t, events, test.events)
					return
				}
			}
			assert.Zero(t, test.closes, "the batch never closed")
		})
	}
}
