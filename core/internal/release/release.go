// Package release takes all that is Tenure's off a cluster. It evicts no pod,
// and may be run again to finish what it could not.
package release

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/call"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/engine/pools"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/providers"
)

const parallelCalls = 8

// Instance is a machine, and its node if it has one.
type Instance struct {
	ProviderID string `json:"providerID,omitempty"`
	Node       string `json:"node,omitempty"`
	Pool       string `json:"pool,omitempty"`
}

// Result is what a release did.
type Result struct {
	// Cleaned names the nodes that had something of Tenure's taken off.
	Cleaned []string `json:"cleaned,omitempty"`
	// Terminated are the replacements that were no longer needed.
	Terminated []Instance `json:"terminated,omitempty"`
	// Unmanaged are the instances that Tenure launched, or was ending, and that nothing manages now.
	Unmanaged []Instance `json:"unmanaged,omitempty"`
}

// Release is one run of the command.
type Release struct {
	// View holds the cluster's pools, Tenures and nodes.
	View  *view.Cluster
	World call.World
	// Settle is how long after a taint a pod may still land on a node.
	Settle time.Duration
	// Poll is how often to ask whether an instance has gone.
	Poll time.Duration

	mutex  sync.Mutex
	result Result
	faults []error
	// unfinished are the Tenures that a later run needs.
	unfinished view.Set
}

// Do releases the cluster. It does all that it can, and returns that with the errors of the rest.
func (r *Release) Do(ctx context.Context) (Result, error) {
	var enforcing []string
	for _, pool := range r.View.Pools() {
		if !pool.Observes() {
			enforcing = append(enforcing, pool.Name)
		}
	}
	if len(enforcing) > 0 {
		return Result{}, fmt.Errorf("nothing was changed, because a controller would act again on these pools: %s; "+
			"delete them, or set spec.enforcement: Observe", strings.Join(enforcing, ", "))
	}
	r.unfinished = view.Set{}
	live := slices.DeleteFunc(r.View.Tenures(), func(t *v1alpha1.Tenure) bool { return t.Status.Phase == v1alpha1.Retired })

	// The old nodes take pods again before their replacements go.
	each(r.View.Nodes(), func(node *view.Node) { r.clean(ctx, node) })
	each(live, func(tenure *v1alpha1.Tenure) { r.settleInstance(ctx, tenure) })
	each(live, func(tenure *v1alpha1.Tenure) { r.forget(ctx, tenure) })

	slices.Sort(r.result.Cleaned)
	for _, list := range [][]Instance{r.result.Terminated, r.result.Unmanaged} {
		slices.SortFunc(list, func(a, b Instance) int { return strings.Compare(a.ProviderID, b.ProviderID) })
	}
	slices.SortFunc(r.faults, func(a, b error) int { return strings.Compare(a.Error(), b.Error()) })
	return r.result, errors.Join(r.faults...)
}

// each may read the view from several goroutines, so it must not ask for the lists that the view sorts on demand.
func each[T any](items []T, do func(T)) {
	var group errgroup.Group
	group.SetLimit(parallelCalls)
	for _, item := range items {
		group.Go(func() error {
			do(item)
			return nil
		})
	}
	_ = group.Wait() // Faults are gathered by fail.
}

func (r *Release) locked(do func()) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	do()
}

func (r *Release) list(in *[]Instance, instance Instance) {
	r.locked(func() { *in = append(*in, instance) })
}

// fail keeps the Tenures, if any, so that the next run knows what is left to do.
func (r *Release) fail(err error, tenures ...*v1alpha1.Tenure) {
	r.locked(func() {
		r.faults = append(r.faults, err)
		for _, tenure := range tenures {
			if tenure != nil {
				r.unfinished.Add(tenure.Name)
			}
		}
	})
}

// launched tells the labels that Tenure gave a node from a pool label that a person did.
func launched(node *view.Node, tenure *v1alpha1.Tenure) bool {
	if tenure != nil {
		return node.Marks.Finalizer || tenure.Status.Launch != nil
	}
	return node.Marks.Finalizer || node.Labels[providers.LabelCapacityType] != "" && node.Labels[v1alpha1.LabelPool] != ""
}

func (r *Release) clean(ctx context.Context, node *view.Node) {
	tenure := r.View.TenureOf(node)
	if ending(tenure) {
		return
	}
	ours := launched(node, tenure)
	if ours && tenure == nil {
		r.list(&r.result.Unmanaged, Instance{ProviderID: node.ProviderID, Node: node.Name, Pool: node.Labels[v1alpha1.LabelPool]})
	}
	// A provider may put a shield back on the Node from wherever else it keeps one, so that goes first.
	if tenure != nil && (tenure.Status.Launch != nil || len(node.Marks.Shield) > 0) {
		if err := r.unshield(ctx, tenure); err != nil {
			r.fail(fmt.Errorf("node %s: lifting its shield: %w", node.Name, err), tenure)
			return
		}
	}
	_, requested := node.Annotations[v1alpha1.AnnotationRetire]
	if node.Marks.Equal(view.Marks{}) && !requested && !ours {
		return
	}
	changed := false
	_, err := r.World.Cluster.EditNode(ctx, node.Name, node.UID, func(edited *corev1.Node) {
		before := edited.DeepCopy()
		view.Marks{}.ApplyTo(edited)
		delete(edited.Annotations, v1alpha1.AnnotationRetire)
		if ours {
			delete(edited.Labels, v1alpha1.LabelPool)
			delete(edited.Labels, providers.LabelCapacityType)
		}
		changed = requested || !view.MarksOf(before).Equal(view.Marks{}) || !maps.Equal(before.Labels, edited.Labels)
	})
	if client.IgnoreNotFound(err) != nil {
		r.fail(fmt.Errorf("node %s: %w", node.Name, err), tenure)
	} else if changed {
		r.locked(func() { r.result.Cleaned = append(r.result.Cleaned, node.Name) })
	}
}

func (r *Release) unshield(ctx context.Context, tenure *v1alpha1.Tenure) error {
	provider := r.World.Providers[tenure.Status.Provider]
	if provider == nil || len(provider.Capabilities().Shield) == 0 {
		return nil
	}
	err := provider.Unshield(ctx, r.poolOf(tenure), r.nodeOf(tenure.Status.ProviderID))
	if errors.Is(err, providers.ErrNotFound) {
		return nil
	}
	return err
}

func (r *Release) poolOf(tenure *v1alpha1.Tenure) providers.Pool {
	return pools.ForProvider(r.View, tenure.Spec.Pool)
}

func (r *Release) nodeOf(providerID string) providers.Node {
	if node := r.View.NodeOf(providerID); node != nil {
		return fleet.ProviderNode(r.View, node)
	}
	return providers.Node{ProviderID: providerID}
}

// forget deletes a Tenure, so that a controller installed later does not take up a retirement from long ago.
func (r *Release) forget(ctx context.Context, tenure *v1alpha1.Tenure) {
	var unfinished bool
	r.locked(func() { unfinished = r.unfinished.Has(tenure.Name) })
	if unfinished {
		return
	}
	err := r.withLatest(ctx, tenure, func(latest *v1alpha1.Tenure) error {
		if latest.Status.Phase == v1alpha1.Retired {
			return nil
		}
		return r.World.Cluster.DeleteTenure(ctx, latest)
	})
	if client.IgnoreNotFound(err) != nil {
		r.fail(fmt.Errorf("deleting Tenure %s: %w", tenure.Name, err))
	}
}

// withLatest retries a write, because a controller that only observes may still be running, and writing.
func (r *Release) withLatest(ctx context.Context, tenure *v1alpha1.Tenure, write func(*v1alpha1.Tenure) error) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		latest, err := r.World.Cluster.ReadTenure(ctx, tenure.Name)
		if err != nil {
			return err
		}
		return write(latest)
	})
}
