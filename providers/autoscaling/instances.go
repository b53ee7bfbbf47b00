package autoscaling

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/providers/internal/awsapi"
)

// Instances implements providers.Provider. No instance has a Token: a member that
// never joins is its group's to deal with.
func (p *provider) Instances(ctx context.Context, _ providers.Pool, nodes []providers.Node) ([]providers.Instance, error) {
	entries, err := p.inventory.Report(ctx, nodes, nil)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Group)
	}
	groups, err := p.groups(ctx, names...)
	if err != nil {
		return nil, err
	}
	instances := make([]providers.Instance, len(entries))
	for i, entry := range entries {
		instances[i] = entry.Instance
		if at := slices.IndexFunc(groups, func(g group) bool { return g.name() == entry.Group }); at >= 0 {
			instances[i] = p.report(ctx, groups[at], entry)
		}
	}
	return instances, nil
}

// report adds what its group knows of an instance to what EC2 does.
func (p *provider) report(ctx context.Context, g group, entry awsapi.Entry) providers.Instance {
	instance, id := entry.Instance, entry.EC2.ID()
	instance.GroupMinimum, instance.GroupBusy = g.minimum(), p.lastBusy(ctx, g)
	instance.GroupReplaces = aws.ToBool(g.CapacityRebalance) && instance.Choice.CapacityType == providers.Spot && !g.suspends("Launch")
	switch member, _ := g.member(id); {
	case entry.EC2.Ended():
	case g.isWarm(id):
		instance.State = providers.Warm
	case isLeaving(member):
		instance.State = providers.Terminating
		if until, held := p.heldUntil(ctx, g, member); held && entry.State == providers.Running {
			instance.State, instance.GroupReplaces = providers.Leaving, true
			instance.Notice = &providers.Notice{InstanceID: instance.ID, At: until, Why: "its group has let it go, and only a lifecycle hook keeps it running"}
		} else if held {
			// Terminate is asked again until the instance is Terminating, and so gets to complete the hook.
			instance.State = providers.Stopped
		}
	}
	return instance
}
