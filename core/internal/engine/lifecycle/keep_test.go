package lifecycle_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/decision"
	et "github.com/tenure-project/tenure/core/internal/engine/enginetest"
	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/sdk"
)

func keepFor(value string) func(*et.Node) {
	return func(n *et.Node) { n.Annotations = map[string]string{v1alpha1.AnnotationKeep: value} }
}

// keptNode has been kept, by a policy, for the two hours from the start of the test.
func keptNode() et.Node {
	n := et.Retiring("a", v1alpha1.Kept, v1alpha1.Eventual)
	n.Status.Deadline, n.Status.Retirement.Keep = clock.Stamp(et.At(2*time.Hour)), &v1alpha1.KeepRecord{Seconds: 7200, Since: n.Status.PhaseSince}
	return n
}

func TestHowLongAnInstanceIsKept(t *testing.T) {
	const day = 24 * time.Hour
	byPolicies := func(n *et.Node) {
		n.Verdicts.Repair = et.Hook(
			sdk.RepairVerdict{Action: sdk.Replace, Condition: "A", At: et.At(0).Unix(), KeepSeconds: 600},
			sdk.RepairVerdict{Action: sdk.Replace, Condition: "B", At: et.At(0).Unix(), KeepSeconds: 7200},
			sdk.RepairVerdict{Action: sdk.Replace, Condition: "C", At: et.At(time.Hour).Unix(), KeepSeconds: 9000},
		)
	}
	cleared := func(n *et.Node) { n.Status.Retirement.Keep = &v1alpha1.KeepRecord{Seconds: 600} }
	drained := et.Retiring("a", v1alpha1.Detaching, v1alpha1.Eventual)
	for name, test := range map[string]struct {
		node et.Node
		want time.Duration
	}{
		"nobody asks":                         {drained, 0},
		"a person asks":                       {drained.With(keepFor("36h")), 36 * time.Hour},
		"the longest of the due verdicts":     {drained.With(byPolicies), 2 * time.Hour},
		"the fault cleared during the drain":  {drained.With(cleared), 10 * time.Minute},
		"a person overrules the policies":     {drained.With(byPolicies).With(keepFor("5m")), 5 * time.Minute},
		"a person does not want it kept":      {drained.With(byPolicies).With(keepFor("0")), 0},
		"a request that is too long":          {drained.With(keepFor("30d")), 7 * day},
		"a request that cannot be understood": {drained.With(keepFor("24")), day},
	} {
		t.Run(name, func(t *testing.T) {
			w, _ := advance(t, et.Cluster{}, test.node, time.Minute)
			status := w.Node("a").Status
			if test.want == 0 {
				assert.Equal(t, v1alpha1.Terminating, status.Phase)
				assert.Nil(t, status.Retirement.Keep)
				return
			}
			require.Equal(t, v1alpha1.Kept, status.Phase)
			assert.Equal(t, test.want, status.Deadline.Sub(status.PhaseSince.Time))
		})
	}
}

func TestWhatADeadlineLeavesOnTheNode(t *testing.T) {
	stuck := func(kind string) []et.Pod {
		return []et.Pod{{Name: "x", Node: "a", Kind: kind, GoneBy: et.At(2 * time.Hour)}}
	}
	due := et.Retiring("a", v1alpha1.Draining, v1alpha1.Eventual).With(keepFor("1h"))
	for name, test := range map[string]struct {
		node   et.Node
		pods   []et.Pod
		whyNot string
	}{
		"a ReplicaSet's pod that is stuck":  {due, stuck("ReplicaSet"), ""},
		"a StatefulSet's pod that is stuck": {due, stuck("StatefulSet"), "its StatefulSet may wait"},
		"a Job's pod that is stuck":         {due, stuck("Job"), "its Job may wait"},
		"a pod that runs":                   {due, web, "pod default/web would stay on it"},
		"a volume":                          {due.With(func(n *et.Node) { n.Attached = true }), nil, "1 of its volumes"},
		"a daemon":                          {due, []et.Pod{{Name: "logs", Node: "a", Kind: "DaemonSet"}}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			w, _ := advance(t, et.Cluster{Pods: test.pods, Nodes: []et.Node{{Name: "b"}}}, test.node, time.Hour)
			status := w.Node("a").Status
			assert.Equal(t, map[bool]v1alpha1.Phase{true: v1alpha1.Kept, false: v1alpha1.Terminating}[test.whyNot == ""], status.Phase)
			assert.Contains(t, status.Retirement.Keep.WhyNot, test.whyNot)
		})
	}
}

func TestWhatEndsAKeep(t *testing.T) {
	a, landed := keptNode(), []et.Pod{{Name: "web", Node: "a", Tolerant: true}}
	instance := func(state providers.State) et.Node { return a.With(func(n *et.Node) { n.Instance.State = state }) }
	attached, silent := func(n *et.Node) { n.Attached = true }, func(n *et.Node) { n.Ready = corev1.ConditionUnknown }
	// The test's pods are a day old, and a visitor is younger than the drain.
	visited := a.With(func(n *et.Node) { n.Status.Retirement.DrainStartedAt = clock.Stamp(et.At(-48 * time.Hour)) })
	for name, test := range map[string]struct {
		node et.Node
		in   et.Cluster
		ends bool
	}{
		"nothing":                                {a, et.Cluster{}, false},
		"a shorter request that has run out":     {a.With(keepFor("5m")), et.Cluster{}, true},
		"not while the pool is paused":           {a.With(keepFor("0")), et.Cluster{Paused: true}, false},
		"not its instance being stopped":         {instance(providers.Stopped), et.Cluster{}, false},
		"its instance being terminated":          {instance(providers.Terminating), et.Cluster{}, true},
		"not a replica before it has stopped":    {a, et.Cluster{Pods: landed}, false},
		"a replica on a node that is dead":       {a.With(silent), et.Cluster{Pods: landed}, true},
		"not one that its budget cannot spare":   {a, et.Cluster{Pods: landed, Budgets: map[string]int32{"web": 0}}, false},
		"not a Job that someone runs on it":      {visited, et.Cluster{Pods: []et.Pod{{Name: "dump", Node: "a", Kind: "Job", Job: true}}}, false},
		"not a visitor's volume that detaches":   {a.With(attached), et.Cluster{}, false},
		"a volume that a dead node cannot free":  {a.With(attached).With(silent), et.Cluster{}, true},
		"not an expiry that can wait":            {a.With(func(n *et.Node) { n.Verdicts = et.Expires(v1alpha1.Eventual, -2*time.Hour) }), et.Cluster{}, false},
		"a Forceful expiry whose deadline is up": {a.With(func(n *et.Node) { n.Verdicts = et.Expires(v1alpha1.Forceful, -time.Hour) }), et.Cluster{}, true},
	} {
		t.Run(name, func(t *testing.T) {
			w, _ := advance(t, test.in, test.node, 10*time.Minute)
			assert.Equal(t, map[bool]v1alpha1.Phase{false: v1alpha1.Kept, true: v1alpha1.Terminating}[test.ends], w.Node("a").Status.Phase)
			assert.NotContains(t, w.Take(), "Terminate", "nothing is terminated before that is stored")
		})
	}
}

func TestFailedPolicyDoesNotLiftMaxAgeFromAKeep(t *testing.T) {
	node := keptNode().With(func(n *et.Node) {
		n.Status.Deadline = clock.Stamp(et.At(time.Hour))
		n.Verdicts.Expiration.Answers = []decision.Answer[sdk.ExpirationVerdict]{{Err: errors.New("trap")}}
	})
	w, _ := advance(t, et.Cluster{}, node, time.Minute)
	assert.Equal(t, et.At(time.Hour), w.Node("a").Status.Deadline.UTC())
}
