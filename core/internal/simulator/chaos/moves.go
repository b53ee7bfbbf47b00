package chaos

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	api "github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/simulator/scenario"
)

// addMove sometimes gives a workload an operator, or makes it a one-replica Deployment whose restart may go wrong.
func (g generator) addMove(w *scenario.Workload) {
	wants := func(move api.Move) {
		w.Annotations = scenario.Merged(w.Annotations, map[string]string{api.AnnotationMove: string(move)})
	}
	switch kind := w.KindOrDefault(); {
	case kind != scenario.Deployment && kind != scenario.StatefulSet:
	case g.sometimesHas(operator, 10):
		w.Budget, w.SecondBudget = nil, nil
		if w.Operator = pick(g, scenario.OnCordon, scenario.OnEviction, scenario.Unmoved); kind == scenario.StatefulSet {
			wants(api.Ask)
		}
	case kind == scenario.Deployment && g.sometimesHas(oneReplica, 25):
		w.Replicas = new(1)
		if w.SecondBudget == nil && g.chance(40) {
			w.Budget = &scenario.Budget{MinAvailable: new(intstr.FromInt32(1))}
		}
		switch {
		case g.sometimesHas(failedRestart, 35):
			w.OnRestart = pick(g, scenario.NeverReady, scenario.Undone, scenario.Refused)
		case g.chance(10):
			w.Strategy = appsv1.RecreateDeploymentStrategyType
		case g.chance(10):
			wants(api.Evict)
		case g.chance(10):
			w.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
				RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{LabelSelector: pods(w.Name), TopologyKey: corev1.LabelTopologyZone}},
			}}
		}
	}
}
