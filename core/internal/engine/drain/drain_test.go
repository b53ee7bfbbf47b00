package drain_test

import (
	"cmp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/errors"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/call"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/drain"
	et "github.com/tenure-project/tenure/core/internal/engine/enginetest"
	"github.com/tenure-project/tenure/core/internal/schedule"
	"github.com/tenure-project/tenure/core/internal/view"
)

// room is Ready for every pod but the one that it names.
type room string

func (room) Deferral(*view.Pod) *decision.Blocker { return nil }
func (room) HoldsPods() bool                      { return true }
func (r room) ReadyFor(pod *view.Pod) bool        { return pod.Name != string(r) }
func (room) Obstacle() string                     { return "" }
func (room) Cause() decision.Cause                { return "" }
func (room) SitsOut(*view.Pod) bool               { return false }
func (room) GoesAhead() bool                      { return false }
func (r room) FitsBeside(pod *view.Pod) bool      { return r.ReadyFor(pod) }

func (room) Contest(_, _ []*view.Pod) *schedule.Contest { return nil }

func (room) Turns(schedule.Drain) map[*view.Pod]schedule.Turn { return nil }

func silent(n *et.Node) { n.Ready = corev1.ConditionUnknown }

func TestDrain(t *testing.T) {
	graceful, eventual := et.Retiring("a", v1alpha1.Draining, v1alpha1.Graceful), et.Retiring("a", v1alpha1.Draining, v1alpha1.Eventual)
	web, dns := et.Pod{Name: "web", Node: "a"}, et.Pod{Name: "dns", Node: "a", Critical: true}
	agent, daemon := et.Pod{Name: "agent", Node: "a", Tolerant: true}, et.Pod{Name: "logs", Node: "a", Kind: "DaemonSet"}
	ending := et.Pod{Name: "old", Node: "a", GoneBy: et.At(10 * time.Minute)}
	marked := func(value string) et.Pod {
		return et.Pod{Name: "db", Node: "a", Annotations: map[string]string{v1alpha1.AnnotationDoNotDisrupt: value}}
	}
	replica := func(name, node string) et.Pod { return et.Pod{Name: name, App: "web", Node: node} }
	type pods = []et.Pod
	// The deadline is at one hour, and each pod's grace period is 30 seconds.
	const forcedAt = time.Hour - 30*time.Second

	for name, test := range map[string]struct {
		node    et.Node
		pods    pods
		budgets map[string]int32
		noRoom  room
		// at defaults to a minute.
		at time.Duration

		state drain.State
		// ifRefused is what the next step asks for, once calls have been refused.
		holds, calls, ifRefused string
		leaveBalancers          bool
	}{
		"only daemons are left":                   {node: graceful, pods: pods{daemon}, state: drain.Done, leaveBalancers: true},
		"ordinary pods go first":                  {node: graceful, pods: pods{agent, dns, web, daemon}, calls: "EvictPod web"},
		"critical ones wait until those are gone": {node: graceful, pods: pods{dns, ending}},
		"then critical ones go":                   {node: graceful, pods: pods{agent, dns}, calls: "EvictPod dns"},
		"the last wave is stored first":           {node: graceful, pods: pods{agent}, state: drain.LastWave},
		"then tolerant ones go":                   {node: graceful.With(func(n *et.Node) { n.Status.Retirement.LastWaveAt = clock.Stamp(et.At(0)) }), pods: pods{agent}, calls: "EvictPod agent"},
		"nothing goes before the cordon":          {node: eventual.With(func(n *et.Node) { n.Unmarked = true }), pods: pods{web}},

		"a mark stops a whole Graceful drain":   {node: graceful, pods: pods{marked("true"), web}, holds: "DoNotDisrupt"},
		"a mark holds only its pod if Eventual": {node: eventual, pods: pods{marked("true"), web}, holds: "DoNotDisrupt", calls: "EvictPod web"},
		"a mark that has run out":               {node: graceful, pods: pods{marked("1m")}, calls: "EvictPod db"},
		"a job stops a Graceful drain":          {node: graceful, pods: pods{{Name: "job", Node: "a", Job: true}, web}, holds: "RunsToCompletion"},
		"one of two replicas stays":             {node: eventual, pods: pods{replica("web-1", "a"), replica("web-2", "a")}, calls: "EvictPod web-1"},
		"the last Ready replica stays":          {node: eventual, pods: pods{web, {Name: "web-2", App: "web", Node: "b", Unready: true}}, holds: "LastReplica"},
		"a PDB takes that rule's place":         {node: eventual, pods: pods{replica("web-1", "a"), replica("web-2", "a")}, budgets: map[string]int32{"web": 2}, calls: "EvictPod web-1, EvictPod web-2"},

		"a pod waits for its own room":           {node: eventual, pods: pods{web, marked("false")}, noRoom: "web", at: forcedAt - 5*time.Minute - time.Second, holds: "NoRoom", calls: "EvictPod db"},
		"until five minutes before it is forced": {node: eventual, pods: pods{web}, noRoom: "web", at: forcedAt - 5*time.Minute, calls: "EvictPod web"},
		"but not on a node that is down":         {node: eventual.With(silent), pods: pods{web}, noRoom: "web", at: 5 * time.Minute, calls: "EvictPod web"},

		"a PDB holds until the last moment":   {node: eventual, pods: pods{web}, budgets: map[string]int32{"web": 0}, at: forcedAt - time.Second, holds: "PodDisruptionBudget", calls: "EvictPod web"},
		"then its pod is evicted, or deleted": {node: eventual, pods: pods{web}, budgets: map[string]int32{"web": 0}, at: forcedAt, calls: "EvictPod web", ifRefused: "DeletePod web 30s"},
		"a deadline overrides a mark":         {node: eventual, pods: pods{marked("true")}, at: forcedAt + 20*time.Second, calls: "EvictPod db", ifRefused: "DeletePod db 10s"},
		"no pod gets a grace period of 0":     {node: eventual, pods: pods{web}, at: time.Hour, calls: "EvictPod web", ifRefused: "DeletePod web 1s"},
		"Graceful is not stuck yet":           {node: graceful, pods: pods{marked("true")}, at: 15*time.Minute - time.Second, holds: "DoNotDisrupt"},
		"Graceful is stuck after 15 minutes":  {node: graceful, pods: pods{marked("true")}, at: 15 * time.Minute, state: drain.Stuck, holds: "DoNotDisrupt"},
		"Eventual is never stuck":             {node: eventual, pods: pods{marked("true")}, at: 30 * time.Minute, holds: "DoNotDisrupt"},

		"a shutdown is awaited on a live node": {node: eventual.With(func(n *et.Node) { n.Ready = corev1.ConditionFalse }), pods: pods{ending}, at: 11*time.Minute - time.Second, leaveBalancers: true},
		"for a minute beyond its grace period": {node: eventual, pods: pods{ending}, at: 11 * time.Minute, state: drain.Done, leaveBalancers: true},
		"and not on a dead one":                {node: eventual.With(silent), pods: pods{ending}, at: 5 * time.Minute, state: drain.Done, leaveBalancers: true},
	} {
		t.Run(name, func(t *testing.T) {
			w, at := et.New(t, et.Cluster{Nodes: []et.Node{test.node, {Name: "b"}}, Pods: test.pods, Budgets: test.budgets}), cmp.Or(test.at, time.Minute)
			w.StepSettled("a", at)
			result := w.Drainer.Drain(w.Node("a"), test.noRoom, drain.Stop{})
			assert.Equal(t, test.state, result.State, "state")
			assert.Equal(t, test.holds, et.Kinds(result.Holds), "holds")
			assert.Equal(t, test.leaveBalancers, result.LeaveBalancers, "leaves the load balancers")
			assert.Equal(t, test.calls, w.Answer(call.Result{Err: errors.NewTooManyRequests("refused", 0)}), "calls")
			w.Step(at)
			w.Drainer.Drain(w.Node("a"), test.noRoom, drain.Stop{})
			assert.Equal(t, test.ifRefused, w.Take(), "calls after a refusal")
		})
	}
}

func TestDetach(t *testing.T) {
	const noDelay = "drain: {loadBalancerDelay: 0s}"
	plain := et.Retiring("a", v1alpha1.Detaching, v1alpha1.Eventual)
	attached := plain.With(func(n *et.Node) { n.Attached = true })
	daemons := []et.Pod{{Name: "csi", Node: "a", Kind: "DaemonSet"}, {Name: "cni", Node: "a", Kind: "DaemonSet", Tolerant: true}}
	for name, test := range map[string]struct {
		pool  string
		node  et.Node
		pods  []et.Pod
		at    time.Duration
		state drain.State
		calls string
	}{
		"daemons run while volumes detach": {noDelay, attached, daemons, 5*time.Minute - time.Second, drain.Waiting, ""},
		"for five minutes at most":         {noDelay, attached, daemons, 5 * time.Minute, drain.Waiting, "DeletePod csi 30s"},
		"with no volume they stop at once": {noDelay, plain, daemons, time.Minute, drain.Waiting, "DeletePod csi 30s"},
		"they outlast the load balancers":  {"", plain, daemons, time.Minute, drain.Waiting, ""},
		"a tolerant daemon is not awaited": {noDelay, plain, daemons[1:], time.Minute, drain.Done, ""},
		"a reboot keeps its daemons":       {noDelay, plain.With(func(n *et.Node) { n.Status.Action = v1alpha1.Reboot }), daemons, time.Minute, drain.Done, ""},
		"a dead node awaits nothing":       {noDelay, attached.With(silent).With(func(n *et.Node) { n.Status.PhaseSince = clock.Stamp(et.At(5 * time.Minute)) }), daemons, 5 * time.Minute, drain.Done, ""},
		"a pod has landed":                 {noDelay, plain, []et.Pod{{Name: "web", Node: "a"}}, time.Minute, drain.PodsLanded, ""},
	} {
		t.Run(name, func(t *testing.T) {
			w := et.New(t, et.Cluster{Pool: test.pool, Nodes: []et.Node{test.node}, Pods: test.pods})
			w.StepSettled("a", test.at)
			result := w.Drainer.LetGo(w.Node("a"))
			if result.State == drain.Done {
				result = w.Drainer.StopDaemons(w.Node("a"))
			}
			assert.Equal(t, test.state, result.State)
			assert.Equal(t, test.calls, w.Take())
		})
	}
}

func TestOnlyThePodsOwn404EndsItsEviction(t *testing.T) {
	pods := corev1.Resource("pods")
	for err, refused := range map[error]bool{
		errors.NewNotFound(pods, "web"):                                        false,
		errors.NewNotFound(corev1.Resource("namespaces"), "default"):           true,
		errors.NewGenericServerResponse(404, "POST", pods, "web", "", 0, true): true,
	} {
		w := et.New(t, et.Cluster{Nodes: []et.Node{et.Retiring("a", v1alpha1.Draining, v1alpha1.Eventual), {Name: "b"}}, Pods: []et.Pod{{Name: "web", Node: "a"}}})
		w.StepSettled("a", time.Minute)
		w.Drainer.Drain(w.Node("a"), room(""), drain.Stop{})
		assert.Equal(t, "EvictPod web", w.Answer(call.Result{Err: err}))
		assert.Equal(t, refused, w.Drainer.Refused(w.Node("a")), err)
	}
}
