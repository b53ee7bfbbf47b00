package promise

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/simulator/apiserver"
)

// remembered is longer than any controller's horizon is old.
const remembered = 2 * time.Hour

// history holds the recent versions of an object. A nil one means that it did not exist.
type history[T any] struct{ versions []version[T] }

type version[T any] struct {
	since  time.Time
	object *T
}

func (h *history[T]) add(now time.Time, object *T) {
	if len(h.versions) == 0 {
		h.versions = append(h.versions, version[T]{})
	}
	for len(h.versions) > 1 && now.Sub(h.versions[1].since) > remembered {
		h.versions = h.versions[1:]
	}
	h.versions = append(h.versions, version[T]{now, object})
}

func (h *history[T]) latest() *T {
	if h == nil || len(h.versions) == 0 {
		return nil
	}
	return h.versions[len(h.versions)-1].object
}

// since yields each version that a controller with that horizon may have had.
func (h *history[T]) since(horizon time.Time) iter.Seq[*T] {
	return func(yield func(*T) bool) {
		if h == nil || len(h.versions) == 0 {
			yield(nil)
			return
		}
		for _, v := range slices.Backward(h.versions) {
			if !yield(v.object) || v.since.Before(horizon) {
				return
			}
		}
	}
}

func (h *history[T]) ever(horizon time.Time, holds func(*T) bool) bool {
	for object := range h.since(horizon) {
		if holds(object) {
			return true
		}
	}
	return false
}

func (h *history[T]) always(horizon time.Time, holds func(*T) bool) bool {
	return !h.ever(horizon, func(object *T) bool { return !holds(object) })
}

func (c *Checker) noticePool(before, after *v1alpha1.TenurePool) {
	name := cmp.Or(after, before).Name
	if c.pools[name] == nil {
		c.pools[name] = &history[v1alpha1.TenurePool]{}
	}
	if before == nil || after == nil || before.Generation != after.Generation || !maps.Equal(before.Annotations, after.Annotations) {
		c.addPoolVersion(name, c.withPause(after))
		c.awaitEndsOfPauses(after)
	}
}

func (c *Checker) addPoolVersion(name string, pool *v1alpha1.TenurePool) {
	if pauseOf(pool) != pauseOf(c.pools[name].latest()) {
		c.checkPauseIsShown(name)
	}
	c.pools[name].add(c.now(), pool)
	c.budgets.lastCount = nil
	f := c.poolRecord(name)
	f.editedAt = c.now()
	f.launches.reset(c.now())
}

func enforcing(pool *v1alpha1.TenurePool) bool {
	return pool != nil && pool.Spec.Enforcement != v1alpha1.Observe
}

func working(pool *v1alpha1.TenurePool) bool { return enforcing(pool) && !paused(pool) }

func mayBeWorking(pool *v1alpha1.TenurePool) bool { return enforcing(pool) && !surelyPaused(pool) }

func (c *observer) selects(pool *v1alpha1.TenurePool, node *corev1.Node) bool {
	if pool == nil || node == nil || offLimits(node) {
		return false
	}
	if name, labelled := node.Labels[v1alpha1.LabelPool]; labelled {
		return name == pool.Name
	}
	if c.selectors[pool] == nil {
		c.selectors[pool], _ = metav1.LabelSelectorAsSelector(pool.Spec.NodeSelector) // The pool is valid.
	}
	return c.selectors[pool].Matches(labels.Set(node.Labels))
}

// mayHold reports whether a controller with that horizon may have taken the node for the pool's.
func (c *observer) mayHold(pool string, n *node, horizon time.Time) bool {
	return n != nil && c.pools[pool].ever(horizon, func(p *v1alpha1.TenurePool) bool {
		return n.ever(horizon, func(object *corev1.Node) bool { return c.selects(p, object) })
	})
}

// holds reports whether the node has been the pool's, and no other's, all the time since the horizon.
func (c *observer) holds(pool string, n *node, horizon time.Time) bool {
	if n == nil {
		return false
	}
	for other := range c.pools {
		if other != pool && c.mayHold(other, n, horizon) {
			return false
		}
	}
	return c.pools[pool].always(horizon, func(p *v1alpha1.TenurePool) bool {
		return n.always(horizon, func(object *corev1.Node) bool { return c.selects(p, object) })
	})
}

// nodeOf returns the record of a Tenure's node, or nil if it has none or the name has passed to another machine.
func (c *observer) nodeOf(tenure *v1alpha1.Tenure) *node {
	if m := c.machines[tenure.Status.ProviderID]; m != nil {
		return m.node
	}
	return nil
}

func (n *node) readyThroughout(horizon time.Time) bool {
	return n != nil && n.always(horizon, apiserver.NodeReady)
}
