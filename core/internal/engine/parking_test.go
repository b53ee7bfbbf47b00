package engine_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/call"
	"github.com/tenure-project/tenure/core/internal/decision"
)

// No time passes, so only the change itself can bring the parked node back.
func TestAParkedNodeSeesWhatBlocksItChange(t *testing.T) {
	d := newDriver(t, 2, 1, "budgets: [{nodes: 0}]\npolicies: {expiration: [{settings: {after: 1d}}]}")
	blockers := func() (kinds []decision.BlockerKind) {
		require.Empty(t, d.step(t), "both nodes still count as blocked in the pool's status")
		for _, blocker := range d.engine.Report().Nodes[0].BlockedBy {
			kinds = append(kinds, blocker.Kind)
		}
		return kinds
	}
	require.Equal(t, []decision.BlockerKind{decision.Budget}, blockers())

	budget := &policyv1.PodDisruptionBudget{ObjectMeta: metav1.ObjectMeta{Name: "all"}, Spec: policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{}}}
	d.view.Set(budget, d.now)
	assert.Contains(t, blockers(), decision.PodDisruptionBudget)
	budget.Status.DisruptionsAllowed = 1
	d.view.Set(budget, d.now)
	assert.NotContains(t, blockers(), decision.PodDisruptionBudget)

	pod := fullNodesPod(0, 2, true)
	pod.Annotations = map[string]string{v1alpha1.AnnotationDoNotDisrupt: "true"}
	d.view.Set(pod, d.now)
	assert.Contains(t, blockers(), decision.DoNotDisrupt)
}

func TestAChangeToManyBlockedNodesIsStoredOnlyIfItLasts(t *testing.T) {
	const nodes = 600
	d := newDriver(t, nodes, 1, "budgets: [{nodes: 0}]\npolicies: {expiration: [{settings: {after: 1d}}]}")
	writesIn := func(length time.Duration) (writes int) {
		for end := d.now.Add(length); d.now.Before(end); d.now = d.now.Add(5 * time.Second) {
			for calls := d.step(t); len(calls) > 0; calls = d.step(t) {
				for _, c := range calls {
					if c.Kind == call.SaveTenure {
						writes++
					}
					d.engine.Finish(c.Do(t.Context(), d.world), d.now)
				}
			}
		}
		return writes
	}
	allow := func(disruptions int32) {
		d.view.Set(&policyv1.PodDisruptionBudget{
			ObjectMeta: metav1.ObjectMeta{Name: "all"}, Spec: policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{}},
			Status: policyv1.PodDisruptionBudgetStatus{DisruptionsAllowed: disruptions},
		}, d.now)
	}
	for range 3 {
		allow(0)
		assert.Zero(t, writesIn(45*time.Second), "the budget is used up for a while")
		allow(1)
		assert.Zero(t, writesIn(5*time.Second))
	}
	allow(0)
	assert.Equal(t, nodes, writesIn(2*time.Minute), "it stays used up")
	assert.Zero(t, writesIn(15*time.Minute))
}
