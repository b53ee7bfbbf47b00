package controller

import (
	"cmp"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/history"
	"github.com/tenure-project/tenure/core/internal/view"
)

// ownerOf returns the object that people look at when a pod has moved: its Deployment, or else its controller. A bare pod has none.
func ownerOf(c *view.Cluster, pod *view.Pod) *corev1.ObjectReference {
	if app, _ := pod.App(); app.Kind == "Deployment" {
		if deployment := c.Deployments.Get(view.Key{Namespace: app.Namespace, Name: app.Name}); deployment != nil {
			return &corev1.ObjectReference{APIVersion: "apps/v1", Kind: app.Kind, Namespace: app.Namespace, Name: app.Name, UID: deployment.UID}
		}
	}
	if pod.Owner == (view.Owner{}) {
		return nil
	}
	identity := pod.OwnerIdentity.Value()
	return &corev1.ObjectReference{APIVersion: identity.APIVersion, Kind: pod.Owner.Kind, Namespace: pod.Namespace, Name: pod.Owner.Name, UID: identity.UID}
}

// moved tells the owner of a pod why it has moved. The pod's own Events are hard to find once it has gone.
func (j *journal) moved(c *view.Cluster, move history.Move) {
	owner, entry := ownerOf(c, move.Pod), move.Entry
	if owner == nil {
		return
	}
	deed := map[v1alpha1.Happening]string{
		v1alpha1.PodEvicted:   "Tenure evicted pod %s from node %s",
		v1alpha1.PodDeleted:   "Tenure deleted pod %s from node %s",
		v1alpha1.PodRestarted: "Tenure restarted the rollout, to move pod %s off node %s",
		v1alpha1.PodKilled:    "Tenure killed pod %s by terminating node %s",
		v1alpha1.PodLost:      "Pod %s was lost with the instance of node %s",
	}[entry.What]
	kind, message := corev1.EventTypeNormal, fmt.Sprintf(deed+" (%s: %s)", move.Pod.Name, entry.Node, cmp.Or(move.Reason, "Retired"), move.Why)
	if overriding := entry.Overriding(); overriding != "" {
		kind, message = corev1.EventTypeWarning, message+"; "+overriding
	}
	j.owners.Event(owner, kind, "Pod"+string(entry.What), message)
}
