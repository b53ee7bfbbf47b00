package promise

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
)

// A pause can come from a Namespace, and can end with no write. So each version in a pool's history
// has one of these, or no value, in place of the annotation that the pool really has.
const (
	pausedForSure = "surely"
	// pausedPerhaps is around the end of a pause, when the controller's clock may be off.
	pausedPerhaps = "perhaps"
)

// shownWithin is how soon a pool's status must follow its pause.
const shownWithin = time.Minute

var never = time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)

func pauseOf(version *v1alpha1.TenurePool) string {
	if version == nil {
		return ""
	}
	return version.Annotations[v1alpha1.AnnotationPaused]
}

func paused(version *v1alpha1.TenurePool) bool       { return pauseOf(version) != "" }
func surelyPaused(version *v1alpha1.TenurePool) bool { return pauseOf(version) == pausedForSure }

// pausedUntil reads when an object's annotations stop holding the pool with that UID. It is zero if they never did.
func pausedUntil(annotations map[string]string, pool string) (end time.Time) {
	value, found := annotations[v1alpha1.AnnotationPaused]
	if !found || strings.EqualFold(value, "false") {
		return time.Time{}
	}
	stated, err := time.Parse("until "+time.RFC3339, value)
	if err != nil {
		stated = never
	}
	var requests []struct {
		Until  *time.Time
		Except []string
	}
	_ = json.Unmarshal([]byte(annotations[v1alpha1.AnnotationPauseRequests]), &requests) // Without a record, the value stands.
	var last time.Time
	for _, request := range requests {
		until := never
		if request.Until != nil {
			until = *request.Until
		}
		if until.After(last) {
			last = until
		}
		if until.After(end) && !slices.Contains(request.Except, pool) {
			end = until
		}
	}
	if !last.Equal(stated) {
		return stated
	}
	return end
}

// pauseEnd is when the pool's own pause and the cluster's will both have ended.
func (c *observer) pauseEnd(pool *v1alpha1.TenurePool) time.Time {
	ends := []time.Time{pausedUntil(pool.Annotations, string(pool.UID))}
	if namespace := c.api.Namespaces.Named(metav1.NamespaceSystem); namespace != nil {
		ends = append(ends, pausedUntil(namespace.Annotations, string(pool.UID)))
	}
	return slices.MaxFunc(ends, time.Time.Compare)
}

// withPause makes a stored pool, or nil, a version for its history.
func (c *observer) withPause(pool *v1alpha1.TenurePool) *v1alpha1.TenurePool {
	if pool == nil {
		return nil
	}
	version := *pool
	version.Annotations = nil
	if end := c.pauseEnd(pool); c.now().Before(end.Add(-c.skew)) {
		metav1.SetMetaDataAnnotation(&version.ObjectMeta, v1alpha1.AnnotationPaused, pausedForSure)
	} else if c.now().Before(end.Add(c.skew)) {
		metav1.SetMetaDataAnnotation(&version.ObjectMeta, v1alpha1.AnnotationPaused, pausedPerhaps)
	}
	return &version
}

func (c *Checker) noticeNamespace(namespace *corev1.Namespace) {
	if namespace.Name != metav1.NamespaceSystem {
		return
	}
	c.followPauses()
	for _, pool := range c.api.Pools.List() {
		c.awaitEndsOfPauses(pool)
	}
}

func (c *Checker) awaitEndsOfPauses(pool *v1alpha1.TenurePool) {
	if pool == nil {
		return
	}
	end := c.pauseEnd(pool)
	for _, at := range []time.Time{end.Add(-c.skew), end.Add(c.skew)} {
		if at.After(c.now()) && end.Before(never) {
			c.agenda.At(at, c.followPauses)
		}
	}
}

// followPauses gives a new version to each pool whose pause has changed with no edit of the pool.
func (c *Checker) followPauses() {
	for _, pool := range c.api.Pools.List() {
		if version := c.withPause(pool); pauseOf(version) != pauseOf(c.pools[pool.Name].latest()) {
			c.addPoolVersion(pool.Name, version)
			c.writes.reset()
			c.rest.changed()
		}
	}
}

// checkPauseIsShown holds a pool's status to a pause that has just begun or ended.
func (c *Checker) checkPauseIsShown(name string) {
	c.checkBy(c.now().Add(shownWithin), func() {
		pool, since := c.api.Pools.Named(name), c.now().Add(-shownWithin)
		switch {
		case pool == nil || c.poolRecord(name).editedAt.After(since):
		case pool.Status.Pause == nil && c.pools[name].always(since, surelyPaused):
			c.violated(HandsOff, name, "the pool is paused, and its status does not say so")
		case pool.Status.Pause != nil && !c.pools[name].ever(since, paused):
			c.violated(Liveness, name, "the pool's status shows a pause that has ended")
		}
	})
}
