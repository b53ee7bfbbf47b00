package view

import (
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
)

// PauseOf returns the request that holds the pool now, whether it is on the pool or on the whole cluster. Its Since is that of the oldest.
func (c *Cluster) PauseOf(pool *Pool, now time.Time) (v1alpha1.PauseRequest, bool) {
	clusterWide := c.pauses
	if stored := pool.Status.Pause; stored != nil && stored.ClusterWide && c.Namespaces[v1alpha1.PauseNamespace] == nil {
		// Only a dump lacks that Namespace. The controller's last word stands in for it.
		clusterWide = v1alpha1.PauseRequests{{Until: TimeOf(stored.Until), By: stored.By, Reason: stored.Reason, ClusterWide: true}}
	}
	requests := slices.Concat(pool.pauses, clusterWide)
	longest, found := requests.Longest(pool.UID, now)
	longest.Since = requests.Since(pool.UID, now)
	return longest, found
}

// notePause takes the pause of every pool from the Namespace that stores it.
func (c *Cluster) notePause(namespace *corev1.Namespace, exists bool) {
	if namespace.Name != v1alpha1.PauseNamespace {
		return
	}
	var requests v1alpha1.PauseRequests
	if exists {
		requests = v1alpha1.PauseRequestsIn(namespace.Annotations)
	}
	for i := range requests {
		requests[i].ClusterWide = true
	}
	if !reflect.DeepEqual(requests, c.pauses) {
		c.pauses = requests
		c.changed(func(changes *Changes) { changes.Pools = true })
	}
}
