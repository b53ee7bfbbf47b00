package engine

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/internal/schedule"
	"github.com/tenure-project/tenure/core/internal/view"
)

// cannotFinish says why a Graceful drain that goes ahead of its replacement would stall half done, if it would:
// the pods that it evicts would have no room until the node has gone, and the last ones would wait for them.
func (s *step) cannotFinish(m *member) string {
	pods := s.needingRoom(m)
	if !slices.ContainsFunc(pods, func(pod *view.Pod) bool {
		_, several := s.replicated(pod)
		return several || pod.Serving() && len(s.view.BudgetsOver(pod)) > 0
	}) {
		return ""
	}
	model := s.model()
	defer model.Rewind(model.Checkpoint())
	model.SetUse(m.node.Name, schedule.NoRoom)
	outcome := model.Place(schedule.Request{Pods: pods, AnyRoom: true})
	underBudget, ofApp := map[*view.DisruptionBudget]int32{}, map[view.App]int{}
	for _, unplaced := range outcome.Unplaced {
		pod := unplaced.Pod
		if app, several := s.replicated(pod); several {
			if ofApp[app]++; ofApp[app] >= s.view.ReplicasOf(app).Serving {
				return fmt.Sprintf("it has every Ready replica of %s %s, and none has room elsewhere until it has gone", app.Kind, app.Name)
			}
		}
		for _, budget := range s.view.BudgetsOver(pod) {
			if !pod.Serving() {
				continue
			}
			if underBudget[budget]++; underBudget[budget] > max(budget.Allowed, 1) {
				return fmt.Sprintf("more of its pods have no room elsewhere until it has gone than PodDisruptionBudget %s can spare", budget)
			}
		}
	}
	return ""
}

// inseparable says why the node's replicas cannot go one after another, as they must, if that is so: each successor would need the node that the others are on.
func (s *step) inseparable(m *member) string {
	for _, pod := range s.view.PodsOn(m.node.Name) {
		together := pod.Shape.Bound[m.node.Name].Live
		if !pod.Serving() || !pod.Workload() || !slices.ContainsFunc(pod.Shape.Terms().Affinity, func(term view.Term) bool {
			return term.Weight == 0 && term.TopologyKey == corev1.LabelHostname && s.view.Selects(term.Selector, pod.Shape)
		}) {
			continue
		}
		app, several := s.replicated(pod)
		if several && s.view.ReplicasOf(app).Serving > 1 && s.servingElsewhere(app, m.node) == 0 ||
			slices.ContainsFunc(s.view.BudgetsOver(pod), func(b *view.DisruptionBudget) bool { return together > max(b.Allowed, 1) && together >= b.Healthy }) {
			return fmt.Sprintf("pod %s must share a node with its other replicas, and they may not all stop at once", pod)
		}
	}
	return ""
}

func (e *Engine) servingElsewhere(app view.App, node *view.Node) int {
	serving := e.view.ReplicasOf(app).Serving
	for _, pod := range e.view.PodsOn(node.Name) {
		if other, _ := pod.App(); other == app && pod.Serving() {
			serving--
		}
	}
	return serving
}
