package simulator_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/call"
	"github.com/tenure-project/tenure/core/internal/simulator"
	"github.com/tenure-project/tenure/core/internal/simulator/report"
	"github.com/tenure-project/tenure/core/internal/simulator/scenario"
)

// written is what a run's controller stored, in order.
type written struct {
	*report.Result
	tenures []v1alpha1.TenureStatus
	pools   []v1alpha1.PoolStatus
}

func writtenIn(t *testing.T, text string) (w written) {
	s, err := scenario.Parse("s.yaml", []byte(text))
	require.NoError(t, err)
	w.Result, err = simulator.Run(t.Context(), s, simulator.Options{Plugins: builtinOnly(t), ExpectRest: true, Trace: func(line string) {
		outcome, arguments, _ := strings.Cut(line, "\t")
		var c struct {
			Tenure     *v1alpha1.Tenure
			TenurePool *v1alpha1.TenurePool
			Kind       call.Kind
		}
		if !strings.HasSuffix(outcome, "<nil>") || json.Unmarshal([]byte(arguments), &c) != nil {
			return
		}
		switch c.Kind {
		case call.SaveTenure:
			w.tenures = append(w.tenures, c.Tenure.Status)
		case call.SavePoolStatus:
			w.pools = append(w.pools, c.TenurePool.Status)
		}
	}})
	require.NoError(t, err)
	require.Empty(t, w.Broken)
	return w
}

func (w written) of(node string) []v1alpha1.TenureStatus {
	return slices.DeleteFunc(slices.Clone(w.tenures), func(status v1alpha1.TenureStatus) bool { return status.NodeName != node })
}

// said reports whether the pool's condition has ever had the text.
func (w written) said(condition, text string) bool {
	return slices.ContainsFunc(w.pools, func(status v1alpha1.PoolStatus) bool {
		return strings.Contains(meta.FindStatusCondition(status.Conditions, condition).Message, text)
	})
}

func TestARefusedWriteIsShownUntilItIsAdmitted(t *testing.T) {
	const text = `
duration: 4h
pools: [{name: p, gates: [{name: g, before: Drain, cronJob: c, timeout: 1h, onTimeout: Proceed}]}]
gates: [{name: g, takes: 5s}]
nodes: [{name: a, age: 1d}]
workloads: [{name: web, replicas: 2, startOn: [a], budget: {maxUnavailable: 100%%}}, {name: single, startOn: [a]}, {name: agent, kind: DaemonSet}]
events: [{at: 1m, callFault: {fate: Refuse, call: %s}, for: 12m}, {at: 1m, retire: {node: a}}]
`
	for kind, want := range map[call.Kind]struct{ condition, eventOn string }{
		call.EvictPod: {"Ready", "a"}, call.DeletePod: {"Ready", "a"}, call.EditNode: {"Ready", "a"}, call.DeleteNode: {"Ready", "a"},
		call.CreateJob: {"Ready", "a"}, call.StartJob: {"Ready", "a"}, call.SaveTenure: {"Ready", "a"},
		call.RestartRollout: {condition: "Warning"}, call.SavePoolStatus: {eventOn: "*"},
	} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			w, sentence := writtenIn(t, fmt.Sprintf(text, kind)), call.RefusedTo(kind)

			if want.condition != "" {
				assert.True(t, w.said(want.condition, sentence) && w.said(want.condition, "the scenario refuses it"), "the pool's condition")
			}
			if want.eventOn != "" {
				assert.NoError(t, expect(w.Result, fmt.Sprintf(`1 time %s KubernetesEvent "WriteRefused: %s"`, want.eventOn, sentence)))
			}
			named := slices.ContainsFunc(w.of("a"), func(status v1alpha1.TenureStatus) bool {
				return strings.HasPrefix(status.Blocker, "WriteRefused ") && strings.HasPrefix(status.BlockedBy[0].Why, sentence)
			})
			assert.Equal(t, want.eventOn == "a" && kind != call.SaveTenure, named, "the Tenure names it")

			last := w.of("a")[len(w.of("a"))-1]
			assert.Equal(t, v1alpha1.Retired, last.Phase)
			assert.Empty(t, last.Blocker+last.Next)
			for _, condition := range w.pools[len(w.pools)-1].Conditions {
				assert.Empty(t, condition.Message)
			}
		})
	}
}

func TestARefusedWriteThatIsNoLongerWantedIsForgotten(t *testing.T) {
	w := writtenIn(t, `
duration: 3h
pools: [{name: p}]
nodes: [{name: a, age: 1d}]
workloads: [{name: web, replicas: 2, startOn: [a], budget: {maxUnavailable: 100%}}]
events: [{callFault: {fate: Refuse, call: EvictPod}, for: 3h}, {at: 1m, retire: {node: a}}, {at: 10m, cancel: {node: a}}]`)
	assert.True(t, w.said("Ready", call.RefusedTo(call.EvictPod)))
	assert.True(t, meta.IsStatusConditionTrue(w.pools[len(w.pools)-1].Conditions, "Ready"))
}

func TestADrainThatWasStuckOnARefusalSaysSoWhileItBacksOff(t *testing.T) {
	w := writtenIn(t, `
duration: 3h
pools: [{name: p}]
nodes: [{name: a, age: 1d}]
workloads: [{name: web, replicas: 2, startOn: [a], budget: {maxUnavailable: 100%}}]
events: [{callFault: {fate: Refuse, call: EvictPod}, for: 20m}, {at: 1m, retire: {node: a}}]`)
	assert.True(t, w.said("Warning", "the drain of node a is put off until"))
	assert.True(t, slices.ContainsFunc(w.of("a"), func(status v1alpha1.TenureStatus) bool {
		return status.Blocker == "BackOff a" && strings.Contains(status.BlockedBy[0].Why, "the scenario refuses it")
	}))
}

// Each node that goes frees the slot, uses up the PodDisruptionBudget of every other node for a while, and moves the end of the interval.
func TestANodeThatWaitsItsTurnIsNotRewrittenAsOthersGo(t *testing.T) {
	const nodes = 30
	w := writtenIn(t, fmt.Sprintf(`
duration: 6h
pools: [{name: p, budgets: [{nodes: 1, interval: 1m}], policies: {expiration: [{settings: {after: 7d}}]}}]
nodes: [{name: old, count: %d, age: 8d}]
workloads: [{name: web, replicas: %[1]d, cpu: 2, startup: 5s, startOn: [old-*], budget: {maxUnavailable: 1}}]`, nodes))
	require.NoError(t, expect(w.Result, fmt.Sprintf("%d times old-* Retired", nodes)))
	waited := 0
	for i := range nodes {
		waiting := slices.DeleteFunc(w.of(fmt.Sprint("old-", i+1)), func(status v1alpha1.TenureStatus) bool { return status.Decision != v1alpha1.Blocked })
		assert.LessOrEqual(t, len(waiting), 4, "old-%d", i+1)
		if slices.ContainsFunc(waiting, func(status v1alpha1.TenureStatus) bool { return status.Blocker == "Budget p" }) {
			waited++
		}
	}
	assert.GreaterOrEqual(t, waited, nodes-1)
}

func TestATenureFollowsItsBlockers(t *testing.T) {
	w := writtenIn(t, `
duration: 3h
pools: [{name: p, budgets: [{nodes: 0}], policies: {expiration: [{settings: {after: 7d}}]}}]
nodes: [{name: a, age: 8d}]
events: [{at: 10m, pause: {pool: p}, for: 10m}]`)
	var blockers []string
	for _, status := range w.of("a") {
		blockers = append(blockers, status.Blocker)
	}
	assert.Equal(t, []string{"Budget p", "Paused p +1", "Budget p"}, slices.Compact(blockers))
}

func TestATenureSaysWhatKeepsASpareNode(t *testing.T) {
	w := writtenIn(t, `
duration: 3h
pools: [{name: p, consolidation: {when: Empty, stabilizationWindow: 30m}}]
nodes: [{name: a, age: 1d}]`)
	assert.True(t, slices.ContainsFunc(w.of("a"), func(status v1alpha1.TenureStatus) bool {
		return status.Decision == v1alpha1.Blocked && status.Reason == v1alpha1.Empty && status.Blocker == "Stabilization p"
	}))
	assert.NoError(t, expect(w.Result, `never a KubernetesEvent "Blocked"`))
}
