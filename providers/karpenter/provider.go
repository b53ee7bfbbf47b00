// Package karpenter is the provider for nodes that Karpenter v1 manages. It
// replaces a node by creating a NodeClaim in the node's NodePool and deleting
// the old claim, and leaves every call on the cloud to Karpenter, but for reboots and scheduled maintenance.
package karpenter

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"k8s.io/client-go/dynamic"
	"k8s.io/utils/lru"

	api "github.com/tenure-project/tenure/internal/karpenterapi"
	"github.com/tenure-project/tenure/internal/textfile"
	"github.com/tenure-project/tenure/providers"
)

// rememberedLaunches is far more than are ever under way at once.
const rememberedLaunches = 10_000

// Options are what a Provider works with.
type Options struct {
	// Cluster may be nil if only Capabilities and Validate are used.
	Cluster dynamic.Interface
	// RebootEC2 reboots an EC2 instance. Without it, nodes are replaced instead.
	RebootEC2 func(ctx context.Context, providerID string) error
	// ReportEC2 reports on EC2 instances, since a claim shows neither their scheduled maintenance nor the moment of their end. It may be nil.
	ReportEC2 func(ctx context.Context, nodes []providers.Node) ([]providers.Instance, error)
	// Zones knows of zonal shifts. It may be nil.
	Zones providers.ZoneShifter
}

// provider implements providers.Provider on NodeClaims.
type provider struct {
	cluster   dynamic.Interface
	rebootEC2 func(context.Context, string) error
	reportEC2 func(context.Context, []providers.Node) ([]providers.Instance, error)
	zones     providers.ZoneShifter
	claims    *claimStore
	now       func() time.Time

	// launching lets each launch see those before it when it checks the limits.
	launching sync.Mutex
	// claimed holds, by token, the name of the launch's claim. That tells a claim
	// which Karpenter has deleted from one that was never made.
	claimed *lru.Cache
	// nodePools holds, by providerID, the NodePool of each instance launched or
	// terminated here. Once its Node and claim have gone, nothing else says that it was Karpenter's.
	nodePools *lru.Cache
	// soldOut holds, by kind, when Karpenter last failed to launch a claim for a node like that.
	soldOut *lru.Cache
}

// New calls nothing. The provider is an io.Closer, and watches NodeClaims from its first use until it is closed.
func New(options Options) providers.Provider {
	return &provider{
		cluster:   options.Cluster,
		rebootEC2: options.RebootEC2,
		reportEC2: options.ReportEC2,
		zones:     options.Zones,
		soldOut:   lru.New(rememberedLaunches),
		claims:    newClaimStore(options.Cluster),
		now:       time.Now,
		claimed:   lru.New(rememberedLaunches),
		nodePools: lru.New(rememberedLaunches),
	}
}

// Close ends the watch.
func (p *provider) Close() error {
	p.claims.close()
	return nil
}

// Capabilities implements providers.Provider.
func (p *provider) Capabilities() providers.Capabilities {
	return providers.Capabilities{
		LaunchLike:       true,
		RepeatableLaunch: true,
		Reboot:           p.rebootEC2 != nil,
		// Karpenter launches for evicted pods, so a launch after the drain would be surplus.
		Refills: true,
		Shield:  map[string]string{api.AnnotationDoNotDisrupt: "true"},
	}
}

// ZonalShifts implements providers.ZoneShifter.
func (p *provider) ZonalShifts(ctx context.Context) ([]providers.ZonalShift, error) {
	if p.zones == nil {
		return nil, nil
	}
	return p.zones.ZonalShifts(ctx)
}

// Validate accepts no field: everything comes from each node's NodePool.
func (p *provider) Validate(pool providers.Pool) error {
	if err := textfile.DecodeStrictAt("spec.providerConfig", pool.Config, &struct{}{}); err != nil {
		return fmt.Errorf("%w (the karpenter provider takes its settings from the NodePool)", err)
	}
	return nil
}

// Reboot goes to EC2. For a node of any other cloud it returns providers.ErrUnsupported.
func (p *provider) Reboot(ctx context.Context, _ providers.Pool, node providers.Node) error {
	if p.rebootEC2 == nil || !strings.HasPrefix(node.ProviderID, "aws://") {
		return fmt.Errorf("%w: beside Karpenter, only EC2 instances can be rebooted, and this is %s", providers.ErrUnsupported, node.ProviderID)
	}
	claim, err := p.claims.fresh(ctx, node.ProviderID)
	if err != nil {
		return err
	}
	if claim == nil || claim.DeletionTimestamp != nil {
		return fmt.Errorf("%w: %s has no NodeClaim, or Karpenter is terminating it", providers.ErrNotFound, node.ProviderID)
	}
	return p.rebootEC2(ctx, node.ProviderID)
}

// Terminate deletes the node's claim, and Karpenter terminates the instance.
func (p *provider) Terminate(ctx context.Context, request providers.TerminateRequest) error {
	claim, err := p.claims.fresh(ctx, request.Node.ProviderID)
	if err != nil {
		return err
	}
	if claim == nil {
		return p.refuseUnlessGone(ctx, request.Node)
	}
	p.remember(claim)
	// Tenure has done all the waiting that is due. Without a deadline Karpenter
	// would wait again, without end, for a budget, a marked pod or a volume.
	now := p.now()
	if deadline, err := time.Parse(time.RFC3339, claim.Annotations[api.AnnotationDeadline]); err != nil || deadline.After(now) {
		err := p.claims.annotate(ctx, claim, sameObject, map[string]*string{api.AnnotationDeadline: new(now.UTC().Format(time.RFC3339))})
		if err != nil {
			return ignoreNotFound(err)
		}
	}
	if claim.DeletionTimestamp != nil {
		return nil
	}
	return ignoreNotFound(p.claims.delete(ctx, claim, sameObject))
}

func (p *provider) refuseUnlessGone(ctx context.Context, node providers.Node) error {
	if gone, err := p.nodeIsGone(ctx, node); gone || err != nil {
		return err
	}
	return fmt.Errorf("%w: no NodeClaim has the providerID %s, so Karpenter cannot terminate it: keep the pool's nodeSelector to Karpenter's nodes",
		providers.ErrMisconfigured, node.ProviderID)
}

// Unshield takes the shield off a claim, if Launch put it there.
func (p *provider) Unshield(ctx context.Context, _ providers.Pool, node providers.Node) error {
	claim, err := p.claims.fresh(ctx, node.ProviderID)
	if err != nil || claim == nil || !shielded(claim) {
		return err
	}
	return ignoreNotFound(p.claims.annotate(ctx, claim, sameObject,
		map[string]*string{api.AnnotationDoNotDisrupt: nil, providers.AnnotationBorrowed: nil}))
}

// shielded goes by the claim alone: its NodePool may have changed since it was made.
func shielded(claim *api.NodeClaim) bool {
	return madeByTenure(claim) && claim.Annotations[providers.AnnotationBorrowed] != ""
}
