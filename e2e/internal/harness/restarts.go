package harness

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/internal/test/sandbox/kubelet"
)

// restarts reports whether the event is Tenure's restart of a Deployment's rollout.
func (e event) restarts() bool {
	was, existed := e.old.(*appsv1.Deployment)
	is, exists := e.new.(*appsv1.Deployment)
	return existed && exists && was.Spec.Template.Annotations[v1alpha1.AnnotationMovedFrom] != is.Spec.Template.Annotations[v1alpha1.AnnotationMovedFrom]
}

// checkRestart holds a restart to what an eviction of the Deployment's pod must meet, but for its PodDisruptionBudget.
func (p *replay) checkRestart(deployment *appsv1.Deployment) {
	var pods []*corev1.Pod
	for _, pod := range p.pods {
		if pod.Namespace == deployment.Namespace && pod.DeletionTimestamp == nil && !kubelet.Finished(pod) &&
			labels.SelectorFromSet(deployment.Spec.Selector.MatchLabels).Matches(labels.Set(pod.Labels)) {
			pods = append(pods, pod)
		}
	}
	if len(pods) != 1 || p.restarted[pods[0].UID] {
		p.breaks(11, "%s was restarted a second time, or with other than one pod: it has %d", deployment.Name, len(pods))
		return
	}
	pod, node := pods[0], p.nodes[pods[0].Spec.NodeName]
	if node == nil {
		return
	}
	p.restarted[pod.UID] = true
	tenure := p.tenureOf(node.Spec.ProviderID)
	stored := slices.ContainsFunc(tenure.Status.Restarts, func(r v1alpha1.RestartRecord) bool { return r.Namespace == pod.Namespace && r.Name == pod.Name })
	if !stored || !node.Spec.Unschedulable {
		p.breaks(8, "%s was restarted before that was stored, or before %s was cordoned", deployment.Name, node.Name)
	}
	if protected(pod) && tenure.Status.Deadline == nil {
		p.breaks(2, "%s was restarted, though its pod is protected and %s has no deadline", deployment.Name, node.Name)
	}
	if !p.pressed(tenure, 0) {
		p.checkRoom(pod, node, tenure)
	}
}
