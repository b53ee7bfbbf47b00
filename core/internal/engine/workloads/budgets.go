package workloads

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/view"
)

// Most workloads have no PodDisruptionBudget. A workload with several replicas is plainly meant to stay up, so one replica is kept Ready.

// recreatedWithin is how long a controller may take to make a pod again.
const recreatedWithin = time.Minute

// Replicated returns the pod's App, and whether the pod is a Ready replica of several that no PodDisruptionBudget covers.
func (ru Rules) Replicated(pod *view.Pod) (view.App, bool) {
	app, replica := pod.App()
	if !replica || !pod.Serving() || len(ru.view.BudgetsOver(pod)) > 0 {
		return app, false
	}
	// A controller that has just started has not seen the count shrink, but the Deployment knows it.
	r := ru.view.ReplicasOf(app)
	_, d := ru.DeploymentOf(pod)
	return app, r.Count > 1 || d != nil && d.Replicas > 1 || !ru.clock.Reached(r.ShrankAt.Add(recreatedWithin))
}

// StaysUpWithout reports whether an eviction that is allowed leaves the pod's application as much up as it was.
func (ru Rules) StaysUpWithout(pod *view.Pod) bool {
	_, several := ru.Replicated(pod)
	return several || !pod.Serving() || slices.ContainsFunc(ru.BudgetsOver(pod), func(b *view.DisruptionBudget) bool { return b.Expected > 1 && b.Desired > 0 })
}

// LastReplica is the blocker for the one Ready replica of an App.
func LastReplica(pod *view.Pod, app view.App) *decision.Blocker {
	why := fmt.Sprintf("it is the last Ready replica of %s %s", app.Kind, app.Name)
	return &decision.Blocker{Kind: decision.LastReplica, Name: pod.String(), Why: why, Transient: true}
}

// onlyReplica blocks a Graceful retirement from starting if the pod is its App's only Ready replica.
func (ru Rules) onlyReplica(pod *view.Pod) *decision.Blocker {
	if app, several := ru.Replicated(pod); several && ru.view.ReplicasOf(app).Serving == 1 {
		return LastReplica(pod, app)
	}
	return nil
}

// Inseparable says why the node's replicas cannot move one at a time, if that is so. Their affinity ties each
// new pod to the node that the others are still on.
func (ru Rules) Inseparable(node *view.Node) string {
	for _, pod := range ru.view.PodsOn(node.Name) {
		together := pod.Shape.Bound[node.Name].Live
		if !pod.Serving() || !pod.Workload() || !slices.ContainsFunc(pod.Shape.Terms().Affinity, func(term view.Term) bool {
			return term.Weight == 0 && term.TopologyKey == corev1.LabelHostname && ru.view.Selects(term.Selector, pod.Shape)
		}) {
			continue
		}
		app, several := ru.Replicated(pod)
		if several && ru.view.ReplicasOf(app).Serving > 1 && ru.servingElsewhere(app, node) == 0 ||
			slices.ContainsFunc(ru.view.BudgetsOver(pod), func(b *view.DisruptionBudget) bool { return together > max(b.Allowed, 1) && together >= b.Healthy }) {
			return fmt.Sprintf("pod %s must share a node with its other replicas, and they may not all stop at once", pod)
		}
	}
	return ""
}

func (ru Rules) servingElsewhere(app view.App, node *view.Node) int {
	serving := ru.view.ReplicasOf(app).Serving
	for _, pod := range ru.view.PodsOn(node.Name) {
		if other, _ := pod.App(); other == app && pod.Serving() {
			serving--
		}
	}
	return serving
}

// SuccessorsAwaitedFor is the longest that an evicted pod's successor is awaited.
const SuccessorsAwaitedFor = 24 * time.Hour

// Recovering reports whether the budget still lacks healthy pods that it had before the disruption.
func (ru Rules) Recovering(d v1alpha1.Disruption) bool {
	return recovering(d, ru.BudgetOf(d), ru.clock.Now())
}

func recovering(d v1alpha1.Disruption, budget *view.DisruptionBudget, now time.Time) bool {
	if budget == nil || now.Sub(d.At.Time) >= SuccessorsAwaitedFor {
		return false
	}
	// With a number for minAvailable, Expected counts the pods that exist, so it also drops while a StatefulSet recreates a pod.
	// Only Allowed tells that from a real scale-down.
	scaledDown := budget.Healthy >= budget.Expected && budget.Allowed > 0
	return budget.Healthy < d.Healthy && !scaledDown
}

// BudgetOf returns the PodDisruptionBudget that a disruption names, or nil.
func (ru Rules) BudgetOf(d v1alpha1.Disruption) *view.DisruptionBudget {
	return ru.view.Budget(view.Key{Namespace: d.Namespace, Name: d.Name})
}

// ServingUnder counts the node's Ready pods that the budget covers.
func (ru Rules) ServingUnder(budget *view.DisruptionBudget, node *view.Node) (count int32) {
	for _, pod := range ru.view.PodsOn(node.Name) {
		if pod.Serving() && slices.Contains(ru.BudgetsOver(pod), budget) {
			count++
		}
	}
	return count
}

// BudgetsOver lists the budgets that cover a pod, and none for a daemon, which is not evicted.
func (ru Rules) BudgetsOver(pod *view.Pod) []*view.DisruptionBudget {
	if !pod.Workload() {
		return nil
	}
	return ru.view.BudgetsOver(pod)
}

// BudgetsAtStake lists the budgets that cover a Ready pod of the node.
func (ru Rules) BudgetsAtStake(node *view.Node) []*view.DisruptionBudget {
	var budgets []*view.DisruptionBudget
	for _, pod := range ru.view.PodsOn(node.Name) {
		for _, budget := range ru.BudgetsOver(pod) {
			if pod.Serving() && !slices.Contains(budgets, budget) {
				budgets = append(budgets, budget)
			}
		}
	}
	return budgets
}
