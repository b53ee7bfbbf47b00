package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tenure-project/tenure/core/internal/simulator/scenario"
	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/providers/sim"
)

// Provider is the cloud as the provider of that name shows it.
func (c *Cluster) Provider(name string) providers.Provider {
	switch name {
	case scenario.Autoscaling:
		return autoscaling{grouped{c.Cloud, c}}
	case scenario.Karpenter:
		return karpenter{grouped{c.Cloud, c}}
	default:
		return c.Cloud
	}
}

// grouped is what the providers of groups have in common. Each call meets the cloud's faults.
type grouped struct {
	*sim.Cloud
	cluster *Cluster
}

// Describe has no offerings: a group chooses what it launches.
func (p grouped) Describe(ctx context.Context, pool providers.Pool, nodes []providers.Node) (providers.Description, error) {
	_, err := p.Cloud.Describe(ctx, pool, nodes)
	return providers.Description{WindingDown: p.cluster.Bounds(pool.Name).WindingDown}, err
}

// Instances reports only on the nodes that it is asked about, unless the pool launches: a member that never joins is then Tenure's to deal with.
func (p grouped) Instances(ctx context.Context, pool providers.Pool, nodes []providers.Node) ([]providers.Instance, error) {
	instances, err := p.Cloud.Instances(ctx, pool, nodes)
	asked := make(map[string]bool, len(nodes))
	for _, node := range nodes {
		asked[node.ProviderID] = true
	}
	instances = slices.DeleteFunc(instances, func(instance providers.Instance) bool {
		m := p.cluster.members[instance.ID]
		return !asked[instance.ID] && (pool.GrowSelector == "" || m == nil || !slices.Contains(m.group.serving, m))
	})
	for i, instance := range instances {
		if m := p.cluster.members[instance.ID]; m != nil {
			instances[i] = m.group.report(instance)
		}
		if !asked[instance.ID] && p.cluster.Collectable(instance.ID) {
			instances[i].Token = instance.Token
		}
	}
	return instances, err
}

func (g *group) report(instance providers.Instance) providers.Instance {
	m := g.members[instance.ID]
	instance.Token, instance.Group = "", g.pool
	instance.GroupMinimum, instance.GroupBusy, instance.GroupReplaces = g.MinSize, g.busy(), g.CapacityRebalance
	switch {
	case instance.Notice != nil && instance.Notice.Why == string(Culled):
		instance.Notice = nil
	case m.leaving && instance.State == providers.Running:
		instance.State, instance.GroupReplaces = providers.Leaving, true
	case slices.Contains(g.warm, m):
		instance.State = providers.Warm
	}
	return instance
}

func (p grouped) Terminate(ctx context.Context, request providers.TerminateRequest) error {
	if m := p.cluster.members[request.Node.ProviderID]; m != nil && slices.Contains(m.group.warm, m) {
		return fmt.Errorf("group %s has put %s in its warm pool, so it is left alone", m.group.pool, m.machine.ID)
	}
	before, _ := p.Machine(request.Node.ProviderID)
	err := p.Cloud.Terminate(ctx, request)
	// The call may have taken effect in spite of an error.
	if after, _ := p.Machine(before.ID); after.Terminations > before.Terminations && p.cluster.InGroup(before.ID) {
		m := p.cluster.members[before.ID]
		m.group.release(m, request.Shrink)
	}
	return err
}

// Unshield has nothing to undo: here the shield is on the Node alone.
func (grouped) Unshield(context.Context, providers.Pool, providers.Node) error { return nil }

// like returns the member that a launch is to be like.
func (p grouped) like(request providers.LaunchRequest) (*member, error) {
	if len(request.Choices) > 0 {
		if g := p.cluster.groupNamed(request.Choices[0].Group); g != nil && !g.karpenter && len(g.patterns) > 0 {
			return g.nextPattern(), nil
		}
	}
	if request.Like == nil {
		return nil, fmt.Errorf("%w: a group launches only more of its own kind", providers.ErrUnsupported)
	}
	if m := p.cluster.members[request.Like.ProviderID]; m != nil {
		return m, nil
	}
	return nil, fmt.Errorf("%w: %s is in no group: keep it out of the pool's nodeSelector", providers.ErrMisconfigured, request.Like.ProviderID)
}

// beginFind does for Find what like does for Launch.
func (p grouped) beginFind(ctx context.Context, request providers.LaunchRequest) (*member, error) {
	if _, err := p.Find(ctx, request); err != nil && !errors.Is(err, providers.ErrNotFound) {
		return nil, err
	}
	like, err := p.like(request)
	if err != nil {
		return nil, fmt.Errorf("%w: the launch is like no member of a group", providers.ErrNotFound)
	}
	return like, nil
}

// checkRoom refuses a launch that would take the group beyond its maximum.
func (g *group) checkRoom(like *member) error {
	if g.headroom() > 0 {
		return nil
	}
	g.OnEvent(AtMaximum, like.machine.Node.Name)
	return fmt.Errorf("%w: group %s is at its maximum size of %d", providers.ErrNoCapacity, g.pool, g.size()+g.headroom())
}
