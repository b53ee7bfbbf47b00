package karpenter

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/tenure-project/tenure/internal/karpenterapi"
	"github.com/tenure-project/tenure/providers"
)

// nodePool is nil if there is none of that name.
func (p *provider) nodePool(ctx context.Context, name string) (*api.NodePool, error) {
	if name == "" {
		return nil, nil
	}
	object, err := p.cluster.Resource(api.NodePools).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, ignoreNotFound(apiError("reading NodePool "+name, err))
	}
	return api.Decode[api.NodePool](object)
}

func (p *provider) launchablePool(ctx context.Context, old *api.NodeClaim) (*api.NodePool, error) {
	name := old.Labels[api.LabelNodePool]
	pool, err := p.nodePool(ctx, name)
	switch {
	case err != nil:
		return nil, err
	case name == "":
		return nil, fmt.Errorf("%w: %s belongs to no NodePool: keep the pool's nodeSelector to nodes with the label %s",
			providers.ErrMisconfigured, old.Status.ProviderID, api.LabelNodePool)
	case pool == nil || pool.DeletionTimestamp != nil:
		return nil, fmt.Errorf("%w: NodePool %s has been deleted", providers.ErrNoCapacity, name)
	case pool.Spec.Replicas != nil:
		return nil, fmt.Errorf("%w: %s", providers.ErrNoCapacity, staticPool(pool))
	case pool.Annotations[api.AnnotationHash] == "":
		// A claim without the hash would never show template drift.
		return nil, fmt.Errorf("%w: NodePool %s has no annotation %s yet: check that Karpenter is running", providers.ErrMisconfigured, name, api.AnnotationHash)
	case meta.IsStatusConditionFalse(pool.Status.Conditions, "Ready"):
		return nil, fmt.Errorf("%w: NodePool %s is not Ready: %s", providers.ErrMisconfigured, name, meta.FindStatusCondition(pool.Status.Conditions, "Ready").Message)
	}
	return pool, nil
}

func staticPool(nodePool *api.NodePool) string {
	return fmt.Sprintf("NodePool %s has spec.replicas, so Karpenter would delete a node to make up for an early replacement: its nodes need replacement: TerminateFirst", nodePool.Name)
}

func shieldsAll(pool *api.NodePool) bool {
	return pool.Spec.Template.Metadata.Annotations[api.AnnotationDoNotDisrupt] == "true"
}
