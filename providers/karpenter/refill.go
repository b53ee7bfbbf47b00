package karpenter

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"

	api "github.com/tenure-project/tenure/internal/karpenterapi"
	"github.com/tenure-project/tenure/providers"
)

const (
	// annotationRefill holds the token that a claim of Karpenter's own was counted for.
	annotationRefill = "tenure.sh/refill"
	// refillWait covers the end of the old node's pods, and Karpenter's batching of their successors.
	refillWait = time.Minute
)

// findRefill names the node that Karpenter launched for the old one's pods. If
// they found room elsewhere there is none, which is ErrNotFound.
func (p *provider) findRefill(ctx context.Context, request providers.LaunchRequest) (providers.Instance, error) {
	if request.Like == nil {
		return providers.Instance{}, fmt.Errorf("%w: a refill of no node", providers.ErrNotFound)
	}
	claims, err := p.claims.cached(ctx)
	if err != nil {
		return providers.Instance{}, err
	}
	taken, _ := p.claimed.Get(request.Token) // The watch may not show the annotation yet.
	if i := slices.IndexFunc(claims, func(c *api.NodeClaim) bool {
		return c.Name == taken || c.Annotations[annotationRefill] == request.Token
	}); i >= 0 {
		return instanceOf(claims[i]), nil
	}

	claims = slices.DeleteFunc(claims, func(c *api.NodeClaim) bool { return !couldRefill(c, request) })
	if taken != nil || len(claims) == 0 && p.now().Sub(request.RequestedAt) > refillWait {
		return providers.Instance{}, fmt.Errorf("%w: Karpenter is launching nothing in NodePool %s", providers.ErrNotFound, nodePoolOf(*request.Like))
	}
	slices.SortFunc(claims, func(a, b *api.NodeClaim) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	// Until it is registered, Karpenter would copy the annotation to the Node.
	if i := slices.IndexFunc(claims, func(c *api.NodeClaim) bool { return c.Is(api.Registered) }); i >= 0 {
		err := p.claims.annotate(ctx, claims[i], unchanged, map[string]*string{annotationRefill: &request.Token})
		if err == nil {
			p.claimed.Add(request.Token, claims[i].Name)
			p.remember(claims[i])
			return instanceOf(claims[i]), nil
		}
		if !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			return providers.Instance{}, err
		}
	}
	return providers.Instance{State: providers.Pending}, nil
}

// couldRefill goes by when the claim's node joined, not by when the claim was
// made: Karpenter starts on it during the drain, before anybody asks.
func couldRefill(claim *api.NodeClaim, request providers.LaunchRequest) bool {
	if claim.Labels[api.LabelNodePool] != nodePoolOf(*request.Like) || claim.Status.ProviderID == request.Like.ProviderID ||
		claim.DeletionTimestamp != nil || claim.Annotations[annotationRefill] != "" || madeByTenure(claim) {
		return false
	}
	if !claim.Is(api.Registered) {
		return true
	}
	joined := meta.FindStatusCondition(claim.Status.Conditions, api.Registered).LastTransitionTime
	return !joined.Time.Before(request.RequestedAt.Truncate(time.Second))
}
