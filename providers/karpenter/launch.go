package karpenter

import (
	"context"
	"crypto/sha256"
	"fmt"
	"regexp"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"

	api "github.com/tenure-project/tenure/internal/karpenterapi"
	"github.com/tenure-project/tenure/providers"
)

// launchTimeout is short because Karpenter provisions for no pod, in any
// NodePool, while one claim is unlaunched. A launch takes it seconds.
const launchTimeout = time.Minute

// claimName makes the API server refuse a second claim for a token. The name is
// the only mark that says whose the claim is: Karpenter would copy a label or
// an annotation to the Node, for good.
func claimName(token string) string {
	return fmt.Sprintf("tenure-%.8x", sha256.Sum256([]byte(token)))
}

var ownName = regexp.MustCompile(`^tenure-[0-9a-f]{16}$`)

func madeByTenure(claim *api.NodeClaim) bool { return ownName.MatchString(claim.Name) }

// Launch creates a claim in the NodePool of the node to be replaced.
func (p *provider) Launch(ctx context.Context, request providers.LaunchRequest) (providers.Instance, error) {
	if request.Like == nil {
		return providers.Instance{}, fmt.Errorf("%w: Karpenter launches for pending pods: remove spec.launch from the pool", providers.ErrUnsupported)
	}
	name := claimName(request.Token)
	if _, made := p.claimed.Get(request.Token); made {
		return p.Find(ctx, request)
	}
	existing, err := p.claims.get(ctx, name)
	if err != nil {
		// Not wrapped: an earlier call may have launched, so this can promise nothing.
		return providers.Instance{}, fmt.Errorf("looking for an earlier attempt: %s", err.Error())
	}
	if existing != nil {
		return p.outcome(ctx, request, existing)
	}
	p.sweep(ctx)
	old, err := p.original(ctx, *request.Like)
	if err != nil {
		return providers.Instance{}, err
	}
	pool, err := p.launchablePool(ctx, old)
	if err != nil {
		return providers.Instance{}, err
	}
	claim := newClaim(name, pool, old, request, p.isSoldOut(*request.Like))

	p.launching.Lock()
	defer p.launching.Unlock()
	excess, err := p.overLimitNow(ctx, pool, name, old.Status.Capacity)
	if err != nil {
		return providers.Instance{}, err
	}
	if excess != "" {
		return providers.Instance{}, fmt.Errorf("%w: %s", providers.ErrNoCapacity, excess)
	}
	if err := p.claims.create(ctx, claim); err != nil && !apierrors.IsAlreadyExists(err) {
		return providers.Instance{}, err
	}
	p.claimed.Add(request.Token, name)
	return providers.Instance{State: providers.Pending, Group: pool.Name}, nil
}

// original is the node's claim, or what can be made of one if that has gone.
func (p *provider) original(ctx context.Context, node providers.Node) (*api.NodeClaim, error) {
	claim, err := p.claims.fresh(ctx, node.ProviderID)
	if err != nil || claim != nil {
		return claim, err
	}
	claim = &api.NodeClaim{Status: api.NodeClaimStatus{ProviderID: node.ProviderID, Capacity: node.Allocatable, Allocatable: node.Allocatable}}
	claim.Labels = merged(node.Labels, map[string]string{api.LabelNodePool: nodePoolOf(node)})
	return claim, nil
}

// Find reports on the launch's claim, and deletes it if Karpenter cannot launch it.
func (p *provider) Find(ctx context.Context, request providers.LaunchRequest) (providers.Instance, error) {
	if request.Refill {
		return p.findRefill(ctx, request)
	}
	name := claimName(request.Token)
	claim, err := p.claims.get(ctx, name)
	if err != nil {
		return providers.Instance{}, err
	}
	if claim != nil {
		return p.outcome(ctx, request, claim)
	}
	if _, made := p.claimed.Get(request.Token); made {
		return providers.Instance{}, p.deletedClaim(name, request)
	}
	return providers.Instance{}, fmt.Errorf("%w: there is no NodeClaim %s", providers.ErrNotFound, name)
}

// soldOutFor outlasts the back-off of a retirement whose launch was refused, so that its next try asks for more.
const soldOutFor = 3 * time.Hour

// kind is what a claim for a node like another is pinned to.
type kind struct{ nodePool, instanceType, zone string }

func kindOf(node providers.Node) kind {
	return kind{nodePoolOf(node), node.Labels[corev1.LabelInstanceTypeStable], node.Labels[corev1.LabelTopologyZone]}
}

func (p *provider) isSoldOut(node providers.Node) bool {
	remembered, _ := p.soldOut.Get(kindOf(node))
	at, found := remembered.(time.Time)
	return found && p.now().Sub(at) < soldOutFor
}

// deletedClaim notes that the type is sold out in that zone, and returns the launch's error.
func (p *provider) deletedClaim(name string, request providers.LaunchRequest) error {
	if request.Like != nil {
		p.soldOut.Add(kindOf(*request.Like), p.now())
	}
	return fmt.Errorf("%w: NodeClaim %s was deleted, as Karpenter does when the cloud has no such instance to give: see the claim's events", providers.ErrNoCapacity, name)
}

func (p *provider) outcome(ctx context.Context, request providers.LaunchRequest, claim *api.NodeClaim) (providers.Instance, error) {
	p.claimed.Add(request.Token, claim.Name)
	p.remember(claim)
	if claim.DeletionTimestamp != nil && !claim.Is(api.Registered) {
		return providers.Instance{}, p.deletedClaim(claim.Name, request)
	}
	why, err := p.whyWithdraw(ctx, claim)
	if err != nil || why == "" {
		return instanceOf(claim), err
	}
	switch err := ignoreNotFound(p.claims.delete(ctx, claim, unchanged)); {
	case apierrors.IsConflict(err): // Karpenter may just have launched it.
		return providers.Instance{State: providers.Pending}, nil
	case err != nil:
		return providers.Instance{}, err
	}
	return providers.Instance{}, fmt.Errorf("%w: withdrew NodeClaim %s: %s", providers.ErrNoCapacity, claim.Name, why)
}

// whyWithdraw is empty unless the claim is stalled, or has turned out too large.
func (p *provider) whyWithdraw(ctx context.Context, claim *api.NodeClaim) (string, error) {
	launched := meta.FindStatusCondition(claim.Status.Conditions, api.Launched)
	switch {
	case claim.Status.ProviderID == "" && launched != nil && !claim.Is(api.Launched) && launched.Reason != "AwaitingReconciliation":
		return fmt.Sprintf("Karpenter could not launch it (%s): %s", launched.Reason, launched.Message), nil
	case claim.Status.ProviderID == "" && p.now().Sub(claim.CreationTimestamp.Time) > launchTimeout:
		return fmt.Sprintf("Karpenter has not launched it in %s: check that Karpenter is running", launchTimeout), nil
	case claim.Status.ProviderID == "", claim.Is(api.Registered), pinnedType(claim) != "":
		return "", nil
	}
	// Karpenter chose the type, so Launch could only guess at the size.
	pool, err := p.nodePool(ctx, claim.Labels[api.LabelNodePool])
	if err != nil || pool == nil {
		return "", err
	}
	return p.overLimitNow(ctx, pool, claim.Name, claim.Status.Capacity)
}

// sweep deletes Tenure's unlaunched claims that nobody calls Find for any more.
// It leaves Find the time to get there first and say why. A failure is no reason
// to withhold a launch, and the next one tries again.
func (p *provider) sweep(ctx context.Context) {
	claims, _ := p.claims.cached(ctx)
	for _, claim := range claims {
		if claim.Status.ProviderID == "" && claim.DeletionTimestamp == nil && madeByTenure(claim) &&
			p.now().Sub(claim.CreationTimestamp.Time) > launchTimeout+launchTimeout/2 {
			_ = p.claims.delete(ctx, claim, unchanged)
		}
	}
}
