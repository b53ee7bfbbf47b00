package lifecycle_test

import (
	"cmp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/decision"
	et "github.com/tenure-project/tenure/core/internal/engine/enginetest"
	"github.com/tenure-project/tenure/core/internal/engine/lifecycle"
	"github.com/tenure-project/tenure/core/internal/engine/store"
	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/sdk"
)

func lifecycleOf(w *et.World) *lifecycle.Lifecycle {
	return lifecycle.New(w.Fleet, lifecycle.Parts{
		Calls: w.Calls, Store: store.New(w.Fleet, w.Calls), Instances: w.Instances, Assessor: w.Assessor, NewNodes: w.NewNodes,
		Admission: w.Admission, Rooms: w.Rooms, Pending: w.Pending, Drainer: w.Drainer,
	})
}

// advance has the lifecycle take one step on node a. The pool launches, unless the cluster says otherwise.
func advance(t *testing.T, c et.Cluster, node et.Node, at time.Duration) (w *et.World, next string) {
	t.Helper()
	c.Pool, c.Nodes = cmp.Or(c.Pool, "{launch: {}, drain: {loadBalancerDelay: 0s}}"), append(c.Nodes, node)
	w = et.New(t, c)
	lc := lifecycleOf(w)
	w.StepSettled("a", cmp.Or(at, time.Minute))
	lc.ReserveRoom()
	lc.Advance()
	next, _ = lc.Awaited(w.Node("a"))
	return w, next
}

func repairing(n *et.Node) {
	n.Verdicts, n.Status.Reason = et.Broken(sdk.Reboot, "Ready"), v1alpha1.Unhealthy
	n.Status.Action, n.Status.Repair = v1alpha1.Reboot, &v1alpha1.RepairRecord{Condition: "Ready", StartedAt: *clock.Stamp(et.At(0))}
}

func noVerdicts(n *et.Node) { n.Verdicts = decision.Verdicts{} }

var web = []et.Pod{{Name: "web", Node: "a"}}

func TestGatesBeforeADrain(t *testing.T) {
	in := func(mode v1alpha1.Mode) et.Node { return et.Retiring("a", v1alpha1.Replacing, mode) }
	outdated, untainted := func(n *et.Node) { n.Verdicts.Expiration.Outdated = true }, func(n *et.Node) { n.Unmarked = true }
	for name, test := range map[string]struct {
		node et.Node
		in   et.Cluster
		// waits is empty if the drain begins.
		waits string
	}{
		"there is Ready room":                {in(v1alpha1.Graceful), et.Cluster{Pods: web, Nodes: []et.Node{{Name: "b"}}}, ""},
		"the room is yet to be launched":     {in(v1alpha1.Eventual), et.Cluster{Pods: web}, "waiting for room for its pods to be Ready"},
		"TerminateFirst awaits no room":      {in(v1alpha1.Eventual), et.Cluster{Pods: web, Pool: "{launch: {}, replacement: TerminateFirst}"}, ""},
		"Forceful launches beside its drain": {in(v1alpha1.Forceful), et.Cluster{Pods: web}, ""},
		"a reboot awaits no room":            {in(v1alpha1.Eventual).With(repairing), et.Cluster{Pods: web}, ""},
		"a verdict is out of date":           {in(v1alpha1.Eventual).With(outdated), et.Cluster{}, "waiting for its policies"},
		"Forceful awaits no verdict":         {in(v1alpha1.Forceful).With(outdated), et.Cluster{}, ""},
		"the fault has just cleared":         {in(v1alpha1.Eventual).With(repairing).With(noVerdicts), et.Cluster{}, "waiting to see whether Ready stays clear"},
		"Graceful awaits its taint":          {in(v1alpha1.Graceful).With(untainted), et.Cluster{}, "waiting for the taint to settle"},
		"Eventual does not":                  {in(v1alpha1.Eventual).With(untainted), et.Cluster{}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			w, next := advance(t, test.in, test.node, 0)
			assert.Equal(t, test.waits, next)
			assert.Equal(t, map[bool]v1alpha1.Phase{true: v1alpha1.Draining, false: v1alpha1.Replacing}[test.waits == ""], w.Node("a").Status.Phase)
			assert.NotContains(t, w.Take(), "Pod", "no pod goes before the drain is stored")
		})
	}
}

func TestChangesOfPhase(t *testing.T) {
	in := func(phase v1alpha1.Phase) et.Node { return et.Retiring("a", phase, v1alpha1.Eventual) }
	cancel, veto := func(n *et.Node) { n.Cancel = true }, func(n *et.Node) { n.Annotations = map[string]string{v1alpha1.AnnotationDoNotDisrupt: "true"} }
	wasPaused := func(n *et.Node) { n.Status.PausedAt = clock.Stamp(et.At(10 * time.Minute)) }
	instance := func(state providers.State) et.Node {
		return in(v1alpha1.Terminating).With(func(n *et.Node) { n.Instance.State = state })
	}
	rebooting := in(v1alpha1.Rebooting).With(repairing).With(func(n *et.Node) { n.Status.Deadline, n.Status.Retirement.BootID = nil, n.Name })
	newBoot := func(n *et.Node) { n.Status.Retirement.BootID = "earlier" }
	graceful := et.Retiring("a", v1alpha1.Draining, v1alpha1.Graceful)
	held := et.Cluster{Nodes: []et.Node{{Name: "b"}}, Pods: []et.Pod{{Name: "db", Node: "a", Annotations: map[string]string{v1alpha1.AnnotationDoNotDisrupt: "true"}}}}

	for name, test := range map[string]struct {
		node et.Node
		in   et.Cluster
		// at defaults to a minute. deadline and backOff are 0 for none.
		at                time.Duration
		phase             v1alpha1.Phase
		deadline, backOff time.Duration
		calls             string
	}{
		"an Eventual deadline runs from the drain": {node: in(v1alpha1.Replacing), phase: v1alpha1.Draining, deadline: 61 * time.Minute},
		"Graceful gets no deadline":                {node: et.Retiring("a", v1alpha1.Replacing, v1alpha1.Graceful), phase: v1alpha1.Draining},
		"the reason ends before the drain":         {node: in(v1alpha1.Replacing).With(noVerdicts), phase: v1alpha1.Active, backOff: time.Minute},
		"a veto comes before the drain":            {node: in(v1alpha1.Replacing).With(veto), phase: v1alpha1.Active, backOff: time.Minute},
		"the budget drops to zero before it":       {node: in(v1alpha1.Replacing), in: et.Cluster{Pool: "{launch: {}, budgets: [{nodes: 0}]}"}, phase: v1alpha1.Active, backOff: time.Minute},
		"a drain outlasts its reason and a veto":   {node: in(v1alpha1.Draining).With(noVerdicts).With(veto), in: held, phase: v1alpha1.Draining, deadline: time.Hour},
		"a stuck drain is called off":              {node: graceful, in: held, at: 15 * time.Minute, phase: v1alpha1.Active, backOff: 15 * time.Minute},
		"a stronger mode is taken on":              {node: graceful.With(func(n *et.Node) { n.Verdicts = et.Expires(v1alpha1.Forceful, time.Minute) }), in: held, phase: v1alpha1.Draining, deadline: 61 * time.Minute},
		"Observe calls it off":                     {node: in(v1alpha1.Draining), in: et.Cluster{Pool: "enforcement: Observe", Pods: web}, phase: v1alpha1.Active},
		"a cancel lasts an hour":                   {node: in(v1alpha1.Detaching).With(cancel), phase: v1alpha1.Active, backOff: time.Hour},
		"a cancel comes too late":                  {node: in(v1alpha1.Terminating).With(cancel), phase: v1alpha1.Terminating, deadline: time.Hour, calls: "Terminate a"},

		"a pause outlasts the deadline":   {node: in(v1alpha1.Draining).With(wasPaused), in: et.Cluster{Paused: true, Pods: web}, at: 2 * time.Hour, phase: v1alpha1.Draining, deadline: time.Hour},
		"its end moves the deadline back": {node: in(v1alpha1.Draining).With(wasPaused), in: held, at: 2 * time.Hour, phase: v1alpha1.Draining, deadline: 170 * time.Minute},
		"a pause holds a termination":     {node: in(v1alpha1.Terminating), in: et.Cluster{Paused: true}, phase: v1alpha1.Terminating, deadline: time.Hour},
		"two seconds before the deadline": {node: in(v1alpha1.Draining), in: held, at: time.Hour - 2*time.Second, phase: v1alpha1.Draining, deadline: time.Hour, calls: "EvictPod db"},
		"one second before the deadline":  {node: in(v1alpha1.Draining), in: held, at: time.Hour - time.Second, phase: v1alpha1.Terminating, deadline: time.Hour},

		"the pods have gone":            {node: in(v1alpha1.Draining), phase: v1alpha1.Detaching, deadline: time.Hour},
		"a pod lands after all":         {node: in(v1alpha1.Detaching), in: held, phase: v1alpha1.Draining, deadline: time.Hour},
		"the volumes have gone":         {node: in(v1alpha1.Detaching), phase: v1alpha1.Terminating, deadline: time.Hour},
		"a reboot ends the deadline":    {node: in(v1alpha1.Detaching).With(repairing), phase: v1alpha1.Rebooting},
		"a restart repeats no reboot":   {node: rebooting, phase: v1alpha1.Rebooting},
		"no cure without a new boot ID": {node: rebooting.With(noVerdicts), phase: v1alpha1.Rebooting},
		"the reboot cured it":           {node: rebooting.With(noVerdicts).With(newBoot), phase: v1alpha1.Active},
		"the reboot did not cure it":    {node: rebooting.With(newBoot), at: 20 * time.Minute, phase: v1alpha1.Replacing},

		"nothing is deleted while the instance ends": {node: instance(providers.Terminating), in: held, phase: v1alpha1.Terminating, deadline: time.Hour},
		"nor while it is only stopped":               {node: instance(providers.Stopped), in: held, phase: v1alpha1.Terminating, deadline: time.Hour, calls: "Terminate a"},
		"once it is gone, its pods are":              {node: instance(providers.Gone), in: held, phase: v1alpha1.Terminating, deadline: time.Hour, calls: "DeletePod db 0s"},
		"then its volumes are freed":                 {node: instance(providers.Gone).With(func(n *et.Node) { n.Attached = true }), phase: v1alpha1.Terminating, deadline: time.Hour, calls: "EditNode a"},
		"and last its Node is deleted":               {node: instance(providers.Gone), phase: v1alpha1.Terminating, deadline: time.Hour, calls: "DeleteNode a"},
	} {
		t.Run(name, func(t *testing.T) {
			w, _ := advance(t, test.in, test.node, test.at)
			status := w.Node("a").Status
			var deadline, backOff time.Duration
			if status.Deadline != nil {
				deadline = status.Deadline.Sub(et.At(0))
			}
			if status.BackOff != nil {
				backOff = status.BackOff.Until.Sub(w.Clock.Now())
			}
			assert.Equal(t, test.phase, status.Phase)
			assert.Equal(t, test.deadline, deadline, "deadline")
			assert.Equal(t, test.backOff, backOff, "back-off")
			assert.Equal(t, test.calls, w.Take())
		})
	}
}
