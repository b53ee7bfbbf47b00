package cluster

import (
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/simulator/apiserver"
	"github.com/tenure-project/tenure/core/internal/simulator/scenario"
	"github.com/tenure-project/tenure/core/internal/view"
)

// progressDeadline is Kubernetes' default. undoneAfter is how soon a restart is undone, where the scenario says that it is.
const progressDeadline, undoneAfter = 10 * time.Minute, 2 * time.Second

// rollout is a Deployment, and the ReplicaSet that it is scaling down. Its workload's template is that of the newest.
type rollout struct {
	key       view.Key
	onRestart scenario.OnRestart
	revisions int
	// previous is nil at rest. kept is how many of its pods are still wanted.
	previous  *corev1.Pod
	kept      int
	startedAt time.Time
}

// ofRevision returns the template as that of one of a Deployment's ReplicaSets.
func ofRevision(template *corev1.Pod, deployment string, revision int) *corev1.Pod {
	hash := fmt.Sprintf("r%d", revision)
	revised := ownedBy(template, scenario.Deployment, deployment+"-"+hash)
	revised.Labels = scenario.Merged(template.Labels, map[string]string{appsv1.DefaultDeploymentUniqueLabelKey: hash})
	return revised
}

// deploy gives the workload its Deployment.
func (w *workload) deploy(object *appsv1.Deployment, onRestart scenario.OnRestart) {
	w.rollout = &rollout{key: apiserver.KeyOf(object), onRestart: onRestart, revisions: 1}
	w.rollouts[w.rollout.key] = w
	w.API.Deployments.Put(object)
	if onRestart == scenario.Refused {
		w.API.ProtectedDeployments[w.rollout.key] = true
	}
}

func deploymentOf(spec *scenario.Workload, template *corev1.Pod) *appsv1.Deployment {
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: template.Namespace, Name: spec.Name, Generation: 1},
		Spec: appsv1.DeploymentSpec{
			Replicas: new(int32(spec.Size())), Strategy: appsv1.DeploymentStrategy{Type: spec.Strategy},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Annotations: template.Annotations}},
		},
	}
}

func (c *Cluster) noticeDeployment(object *appsv1.Deployment) {
	if w := c.rollouts[apiserver.KeyOf(object)]; w != nil && object.Status.ObservedGeneration < object.Generation {
		w.alarm.Within(c.takes(reaction))
	}
}

// syncRollout keeps every replica available, as a rolling update of one replica does. More than one meet a rollout only by being scaled during it.
func (w *workload) syncRollout() {
	r := w.rollout
	w.followTemplate(w.API.Deployments.Get(r.key))
	var old []*pod
	ready := 0
	w.members = slices.DeleteFunc(w.members, func(p *pod) bool { return !p.active() })
	for _, p := range w.members {
		if r.previous != nil && p.object.OwnerReferences[0].Name != w.template.OwnerReferences[0].Name {
			old = append(old, p)
		} else if apiserver.PodReady(p.object) {
			ready++
		}
	}
	current := slices.DeleteFunc(slices.Clone(w.members), func(p *pod) bool { return slices.Contains(old, p) })
	w.resize(current, w.replicas, w.template)
	if r.previous != nil {
		r.kept = max(0, min(r.kept, w.replicas-ready))
		if w.resize(old, r.kept, r.previous); r.kept == 0 {
			r.previous = nil
		}
	}
	w.reportRollout()
}

// followTemplate starts a rollout if the Deployment's template has been restarted, or put back.
func (w *workload) followTemplate(object *appsv1.Deployment) {
	r, wanted := w.rollout, object.Spec.Template.Annotations[v1alpha1.AnnotationMovedFrom]
	if wanted == w.template.Annotations[v1alpha1.AnnotationMovedFrom] {
		return
	}
	if r.previous != nil && wanted == r.previous.Annotations[v1alpha1.AnnotationMovedFrom] {
		w.template, r.previous = r.previous, w.template
		return
	}
	r.revisions++
	r.previous, r.kept, r.startedAt = w.template, w.replicas, w.agenda.Now()
	w.template = ofRevision(w.template, r.key.Name, r.revisions)
	w.template.Annotations = scenario.Merged(w.template.Annotations, map[string]string{v1alpha1.AnnotationMovedFrom: wanted})
	if r.onRestart == scenario.Undone {
		annotations := r.previous.Annotations
		w.agenda.After(undoneAfter, func() {
			w.API.Deployments.Edit(object, func(d *appsv1.Deployment) { d.Generation, d.Spec.Template.Annotations = d.Generation+1, annotations })
		})
	}
}

func (w *workload) reportRollout() {
	r, replicas := w.rollout, int32(w.replicas)
	object := w.API.Deployments.Get(r.key)
	status := appsv1.DeploymentStatus{ObservedGeneration: object.Generation, Replicas: replicas + int32(r.kept), UpdatedReplicas: replicas}
	if r.previous != nil && w.alarm.Reached(r.startedAt.Add(progressDeadline)) {
		status.Conditions = []appsv1.DeploymentCondition{{Type: appsv1.DeploymentProgressing, Status: corev1.ConditionFalse, Reason: "ProgressDeadlineExceeded"}}
	}
	scaled, was := object.Spec.Replicas == nil || *object.Spec.Replicas != replicas, &object.Status
	if scaled {
		status.ObservedGeneration++
	} else if was.ObservedGeneration == status.ObservedGeneration && was.Replicas == status.Replicas && len(was.Conditions) == len(status.Conditions) {
		return
	}
	w.API.Deployments.Edit(object, func(d *appsv1.Deployment) {
		d.Generation, d.Spec.Replicas, d.Status = status.ObservedGeneration, &replicas, status
	})
}

// failsToStart reports whether the pod was made by a restart, of a Deployment whose new pods never become Ready.
func (p *pod) failsToStart() bool {
	r := p.owner.rollout
	return r != nil && r.onRestart == scenario.NeverReady && p.object.Annotations[v1alpha1.AnnotationMovedFrom] != ""
}
