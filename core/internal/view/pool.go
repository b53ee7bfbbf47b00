package view

import (
	"fmt"
	"maps"
	"reflect"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/internal/nodelabels"
)

// Pool is a TenurePool and what is wrong with it, if anything is.
type Pool struct {
	*v1alpha1.TenurePool
	// Fault stops new work in this pool, and in no other.
	Fault    error
	selector labels.Selector
	pauses   v1alpha1.PauseRequests
}

// Observes reports whether the pool decides without acting.
func (p *Pool) Observes() bool { return p.Spec.Enforcement == v1alpha1.Observe }

// SetPool adds or updates a pool. undecodable is set for a stored pool of which only part could be read.
func (c *Cluster) SetPool(object *v1alpha1.TenurePool, undecodable error) {
	old := c.Pool(object.Name)
	if old != nil && versionOf(object.ResourceVersion).Before(versionOf(old.ResourceVersion)) {
		return
	}
	if old != nil && old.UID == object.UID && old.Generation == object.Generation && reflect.DeepEqual(old.Spec, object.Spec) &&
		maps.Equal(old.Labels, object.Labels) && maps.Equal(old.Annotations, object.Annotations) {
		old.TenurePool = object
		return
	}
	pool := &Pool{TenurePool: object, Fault: undecodable, selector: labels.Nothing(), pauses: v1alpha1.PauseRequestsIn(object.Annotations)}
	if pool.Fault == nil {
		pool.Fault = object.Validate()
	}
	if selector, err := metav1.LabelSelectorAsSelector(object.Spec.NodeSelector); err == nil && !selector.Empty() {
		pool.selector = selector
	}
	c.pools.set(object.Name, pool)
	c.changed(func(changes *Changes) { changes.Pools = true })
}

// DeletePool removes a pool.
func (c *Cluster) DeletePool(name string) {
	c.pools.remove(name)
	c.changed(func(changes *Changes) { changes.Pools = true })
}

// Pool returns the pool of that name, or nil.
func (c *Cluster) Pool(name string) *Pool { return c.pools.byName[name] }

// Pools lists every pool by name.
func (c *Cluster) Pools() []*Pool { return c.pools.all() }

// PoolOf returns the pool that holds the node, or nil and perhaps a warning.
func (c *Cluster) PoolOf(node *Node) (pool *Pool, warning string) {
	if nodelabels.OffLimits(node.Labels) != "" {
		return nil, ""
	}
	pool, warning = c.selectPool(node)
	if twins := c.nodesByID[node.ProviderID]; pool != nil && len(twins) > 1 {
		// Ending the instance of the stale one would take the live one with it.
		return nil, fmt.Sprintf("node %s is left alone: nodes %s have the same spec.providerID %q; delete the stale one",
			node.Name, strings.Join(twins, ", "), node.ProviderID)
	}
	return pool, warning
}

func (c *Cluster) selectPool(node *Node) (*Pool, string) {
	name, labelled := node.Labels[v1alpha1.LabelPool]
	if pool := c.Pool(name); labelled && pool != nil {
		return pool, ""
	}
	// A mistake in a pool's spec must not release its nodes, and a node that is still joining may lack its labels.
	if tenure := c.TenureOf(node); tenure != nil {
		if pool := c.Pool(tenure.Spec.Pool); pool != nil && (pool.Fault != nil || tenure.Status.Phase == v1alpha1.Launching) {
			return pool, ""
		}
	}
	if labelled {
		return nil, fmt.Sprintf("node %s is left alone: its label %s names pool %q, which does not exist; create the pool or remove the label",
			node.Name, v1alpha1.LabelPool, name)
	}
	var enforcing, observing []string
	for _, pool := range c.Pools() {
		switch {
		case !pool.selector.Matches(labels.Set(node.Labels)):
		case pool.Observes():
			observing = append(observing, pool.Name)
		default:
			enforcing = append(enforcing, pool.Name)
		}
	}
	matches := enforcing
	if len(matches) == 0 {
		matches = observing
	}
	switch len(matches) {
	case 0:
		return nil, ""
	case 1:
		return c.Pool(matches[0]), ""
	default:
		return nil, fmt.Sprintf("node %s is left alone: the spec.nodeSelector of pools %s all match it; narrow them, or label it %s=POOL",
			node.Name, strings.Join(matches, ", "), v1alpha1.LabelPool)
	}
}
