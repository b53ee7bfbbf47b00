package autoscaling

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/providers/internal/awsapi"
)

// Instances implements providers.Provider. Unless the pool launches, a member that
// never joins is its group's to deal with.
func (p *provider) Instances(ctx context.Context, pool providers.Pool, nodes []providers.Node) ([]providers.Instance, error) {
	entries, err := p.inventory.Report(ctx, nodes, nil)
	if err != nil {
		return nil, err
	}
	var standings map[string]standing
	if pool.GrowSelector != "" {
		standings, _ = p.standings.Get(pool.Name)
	}
	names := slices.Collect(maps.Keys(standings))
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
			if pool.GrowSelector != "" {
				instances[i].GroupMinimum = max(instances[i].GroupMinimum, leastSize(groups[at], standings))
			}
		}
	}
	joining, err := p.joining(ctx, groups, standings, entries)
	return append(instances, joining...), err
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
	case isSettled(member) && !g.suspends("Terminate"):
		if end := lifetimeEnd(g, instance.LaunchedAt); end != nil && (instance.Maintenance == nil || end.At.Before(instance.Maintenance.At)) {
			instance.Maintenance = end
		}
	}
	return instance
}

// lifetimeEnd announces the end of a member's maximum lifetime for the last quarter of that, so that its node is replaced
// first, within the pool's budgets. A member that is past it is left to the group, which takes them a few at a time.
func lifetimeEnd(g group, launchedAt time.Time) *providers.Maintenance {
	lifetime := time.Duration(aws.ToInt32(g.MaxInstanceLifetime)) * time.Second
	at := launchedAt.Add(lifetime)
	if left := time.Until(at); left <= 0 || left > min(lifetime/4, longestLifetimeNotice) {
		return nil
	}
	return &providers.Maintenance{At: at, Why: "it reaches the maximum instance lifetime of group " + g.name()}
}

// longestLifetimeNotice spans a budget's weekly window.
const longestLifetimeNotice = 7 * 24 * time.Hour
